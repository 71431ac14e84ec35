# Waits for rows in a recording of $TARGET_PID. Needs common.bash and mariadb.bash.
# shellcheck disable=SC2154 # bats sets $output

# usage: assert_recorded REGEX   For the headers of saved.pmp's samples.
assert_recorded() {
	stackpmp -q saved.pmp -f threads | grep '^Thread' >headers
	grep -qE "$1" headers || fail "no sample matches $1" "$(tail -n 20 headers)"
}

check_row_waits() {
	sql 'CREATE DATABASE bank; CREATE TABLE bank.accounts (id INT PRIMARY KEY, total INT);
		INSERT INTO bank.accounts VALUES (1, 0), (2, 0)'
	open_connections 1 'BEGIN; UPDATE bank.accounts SET total = 1 WHERE id = 1'
	wait_until has_row_locks 1 0
	open_connections 2 'DELETE FROM bank.accounts WHERE id = 1'
	# This one sleeps inside a statement that has locked a row, and waits for no lock.
	open_connections 1 'UPDATE bank.accounts SET total = SLEEP(600) WHERE id = 2'
	wait_until has_row_locks 4 2
	wait_until connections_are 1 "state = 'User sleep'"
	rm -f saved.pmp
	expect_status 0 stackpmp record -p "$TARGET_PID" --queries --duration 300ms -k saved.pmp -f statements
	assert_matches "$output" '[0-9] +[-0-9%]+ +[-0-9%]+ +(100|[5-9][0-9])% +- +-  DELETE FROM bank'
	assert_matches "$output" '% *  UPDATE bank.accounts SET total = SLEEP'
	assert_recorded 'query="DELETE [^"]*" wait-event="Waiting for InnoDB row lock"'
	assert_equal "$(grep InnoDB headers | grep -vc DELETE)" 0
}

# usage: has_row_locks TRANSACTIONS WAITING   The server renews that view only after a pause.
has_row_locks() {
	sleep 0.15
	[[ $(sql "SELECT COUNT(*), SUM(trx_state = 'LOCK WAIT') FROM information_schema.innodb_trx
		WHERE trx_rows_locked > 0") == "$1"$'\t'"$2" ]]
}
