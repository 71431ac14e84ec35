#!/usr/bin/env bats
# A stop is the last resort, and is not made where it would harm the target.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

# stackpmp runs below its filter, which keeps it from reading the target's, as in a container.
snapshot_in_container() {
	expect_status 0 "$TARGETS/without_bpf" "$TARGETS/without_perf" "$STACKPMP" -p "$TARGET_PID" "$@"
}

# Without the kernel's BTF there is no task iterator. Unlike a filter, this lets filters be read.
snapshot_without_btf() {
	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 0 unshare --mount sh -c 'mount -t tmpfs none /sys/kernel && exec "$@"' sh \
		"$STACKPMP" -p "$TARGET_PID" "$@"
}

# A call that the filter refuses is made at once, so a target that sleeps again has survived.
assert_survived() {
	wait_until all_threads_in "$TARGET_PID" SZ
	released "$TARGET_PID"
	assert_equal "$(thread_states "$TARGET_PID")" S
	assert_equal "$(<"$TARGET_LOG")" ready
}

require_repeated_calls() {
	[[ $(uname -m) == x86_64 ]] || skip "only on x86-64 can a call be repeated"
}

@test "a sleeper survives, and has its stack, whatever its filter says to restart_syscall" {
	require_root
	require_repeated_calls
	grep -q '^Seccomp:.0' /proc/self/status || skip "we have a filter ourselves"
	local filter sleep
	for filter in strict lenient; do
		for sleep in timed untimed; do
			start_target filtered "$filter" "$sleep"
			snapshot_without_btf --frames function
			assert_samples 1 'poll,idle,main,'
			assert_matches "$stderr" '; 1 stopped'
			assert_survived
		done
	done
}

@test "a timeout starts over at most once, and only for a filter that needs it" {
	require_root
	require_repeated_calls
	grep -q '^Seccomp:.0' /proc/self/status || skip "we have a filter ourselves"
	start_target filtered strict timed
	snapshot_without_btf -i 5 -s 0.01
	assert_matches "$stderr" '; 1 stopped'
	assert_survived

	start_target filtered lenient timed
	snapshot_without_btf
	assert_survived
	assert_matches "$(<"/proc/$TARGET_PID/syscall")" '^219 ' # restart_syscall keeps the deadline
}

@test "where the filter cannot be read, a sleeper with a timeout is left alone" {
	require_repeated_calls
	start_target filtered strict timed
	local before
	before=$(run_counts "$TARGET_PID")
	snapshot_in_container
	assert_samples 1 'truncated'
	assert_equal "$(run_counts "$TARGET_PID")" "$before"

	start_target filtered strict untimed
	snapshot_in_container --frames function
	assert_samples 1 'poll,idle,main,'
	assert_survived
}

# On a busy machine the target may run only when stackpmp does not.
some_snapshots_stop_it() {
	snapshot_in_container -i 600 -s 0 --frames function
	[[ $stderr =~ \;\ [1-9][0-9]*\ stopped ]]
}

@test "a running thread with a filter survives the stops that are made without perf" {
	require_repeated_calls
	start_target --awake 1 filtered strict busy
	wait_until some_snapshots_stop_it
	assert_samples 600 'main,'
	expect_status 0 "$TARGETS/without_perf" "$STACKPMP" record -p "$TARGET_PID" --hz 500 --duration 500ms
	refute_matches "$stderr" exited
	wait_until all_threads_in "$TARGET_PID" S
}

@test "the dumpers that stop every thread warn of a filter first, and only of one" {
	local dumper
	start_target filtered lenient untimed
	for dumper in ptrace readnever; do
		snapshot -d "$dumper"
		assert_matches "$stderr" "^stackpmp: process $TARGET_PID has a seccomp filter.*-d $dumper"
	done
	snapshot
	refute_matches "$stderr" seccomp

	grep -q '^Seccomp:.0' /proc/self/status || return 0
	start_target stalled
	snapshot -d ptrace
	refute_matches "$stderr" seccomp
}

@test "with perf no call is cut short, as some are by stops" {
	require_root
	start_target --awake 3 long_calls
	snapshot_without_btf -i 100 -s 0 --frames function
	assert_matches "$stderr" '; 0 stopped; 0 truncated'
	(($(count_samples 'getrandom,draw_random,') > 50))
	assert_equal "$(<"$TARGET_LOG")" ready

	snapshot_in_container -i 10 -s 0
	wait_until announced short
}

@test "without privilege, a thread in the kernel is neither stopped nor given a rare stack" {
	require_root
	[[ $(</proc/sys/kernel/perf_event_paranoid) == 2 ]] || skip "needs perf for user code only"
	publish "$STACKPMP" "$TARGETS/long_calls"
	start_target --awake 3 "${AS_NOBODY[@]}" "$PUBLIC/long_calls"
	expect_status 0 as_nobody "$PUBLIC/stackpmp" --no-cache -p "$TARGET_PID" -i 20 -s 0 \
		--thread-name 'random|long_calls'
	(($(count_samples 'no stack: (in the kernel|running)') >= 18))
	assert_matches "$stderr" 'busy in the kernel.*run as root.*; 0 stopped'
	assert_equal "$(<"$TARGET_LOG")" ready
}

@test "only a stack that is too deep for perf takes a stop" {
	require_root
	start_target --awake 2 large_frames
	snapshot_without_btf --thread-name sparse --frames function
	assert_samples 1 ' spin,sparse,'
	assert_whole_stacks
	assert_matches "$stderr" '; 0 stopped'
	snapshot_without_btf --thread-name deep --frames function
	assert_samples 1 ' spin,deep,'
	assert_whole_stacks
	assert_matches "$stderr" '; 1 stopped'
	snapshot_without_btf --thread-name deep --no-stop
	assert_matches "$stderr" '; 0 stopped; 1 truncated'
}

without_syscall_file() {
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 LD_PRELOAD=$TARGETS/no_syscall_file \
		"$STACKPMP" "$@" -p "$TARGET_PID"
}

@test "without /proc/TID/syscall no thread is said to have exited, and -d ptrace is named and works" {
	start_target stalled
	expect_status 1 without_syscall_file
	assert_matches "$stderr" 'no /proc/TID/syscall.*-d ptrace'
	expect_status 0 without_syscall_file -d ptrace --state sleeping
	assert_samples 19
	assert_whole_stacks

	start_target --awake 1 stalled busy
	expect_status 0 without_syscall_file
	assert_matches "$stderr" 'no /proc/TID/syscall.*-d ptrace'
	assert_samples 1 ' compute_interest'
	assert_samples 19 '\[no stack: no /proc/TID/syscall\]'
	expect_status 0 without_syscall_file record --duration 200ms
	assert_matches "$stderr" 'no /proc/TID/syscall.*-d ptrace'
	refute_matches "$output$stderr" exited
}
