# For the tests of `locks --watch` and `--hold`. They need root and BPF, and fail without.
# shellcheck disable=SC2154,SC2034 # bats sets $output and reads $stderr

# Makes the programs that are started next use a C library of their own, which may be probed.
use_private_libc() {
	mkdir libc
	cp "$(ldd "$TARGETS/lock_timing" | awk '$1 == "libc.so.6" { print $3 }')" libc
	PRIVATE_LIBC=(env LD_LIBRARY_PATH="$PWD/libc")
}

# usage: time_scenes --watch|--hold 'SCENE...' OPTION...
#
# Runs lock_timing, and leaves what it measured itself in the file `truth`, the samples in run.pmp
# and the report in $output.
time_scenes() {
	local scenes

	read -ra scenes <<<"$2"
	expect_status 0 stackpmp locks "$1" -k run.pmp -o report "${@:3}" -- \
		"${PRIVATE_LIBC[@]}" "$TARGETS/${LOCK_TIMING:-lock_timing}" "${scenes[@]}"
	echo "$output" >truth
	output=$(<report)
}

# usage: start_watching --watch|--hold OPTION...   On $TARGET_PID. Sets WATCHER.
start_watching() {
	background "$STACKPMP" locks -p "$TARGET_PID" "$@" >report 2>messages </dev/null
	WATCHER=$!
	wait_until grep -q '^watching locks' messages || fail "$(<messages)"
}

# usage: finish_watching STATUS
finish_watching() {
	finish "$WATCHER"
	output=$(<report) stderr=$(<messages)
	((status == $1)) || fail "exit status $status" "$stderr"
}

true_count() {
	awk -v name="$1" '$1 == name { print $2 }' truth
}

true_us() {
	awk -v name="$1" '$1 == name { print $3 }' truth
}

# usage: assert_near FOUND EXPECTED   Within 10%.
assert_near() {
	(($2 > 0 && 10 * $1 >= 9 * $2 && 10 * $1 <= 11 * $2)) || fail "$1 is not within 10% of $2" "$output"
}

# The count in the report's first row for a lock.
count_of_lock() {
	awk -v lock="$1" '$NF == lock && $3 ~ /^[0-9]+$/ { print $3; exit }' <<<"$output"
}

# The count in the row of the report of holds that is followed by a matching stack.
count_of_stack() {
	grep -B1 -E "^    .*$1" <<<"$output" | awk '$3 ~ /^[0-9]+$/ { sum += $3 } END { print sum + 0 }'
}

# usage: start_busy_mariadb   Under sysbench's writes. Sets TARGET_PID.
start_busy_mariadb() {
	local sysbench=(sysbench oltp_write_only --db-driver=mysql --mysql-user=root --table-size=100
		--mysql-socket="$BATS_TEST_TMPDIR/socket")

	LD_LIBRARY_PATH=$PWD/libc start_mariadb "$BATS_TEST_TMPDIR"
	TARGET_PID=$MARIADB_PID
	sql 'CREATE DATABASE sbtest'
	"${sysbench[@]}" prepare >/dev/null
	background "${sysbench[@]}" --threads=8 --time=0 run >sysbench.log 2>&1 </dev/null
	wait_until connections_are 8 "db = 'sbtest'"
}

commit_count() {
	sql "SHOW GLOBAL STATUS LIKE 'Com_commit'" | cut -f2
}

has_committed() {
	(($(commit_count) >= $1))
}

# usage: watch_busy_mariadb --watch|--hold   For as long as 500 transactions take.
watch_busy_mariadb() {
	start_busy_mariadb
	start_watching "$1" -k run.pmp
	wait_until has_committed $(($(commit_count) + 500))
	kill -INT "$WATCHER"
	finish_watching 0
}
