#!/usr/bin/env bats
# The shipped probe groups on PostgreSQL 18, which reads asynchronously.

load ../e2e/helpers/common
load ../e2e/helpers/postgresql
load ../e2e/helpers/trace

teardown() {
	stop_postgresql
	common_teardown
}

@test "the traced reads add up to the table's blocks, and a prepared statement shows its SQL" {
	local relation blocks

	require_postgresql 18
	start_postgresql_version 18
	pg_sql 'CREATE TABLE big AS SELECT generate_series(1, 100000) AS n'
	pg_sql "CREATE EXTENSION pg_buffercache; SELECT pg_buffercache_evict_relation('big')"
	relation=$(pg_sql "SELECT pg_relation_filenode('big')")
	blocks=$(pg_sql "SELECT pg_relation_size('big') / 8192")
	printf '%s\n' '\set least 7' 'SELECT COUNT(*) FROM big WHERE n > :least;' >script.sql

	start_trace -p "$POSTGRESQL_PID" --all -g postgresql,postgresql-aio
	"$POSTGRESQL_BIN/pgbench" --host="$POSTGRESQL_DIR" --port=5432 --username=postgres --no-vacuum \
		--protocol=prepared --transactions=1 --file=script.sql postgres
	stop_trace
	assert_count 1 '^PortalRun query="SELECT COUNT\(\*\) FROM big WHERE n > [$]1;"$'
	assert_equal "$(events | awk -F= -v name="mdstartreadv relation=$relation " \
		'index($0, name) { sum += $NF } END { print sum }')" "$blocks"
	events | grep -q '^>.*WaitReadBuffers$'
}
