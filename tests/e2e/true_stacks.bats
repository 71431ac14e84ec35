#!/usr/bin/env bats
# Cases in which a plausible stack or state would be a false one.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and $output anew in each test

load helpers/common

teardown() {
	[[ -z ${FREEZER:-} ]] || echo THAWED >"$FREEZER/freezer.state"
	common_teardown
	[[ -z ${FREEZER:-} ]] || wait_until rmdir "$FREEZER"
}

# usage: check_reload COPY_OPTION ARG...   The two builds differ in nothing but a name.
check_reload() {
	rm -f saved.pmp
	cp "$TARGETS/plugin-left.so" plugin.so
	start_target plugin_host "$PWD/plugin.so"
	background "$STACKPMP" "${@:2}" -p "$TARGET_PID" -k saved.pmp >/dev/null
	local profiler=$!
	wait_until has_saved left_work
	kill -USR1 "$TARGET_PID"
	wait_until announced unloaded
	cp "$1" "$TARGETS/plugin-next.so" plugin.so
	kill -USR1 "$TARGET_PID"
	wait_until has_saved next_work
	kill -INT "$profiler"
	finish "$profiler"
}

has_saved() {
	stackpmp saved.pmp --match "$1" >/dev/null 2>&1
}

@test "a library without a build id that is replaced at the same place gets its own names" {
	require_root
	check_reload --force -i 100000 -s 0.02
	check_reload --remove-destination -i 100000 -s 0.02
	check_reload --remove-destination record
}

assert_has_moved_frames() {
	assert_matches "$output" 'await_order\(moved_code.c:[0-9]+\),main\(moved_code.c:[0-9]+\),'
	assert_matches "$output" ' grind\(moved_code.c:[0-9]+\),'
	assert_samples 0 truncated
}

@test "code that was moved to anonymous memory or a memfd keeps its frames" {
	require_root
	local place
	for place in anonymous memfd; do
		start_target --awake 1 moved_code "$place"
		snapshot
		assert_has_moved_frames
		expect_status 0 stackpmp record -p "$TARGET_PID" --duration 500ms
		assert_has_moved_frames
		stop_started
	done
}

@test "so it does in a core" {
	start_target --awake 1 moved_code anonymous
	gcore -o core "$TARGET_PID" >/dev/null 2>&1
	expect_status 0 stackpmp "core.$TARGET_PID"
	assert_has_moved_frames
}

@test "other code in the place of a program's is not given its names" {
	start_target --awake 1 moved_code altered
	snapshot
	assert_samples 2
	assert_samples 0 'await_order|grind'
}

@test "the threads of a frozen cgroup are stopped, and wait for no disk" {
	require_root
	[[ -w /sys/fs/cgroup/freezer ]] || skip "the kernel has no freezer of cgroup version 1"
	FREEZER=$(mktemp -d /sys/fs/cgroup/freezer/stackpmp-test-XXXXXX)
	start_target --awake 1 stalled busy
	echo "$TARGET_PID" >"$FREEZER/cgroup.procs"
	echo FROZEN >"$FREEZER/freezer.state"
	wait_until grep -q FROZEN "$FREEZER/freezer.state"
	snapshot --state stopped
	assert_samples 20
	echo THAWED >"$FREEZER/freezer.state"

	start_target slow_to_stop vfork
	echo "$TARGET_PID" >"$FREEZER/cgroup.procs"
	wait_until grep -qs '^State:.D' "/proc/$(tids_named "$TARGET_PID" slow)/status"
	snapshot --state disk
	assert_samples 1
}

@test "record --kernel joins no sleep's kernel frames to the user frames of another" {
	require_root
	start_target --awake 2 two_sleeps
	expect_status 0 stackpmp record -p "$TARGET_PID" --kernel --hz 500 --duration 2s --frames function
	assert_matches "$output" 'hrtimer_nanosleep,[^ ]*,in_nanosleep,'
	assert_matches "$output" 'core_sys_select,[^ ]*,in_select,'
	assert_samples 0 'hrtimer_nanosleep,.*,in_select,|core_sys_select,.*,in_nanosleep,'
}

@test "without privilege, a thread that lives in the kernel is not shown in a rare stack" {
	require_root
	[[ $(</proc/sys/kernel/perf_event_paranoid) == 2 ]] || skip "needs perf for user code only"
	local cpu
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	publish "$STACKPMP"
	background taskset -c "$cpu" sh -c 'while :; do :; done'
	# It fails if not one sample happens to fall outside the kernel.
	run --separate-stderr as_nobody "$PUBLIC/stackpmp" record --no-cache --hz 500 --duration 2s \
		--state running -- taskset -c "$cpu" dd if=/dev/urandom of=/dev/null bs=1M
	((100 * $(count_samples 'no stack: in the kernel') > 85 * $(count_samples))) || fail "$output"
}
