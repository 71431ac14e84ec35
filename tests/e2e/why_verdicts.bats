#!/usr/bin/env bats
# The verdicts that `why` draws from any server's sessions, each beside a near miss.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $output, and runs each test apart

load helpers/common
load helpers/postgresql
needs_own_pids

setup_file() {
	[[ ${HAS_OWN_PIDS:-} ]] || return 0
	start_postgresql -c max_connections=16 -c superuser_reserved_connections=2
	pg_sql 'CREATE TABLE counters AS SELECT generate_series(1, 20) AS id, 0 AS n;
		CREATE USER app; GRANT ALL ON counters TO app'
}

teardown_file() {
	stop_postgresql
}

OTHERS="backend_type = 'client backend' AND pid <> pg_backend_pid()"

end_clients() {
	stop_started
	pg_sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE $OTHERS" >/dev/null
	wait_until pg_connections_are 0 "$OTHERS"
}

teardown() {
	[[ -z ${HAS_OWN_PIDS:-} ]] || end_clients
	common_teardown
}

why() {
	COLUMNS=400 expect_status 0 stackpmp why
}

why_says() {
	why
	[[ $output =~ $1 ]]
}

# usage: connect_as_app COUNT
connect_as_app() {
	local i

	for ((i = 0; i < $1; i++)); do
		background "$POSTGRESQL_BIN/psql" --no-psqlrc --host="$POSTGRESQL_DIR" --port=5432 \
			--username=app --dbname=postgres <>"$POSTGRESQL_DIR/silence" >/dev/null 2>&1
	done
}

app_can_connect() {
	"$POSTGRESQL_BIN/psql" --no-psqlrc --host="$POSTGRESQL_DIR" --port=5432 --username=app \
		--dbname=postgres --command='SELECT 1' >/dev/null 2>&1
}

backends_are() {
	(($(pgrep --count --full '^postgres: (app|postgres) postgres') == $1))
}

@test "max_connections is named, with who holds them, just when the server refuses" {
	connect_as_app 13
	# A connection that asks would take one of the places.
	wait_until backends_are 13
	why
	refute_matches "$output" max_connections
	assert_matches "${lines[0]}" '^postgres [0-9.]+.*: nothing is stalled'
	app_can_connect
	wait_until backends_are 13
	connect_as_app 1
	wait_until backends_are 14
	pg_connections_are 14 "usename = 'app'"
	wait_until why_says 'All 14 connections that max_connections allows .*: 14 by app[^ ]* \(14 idle\)\.'
	run ! app_can_connect
}

# usage: spin NAME   A statement that wants a CPU for good, and whose text has that name.
spin() {
	pg_open_connections 1 "SELECT count(*) AS $1 FROM (SELECT generate_series(1, 1e15::int8)) s"
}

spinners_are() {
	pg_connections_are "$1" "$OTHERS AND state = 'active' AND now() - query_start > '0.2 s'"
}

@test "a storm is many busy connections with one statement, not with many" {
	local i

	# Its backends inherit this, and leave the CPUs to others.
	renice --priority 19 "$POSTGRESQL_PID" >/dev/null
	for i in {1..8}; do spin "n$i"; done
	wait_until spinners_are 8
	why
	refute_matches "$output" storm
	end_clients
	for i in {1..8}; do spin n; done
	wait_until spinners_are 8
	why
	assert_matches "$output" 'A storm of one statement: 8 of the 8 .* SELECT count\(\*\) AS n FROM'
	renice --priority 0 "$POSTGRESQL_PID" >/dev/null
}

@test "a hot row changes hands, and a row that a forgotten transaction holds is none" {
	local update='UPDATE counters SET n = n + 1 WHERE id = 1'

	pg_open_connections 1 "BEGIN; $update"
	wait_until pg_connections_are 1 "state = 'idle in transaction'"
	pg_open_connections 10 "$update"
	wait_until pg_connections_are 10 "wait_event_type = 'Lock'"
	why
	refute_matches "$output" 'hot row'
	assert_matches "$output" 'To release them: SELECT pg_terminate_backend'
	end_clients
	printf '%s;\n' BEGIN "$update" 'SELECT pg_sleep(0.1)' COMMIT >script.sql
	background "$POSTGRESQL_BIN/pgbench" --host="$POSTGRESQL_DIR" --port=5432 --username=postgres \
		--no-vacuum --client=12 --time=900 --file=script.sql postgres >/dev/null 2>&1
	wait_until why_says 'A hot row: [0-9]+ connections'
	refute_matches "$output" 'To release'
}

@test "a client's chain leads through its socket to the session that blocks its own" {
	local holder client

	pg_open_connections 1 'BEGIN; LOCK counters'
	wait_until pg_connections_are 1 "state = 'idle in transaction'"
	holder=$(pg_sql "SELECT pid FROM pg_stat_activity WHERE state = 'idle in transaction'")
	pg_open_connections 1 'TABLE counters'
	client=$!
	wait_until pg_connections_are 1 "wait_event_type = 'Lock'"
	expect_status 0 stackpmp why -p "$client"
	assert_equal "${lines[0]}" "psql: its only thread waits, behind connection $holder."
	assert_matches "$output" "pg_terminate_backend\\($holder\\)"
	refute_matches "$output" 'nothing to do'
}
