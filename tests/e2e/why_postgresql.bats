#!/usr/bin/env bats
# `why` on PostgreSQL, judged by the server's own views and by running what it prints.
# POSTGRESQL_VERSION selects a server other than the system's, and SCENES how many are random.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $output, and runs each test apart

load helpers/common
load helpers/cores
load helpers/postgresql
needs_own_pids

setup_file() {
	local options=(-c max_prepared_transactions=5 -c deadlock_timeout=1h -c commit_siblings=0
		-c fsync=on)

	[[ ${HAS_OWN_PIDS:-} ]] || return 0
	if [[ ${POSTGRESQL_VERSION:-} ]]; then
		start_postgresql_version "$POSTGRESQL_VERSION" "${options[@]}"
	else
		start_postgresql "${options[@]}"
	fi
	export OWNER_WORDS=${PG_OWNER[*]}
	pg_sql 'CREATE TABLE orders (id int PRIMARY KEY, n int); CREATE TABLE other (LIKE orders);
		INSERT INTO orders SELECT generate_series(1, 100), 0; INSERT INTO other TABLE orders'
}

teardown_file() {
	stop_postgresql
}

teardown() {
	[[ -z ${STOPPED:-} ]] || kill -CONT "$STOPPED"
	[[ -z ${HAS_OWN_PIDS:-} ]] || end_clients
	common_teardown
}

OTHERS="backend_type = 'client backend' AND pid <> pg_backend_pid()"

end_clients() {
	pg_sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE $OTHERS" >/dev/null
	stop_started
	wait_until pg_connections_are 0 "$OTHERS"
}

# usage: set_option NAME VALUE
set_option() {
	pg_sql "ALTER SYSTEM SET $1 = '$2'"
	pg_sql 'SELECT pg_reload_conf()' >/dev/null
}

# usage: hold NAME STATEMENTS   Leaves a transaction open and idle.
hold() {
	PGAPPNAME=$1 pg_open_connections 1 "BEGIN; $2"
	wait_until pg_connections_are 1 "application_name = '$1' AND state = 'idle in transaction'"
}

# usage: block NAME COUNT STATEMENT
block() {
	PGAPPNAME=$1 pg_open_connections "$2" "$3"
	wait_until pg_connections_are "$2" "application_name = '$1' AND wait_event_type = 'Lock'"
}

pid_of() {
	pg_sql "SELECT pid FROM pg_stat_activity WHERE application_name = '$1'"
}

why() {
	run --separate-stderr stackpmp why -p "$POSTGRESQL_PID" --all "$@"
	((status != 1 && status != 2)) || fail "$stderr"
}

# usage: assert_json JQ_FILTER EXPECTED
assert_json() {
	assert_equal "$(jq -r "$1" <<<"$output")" "$2"
}

assert_edges_are_the_servers() {
	local found

	found=$(jq -r '.waits[] | .waiter.connection_id as $waiter | .blockers[]? |
		"\($waiter) \(.connection_id // 0)"' <<<"$output" | sort -u)
	assert_matches "$found" '[0-9] [0-9]'
	assert_equal "$found" "$(pg_sql "SELECT pid || ' ' || unnest(pg_blocking_pids(pid))
		FROM pg_stat_activity" | sort -u)"
}

run_releases() {
	local release

	while read -r release; do
		pg_sql "$release" >/dev/null
	done < <(jq -r '.blockers[].release' <<<"$output")
	wait_until pg_connections_are 0 "wait_event_type = 'Lock'"
}

stage_row() {
	hold culprit 'UPDATE orders SET n = 1 WHERE id = 1'
	block waiter "$1" 'UPDATE orders SET n = 2 WHERE id = 1'
}

stage_queue() {
	hold culprit 'SELECT FROM orders'
	block alter 1 'ALTER TABLE orders ALTER n SET DEFAULT 7'
	block waiter "$1" 'SELECT FROM orders WHERE id = 7'
}

stage_table() {
	hold culprit 'LOCK orders IN SHARE MODE'
	hold accomplice 'LOCK orders IN SHARE MODE'
	hold reader 'SELECT FROM orders'
	block waiter "$1" 'UPDATE orders SET n = 3 WHERE id = 9'
}

stage_advisory() {
	hold culprit 'SELECT pg_advisory_lock(-5000000000)'
	block waiter "$1" 'SELECT pg_advisory_xact_lock(-5000000000)'
}

stage_prepared() {
	pg_sql "BEGIN; UPDATE orders SET n = 1 WHERE id = 2; PREPARE TRANSACTION E'it''s \\\\ $1'"
	block waiter "$1" 'UPDATE orders SET n = 2 WHERE id = 2'
}

stage_index() {
	hold culprit 'UPDATE orders SET n = 1 WHERE id = 3'
	block waiter 1 'REINDEX TABLE CONCURRENTLY orders'
}

@test "random scenes: the blockers are pg_blocking_pids()'s, and the releases end the stall" {
	local kinds=(row queue table advisory prepared index) scene i

	for ((scene = 0; scene < ${SCENES:-6}; scene++)); do
		RANDOM=$scene
		echo "scene $scene"
		for ((i = 1; i <= 24; i++)); do
			case $((RANDOM % 3)) in
			0) statement="UPDATE other SET n = 1 WHERE id = $i" ;;
			1) statement='SELECT FROM other' ;;
			2) statement='SELECT pg_advisory_xact_lock_shared(5)' ;;
			esac
			PGAPPNAME=innocent pg_open_connections 1 "BEGIN; $statement"
		done
		wait_until pg_connections_are 24 "state = 'idle in transaction'"
		"stage_${kinds[scene % 6]}" $((RANDOM % 6 + 1))
		why -f json
		assert_edges_are_the_servers
		run_releases
		pg_connections_are 24 "application_name = 'innocent'"
		end_clients
	done
}

@test "the screen names the table, the queue and the release, and so does a saved file" {
	stage_queue 3
	why -k saved.pmp
	assert_matches "$output" "^postgres $(pg_sql 'SHOW server_version' | cut -d' ' -f1): 4 of 5 connections wait"
	assert_matches "$output" "connection $(pid_of culprit) +postgres@\\[local\\].* idle for"
	assert_matches "$output" 'access share table lock on orders'
	assert_matches "$output" '3 connections .*SELECT FROM orders WHERE id = \?'
	assert_matches "$output" "SELECT pg_terminate_backend\\($(pid_of culprit)\\)"
	live=$output
	run --separate-stderr stackpmp why saved.pmp
	assert_equal "$output" "$live"
}

@test "sessions are those of pg_stat_activity, with true ages and no literal" {
	stage_advisory 1
	hold idler "SELECT 'secret'"
	wait_until pg_connections_are 1 "application_name = 'waiter' AND now() - query_start > '1 s'"
	why -f json
	refute_matches "$output" 'secret'
	assert_equal "$(jq -r '.sessions[] | select(.user) |
		[.connection_id, .user, .database, .state, .active] | join(" ")' <<<"$output" | sort)" \
		"$(pg_sql "SELECT concat_ws(' ', pid, usename, datname, wait_event_type || ':' || wait_event,
			(state = 'active')::text) FROM pg_stat_activity WHERE $OTHERS" | sort)"
	assert_json '.sessions[] | select(.role == "checkpointer") | .pid' \
		"$(pg_sql "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")"
	assert_json ".sessions[] | select(.pid == $(pid_of idler)) | .last_statement" 'BEGIN; SELECT ?'
	assert_json '.waits[0].object' 'key ?'
	age=$(pg_sql "SELECT extract(epoch FROM now() - query_start) FROM pg_stat_activity
		WHERE application_name = 'waiter'")
	assert_json ".sessions[] | select(.active) | .statement_age | . > 1 and . < $age" true
}

@test "a blocker's parallel worker is not counted as another open transaction" {
	PGAPPNAME=culprit pg_open_connections 1 "SELECT set_config(name, 'on', false) FROM pg_settings
		WHERE name IN ('force_parallel_mode', 'debug_parallel_query'); SELECT pg_sleep(1000) FROM orders"
	wait_until pg_connections_are 1 "backend_type = 'parallel worker' AND wait_event = 'PgSleep'"
	block waiter 1 'TRUNCATE orders'
	why
	pg_sql "SELECT pg_terminate_backend($(pid_of waiter))"
	assert_matches "$output" 'access share table lock on orders'
	refute_matches "$output" 'other open transaction'
}

@test "open transactions that block nobody are no stall" {
	hold writer 'UPDATE orders SET n = 1 WHERE id = 1'
	hold neighbour 'UPDATE orders SET n = 1 WHERE id = 2'
	why -f json
	assert_json '[.blockers, .waits] | flatten | length' 0
}

@test "one backend, or its core, leads to its blocker" {
	stage_table 1
	run --separate-stderr stackpmp why -p "$(pid_of waiter)" -f json
	assert_edges_are_the_servers
	dump_with_gcore "$(pid_of waiter)" core
	run --separate-stderr stackpmp why core -f json
	assert_edges_are_the_servers
}

@test "a server in another pid namespace has its own ids in the release" {
	local POSTGRESQL_DIR POSTGRESQL_PID POSTGRESQL_BIN culprit

	PG_OWNER=(unshare --fork --pid --mount-proc --kill-child "${PG_OWNER[@]}")
	start_postgresql
	POSTGRESQL_PID=$(pgrep --parent "$POSTGRESQL_PID")
	stage_advisory 2
	culprit=$(pid_of culprit)
	why -f json
	assert_edges_are_the_servers
	assert_json ".blockers[] | .pid != $culprit" true
	run_releases
	stop_postgresql
}

# usage: commit_forever NAME COUNT
commit_forever() {
	PGAPPNAME=$1 pg_open_connections "$2" \
		'DO $$ BEGIN LOOP INSERT INTO other VALUES (0, 0); COMMIT; END LOOP; END $$'
}

# Stops the backend, and lets it go on unless it was in the sleep that precedes a flush.
stop_in_commit_delay() {
	STOPPED=$1
	kill -STOP "$1"
	wait_until all_threads_in "$1" T
	[[ $(stackpmp -q -p "$1") == *sleep*XLogFlush* ]] ||
		{ kill -CONT "$1" && return 1; }
}

cause_is() {
	why -f json
	jq -r .cause <<<"$output" | grep -q "$1"
}

@test "an LWLock is one lock with a name and a holder, and a commit's delay is named" {
	PGOPTIONS='-c commit_delay=100000' commit_forever leader 1
	wait_until pg_connections_are 1 "application_name = 'leader' AND state = 'active'"
	wait_until stop_in_commit_delay "$(pid_of leader)"
	PGOPTIONS='-c commit_delay=100000' commit_forever follower 3
	wait_until pg_connections_are 3 "application_name = 'follower' AND wait_event = 'WALWrite'"
	why -f json
	assert_json '[.waits[] | select(.blockers) | [.kind, .object, .blockers[].pid]] | unique[] | join(" ")' \
		"lightweight lock WALWrite $STOPPED"
	refute_matches "$output" 'commit_delay|pg_terminate'
	kill -CONT "$STOPPED"
	wait_until cause_is commit_delay
}

@test "a missing synchronous standby is named, and not the disk" {
	set_option synchronous_standby_names absent
	pg_open_connections 3 'INSERT INTO other VALUES (0, 0)'
	wait_until pg_connections_are 3 "wait_event = 'SyncRep' AND now() - query_start > '0.5 s'"
	why
	set_option synchronous_standby_names ''
	assert_matches "$output" 'synchronous standby'
	refute_matches "$output" 'latency|pg_terminate'
	wait_until pg_connections_are 0 "wait_event = 'SyncRep'"
	why
	assert_matches "$output" 'nothing is stalled'
}

@test "a synchronous standby that keeps up is not blamed" {
	local waits=0 deadline=$((SECONDS + 60))

	mkdir received
	background "$POSTGRESQL_BIN/pg_receivewal" --host="$POSTGRESQL_DIR" --port=5432 \
		--username=postgres --directory=received --synchronous
	set_option synchronous_standby_names pg_receivewal
	pg_sql 'INSERT INTO other VALUES (0, 0)'
	commit_forever committer 3
	while ((waits < 3 && SECONDS < deadline)); do
		why -f json
		# On a loaded machine it may really fall behind for a moment.
		[[ $output != *IPC:SyncRep* || $output == *'standby to confirm'* ]] || waits=$((waits + 1))
	done
	set_option synchronous_standby_names ''
	assert_equal "$waits" 3
}

@test "a standby's replay waits for the old snapshot, and not for the other transactions" {
	read -ra PG_OWNER <<<"$OWNER_WORDS"
	set_option max_prepared_transactions 5
	start_postgresql_standby
	local primary=$POSTGRESQL_DIR POSTGRESQL_DIR=$POSTGRESQL_DIR/standby POSTGRESQL_PID=$STANDBY_PID

	wait_until pg_sql 'SELECT 1' 2>/dev/null
	hold innocent 'SELECT FROM other'
	hold culprit 'SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM orders'
	POSTGRESQL_DIR=$primary pg_sql 'UPDATE orders SET n = n + 1'
	POSTGRESQL_DIR=$primary pg_sql 'VACUUM orders'
	POSTGRESQL_DIR=$primary pg_sql 'INSERT INTO other VALUES (0, 0)'
	wait_until pg_connections_are 1 "wait_event = 'RecoveryConflictSnapshot'"
	why -f json
	assert_json '.waits[] | [.kind, .blockers[].pid] | join(" ")' "recovery conflict $(pid_of culprit)"
	run_releases
	wait_until pg_connections_are 0 "wait_event = 'RecoveryConflictSnapshot'"
	kill -QUIT "$STANDBY_PID"
}

@test "under pgbench with churning connections, no idle bystander is ever named" {
	local run innocents

	PGAPPNAME=innocent pg_open_connections 5 'BEGIN; SELECT FROM other'
	wait_until pg_connections_are 5 "state = 'idle in transaction'"
	innocents=$(pid_of innocent | paste -sd,)
	echo 'BEGIN; UPDATE orders SET n = n + 1 WHERE id = 1; SELECT pg_sleep(0.005); COMMIT;' |
		tr -d '\n' | sed 's/; /;\n/g' >script.sql
	background "$POSTGRESQL_BIN/pgbench" --host="$POSTGRESQL_DIR" --port=5432 --username=postgres \
		--no-vacuum --connect --client=6 --time=900 --file=script.sql postgres >/dev/null 2>&1
	wait_until pg_connections_are 1 "wait_event = 'PgSleep'"
	for ((run = 0; run < ${RUNS:-20}; run++)); do
		why -f json
		echo "$output" >>runs.json
	done
	output=$(jq --slurp '[.[].waits[] | select(.kind | test("(row|transaction) lock")) |
		.blockers[]?.pid]' runs.json)
	assert_json 'length > 0' true
	assert_json "map(select(IN($innocents))) | length" 0
}
