#!/usr/bin/env bats
# --queries on the other servers, and on programs that are none. stalls.bats has MariaDB.
# shellcheck disable=SC2154,SC2153,SC2030,SC2031 # bats and the helpers set variables for each test

load helpers/common
load helpers/cores
load helpers/mariadb
load helpers/mysql
load helpers/postgresql
load helpers/queries
load helpers/stalls

setup() {
	require_ptrace
	common_setup
	export COLUMNS=120
}

teardown() {
	stop_postgresql
	common_teardown
}

check_mysql() {
	require_mysql "$1"
	start_mysql "$1" "$PWD"
	TARGET_PID=$MYSQL_PID
	create_shop
	stall_on_two_rows
	assert_equals_processlist
	snapshot -f brief --queries
	assert_matches "$output" ' 20 UPDATE shop.orders SET total = total \+ \? WHERE id = \?.*> Row lock'
	assert_equal "$(connections_in_transaction)" "$BLOCKER"
	sql "KILL $BLOCKER"
	wait_until connections_are 25 "command = 'Sleep'"
	assert_whole_under_load "${SNAPSHOTS:-100}"
}

@test "MySQL 8.4" {
	check_mysql 8.4
}

@test "MySQL 9" {
	check_mysql 9
}

@test "MariaDB's thread pool" {
	start_mariadb "$PWD" --thread-handling=pool-of-threads --thread-pool-size=8
	TARGET_PID=$MARIADB_PID
	create_shop
	stall_on_two_rows
	assert_equals_processlist "command <> 'Sleep'"
	snapshot --queries
	assert_matches "$stderr" 'thread pool: idle connections have no thread'
	sql "KILL $BLOCKER"
	wait_until connections_are 25 "command = 'Sleep'"
	assert_whole_under_load "${SNAPSHOTS:-100}"
}

equals_pg_stat_activity() {
	pg_sql "SELECT pid, CASE state WHEN 'active' THEN query END FROM pg_stat_activity
		WHERE backend_type = 'client backend' AND pid <> pg_backend_pid() ORDER BY pid" >listed
	seen_statements --all >seen
	diff listed seen >differences
}

@test "PostgreSQL" {
	local blocker

	# shellcheck disable=SC2119
	start_postgresql
	TARGET_PID=$POSTGRESQL_PID
	pg_sql 'CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1)'
	pg_open_connections 2
	pg_open_connections 1 "BEGIN; UPDATE orders SET note = 'held'"
	wait_until pg_connections_are 1 "state = 'idle in transaction'"
	blocker=$(pg_sql "SELECT pid FROM pg_stat_activity WHERE state = 'idle in transaction'")
	# shellcheck disable=SC2016 # SQL's quotes
	pg_open_connections 3 'UPDATE "orders" SET note = $q$secret$q$ WHERE id = 1'
	wait_until pg_connections_are 3 "wait_event_type = 'Lock'"
	wait_until pg_connections_are 2 "state = 'idle'"
	wait_until equals_pg_stat_activity || fail "$(cat differences)"
	assert_equal "$(wc -l <seen)" 6

	snapshot --all -f brief --queries
	assert_matches "$output" ' UPDATE "orders" SET note = \? WHERE id = \?.*> Row lock.* 2 idle connections'
	assert_equal "$(connections_in_transaction)" "$blocker"

	snapshot --all --queries=raw -k raw.pmp
	expect_status 0 stackpmp --queries raw.pmp
	assert_matches "$output" ': UPDATE "orders" SET note = \? WHERE id = \?'
}

@test "another program gets its stacks and one warning" {
	start_target stalled
	snapshot --queries -i 2 -s 0
	assert_samples 24 update_balance
	assert_equal "$(grep -c 'no queries from .*stalled: it is not MariaDB, MySQL or PostgreSQL' <<<"$stderr")" 1
	expect_status 2 stackpmp -p "$TARGET_PID" --queries=all
}

@test "code that is not understood, or a session that is none, gives no query" {
	start_target false_server.gcc-O0-exported
	snapshot --queries=raw
	assert_matches "$stderr" 'no queries from .*: its exported functions do not reveal'
	refute_matches "$output" connections

	start_target false_server
	snapshot --queries=raw
	assert_matches "$output" 'connections 7: SELECT 42'

	start_target false_server wrong-class
	snapshot --queries=raw
	assert_matches "$stderr" 'no queries from .*: its sessions are not where its code says'
	refute_matches "$output" connections
}

@test "a core has the queries too, if they are asked for" {
	start_target false_server
	dump_with_gcore "$TARGET_PID" core
	expect_status 0 stackpmp core
	refute_matches "$output" connections
	expect_status 0 stackpmp --queries core
	assert_matches "$output" 'connections 7: SELECT \?$'
	expect_status 0 stackpmp --queries=raw -f json core
	assert_matches "$output" '"connection_id": 7, "query": "SELECT 42"'
}

@test "a debug build is read through its DWARF" {
	start_target debug_server.gxx-O0-exported
	snapshot --queries=raw -f threads
	assert_matches "$output" ' connection=7 .*transaction.* query="SELECT .maria."'

	start_target debug_server.clangxx-O0-exported-mysql
	snapshot --queries=raw
	assert_matches "$output" "connections 8: SELECT 'mysql'"

	objcopy --strip-debug "$TARGETS/debug_server.gxx-O0-exported" stripped
	start_target ./stripped
	snapshot --queries
	assert_matches "$stderr" 'no queries from .*, and it has no debug information'

	mkdir debug
	objcopy --only-keep-debug "$TARGETS/debug_server.gxx-O0-exported" debug/linked.debug
	objcopy --add-gnu-debuglink=debug/linked.debug stripped linked
	start_target ./linked
	snapshot --queries --debug-dir debug
	assert_matches "$output" 'connections 7: SELECT \?'
}
