#!/usr/bin/env bats
# -f brief --queries names the cause of three stalls of a real MariaDB that lets nobody log in.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/mariadb
load helpers/queries
load helpers/stalls

setup_file() {
	start_mariadb "$BATS_FILE_TMPDIR" --log-bin=binlog
	create_shop
}

teardown_file() {
	stop_started
}

setup() {
	require_ptrace
	common_setup
	export TARGET_PID=$MARIADB_PID COLUMNS=120
}

teardown() {
	end_stall
}

brief() {
	snapshot -f brief --queries "$@"
	((${#lines[@]} < 25)) || fail "${#lines[@]} lines"
	refute_matches "$output" $'[^\n]{121}'
}

# usage: brief_shows EXTENDED_REGEX   MariaDB's waiters wake now and then, and are then busy.
brief_shows() {
	brief && [[ $output =~ $1 ]]
}

# The rest of a line, and its end.
R=$'[^\n]*\n'

@test "a metadata lock behind an idle transaction" {
	stall_behind_alter
	assert_equals_processlist
	exhaust_connections
	wait_until brief_shows "^ +20 waiting .{6} MDL_context::acquire_lock < open_table < open_tables$R +20 SELECT total FROM shop.orders WHERE note = \\?  \\(connections $R +> Metadata lock: .* 1 waiting ${R} +1 ALTER TABLE shop.orders MODIFY note VARCHAR\\(\\?\\)"
	assert_equal "$(connections_in_transaction)" "$BLOCKER"
	assert_matches "$output" ' 5 idle connections'
	assert_matches "${lines[-1]}" '^ +[0-9]+ idle background threads$'
}

@test "20 waiters on two rows, with the candidates oldest first" {
	local younger

	stall_on_two_rows
	open_connections 1 'BEGIN; USE mysql'
	wait_until connections_are 1 "command = 'Sleep' AND db = 'mysql'"
	younger=$(sql "SELECT id FROM information_schema.processlist WHERE db = 'mysql'")
	assert_equals_processlist
	exhaust_connections
	wait_until brief_shows "^ +20 waiting $R +20 UPDATE shop.orders SET total = total \\+ \\? WHERE id = \\?$R +> (Probably a r|R)ow lock"
	assert_equal "$(connections_in_transaction)" "$BLOCKER $younger"
	assert_matches "$output" '> As blockers, these are only guesses'
	refute_matches "$output" 'binlog_background_thread| unread '
}

@test "idle connections keep their ids after the server was stopped" {
	stall_on_two_rows
	sql "KILL $BLOCKER"
	wait_until connections_are 25 "command = 'Sleep'"
	snapshot -d ptrace
	assert_equals_processlist
}

@test "a query storm" {
	start_query_storm
	assert_equals_processlist
	exhaust_connections
	brief -i 3 -s 0
	assert_matches "${lines[1]}" '^ +[0-9.]+ busy '
	assert_matches "$output" ' 6 SELECT COUNT\(\*\) FROM shop.orders a, '
	assert_matches "$output" ' 12 idle connections'
	brief
	assert_matches "$output" ' 2 SELECT MAX\(a.total \* b.total - c.total\) FROM '
}

@test "no connection is woken, and SQL is read and saved only as asked" {
	local tids before

	stall_on_two_rows
	wait_until brief_shows ' 20 waiting '
	tids=$(stackpmp -q -p "$TARGET_PID" --queries -f threads | grep -oP 'LWP \K\d+(?=.* connection=)')
	connection_runs() { for tid in $tids; do cut -d' ' -f3 "/proc/$TARGET_PID/task/$tid/schedstat"; done; }
	before=$(connection_runs)
	assert_equal "$(wc -l <<<"$before")" 26

	snapshot -k plain.txt
	refute_matches "$output$(cat plain.txt)" 'UPDATE|connection[s=]\b[ 0-9]'
	snapshot --queries -k masked.txt
	assert_matches "$output" $'\n        connections( [0-9]+){20}: UPDATE shop.orders SET total = total \\+ \\? WHERE id = \\?\n'
	assert_matches "$output" "connections $BLOCKER: \\[no statement, in a transaction\\]"
	run -1 grep 'total + [57]' masked.txt
	snapshot --queries=raw
	assert_matches "$output" 'connections( [0-9]+){10}: UPDATE shop.orders SET total = total \+ 7 WHERE id = 2'
	assert_equal "$(connection_runs)" "$before"

	expect_status 0 stackpmp -f brief masked.txt
	assert_matches "${lines[1]}" '^ +20 UPDATE shop.orders SET total = total \+ \? WHERE'
	assert_equal "$(connections_in_transaction)" "$BLOCKER"
}

@test "a long statement is cut, and no part of its literal shows" {
	open_connections 1 "SELECT SLEEP(1000), '$(printf 'secret%.0s' {1..1000})'"
	wait_until connections_are 1 "state = 'User sleep'"
	snapshot --queries
	assert_matches "$output" $': SELECT SLEEP\\(\\?\\), \\? \\.\\.\\.(\n|$)'
}

@test "under sysbench, 1,000 snapshots show no torn or foreign statement" {
	assert_whole_under_load 1000
}
