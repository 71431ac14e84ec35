#!/usr/bin/env bats
# `stackpmp locks` from one snapshot, a core or a saved file.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr; each test has its own target

load helpers/common
load helpers/cores
load helpers/mariadb
load helpers/reports
needs_own_pids

# usage: locks STATUS ARG...
locks() {
	expect_status "$1" stackpmp locks -p "$TARGET_PID" "${@:2}"
}

# How the report speaks of the thread with this name. A core has no names.
thread() {
	echo "thread $(tids_named "$TARGET_PID" "$1")( \"$1\")?"
}

assert_chain() {
	assert_matches "${lines[0]}" "^6 threads wait for mutex LOCK_open, held by $(thread rotator), which waits for mutex LOCK_log, held by $(thread flusher), which is in poll"
	assert_matches "${lines[1]}" '^      5 take_mutex\(lock_scenes.c:[0-9]+\)$'
	assert_matches "${lines[4]}" "^ +$(thread flusher): .*hold_forever"
}

assert_kinds() {
	assert_matches "$output" "1 thread waits for robust mutex robust_lock, held by $(thread robust-owner),"
	assert_matches "$output" "1 thread waits for PI mutex inheriting_lock, held by $(thread pi-owner),"
	assert_matches "$output" "2 threads wait for rwlock written_lock, held by $(thread writer),"
	assert_matches "$output" "1 thread waits for the end of $(thread writer),"
	assert_matches "$output" '1 thread waits for rwlock read_lock, with no owner on record'
	assert_matches "$output" 'mutex orphan_lock, held by thread [0-9]+, which has exited'
	assert_matches "$output" $'4 threads wait on a condition variable, for which no owner can be known[^\n]*\n +4 wait_for_row'
}

@test "a chain is followed to the thread at its root, and nobody is woken" {
	start_target lock_scenes chain
	local before
	before=$(run_counts "$TARGET_PID")
	locks 0
	assert_chain
	assert_equal "$(run_counts "$TARGET_PID")" "$before"
	locks 0 --thread-name client
	assert_matches "${lines[0]}" "^5 threads wait for mutex LOCK_open, held by $(thread rotator)"
}

@test "each kind of lock shows its owner, or says that it has none" {
	start_target lock_scenes kinds
	locks 0
	assert_kinds
}

@test "the same report comes from a saved file and from a core" {
	start_target lock_scenes chain kinds
	locks 0 -k waits.pmp
	local live=$output
	expect_status 0 stackpmp locks waits.pmp
	assert_equal "$output" "$live"
	dump_with_gcore "$TARGET_PID" core
	expect_status 0 stackpmp locks core
	assert_chain
	assert_kinds
}

@test "owners are found across pid namespaces, and without the C library's debug information" {
	require_pid_namespace
	# shellcheck disable=SC2016 # the inner shell expands it
	start_target unshare --fork --pid --mount-proc --kill-child sh -c \
		'mount -t tmpfs none /usr/lib/debug && exec "$0" kinds chain' "$TARGETS/lock_scenes"
	read -r TARGET_PID _ <"/proc/$TARGET_PID/task/$TARGET_PID/children" || true
	wait_until at_most_awake "$TARGET_PID" 0
	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 0 unshare --mount sh -c 'mount -t tmpfs none /usr/lib/debug && exec "$@"' - \
		"$STACKPMP" locks -p "$TARGET_PID"
	assert_kinds
	assert_matches "${lines[0]}" "threads wait for mutex LOCK_open, held by $(thread rotator),"
}

@test "deadlocks of one, two and three threads are found, live and in a core" {
	for size in 1 2 3; do
		start_target lock_scenes "deadlock$size"
		locks 3
		assert_matches "${lines[0]}" "^Thread deadlock: ($size threads wait for each other|a thread waits for itself)"
		assert_equal "$(grep -c '^    thread .* waits for mutex ring' <<<"$output")" "$size"
		assert_matches "$output" '1 thread waits for mutex ring, held by .*, which is deadlocked'
		dump_with_gcore "$TARGET_PID" core
		expect_status 3 stackpmp locks core
		assert_equal "$(grep -c '^    thread .* waits for mutex ring' <<<"$output")" "$size"
	done
}

@test "a deadlock through a stream's lock is found, live and in a core" {
	start_target lock_scenes stream-deadlock
	locks 3
	assert_matches "$output" "$(thread printer) waits for libc lock 0x[0-9a-f]+"
	dump_with_gcore "$TARGET_PID" core
	expect_status 3 stackpmp locks core
}

@test "a deadlock between two processes is found, from either or from both" {
	local child

	start_target lock_scenes shared-deadlock
	child=$(pgrep -P "$TARGET_PID")
	wait_until at_most_awake "$child" 0
	locks 3 --all
	assert_matches "$output" "thread $TARGET_PID waits for mutex 0x[0-9a-f]+, held by thread $child"
	expect_status 3 stackpmp why -p "$child"
	assert_matches "$output" "process $TARGET_PID "
}

@test "a process that does not share a lock is not its owner, whatever id the lock holds" {
	for scene in stranger copied-lock; do
		start_target lock_scenes "$scene"
		wait_until at_most_awake "$(pgrep -P "$TARGET_PID")" 0
		locks 0 --all
		assert_matches "$output" 'held by thread [0-9]+, which has exited or is in another process'
	done
}

@test "a timed wait for C11's mutex is a wait for its owner" {
	start_target lock_scenes c11
	expect_status 0 stackpmp why -p "$TARGET_PID"
	assert_matches "${lines[0]}" "1 of 2 threads waits, behind thread $TARGET_PID"
}

@test "an ordinary snapshot mentions a deadlock in one line, and still succeeds" {
	start_target lock_scenes deadlock2
	snapshot -q -i 2 -s 0
	assert_matches "$stderr" $'^stackpmp: threads are deadlocked[^\n]*$'
	assert_samples 8
}

@test "a cycle with a timeout in it is no deadlock" {
	start_target lock_scenes timed-cycle
	locks 0
	assert_matches "$output" 'a cycle, but not a proved deadlock'
}

@test "1,000 snapshots of a contended program find owners but no deadlock" {
	start_target --awake 6 lock_scenes contended
	# In a file, because the shell is slow to search so much text.
	snapshot -q -i 1000 -s 0 -f locks -o report
	grep -q '^Snapshot 1000:' report
	grep -q 'for mutex ring, held by' report
	expect_status 1 grep -e 'Thread deadlock' \
		-e 'mutex ring, held by [^,]*, which waits for mutex ring,' report
}

@test "a dump without lock addresses is grouped by call site" {
	start_target lock_scenes chain
	snapshot -k dump.txt
	expect_status 0 stackpmp locks dump.txt
	assert_matches "${lines[0]}" '^5 threads wait for a lock; this input does not say for which'
}

@test "MariaDB's metadata lock waiters are one group behind the holder" {
	require_ptrace
	start_mariadb "$BATS_TEST_TMPDIR"
	stall_on_metadata_lock 10 2
	TARGET_PID=$MARIADB_PID locks 0
	assert_matches "${lines[1]}" '^  holds a .* metadata lock on shop.orders$'
	assert_matches "${lines[2]}" '^  └ 10 connections .* SELECT \* FROM shop.orders$'
	assert_matches "$output" $'\n[0-9]+ idle threads are left out'
}

@test "musl's mutexes have an owner only where they record one" {
	start_target lock_scenes-musl chain kinds
	locks 0
	assert_matches "$output" '6 threads wait for mutex LOCK_open, with no owner on record'
	assert_matches "$output" "mutex robust_lock, held by $(thread robust-owner),"
	assert_matches "$output" "mutex inheriting_lock, held by $(thread pi-owner),"
	assert_matches "$output" 'rwlock written_lock, with no owner on record'
	assert_matches "$output" '4 threads wait on a condition variable'
	assert_equal "$(grep -c 'held by' <<<"$output")" 2
}

@test "the times of locks are not added to samples" {
	made_up events
	expect_status 0 stackpmp events.pmp -f summary
	assert_samples 300
	assert_matches "$stderr" 'leaves out the times of locks'
}

@test "options that need a watch are refused without one" {
	expect_status 2 stackpmp locks -p 1 --duration 1
	assert_matches "$stderr" '--duration needs --watch or --hold'
	expect_status 2 stackpmp locks -p 1 --by holder
	expect_status 2 stackpmp locks --watch --hold -- true
	expect_status 2 stackpmp locks --watch run.pmp
	expect_status 2 stackpmp locks --watch --lock 1234 -- true
	if [[ ${BPF:-1} == 0 ]]; then
		expect_status 1 stackpmp locks --watch -- true
		assert_matches "$stderr" 'built without it.*plain .stackpmp locks.'
	fi
}
