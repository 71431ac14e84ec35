# Compares --queries with what a server says of itself. Needs common.bash.
# shellcheck disable=SC2154,SC2119,SC2120 # bats sets $output; other files pass options

# Prints "ID<tab>STATEMENT" for each thread that has a connection.
seen_statements() {
	stackpmp -q -p "$TARGET_PID" -f threads --queries=raw "$@" | awk '
		/^Thread / && match($0, / connection=[0-9]+/) {
			id = substr($0, RSTART + 12, RLENGTH - 12)
			print id "\t" (match($0, / query="[^"]*"/) ? substr($0, RSTART + 8, RLENGTH - 9) : "")
		}' | sed 's/\\x22/"/g' | sort -n
}

# usage: equals_processlist [SQL_CONDITION]   Leaves the differences in a file of that name.
equals_processlist() {
	sql "SELECT id, IFNULL(info, '') FROM information_schema.processlist
		WHERE user = 'root' AND id <> CONNECTION_ID() AND ${1:-TRUE} ORDER BY id" >listed
	seen_statements >seen
	[[ -s listed ]] && diff listed seen >differences
}

# The connection that asked may take a moment to close.
assert_equals_processlist() {
	wait_until equals_processlist "$@" || fail "$(head -20 differences)"
}

# Of the brief report in $output, in its order.
connections_in_transaction() {
	sed -n '/in a transaction, oldest first/,/^ *[0-9]* idle/s/^ \{16\}.*connection \([0-9]*\),.*/\1/p' <<<"$output" | xargs
}

# usage: assert_whole_under_load SNAPSHOTS
assert_whole_under_load() {
	local verdict

	background sysbench "$ROOT/tests/e2e/helpers/marked_statements.lua" --db-driver=mysql \
		--mysql-socket="$MARIADB_DIR/socket" --mysql-user=root --mysql-db=shop --threads=2 \
		--time=0 run >sysbench.log 2>&1
	wait_until grep -q 'Threads started' sysbench.log
	timeout --foreground 240 "$STACKPMP" -p "$TARGET_PID" -f threads --queries=raw -i "$1" -s 0 -o threads
	! has_ended "$!" || fail "$(cat sysbench.log)"
	verdict=$(awk -f "$ROOT/tests/e2e/helpers/check_statements.awk" threads)
	echo "# $verdict" >&3
	assert_matches "$verdict" '^whole ([0-9]+) changed [0-9]+$'
	((BASH_REMATCH[1] >= $1 / 20)) || fail "too few statements were seen: $verdict"
}
