# A private MariaDB: a socket in a folder of its own, and no TCP. Needs processes.bash, and
# `NEEDS_NAME := $(MARIADB_DATA)` in an mk file.

# usage: start_mariadb FOLDER [SERVER_OPTION...]   Sets and exports MARIADB_PID and MARIADB_DIR.
start_mariadb() {
	export MARIADB_DIR=$1 MARIADB_PID
	cp -r "$TARGETS/mariadb-data" "$MARIADB_DIR/data"
	PATH=$PATH:/usr/sbin background mariadbd --no-defaults --user="$(id -un)" \
		--datadir="$MARIADB_DIR/data" --tmpdir="$MARIADB_DIR" \
		--socket="$MARIADB_DIR/socket" --skip-networking --max-connections=2000 \
		--innodb-log-file-size=4M --innodb-buffer-pool-size=16M "${@:2}" \
		>"$MARIADB_DIR/server.log" 2>&1 </dev/null
	MARIADB_PID=$!
	wait_until sql 'DO 1' 2>/dev/null || fail_with_server_log
	mkfifo "$MARIADB_DIR/silence"
}

fail_with_server_log() {
	cat "$MARIADB_DIR/server.log" >&2
	return 1
}

sql() {
	mariadb --no-defaults --socket="$MARIADB_DIR/socket" --user=root --batch \
		--skip-column-names --execute="$1"
}

# usage: open_connections COUNT [STATEMENTS]   Each runs the statements, then stays connected.
open_connections() {
	local i

	for ((i = 0; i < $1; i++)); do
		background mariadb --no-defaults --socket="$MARIADB_DIR/socket" --user=root \
			--batch --init-command="${2:-DO 1}" \
			<>"$MARIADB_DIR/silence" >>"$MARIADB_DIR/clients.log" 2>&1
	done
}

# usage: connections_are COUNT SQL_CONDITION
connections_are() {
	[[ $(sql "SELECT COUNT(*) FROM information_schema.processlist WHERE $2") == "$1" ]]
}

# usage: stall_on_metadata_lock WAITING IDLE   One of the idle connections holds the lock.
stall_on_metadata_lock() {
	sql 'CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY)'
	open_connections 1 'LOCK TABLES shop.orders WRITE'
	wait_until table_is_locked
	open_connections $(($2 - 1))
	open_connections "$1" 'SELECT * FROM shop.orders'
	wait_until connections_are "$1" "state = 'Waiting for table metadata lock'"
	wait_until connections_are "$2" "command = 'Sleep'"
	wait_until at_most_awake "$MARIADB_PID" 0
}

table_is_locked() {
	[[ $(sql 'SHOW OPEN TABLES FROM shop WHERE In_use > 0') ]]
}
