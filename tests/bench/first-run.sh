#!/bin/bash
# Snapshots with an empty cache, as in an emergency, and what many of them do to a busy target.
#
# Environment: SNAPSHOTS (of the busy target, 3000).
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/e2e/helpers/mariadb.bash
source "$ROOT/tests/e2e/helpers/mariadb.bash"
# shellcheck source=tests/e2e/helpers/mysql.bash
source "$ROOT/tests/e2e/helpers/mysql.bash"

: "${SNAPSHOTS:=3000}" "${LAST_RELEASE:=$ROOT/build/released-optimized/build/stackpmp}"

measure_harm() {
	start_target --awake 3 long_calls
	quietly "$@" -p "$TARGET_PID" -i "$SNAPSHOTS" -s 0
	echo "stopped=$(grep -oP '\d+(?= stopped)' stderr) short=$(grep -c short "$TARGET_LOG")"
	stop_started
}

compare_harm() {
	local name

	CONTENDERS=()
	contender stackpmp "$STACKPMP"
	contender "The last release" "$LAST_RELEASE"
	alternate 1 measure_harm
	table "$SNAPSHOTS snapshots of a busy target" Tool "Threads stopped" "Calls cut short"
	for name in "${CONTENDERS[@]}"; do
		row "$name" "$(median "$name" stopped)" "$(median "$name" short)"
	done
}

# usage: witnessed SLEEPERS COMMAND...   The witness keeps one CPU for its spinning thread.
witnessed() {
	quietly "$TARGETS/witness.gcc-O2" -n "$1" -r 1 -- "${@:2}"
	tail -n 1 stderr
}

# usage: compare TARGET PEER MEASURE...   Prints a row for the contenders stackpmp and PEER.
compare() {
	alternate 1 "${@:3}" # warms the page cache
	forget_figures
	alternate "$ROUNDS" "${@:3}"
	row "$1" "$(number '%.1f ms' "$(median stackpmp wall_ms)")" "$2" \
		"$(number '%.1f ms' "$(median "$2" wall_ms)")" \
		"$(ratio "$(median stackpmp wall_ms)" "$(median "$2" wall_ms)")"
}

(($#)) || compare_harm
table "With an empty cache${1:+, $1}" Target stackpmp Peer "Its time" "stackpmp / peer"

if (($# == 0)); then
	CONTENDERS=()
	contender stackpmp "$STACKPMP" -p '{}' -f brief
	contender "The last release" "$LAST_RELEASE" -p '{}' -f brief
	compare "10,000 sleepers, -f brief" "The last release" witnessed 10000
fi

CONTENDERS=()
contender stackpmp "$STACKPMP" -p '{}'
contender "eu-stack -q" eu-stack -q -p '{}'
compare "1,000 sleepers" "eu-stack -q" witnessed 1000

if has_mysql 8.4; then
	start_mysql 8.4 "$SCRATCH"
	TARGET_PID=$MYSQL_PID MARIADB_PID=$MYSQL_PID
	stall_on_metadata_lock 100 20
	compare "MySQL 8.4, 120 connections" "eu-stack -q" measure_time
else
	echo "bench: MySQL is left out; run tests/scripts/install-servers mysql-8.4" >&2
fi
stop_started

(($#)) || "$ROOT/tests/scripts/without-debug-packages" "$ROOT/tests/bench/first-run.sh" \
	"and without libc's debug package"
