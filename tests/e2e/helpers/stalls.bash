# Three stalls of a MariaDB or MySQL. Needs mariadb.bash. The first two set BLOCKER to the id of
# the idle connection that causes them, which is neither the oldest nor the youngest.

create_shop() {
	sql "CREATE DATABASE IF NOT EXISTS shop; USE shop;
		CREATE TABLE orders (id INT PRIMARY KEY, total INT, note VARCHAR(40));
		INSERT INTO orders (id) VALUES ($(seq -s '), (' 999));
		UPDATE orders SET total = id, note = CONCAT('order ', id)"
}

# usage: open_blocker STATEMENTS   They begin a transaction, which stays open.
open_blocker() {
	open_connections 3
	wait_until connections_are 3 "command = 'Sleep'"
	# The database is set last, so it shows that the statements are done.
	open_connections 1 "$1; USE shop"
	wait_until connections_are 1 "command = 'Sleep' AND db = 'shop'"
	# shellcheck disable=SC2034
	BLOCKER=$(sql "SELECT id FROM information_schema.processlist WHERE command = 'Sleep' AND db = 'shop'")
	open_connections 2
	wait_until connections_are 6 "command = 'Sleep'"
}

stall_behind_alter() {
	local i

	open_blocker 'SET autocommit = 0; SELECT COUNT(*) INTO @orders FROM shop.orders'
	open_connections 1 'ALTER TABLE shop.orders MODIFY note VARCHAR(400)'
	wait_until connections_are 1 "state = 'Waiting for table metadata lock'"
	for ((i = 1; i <= 20; i++)); do
		open_connections 1 "SELECT total FROM shop.orders WHERE note = 'order $i'"
	done
	wait_until connections_are 21 "state = 'Waiting for table metadata lock'"
}

stall_on_two_rows() {
	sql 'SET GLOBAL innodb_lock_wait_timeout = 1000'
	open_blocker 'BEGIN; UPDATE shop.orders SET total = 0 WHERE id IN (1, 2)'
	open_connections 10 'UPDATE shop.orders SET total = total + 5 WHERE id = 1'
	open_connections 10 'UPDATE shop.orders SET total = total + 7 WHERE id = 2'
	wait_until row_lock_waits_are 20
}

row_lock_waits_are() {
	[[ $(sql "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'") == *$'\t'"$1" ]]
}

start_query_storm() {
	local i from='FROM shop.orders a, shop.orders b, shop.orders c'

	open_connections 12
	for ((i = 0; i < 6; i++)); do
		open_connections 1 "SELECT COUNT(*) $from WHERE MD5(CONCAT(a.note, b.note, c.note)) LIKE '%$i%'"
	done
	open_connections 2 "SELECT MAX(a.total * b.total - c.total) $from"
	wait_until connections_are 8 "info LIKE 'SELECT%shop.orders c%' AND state IN ('Sending data', 'executing')"
	wait_until connections_are 12 "command = 'Sleep'"
}

# Needs more than 11 connections to be open.
exhaust_connections() {
	sql 'SET GLOBAL max_connections = 10'
	[[ $(sql 'DO 1' 2>&1) == *'Too many connections'* ]]
}

# Ends the clients, and what they left running.
end_stall() {
	stop_started
	wait_until sql 'SET GLOBAL max_connections = 2000' 2>/dev/null
	wait_until no_other_connection
}

no_other_connection() {
	local id ids

	ids=$(sql "SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND user = 'root'")
	for id in $ids; do
		sql "KILL $id" 2>/dev/null || true
	done
	[[ -z $ids ]]
}
