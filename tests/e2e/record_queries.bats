#!/usr/bin/env bats
# --queries in recordings. These tests need root and BPF, and fail without.
# tests/systems/statement_shares.bats has the long runs, with every sampler.
# shellcheck disable=SC2154,SC2034,SC2119,SC2030,SC2031 # bats sets $stderr; the helpers read the settings

load helpers/common
load helpers/mariadb
load helpers/mysql
load helpers/postgresql
load helpers/row_waits
load helpers/statement_shares

# Few samples, on a machine that other tests keep busy.
LOAD_SECONDS=2 POINTS=20

teardown() {
	stop_postgresql
	common_teardown
}

@test "MariaDB: statements have their shares and their own stacks, and a stall its wait event" {
	local waiter

	start_mariadb "$PWD" --performance-schema=ON
	TARGET_PID=$MARIADB_PID
	check_mysql_shares

	stall_on_metadata_lock 1 1
	waiter=$(sql "SELECT id FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'")
	for WITHOUT in '' without_bpf without_perf; do
		rm saved.pmp
		${WITHOUT:+"$TARGETS/$WITHOUT"} "$STACKPMP" record -q -p "$TARGET_PID" --queries --duration 100ms \
			-k saved.pmp -f json >report
		assert_matches "$(<report)" '"query": "SELECT \* FROM shop.orders", "wait_event": "Waiting for table metadata lock"'
		assert_recorded " connection=$waiter .*query=\"SELECT \\* FROM shop.orders\" wait-event=\"Waiting for table metadata lock\""
	done
	stackpmp -q saved.pmp -k saved.txt >/dev/null
	expect_status 0 stackpmp saved.txt -f json
	assert_matches "$output" '"wait_event": "Waiting for table metadata lock"'
}

@test "MariaDB: a wait for a row counts as one for a lock, though no frame has a name" {
	start_mariadb "$PWD"
	TARGET_PID=$MARIADB_PID
	check_row_waits
}

@test "MariaDB: on a hot row, no statement gets the wait of the next" {
	start_mariadb "$PWD"
	TARGET_PID=$MARIADB_PID
	sql $'CREATE DATABASE bank; CREATE TABLE bank.hot (id INT PRIMARY KEY, total INT);
		INSERT INTO bank.hot VALUES (1, 0);\nDELIMITER //\nCREATE PROCEDURE bank.turn() LOOP
		START TRANSACTION; UPDATE bank.hot SET total = total + 1; DO SLEEP(0.001); COMMIT; END LOOP//'
	open_connections 4 'CALL bank.turn()'
	wait_until connections_are 4 "db = 'bank'"
	expect_status 0 stackpmp record -p "$TARGET_PID" --queries --hz 499 --duration 2 -k saved.pmp
	assert_recorded 'query="UPDATE [^"]*" wait-event="Waiting for InnoDB row lock"'
	assert_equal "$(grep InnoDB headers | grep -v UPDATE)" ''
}

@test "MySQL: the same shares, and the same waits for rows" {
	require_mysql 8.4
	start_stripped_mysql 8.4 "$PWD" --performance-schema=ON
	TARGET_PID=$MYSQL_PID
	check_mysql_shares
	assert_recorded 'query="DO SLEEP\(\?\)" wait-event="User sleep"'
	check_row_waits
}

@test "PostgreSQL: the same, with wait events by their names in pg_stat_activity" {
	start_postgresql "${POSTGRESQL_ACCOUNTING[@]}"
	TARGET_PID=$POSTGRESQL_PID
	check_postgresql_shares
	[[ $(uname -m) != x86_64 ]] || assert_recorded 'query="SELECT pg_sleep\(\?\)" wait-event="?Timeout:PgSleep'
}

has_statements() {
	stackpmp -q saved.pmp --group-by query --frames function -f folded >stacks 2>/dev/null
	(($(wc -l <stacks) >= $1))
}

refute_foreign_stacks() {
	assert_equal "$(grep ';run_left' stacks | grep -v -e '^SELECT left_' -e '^.statement changed')" ''
	assert_equal "$(grep ';run_right' stacks | grep -v -e '^SELECT right_' -e '^.statement changed')" ''
}

# The recorder forgets its tables at the first flush after about 8,200 statements.
@test "statements of microseconds keep their stacks, also when old ones are forgotten" {
	local count

	start_target --awake 1 false_server busy
	start_recorder --queries --hz 10000
	for count in {1000..10000..1500}; do
		wait_until has_statements "$count"
	done
	wait_until has_statements $(($(wc -l <stacks) + 100))
	stop_recorder
	has_statements 1
	refute_foreign_stacks
	(($(grep -cE '^SELECT (left|right)_[0-9]{100} WHERE a = \?;.*;run_' stacks) > 5000))
	assert_matches "$(<messages)" 'no wait events from .*false_server'
}

@test "with perf, their stacks are left out, and that is said" {
	start_target --awake 1 false_server busy
	WITHOUT=without_bpf start_recorder --queries --hz 200
	wait_until has_statements 20
	stop_recorder
	has_statements 20
	refute_foreign_stacks
	grep -q '^SELECT .*\[no stack: not read in this statement\]' stacks
	assert_matches "$(<messages)" 'leaves brief statements without stacks'
}

@test "with perf, no statement before a sample and none after it is no proof of none" {
	start_target --awake 1 false_server slow-to-publish
	WITHOUT=without_bpf start_recorder --queries --hz 500
	wait_until has_statements 150
	stop_recorder
	has_statements 150
	refute_foreign_stacks
	grep -q '^.no query.;\[no stack: not read in this statement\]' stacks
}

@test "a literal is kept only with =raw, and no SQL without --queries" {
	start_target false_server
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 100ms -f threads
	refute_matches "$output" 'SELECT|connection'
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 100ms --queries -k masked.pmp -f threads
	assert_matches "$output" 'connection=7 .*query="SELECT \?"'
	expect_status 0 stackpmp masked.pmp --queries=raw -f threads
	refute_matches "$output" 'SELECT 42'
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 100ms --queries=raw -f threads
	assert_matches "$output" 'connection=7 .*query="SELECT 42"'
}

@test "another program is recorded as ever, with one warning" {
	start_target stalled
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 100ms --queries
	assert_matches "$output" update_balance
	assert_equal "$(grep -c 'no queries from .*stalled: it is not MariaDB' <<<"$stderr")" 1
}
