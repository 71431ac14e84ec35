#!/usr/bin/env bats
# `stackpmp trace` on real programs. These need root and BPF, and never skip.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/trace
load helpers/mariadb
load helpers/mysql
load helpers/postgresql

teardown() {
	stop_postgresql
	common_teardown
}

read_timeline() {
	expect_status 0 node "$ROOT/tests/e2e/readers/timeline.js" "$TIMELINE"
}

# usage: run_prepared STATEMENT NUMBER
run_prepared() {
	PYTHONPATH=$ROOT/tests/e2e/helpers/mysql /usr/bin/python3 -BS -c 'import client, sys
client.Connection(sys.argv[1]).run_prepared(sys.argv[2], int(sys.argv[3]))' "$MARIADB_DIR/socket" "$@"
}

@test "MariaDB: a slow query with its text, its duration and its stack" {
	mkdir server
	start_mariadb "$PWD/server"
	start_trace -p "$MARIADB_PID" 'dispatch_command query=arg2:str' --slower-than 150ms --stacks
	sql 'SELECT 1; SELECT SLEEP(0.2); SELECT 2'
	stop_trace
	assert_count 1 '^dispatch_command long query="SELECT SLEEP\(0.2\)" stack=\["do_command", .*"(start_thread", "clone3?|\[libc.so.6\]", "\[libc.so.6\])"\]$' 200
	assert_count 0 long 5000
	read_timeline
	assert_matches "$output" 'slice mariadbd/.* dispatch_command \{"query":"SELECT SLEEP\(0.2\)"'

	start_trace -p "$MARIADB_PID" -g mariadb,mariadb-waits,mariadb-stages
	sql 'SELECT * FROM mysql.user ORDER BY RAND(); SELECT 2'
	run_prepared 'DO SLEEP(? / 10)' 2
	stop_trace
	assert_count 1 '^>+mysql_execute_command long query="DO SLEEP\([?2] / 10\)"$' 200
	assert_count 1 '^dispatch_command command="Query" query="SELECT \* FROM mysql.user ORDER BY RAND\(\)"$'
	assert_count 1 '^>+filesort$'
	assert_count 0 unwound

	# A missed exit would show as a span that was left.
	start_trace -p "$MARIADB_PID" 'JOIN::*' 'MDL_*' 'my_[a-f]*@mariadbd' 'Item_sum_count::*'
	sql 'SELECT COUNT(*), host FROM mysql.user GROUP BY 2 ORDER BY 1; SHOW TABLES FROM mysql'
	stop_trace
	(($(events | grep -oP '^>*\K\S+' | sort -u | wc -l) > 50))
	assert_count 0 unwound
}

@test "MySQL: the shipped groups" {
	require_mysql 8.4
	mkdir server
	start_mysql 8.4 "$PWD/server"
	start_trace -p "$MYSQL_PID" -g mysql,mysql-waits,mysql-stages
	sql 'SELECT SLEEP(0.2); SELECT 2'
	run_prepared 'DO 41 + ?' 1
	stop_trace
	assert_count 1 '^>+mysql_execute_command query="DO 41 \+ [?1]"$'
	assert_count 1 '^dispatch_command long command="Query" query="SELECT SLEEP\(0.2\)"$' 200
	assert_count 1 '^>+Query_expression::execute long$' 200
	assert_count 0 unwound
}

@test "PostgreSQL: each query of each new connection, and an error ends its query's span" {
	local i

	start_postgresql
	start_trace -p "$POSTGRESQL_PID" --all 'usdt:query__start query=arg0:str' -g postgresql \
		-g postgresql-stages,postgresql-io,postgresql-lwlocks
	for i in 1 2 3 4 5; do
		pg_sql "SELECT $i"
	done
	pg_sql 'SELECT pg_sleep(0.2)'
	stop_trace
	refute_matches "$(cat trace.log)" 'left out'
	assert_count 5 '^>?query__start query="SELECT [1-5]"$'
	assert_count 5 '^query__start\.\.query__done query="SELECT [1-5]"$'
	assert_count 1 '^query__start\.\.query__done long query="SELECT pg_sleep\(0.2\)"$' 200
	read_timeline
	assert_equal "$(grep -c '^instant .* query__start ' <<<"$output")" 6

	pg_open_connections 1
	wait_until pg_connections_are 1 "state = 'idle'"
	start_trace -p "$POSTGRESQL_PID" --all -g postgresql
	printf '%s\n' 'SELECT 1/0;' 'SELECT 42;' >"$POSTGRESQL_DIR/silence"
	wait_until pg_connections_are 1 "state = 'idle' AND query = 'SELECT 42;'"
	stop_trace
	assert_count 1 '^query__start\.\.query__done query="SELECT 1/0;" unwound=true$'
	assert_count 1 '^query__start\.\.query__done query="SELECT 42;"$'

	echo $'\\set tenths 2\nSELECT pg_sleep(:tenths / 10.0);' >script.sql
	start_trace -p "$POSTGRESQL_PID" --all -g postgresql
	"$POSTGRESQL_BIN/pgbench" --host="$POSTGRESQL_DIR" --port=5432 --username=postgres --no-vacuum \
		--protocol=prepared --transactions=2 --file=script.sql postgres
	stop_trace
	assert_count 2 '^PortalRun long query="SELECT pg_sleep\([$]1 / 10.0\);"$' 200
	expect_status 1 stackpmp trace -p "$POSTGRESQL_PID" 'PortalRun query=*no_such_word:str'
	assert_matches "$stderr" 'exports no variable no_such_word'
	expect_status 1 stackpmp trace -p "$POSTGRESQL_PID" 'PortalRun query=arg0->PortalDrop():str'
	assert_matches "$stderr" 'PortalDrop does more than return a word'
}

@test "Ruby: as many marks as it counts collections" {
	local script='GC.disable; before = GC.count; 7.times { GC.start }; puts GC.count - before'

	trace_command 'usdt:gc__mark__begin' -- ruby --disable-gems -e 'GC.disable; puts "unharmed"; GC.start'
	local at_start=$(($(events | grep -c gc__mark__begin) - 1))

	trace_command 'usdt:gc__mark__begin' -g ruby -- ruby --disable-gems -e "$script; puts 'unharmed'"
	assert_equal "${lines[0]}" 7
	assert_count $((at_start + 7)) '^>?gc__mark__begin$'
	assert_count $((at_start + 7)) '^gc__mark__begin\.\.gc__mark__end$'

	trace_command -g ruby-objects,ruby-calls -- ruby --disable-gems -e 'class Cat; def purr; end; end
		TracePoint.new {}.enable; 3.times { Cat.new.purr }; puts "unharmed"'
	assert_count 3 'object__create class="Cat" file="-e" line=2$'
	assert_count 3 'method__entry\.\.method__return class="Cat" method="purr"$'
}

@test "Ruby: pauses, in a stand-in for a build with the probes of tool/timeline" {
	gcc -x c -o stand-in - <<-'END'
		#include <stdio.h>
		#include <sys/sdt.h>
		int main(void)
		{
			STAP_PROBE1(ruby, gc__enter, 3);
			STAP_PROBE1(ruby, gc__mark_stacked_objects, 42);
			STAP_PROBE1(ruby, gc__exit, 3);
			puts("unharmed");
		}
	END
	trace_command -g ruby-pauses -- ./stand-in
	assert_events <<-'END'
		gc__enter..gc__exit event="finalizer"
		>gc__mark_stacked_objects popped_count=42
	END
}

@test "Python: each collection, from a script that starts through env" {
	cat >script <<-'END'
		#!/usr/bin/env -S /usr/bin/python3 -IS
		import gc, os
		gc.disable()
		for i in range(9): gc.collect(1)
		print("unharmed", flush=True)
		os._exit(0)
	END
	chmod +x script
	trace_command 'usdt:gc__start generation=arg0' -g python -- ./script
	assert_count 9 '^>?gc__start generation=1$'
	assert_count 9 '^>?gc__start\.\.gc__done generation=1$'
	assert_count 1 '^import__find__load__start\.\.import__find__load__done module="gc"$'
}

@test "Python: calls are traced under sys.setprofile(), and a hint says so" {
	cat >script <<-'END'
		import os, sys
		def work(): pass
		sys.setprofile(lambda *event: None)
		for i in range(9): work()
		print("unharmed", flush=True)
		os._exit(0)
	END
	trace_command -g python-calls -- /usr/bin/python3 -IS script
	assert_matches "$stderr" 'only while the program has set sys\.setprofile'
	assert_count 9 'function="work"'
}

@test "Go: goroutines that move and grow their stacks finish unharmed, and pair rightly" {
	trace_command 'main.work id=arg0 name=arg1:str' main.grow -- "$TARGETS/other/traced-go"
	assert_count 8 'main\.work long id=[0-7] name="worker"$' 20
	assert_count 400 'main\.grow long$' 20
	assert_count 408 .
	read_timeline
}
