#!/usr/bin/env bats
# A real server, with 100 connections that wait for a metadata lock and 20 idle ones.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/mariadb

setup_file() {
	start_mariadb "$BATS_FILE_TMPDIR"
	stall_on_metadata_lock 100 20
}

teardown_file() {
	stop_started
}

setup() {
	require_ptrace
	common_setup
	export TARGET_PID=$MARIADB_PID
}

# io_uring's workers are listed among the server's threads, but they never leave the kernel.
USER_THREADS=(--thread-name '^(?!iou-)')

@test "the waiters come first, and no stack is truncated" {
	snapshot
	assert_matches "${lines[1]}" "^    100 .*,MDL_wait::timed_wait,MDL_context::acquire_lock,.*,do_command,.*,$THREAD_START"
	assert_samples 20 "poll.*,vio_io_wait,.*,do_command,.*,$THREAD_START"
	assert_samples 1 'poll.*,handle_connections_sockets,mysqld_main,.*,_start$'
	assert_samples 0 '\[truncated\]'
	assert_matches "$stderr" '; 0 truncated'
	snapshot "${USER_THREADS[@]}"
	assert_whole_stacks
}

@test "the connections and the listener are read without a stop" {
	local before

	before=$(cut -d' ' -f3 "/proc/$MARIADB_PID/schedstat")
	snapshot --no-stop
	assert_samples 120 ",do_command,.*,$THREAD_START"
	assert_samples 1 ',handle_connections_sockets,mysqld_main,.*,_start$'
	assert_equal "$(cut -d' ' -f3 "/proc/$MARIADB_PID/schedstat")" "$before"
}

# Both print "TID ADDRESS..." for each thread. An address that repeats, as it may for inlined
# calls, is given once.
our_addresses() {
	stackpmp -p "$MARIADB_PID" "${USER_THREADS[@]}" -q -f threads | awk '
		match($0, /^Thread .*LWP [0-9]+/) { sub(/.*LWP /, ""); printf "\n%d", $0; last = "" }
		/^#[0-9]+ +0x/ { sub(/^0x0*/, "", $2); if ($2 "" != last) printf " %s", last = $2 "" }
		END { print "" }' | grep . | sort -n
}

gdb_addresses() {
	gdb -nx -batch -iex 'set debuginfod enabled off' -p "$MARIADB_PID" \
		-x "$ROOT/tests/e2e/helpers/return_addresses.py" 2>gdb.log | awk '
		$1 == "addresses" && $3 != "0" {
			printf "%d", $2
			for (i = 3; i <= NF; i++) if ($i "" != $(i - 1) "") printf " %s", $i
			print ""
		}' | sort -n
}

agrees_with_gdb() {
	our_addresses >ours
	gdb_addresses >theirs
	diff ours theirs >differences
}

@test "each thread's return addresses are gdb's" {
	# One of the server's own threads may move between the two looks.
	agrees_with_gdb || agrees_with_gdb || agrees_with_gdb || fail "$(head -20 differences)"
	(($(wc -l <ours) > 120))
}

@test "the server still serves after every thread was stopped" {
	snapshot -d ptrace "${USER_THREADS[@]}"
	assert_samples 100 'MDL_wait::timed_wait'
	assert_whole_stacks
	released "$MARIADB_PID"
	connections_are 100 "state = 'Waiting for table metadata lock'"
	connections_are 20 "command = 'Sleep'"
}

@test "--group-by query counts by statement, and reads no SQL unasked" {
	expect_status 2 stackpmp -p "$TARGET_PID" --group-by query
	assert_matches "$stderr" 'needs --queries'
	snapshot --group-by query --queries
	assert_samples 100 'MDL_wait::timed_wait.*,SELECT \* FROM shop.orders$'
}
