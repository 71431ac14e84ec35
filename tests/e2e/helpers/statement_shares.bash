# Records a known mix of statements, and lets the server's own accounting judge the shares. Needs
# common.bash and the servers' helpers, and LOAD_SECONDS and POINTS, the error that is allowed.
# shellcheck disable=SC2154,SC2034 # bats sets $status and $output; the tests use the options

# shellcheck source=tests/e2e/helpers/recorder.bash
source "$ROOT/tests/e2e/helpers/recorder.bash"

# usage: record_mixes DRIVER SYSBENCH_OPTION...   Each mix logs in as the user of its name.
record_mixes() {
	local mix loads=()

	start_recorder --all --queries --hz "${HZ:-499}"
	for mix in one two; do
		background sysbench "$ROOT/tests/e2e/helpers/mixed_statements.lua" --db-driver="$1" "${@:2}" \
			"--$1-user=$mix" --mix=$mix --time="$LOAD_SECONDS" run >$mix.log 2>&1
		loads+=($!)
	done
	wait "${loads[0]}" || fail "$(<one.log)"
	wait "${loads[1]}" || fail "$(<two.log)"
	stop_recorder
}

# Of saved.pmp and the file accounts. Leaves the verdict in $output.
assert_shares() {
	stackpmp -q saved.pmp --group-by query --frames function -f folded >stacks
	assert_equal "$(stackpmp -q saved.pmp -f threads | grep -c secret)" 0
	output=$(awk -v points="$POINTS" -f "$ROOT/tests/e2e/helpers/check_shares.awk" accounts stacks)
	[[ -z ${SHOW_SHARES:-} ]] || printf '# %s\n' "${output//$'\n'/$'\n# '}" >&3
	refute_matches "$output" wrong
	assert_equal "$(grep -c 'by the server' <<<"$output")" 5
	[[ ${WITHOUT:-} == without_bpf ]] || refute_matches "$output" ', 0 of'
}

# The server must have been started with --performance-schema=ON.
check_mysql_shares() {
	local table=performance_schema.events_statements_summary_by_user_by_event_name

	sql "CREATE DATABASE IF NOT EXISTS sbtest; CREATE USER IF NOT EXISTS one@localhost, two@localhost;
		GRANT ALL ON sbtest.* TO one@localhost, two@localhost;
		UPDATE performance_schema.setup_instruments SET enabled = 'YES', timed = 'YES'
			WHERE name LIKE 'statement/%';
		TRUNCATE performance_schema.events_statements_summary_global_by_event_name"
	record_mixes mysql --mysql-socket="$MARIADB_DIR/socket"
	sql "SELECT CASE CONCAT(user, event_name)
			WHEN 'onestatement/sql/select' THEN 'fast_plain' WHEN 'onestatement/com/Execute' THEN 'slow_prepared'
			WHEN 'twostatement/sql/select' THEN 'slow_plain' WHEN 'twostatement/com/Execute' THEN 'fast_prepared'
			WHEN 'onestatement/sql/do' THEN 'sleep' END, sum_timer_wait FROM $table" >accounts
	assert_shares
}

POSTGRESQL_ACCOUNTING=(-c shared_preload_libraries=pg_stat_statements -c pg_stat_statements.track_planning=on)

# The server must have been started with POSTGRESQL_ACCOUNTING.
check_postgresql_shares() {
	pg_sql 'DROP USER IF EXISTS one, two; CREATE USER one; CREATE USER two;
		CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()' >/dev/null 2>&1
	record_mixes pgsql --pgsql-host="$POSTGRESQL_DIR" --pgsql-port=5432 --pgsql-db=postgres
	pg_sql 'SELECT query, total_plan_time + total_exec_time FROM pg_stat_statements' >accounts
	assert_shares
}
