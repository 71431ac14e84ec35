#!/bin/bash
# `why` beside `-f brief --queries` on a stalled MariaDB with 1,000 connections.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/e2e/helpers/mariadb.bash
source "$ROOT/tests/e2e/helpers/mariadb.bash"

: "${CONNECTIONS:=1000}"
WAITING=$((CONNECTIONS * 4 / 5))
# shellcheck disable=SC2034 # measure_warm_time reads it
RUNS=5 # in each measurement

# usage: runs_of FILE_OF_TIDS
runs_of() {
	sed "s|.*|/proc/$TARGET_PID/task/&/schedstat|" "$1" | xargs cut -d' ' -f3
}

measure_time_and_wakes() {
	runs_of connections >before
	measure_warm_time "$@"
	echo "woken=$(runs_of connections | paste before - | awk '$1 != $2' | wc -l)"
}

contender '-f brief --queries' "$STACKPMP" -p '{}' -f brief --queries
contender why "$STACKPMP" why -p '{}'

# Those that wait for a row, unlike for a metadata lock, do not wake by themselves.
start_mariadb "$SCRATCH" --innodb-lock-wait-timeout=3600 --innodb-deadlock-detect=OFF
TARGET_PID=$MARIADB_PID
sql 'CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY); INSERT shop.orders VALUES (1)'
open_connections 1 'BEGIN; DELETE FROM shop.orders'
wait_until connections_are 1 "command = 'Sleep' AND time > 0"
open_connections $((CONNECTIONS - WAITING - 1)) 'BEGIN'
open_connections "$WAITING" 'DELETE FROM shop.orders WHERE id = 1'
wait_until connections_are "$WAITING" "info LIKE 'DELETE%' AND time > 0"
wait_until connections_are $((CONNECTIONS - WAITING)) "command = 'Sleep'"
sql "SELECT tid FROM information_schema.processlist WHERE id <> CONNECTION_ID()" >connections
quietly "$STACKPMP" why -p "$TARGET_PID"
grep -q "$WAITING of .* connections wait, all behind connection" stdout || {
	echo "bench: why did not find the blocker: $(head -n 1 stdout)" >&2
	exit 1
}

alternate "$ROUNDS" measure_time_and_wakes
table "why: MariaDB, $CONNECTIONS connections of which $WAITING wait for one row, warm" \
	Command Time "Time / brief's" "Connections woken"
for name in "${CONTENDERS[@]}"; do
	row "\`$name\`" "$(number '%.1f ms' "$(median "$name" wall_ms)")" \
		"$(ratio "$(median "$name" wall_ms)" "$(median "${CONTENDERS[0]}" wall_ms)")" \
		"$(printf %s "${FIGURES[$name/woken]}" | sort -n | tail -n 1)"
done
