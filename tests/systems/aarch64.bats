#!/usr/bin/env bats
# What `make test-aarch64` runs in the emulated machine.

load ../e2e/helpers/common
load ../e2e/helpers/expected_chains
load ../e2e/helpers/mariadb

# An emulated machine may need minutes where a real one needs a moment.
wait_until() {
	local deadline=$((SECONDS + 600))

	until "$@"; do
		((SECONDS < deadline)) || fail "gave up waiting until: $*" || return
		sleep 0.5
	done
}

stackpmp() {
	timeout --signal=KILL 600 "$STACKPMP" "$@"
}

CHAINS=(asleep alloca_asleep signal_running alt_asleep)

# The emulator may not get the CPU for as long as a stop is waited for.
every_thread_stopped_in_time() {
	snapshot && [[ $output != *'did not stop'* ]]
}

check_build() {
	start_target --awake 1 "$TARGETS/other/$1" "${CHAINS[@]}"
	wait_until every_thread_stopped_in_time
	assert_expected_chains 'start_thread[^,]*,[^,]+'
	assert_whole_stacks
}

@test "signed return addresses" {
	grep -qw paca /proc/cpuinfo
	check_build aarch64-signed
}

@test "sleeping threads need no stop" {
	local before

	start_target "$TARGETS/other/aarch64-signed" asleep alloca_asleep signal_asleep
	before=$(run_counts "$TARGET_PID")
	snapshot
	assert_samples 4
	assert_whole_stacks
	assert_equal "$(run_counts "$TARGET_PID")" "$before"
}

@test "a stripped Go program" {
	start_target --awake 1 "$TARGETS/other/aarch64-go"
	snapshot
	assert_samples 1 'sleepHere.*,main\.middle\(parked\.go:[0-9]+\),.*runtime\.goexit[^,]*$'
}

@test "no wrong frame at any instruction of the C library, the PLT or the vDSO" {
	expect_status 0 "$ROOT/build/tests/tools/step_check" 30000 "$TARGETS/other/aarch64-busy"
	echo "# ${lines[-2]}" >&3
	assert_matches "$output" 'all registers: [0-9]{4,} whole'
	refute_matches "$output" 'truncated after \[vdso\]'
}

@test "MariaDB's waiters" {
	start_mariadb "$PWD"
	stall_on_metadata_lock 3 2
	expect_status 0 stackpmp -p "$MARIADB_PID"
	# shellcheck disable=SC2154 # bats sets it
	echo "# $stderr" >&3
	assert_samples 3 'MDL_wait::timed_wait.*,do_command'
	# liburing sleeps in a function that keeps its return address in the link register.
	output=$(grep -v 'liburing\|runs in the kernel only' <<<"$output")
	assert_whole_stacks
}
