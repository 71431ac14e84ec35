#!/usr/bin/env bats
# The walker on aarch64 code with signed return addresses, in cores that qemu-user writes.

load helpers/common
load helpers/expected_chains

SYSROOT=/usr/aarch64-linux-gnu

# usage: check_core BUILD
check_core() {
	local program=$TARGETS/other/$1

	[[ -e $program ]] || skip "needs aarch64-linux-gnu-gcc"
	ulimit -S -c 100000 2>/dev/null || skip "may not dump cores"
	ulimit -S -s 512
	start_target --awake 2 qemu-aarch64 -cpu max -L "$SYSROOT" "$program" \
		asleep running alloca_asleep signal_running alt_asleep
	ulimit -S -s 8192
	echo 0 >"/proc/$TARGET_PID/coredump_filter" # for the emulator's own core
	kill -ABRT "$TARGET_PID"
	finish "$TARGET_PID"
	expect_status 0 stackpmp --exe "$program" --sysroot "$SYSROOT" qemu_*.core
	assert_expected_chains '[^,]+,[^,]+'
	assert_samples 6
	assert_whole_stacks
}

@test "-mbranch-protection=standard, with shared libraries" {
	check_core aarch64-signed
}

@test "signed leaf functions, without frame pointers" {
	check_core aarch64-static
}

@test "the B key" {
	check_core aarch64-b-key
}

@test "unwind rules only in .debug_frame" {
	check_core aarch64-debug-frame
}
