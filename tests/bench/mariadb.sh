#!/bin/bash
# A snapshot of a stalled MariaDB, and of MySQL 8.4 if it is installed.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/warm.bash
source "$ROOT/tests/bench/helpers/warm.bash"
# shellcheck source=tests/e2e/helpers/mariadb.bash
source "$ROOT/tests/e2e/helpers/mariadb.bash"
# shellcheck source=tests/e2e/helpers/mysql.bash
source "$ROOT/tests/e2e/helpers/mysql.bash"

# usage: compare_on PRODUCT PID
compare_on() {
	local name

	TARGET_PID=$2
	stall_on_metadata_lock 100 20
	warm quietly "$STACKPMP" -p "$TARGET_PID"
	forget_figures
	alternate 1 warm measure_memory # also warms the page cache
	alternate "$ROUNDS" warm measure_time
	time_table "$1 $(sql 'SELECT SUBSTRING_INDEX(VERSION(), "-", 1)'), 100 waiting and 20 idle connections"
	for name in "${CONTENDERS[@]}"; do
		time_row "$name"
	done
	stop_started
}

warm_contenders
mkdir mariadb mysql
start_mariadb "$SCRATCH/mariadb"
compare_on MariaDB "$MARIADB_PID"
if has_mysql 8.4; then
	start_mysql 8.4 "$SCRATCH/mysql"
	compare_on MySQL "$MYSQL_PID"
else
	echo "bench: MySQL is left out; run tests/scripts/install-servers mysql-8.4" >&2
fi
