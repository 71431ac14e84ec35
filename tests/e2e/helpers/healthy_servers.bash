# A server that has nothing to do must not look stalled, and one that is stalled must not look idle.
# Needs mariadb.bash, mysql.bash and postgresql.bash.
# shellcheck disable=SC2154 # bats sets $output

# usage: shows_only PID [ROW_REGEX]   Beside that row, -f brief has none but those of idle threads.
#
# A background task may be at work in any one snapshot, so callers repeat this with wait_until.
shows_only() {
	local others

	COLUMNS=200 expect_status 0 stackpmp -p "$1" --all -f brief || return
	others=$(grep -vE '^ +([0-9]+ idle (connection|background thread)|> | {11})' <<<"$output" || true)
	[[ $output == *'idle background'* && $others =~ ^${2:-}$ ]] || { sleep 0.2 && return 1; }
}

# usage: assert_idle PID CONNECTIONS
assert_idle() {
	wait_until shows_only "$1"
	assert_samples "$2" 'idle connection'
}

# usage: assert_one_waiter PID ADVICE_REGEX
assert_one_waiter() {
	wait_until shows_only "$1" $' +1 waiting [^\n]*'
	assert_matches "$output" "> $2"
}

# usage: check_mysql_pair START_COMMAND...   It takes a folder and options, and starts a server.
check_mysql_pair() {
	local primary replica workers source=MASTER replica_word=SLAVE plain=''
	# Each server ignores the "loose" options of the other kind.
	local options=(--innodb-lock-wait-timeout=1000 --event-scheduler=ON --loose-mysqlx=ON
		--loose-rpl-semi-sync-{master,slave}-enabled --loose-rpl-semi-sync-master-timeout=1)

	use_private_network
	mkdir primary replica
	"$@" "$PWD/primary" --server-id=1 --log-bin=binlog --skip-networking=0 --bind-address=127.0.0.1 \
		"${options[@]}" --loose-mysqlx-socket="$PWD/primary/x"
	primary=${STARTED[-1]}
	open_connections 2
	wait_until connections_are 2 "command = 'Sleep'"
	sql 'CREATE DATABASE logs; CREATE TABLE logs.hits (id INT) ENGINE = MyISAM;
		INSERT DELAYED INTO logs.hits VALUES (1)'
	assert_idle "$primary" 2

	# MySQL 8.4 has only the new words for replication.
	if sql 'SHOW BINARY LOG STATUS' >/dev/null 2>&1; then
		source='REPLICATION SOURCE' replica_word=REPLICA plain=', SOURCE_SSL = 0'
	fi
	sql "SET sql_log_bin = 0; CREATE USER copier@'127.0.0.1'; GRANT REPLICATION SLAVE ON *.* TO copier@'127.0.0.1'"
	sql 'CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY, total INT);
		INSERT INTO shop.orders VALUES (1, 1)'
	"$@" "$PWD/replica" --server-id=2 --relay-log=relay "${options[@]}" --loose-mysqlx=OFF
	replica=${STARTED[-1]}
	sql "CHANGE $source TO ${source#* }_HOST = '127.0.0.1', ${source#* }_USER = 'copier'$plain"
	for workers in 0 2; do
		sql "STOP $replica_word"
		set_replica_workers "$workers"
		sql "START $replica_word"
		MARIADB_DIR=$PWD/primary sql "UPDATE shop.orders SET total = $workers"
		wait_until total_is "$workers"
		assert_idle "$replica" 0
	done
	assert_idle "$primary" 2

	# What the replica applies waits for a row, like any statement.
	lock_the_row
	MARIADB_DIR=$PWD/primary sql 'UPDATE shop.orders SET total = 7'
	assert_one_waiter "$replica" '(Probably a r|R)ow lock'

	export MARIADB_DIR=$PWD/primary
	lock_the_row
	open_connections 1 'UPDATE shop.orders SET total = 8'
	assert_one_waiter "$primary" '(Probably a r|R)ow lock'
}

set_replica_workers() {
	# MySQL 9 always has one.
	sql "SET GLOBAL slave_parallel_workers = $1" 2>/dev/null ||
		sql "SET GLOBAL replica_parallel_workers = GREATEST($1, 1)"
}

total_is() {
	[[ $(sql 'SELECT total FROM shop.orders' 2>/dev/null) == "$1" ]]
}

lock_the_row() {
	open_connections 1 'BEGIN; UPDATE shop.orders SET total = 99; USE shop'
	wait_until connections_are 1 "command = 'Sleep' AND db = 'shop'"
}

# usage: check_postgresql_pair START_COMMAND...   It takes options, and starts a server.
check_postgresql_pair() {
	"$@" -c autovacuum=on -c logging_collector=on -c archive_mode=on -c archive_command=true \
		-c wal_level=logical -c shared_preload_libraries=pg_prewarm
	pg_open_connections 2
	wait_until pg_connections_are 2 "state = 'idle'"
	assert_idle "$POSTGRESQL_PID" 2

	pg_sql 'CREATE TABLE orders (id INT PRIMARY KEY, total INT); INSERT INTO orders VALUES (1, 1)'
	start_postgresql_subscriber
	start_postgresql_standby
	pg_sql 'UPDATE orders SET total = 2'
	wait_until standby_total_is 2
	assert_idle "$STANDBY_PID" 0
	assert_idle "$POSTGRESQL_PID" 2

	check_delayed_standby

	# A reader on the standby holds up the replay of a lock.
	POSTGRESQL_DIR=$POSTGRESQL_DIR/standby pg_open_connections 1 'BEGIN; SELECT * FROM orders'
	POSTGRESQL_DIR=$POSTGRESQL_DIR/standby wait_until pg_connections_are 1 "state = 'idle in transaction'"
	pg_sql 'ALTER TABLE orders ADD note TEXT'
	assert_one_waiter "$STANDBY_PID" 'Replay'

	pg_open_connections 1 'BEGIN; UPDATE orders SET total = 3'
	wait_until pg_connections_are 1 "state = 'idle in transaction'"
	pg_open_connections 1 'UPDATE orders SET total = 4'
	assert_one_waiter "$POSTGRESQL_PID" 'Row lock'
}

# usage: set_apply_delay TIME
set_apply_delay() {
	POSTGRESQL_DIR=$POSTGRESQL_DIR/standby pg_sql "ALTER SYSTEM SET recovery_min_apply_delay = '$1'"
	POSTGRESQL_DIR=$POSTGRESQL_DIR/standby pg_sql 'SELECT pg_reload_conf()'
}

# The standby may take the setting only after a commit, so commits are repeated.
commit_is_delayed() {
	pg_sql 'INSERT INTO prices SELECT COUNT(*) FROM prices'
	POSTGRESQL_DIR=$POSTGRESQL_DIR/standby pg_connections_are 1 "wait_event = 'RecoveryApplyDelay'"
}

check_delayed_standby() {
	set_apply_delay 1h
	wait_until commit_is_delayed
	assert_idle "$STANDBY_PID" 0
	set_apply_delay 0

	# A pause has no end of its own, so it is not idle.
	POSTGRESQL_DIR=$POSTGRESQL_DIR/standby pg_sql 'SELECT pg_wal_replay_pause()'
	pg_sql 'INSERT INTO prices SELECT COUNT(*) FROM prices'
	wait_until shows_only "$STANDBY_PID" $' +1 waiting [^\n]*'
	POSTGRESQL_DIR=$POSTGRESQL_DIR/standby pg_sql 'SELECT pg_wal_replay_resume()'
	assert_idle "$STANDBY_PID" 0
}

# It is another database of the same server, which can follow it only by a slot that exists.
start_postgresql_subscriber() {
	pg_sql 'CREATE TABLE prices (id INT PRIMARY KEY); CREATE PUBLICATION prices FOR TABLE prices'
	pg_sql 'CREATE DATABASE branch'
	pg_sql "SELECT pg_create_logical_replication_slot('branch', 'pgoutput')"
	"$POSTGRESQL_BIN/psql" --no-psqlrc --host="$POSTGRESQL_DIR" --port=5432 --username=postgres branch \
		--command='CREATE TABLE prices (id INT PRIMARY KEY)' --command="CREATE SUBSCRIPTION branch
			CONNECTION 'host=$POSTGRESQL_DIR port=5432 user=postgres dbname=postgres'
			PUBLICATION prices WITH (create_slot = false, copy_data = false)"
	wait_until pg_connections_are 1 "backend_type = 'walsender' AND wait_event ILIKE 'WalSenderWaitForWAL'"
}

standby_total_is() {
	[[ $(POSTGRESQL_DIR=$POSTGRESQL_DIR/standby pg_sql 'SELECT total FROM orders' 2>/dev/null) == "$1" ]]
}
