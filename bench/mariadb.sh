#!/bin/bash
# A snapshot of a stalled MariaDB.
# shellcheck source=bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/e2e/helpers/mariadb.bash
source "$ROOT/tests/e2e/helpers/mariadb.bash"

snapshot_contenders
start_mariadb "$SCRATCH"
stall_on_metadata_lock 100 20
TARGET_PID=$MARIADB_PID

alternate 1 measure_memory # also warms the page cache
alternate "$ROUNDS" measure_time
table "MariaDB $(sql 'SELECT SUBSTRING_INDEX(VERSION(), "-", 1)'), 100 waiting and 20 idle connections" \
	Tool Time "Time / stackpmp's" "Peak memory"
for name in "${CONTENDERS[@]}"; do
	time_and_memory "$name"
	row "$name" "${CELLS[@]}"
done
