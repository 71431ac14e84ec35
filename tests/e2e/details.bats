#!/usr/bin/env bats
# --all, --kernel, and how long threads have slept.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

@test "-p with --all takes the descendants too" {
	start_target family
	snapshot --all
	assert_samples 5
	assert_samples 4 serve_child
	assert_whole_stacks
}

@test "the processes of --all share one reader for each module" {
	use_libc_debug_package
	start_target family
	expect_status 0 log_prctl_calls -p "$TARGET_PID" --all --no-cache
	assert_samples 4 'serve_child\(family.c'
	assert_matches "$(grep -c stackpmp-dwarf calls)" '^[12]$' # the program, and libc
}

@test "--all looks for processes anew at each snapshot" {
	start_target family
	background "$STACKPMP" -p "$TARGET_PID" --all -i 100000 -s 0.02 -k samples.txt >/dev/null
	wait_until grep -qs '^TS ' samples.txt
	kill -USR1 "$TARGET_PID"
	processes_seen() { (($(grep -o '^Process pid=[0-9]*' samples.txt | sort -u | wc -l) == $1)); }
	wait_until processes_seen 6
}

@test "-b with --all takes every process of that name" {
	require_pid_namespace
	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 0 unshare --fork --pid --mount-proc bash -c \
		'read -r < <("$1"); "$2" -b family --all' - "$TARGETS/family" "$STACKPMP"
	assert_samples 5
	assert_samples 4 serve_child
}

@test "--kernel puts the kernel's frames on top, and wakes nobody" {
	require_root
	start_target stalled
	local before live
	before=$(run_counts "$TARGET_PID")
	snapshot --kernel -k samples.txt
	assert_samples 12 '^ *[0-9]+ [a-z_]*futex[a-z_]*\(kernel\),.*\(kernel\),[^,]*futex[^,]*,.*update_balance'
	assert_whole_stacks
	assert_equal "$(run_counts "$TARGET_PID")" "$before"
	live=$(stacks)
	expect_status 0 stackpmp samples.txt
	assert_equal "$(stacks)" "$live"
}

@test "--kernel without the privilege says so, and gives the rest" {
	require_root
	publish "$STACKPMP" "$TARGETS/stalled"
	start_target "${AS_NOBODY[@]}" "$PUBLIC/stalled"
	expect_status 0 as_nobody "$PUBLIC/stackpmp" -p "$TARGET_PID" --kernel
	assert_matches "$stderr" 'no kernel frames: .*CAP_SYS_ADMIN'
	assert_samples 12 update_balance
}

@test "a thread's age lies between the times that the test itself measured" {
	[[ -e /proc/self/sched ]] || skip "this kernel has no /proc/PID/sched"
	local started=$EPOCHREALTIME asleep asked
	start_target --awake 1 stalled busy
	asleep=$EPOCHREALTIME
	sleep 0.5 # the time to be measured
	asked=$EPOCHREALTIME
	snapshot -f threads
	assert_equal "$(grep -c '^Thread.* asleep=' <<<"$output")" 19
	refute_matches "$(grep 'state=running' <<<"$output")" asleep=
	# The kernel's clock leaves out time that the hypervisor took.
	grep -oP ' asleep=\K[0-9.]+' <<<"$output" |
		awk "\$1 < ($asked - $asleep) * 0.8 || \$1 > $EPOCHREALTIME - $started + 0.01 { print; exit 1 }"
}
