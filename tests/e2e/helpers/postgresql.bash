# A private PostgreSQL: a socket in a folder of its own, and no TCP. Needs processes.bash.

# The server refuses to run as root.
PG_OWNER=()
((EUID != 0)) || PG_OWNER=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# usage: start_postgresql [SERVER_OPTION...]
#
# Sets and exports POSTGRESQL_PID, POSTGRESQL_DIR and POSTGRESQL_BIN. End it with stop_postgresql.
start_postgresql() {
	local home

	export POSTGRESQL_DIR POSTGRESQL_PID POSTGRESQL_BIN
	POSTGRESQL_DIR=$(mktemp -d)
	home=$("$ROOT/tests/scripts/install-servers" --where postgresql) || return
	if [[ $home != / ]]; then
		# Another user cannot reach root's cache.
		cp -r "$home/usr" "$POSTGRESQL_DIR"
		home=$POSTGRESQL_DIR
	fi
	POSTGRESQL_BIN=$(printf '%s\n' "${home%/}"/usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1)
	POSTGRESQL_BIN=${POSTGRESQL_BIN%/*}
	start_new_cluster "$@"
}

# usage: require_postgresql VERSION   VERSION is 13 or 18.
require_postgresql() {
	"$ROOT/tests/scripts/install-servers" --where "postgresql-$1" >/dev/null 2>&1 ||
		skip "PostgreSQL $1 is not installed; tests/scripts/install-servers needs micromamba for it"
}

# usage: start_postgresql_version VERSION [SERVER_OPTION...]   The same for conda-forge's, stripped.
start_postgresql_version() {
	local home

	export POSTGRESQL_DIR POSTGRESQL_PID POSTGRESQL_BIN
	POSTGRESQL_DIR=$(mktemp -d)
	home=$("$ROOT/tests/scripts/install-servers" --where "postgresql-$1") || return
	POSTGRESQL_BIN=$home/bin
	# It has its folder's path built in, and must be able to read root's cache.
	((EUID != 0)) || PG_OWNER=("${PG_OWNER[@]:0:4}" --securebits=+no_setuid_fixup
		--inh-caps=+dac_read_search --ambient-caps=+dac_read_search)
	start_new_cluster "${@:2}"
}

start_new_cluster() {
	((EUID != 0)) || chown 65534:65534 "$POSTGRESQL_DIR"
	"${PG_OWNER[@]}" env --chdir=/ "$POSTGRESQL_BIN/initdb" --no-sync --auth=trust --locale=C \
		--encoding=UTF8 --username=postgres --wal-segsize=1 "$POSTGRESQL_DIR/data" \
		>"$POSTGRESQL_DIR/server.log" 2>&1 || fail_with_postgresql_log || return
	background "${PG_OWNER[@]}" env --chdir=/ "$POSTGRESQL_BIN/postgres" -D "$POSTGRESQL_DIR/data" \
		-k "$POSTGRESQL_DIR" -c listen_addresses= -c fsync=off -c shared_buffers=16MB \
		-c autovacuum=off -c jit=off "$@" >"$POSTGRESQL_DIR/server.log" 2>&1 </dev/null
	POSTGRESQL_PID=$!
	wait_until pg_sql 'SELECT 1' >/dev/null 2>&1 || fail_with_postgresql_log || return
	mkfifo "$POSTGRESQL_DIR/silence"
}

# Starts a copy that follows the server, with its socket in $POSTGRESQL_DIR/standby. Sets STANDBY_PID.
start_postgresql_standby() {
	local folder=$POSTGRESQL_DIR/standby

	"${PG_OWNER[@]}" mkdir "$folder"
	"${PG_OWNER[@]}" env --chdir=/ "$POSTGRESQL_BIN/pg_basebackup" --host="$POSTGRESQL_DIR" --port=5432 \
		--username=postgres --pgdata="$folder/data" --write-recovery-conf --no-sync --checkpoint=fast
	background "${PG_OWNER[@]}" env --chdir=/ "$POSTGRESQL_BIN/postgres" -D "$folder/data" -k "$folder" \
		-c listen_addresses= -c fsync=off -c shared_buffers=16MB -c jit=off \
		-c max_standby_streaming_delay=-1 >"$folder/server.log" 2>&1 </dev/null
	STANDBY_PID=$!
	mkfifo "$folder/silence"
}

# A kill would leave the server's children and its shared memory behind.
stop_postgresql() {
	if [[ ${STANDBY_PID:-} ]] && kill -QUIT "$STANDBY_PID" 2>/dev/null; then
		wait_until has_ended "$STANDBY_PID"
	fi
	if [[ ${POSTGRESQL_PID:-} ]] && kill -QUIT "$POSTGRESQL_PID" 2>/dev/null; then
		wait_until has_ended "$POSTGRESQL_PID"
	fi
	[[ -z ${POSTGRESQL_DIR:-} ]] || rm -rf "$POSTGRESQL_DIR"
}

fail_with_postgresql_log() {
	cat "$POSTGRESQL_DIR/server.log" >&2
	return 1
}

# Prints the rows with tabs between the columns.
pg_sql() {
	"$POSTGRESQL_BIN/psql" --no-psqlrc --host="$POSTGRESQL_DIR" --port=5432 --username=postgres \
		--dbname=postgres --quiet --no-align --tuples-only --field-separator=$'\t' --command="$1"
}

# usage: pg_open_connections COUNT [STATEMENTS]   Each runs the statements, then stays connected.
pg_open_connections() {
	local i

	for ((i = 0; i < $1; i++)); do
		background "$POSTGRESQL_BIN/psql" --no-psqlrc --host="$POSTGRESQL_DIR" --port=5432 \
			--username=postgres --dbname=postgres --command="${2:-SELECT 1}" --file=- \
			<>"$POSTGRESQL_DIR/silence" >>"$POSTGRESQL_DIR/clients.log" 2>&1
	done
}

# usage: pg_connections_are COUNT SQL_CONDITION
pg_connections_are() {
	[[ $(pg_sql "SELECT COUNT(*) FROM pg_stat_activity WHERE $2") == "$1" ]]
}
