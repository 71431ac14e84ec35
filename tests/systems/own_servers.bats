#!/usr/bin/env bats
# What debian.bats runs inside a root: $STACKPMP on that system's own stripped servers.
# shellcheck disable=SC2154,SC2119 # bats sets $stderr; the servers need no options

load ../e2e/helpers/common
load ../e2e/helpers/mariadb
load ../e2e/helpers/postgresql
load ../e2e/helpers/queries
load ../e2e/helpers/serve

setup_file() {
	export TARGETS=$BATS_FILE_TMPDIR
	mariadb-install-db --no-defaults --datadir="$TARGETS/mariadb-data" --skip-test-db --force \
		--auth-root-authentication-method=normal --innodb-log-file-size=4M
}

teardown() {
	stop_postgresql
	common_teardown
}

start_stalled_mariadb() {
	start_mariadb "$PWD"
	stall_on_metadata_lock 10 3
	TARGET_PID=$MARIADB_PID
}

@test "a snapshot of a stalled MariaDB is whole, and has its statements" {
	start_stalled_mariadb
	snapshot
	assert_samples 10 'MDL_wait::timed_wait,MDL_context::acquire_lock,.*,do_command,'
	assert_samples 3 'vio_io_wait,.*,do_command,'
	assert_samples 1 'handle_connections_sockets,mysqld_main,'
	assert_matches "$stderr" '; 0 truncated'
	# io_uring's workers have no stack of their own.
	output=$(grep -v 'runs in the kernel only' <<<"$output")
	assert_whole_stacks
	assert_equals_processlist
	snapshot -f brief --queries
	assert_matches "$output" ' 10 +waiting .*SELECT \* FROM shop.orders'
}

@test "record, locks and serve see MariaDB's waiters" {
	start_stalled_mariadb
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 1s --group-by tid
	assert_equal "$(stacks | grep 'MDL_wait::timed_wait.*,do_command,' | sed 's/.*,//' | sort -u | wc -l)" 10
	expect_status 0 stackpmp locks -p "$TARGET_PID"
	assert_matches "$output" '10 threads wait|└ 10 connections '
	start_service --trigger 10:MDL_wait::timed_wait --after 0 --listen unix:http
	await_saved trigger
	request 200 /snapshot
	assert_samples 10 'MDL_wait::timed_wait'
	stop_service
}

@test "a snapshot of a stalled PostgreSQL is whole, and has its statements" {
	start_postgresql
	TARGET_PID=$POSTGRESQL_PID
	pg_sql 'CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1)'
	pg_open_connections 1 "BEGIN; UPDATE orders SET note = 'held'"
	wait_until pg_connections_are 1 "state = 'idle in transaction'"
	pg_open_connections 3 "UPDATE orders SET note = 'wanted' WHERE id = 1"
	wait_until pg_connections_are 3 "wait_event_type = 'Lock'"
	snapshot --all
	assert_samples 3 ',ProcSleep,.*,heap_update,.*,PostgresMain,'
	assert_whole_stacks
	snapshot --all --queries --group-by query
	assert_samples 3 ',ProcSleep,.*,UPDATE orders SET note = \? WHERE id = \?$'
}
