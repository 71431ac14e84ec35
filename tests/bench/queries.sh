#!/bin/bash
# What --queries adds to a snapshot of a stalled MariaDB.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/e2e/helpers/mariadb.bash
source "$ROOT/tests/e2e/helpers/mariadb.bash"

# shellcheck disable=SC2034 # measure_warm_time reads it
RUNS=10 # in each measurement, because one takes only milliseconds

FORMATS=(summary brief)
for format in "${FORMATS[@]}"; do
	contender "$format" "$STACKPMP" -p '{}' -f "$format"
	contender "$format --queries" "$STACKPMP" -p '{}' -f "$format" --queries
done
start_mariadb "$SCRATCH"
stall_on_metadata_lock 100 20
TARGET_PID=$MARIADB_PID

alternate "$ROUNDS" measure_warm_time
table "--queries: MariaDB, 100 waiting and 20 idle connections, warm" \
	Format Without With "With / without"
for format in "${FORMATS[@]}"; do
	without=$(median "$format" wall_ms)
	with=$(median "$format --queries" wall_ms)
	row "$format" "$(number '%.1f ms' "$without")" "$(number '%.1f ms' "$with")" \
		"$(ratio "$with" "$without")"
done
