# A MariaDB under sysbench's read-write load. Needs common.bash, and
# `BENCH_NEEDS_NAME = $(MARIADB_DATA)` in an mk file.
#
# Environment: CLIENTS (32), LOAD_SECONDS (the length of one measurement, 5).

# shellcheck source=tests/e2e/helpers/mariadb.bash
source "$ROOT/tests/e2e/helpers/mariadb.bash"

: "${CLIENTS:=32}" "${LOAD_SECONDS:=5}"

# usage: start_sysbench_server [SERVER_OPTION...]   Fills the tables, and sets TARGET_PID.
# shellcheck disable=SC2034,SC2120
start_sysbench_server() {
	command -v sysbench >/dev/null || {
		echo "bench: sysbench is missing; run make deps-bench" >&2
		exit 1
	}
	# All in memory, so that the disk's moods do not drown what is measured.
	start_mariadb "$SCRATCH" --innodb-buffer-pool-size=256M --innodb-log-file-size=256M \
		--innodb-flush-log-at-trx-commit=0 "$@"
	TARGET_PID=$MARIADB_PID
	SYSBENCH=(sysbench oltp_read_write --db-driver=mysql --mysql-socket="$MARIADB_DIR/socket"
		--mysql-user=root --tables=4 --table-size=10000 --rand-type=uniform)
	sql 'CREATE DATABASE sbtest'
	"${SYSBENCH[@]}" prepare >/dev/null
}

# usage: start_load [SECONDS]   Returns once all clients work; 0 is for ever. Sets LOAD_PID.
start_load() {
	: >"$SCRATCH/load.log"
	background stdbuf -oL "${SYSBENCH[@]}" --threads="$CLIENTS" --time="${1:-0}" --percentile=99 \
		run >>"$SCRATCH/load.log" 2>&1 </dev/null
	LOAD_PID=$!
	wait_until grep -q '^Threads started' "$SCRATCH/load.log" || fail_with_load_log
}

fail_with_load_log() {
	cat "$SCRATCH/load.log" >&2
	return 1
}

# Waits for the load to end, and prints its figures: tps, p99_ms and max_ms.
finish_load() {
	wait "$LOAD_PID" || fail_with_load_log
	awk '$1 == "transactions:" { print "tps=" substr($3, 2) }
	     $1 == "99th" { print "p99_ms=" $3 }
	     $1 == "max:" { print "max_ms=" $2 }' "$SCRATCH/load.log"
}

# usage: alternate ROUNDS measure_load
#
# The contender runs beside LOAD_SECONDS of load, and must end by itself at about the same time.
measure_load() {
	start_load "$LOAD_SECONDS"
	quietly "$@"
	finish_load
}
