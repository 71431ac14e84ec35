# A private MySQL: a socket in a folder of its own, and no TCP. Needs processes.bash and
# mariadb.bash, whose sql, open_connections and the rest then talk to it.

# usage: has_mysql VERSION   VERSION is 5.7, 8.0, 8.4 or 9.
has_mysql() {
	"$ROOT/tests/scripts/install-servers" --where "mysql-$1" >/dev/null 2>&1
}

require_mysql() {
	has_mysql "$1" || skip "MySQL $1 is not installed; make deps needs micromamba for it"
}

# usage: start_mysql VERSION FOLDER [SERVER_OPTION...]   Sets and exports MYSQL_PID and MARIADB_DIR.
start_mysql() {
	start_mysql_program bin/mysqld "$@"
}

# The same without a symbol table, as distributions ship it.
start_stripped_mysql() {
	start_mysql_program stripped/mysqld "$@"
}

start_mysql_program() {
	local program=$1 home options=(--innodb-redo-log-capacity=8M --mysqlx=OFF --tls-version=)

	shift
	export MARIADB_DIR=$2 MYSQL_PID
	home=$("$ROOT/tests/scripts/install-servers" --where "mysql-$1") || return
	[[ $1 != 5.* ]] || options=(--innodb-log-file-size=4M --skip-ssl)
	cp -r "$home/empty-data" "$MARIADB_DIR/data"
	rm -f "$MARIADB_DIR/data/auto.cnf" # or a replica would have the id of its primary
	background "$home/$program" --no-defaults --user="$(id -un)" --datadir="$MARIADB_DIR/data" \
		--tmpdir="$MARIADB_DIR" --socket="$MARIADB_DIR/socket" --pid-file="$MARIADB_DIR/pid" \
		--innodb-buffer-pool-size=32M --skip-log-bin \
		--innodb-doublewrite=OFF --innodb-flush-method=nosync \
		--skip-networking --max-connections=2000 "${options[@]}" "${@:3}" \
		>"$MARIADB_DIR/server.log" 2>&1 </dev/null
	MYSQL_PID=$!
	wait_until sql 'DO 1' 2>/dev/null || fail_with_server_log || return
	mkfifo "$MARIADB_DIR/silence"
}
