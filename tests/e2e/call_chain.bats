#!/usr/bin/env bats
# A known call chain, whose functions and lines the target itself states, in many builds.
# tests/targets/targets.mk says what the words in a build's name mean.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

COMMON_CHAINS=(asleep running alloca_asleep alloca_running signal_asleep signal_running alt_asleep)

# usage: start_chains BUILD CHAIN...
start_chains() {
	start_target --awake "$(grep -o running <<<"${*:2}" | wc -l)" "$@"
}

expected_frames() {
	sed -n "s/^expect $1 //p" "$TARGET_LOG"
}

check_snapshot() {
	echo "with the options: $*"
	stackpmp -p "$TARGET_PID" --show-tids "$@" >summary.txt
	grep -H . "/proc/$TARGET_PID"/task/*/comm |
		awk -f "$ROOT/tests/e2e/helpers/check_chains.awk" - summary.txt "$TARGET_LOG"
	assert_equal "$(grep -cE '\[(truncated|no stack)' summary.txt)" 0
}

check_build() {
	start_chains "$1" "${COMMON_CHAINS[@]}"
	check_snapshot
	check_snapshot --dumper ptrace --unwinder libunwind
}

@test "gcc -O0" {
	check_build call_chain.gcc-O0
}

@test "gcc -O2" {
	check_build call_chain.gcc-O2
}

@test "gcc -O2 with frame pointers" {
	check_build call_chain.gcc-O2-fp
}

@test "gcc, not position-independent, DWARF 4" {
	check_build call_chain.gcc-O2-nopie-dwarf4
}

@test "gcc, static" {
	check_build call_chain.gcc-O2-static
}

@test "gcc with LTO and frame pointers" {
	check_build call_chain.gcc-O2-lto-fp
}

@test "gcc with compressed DWARF 5" {
	check_build call_chain.gcc-O2-dwarf5-zlib
}

@test "clang -O0" {
	check_build call_chain.clang-O0
}

@test "clang -O2, DWARF 5" {
	check_build call_chain.clang-O2-dwarf5
}

@test "clang -O2 with frame pointers, DWARF 4" {
	check_build call_chain.clang-O2-fp-dwarf4
}

@test "clang, static, with frame pointers" {
	check_build call_chain.clang-O2-static-fp
}

@test "clang with LTO, linked by lld" {
	check_build call_chain.clang-O2-lto-lld
}

@test "unwind rules only in .debug_frame" {
	local build

	for build in call_chain.gcc-O2-debugframe call_chain.clang-O2-debugframe; do
		readelf --section-headers "$TARGETS/$build" | grep -q debug_frame
		start_chains "$build" "${COMMON_CHAINS[@]}"
		check_snapshot
		stop_started
	done
}

# Makes ./stripped and ./stripped.debug.
split_debug_file() {
	objcopy --only-keep-debug "$TARGETS/$1" stripped.debug
	objcopy --strip-all --add-gnu-debuglink=stripped.debug "$TARGETS/$1" stripped
}

@test "a stripped program whose debug file a debuglink names" {
	split_debug_file call_chain.gcc-O2
	start_chains ./stripped "${COMMON_CHAINS[@]}"
	check_snapshot
}

@test "the debug file of another build gives no names" {
	split_debug_file call_chain.gcc-O2
	objcopy --only-keep-debug "$TARGETS/call_chain.gcc-O0" stripped.debug
	start_chains ./stripped asleep
	snapshot --thread-name asleep
	assert_samples 1 "poll[^,]*,(\?\?\(stripped\+0x[0-9a-f]+\),){3}$THREAD_START"
	assert_whole_stacks
}

@test "a program without DWARF is named by its symbols" {
	objcopy --strip-debug "$TARGETS/call_chain.gcc-O0" plain
	start_chains ./plain asleep
	snapshot
	assert_samples 1 ",sleep_here,middle,asleep,$THREAD_START"
}

@test "a program that was replaced on disk keeps its own names" {
	cp "$TARGETS/call_chain.gcc-O2" server
	start_chains ./server asleep running
	rm server
	cp "$TARGETS/call_chain.gcc-O0" server
	check_snapshot
}

@test "sleeping threads need no stop, with or without frame pointers" {
	local build before

	for build in call_chain.gcc-O0 call_chain.gcc-O2 call_chain.gcc-O2-fp call_chain.clang-O0 \
		call_chain.clang-O2-fp-dwarf4; do
		start_chains "$build" asleep alloca_asleep signal_asleep alt_asleep deep_asleep large_asleep
		before=$(run_counts "$TARGET_PID")
		check_snapshot
		assert_equal "$(run_counts "$TARGET_PID")" "$before"
	done
}

@test "libunwind walks the copy of a thread that was not stopped" {
	start_chains call_chain.gcc-O2 asleep signal_asleep
	check_snapshot --unwinder libunwind --no-stop
}

@test "a frame whose size the code does not tell needs BPF or a stop, or is marked" {
	start_chains call_chain.gcc-O2 alloca_pointer
	check_snapshot
	expect_status 0 "$TARGETS/without_bpf" "$STACKPMP" -p "$TARGET_PID" --thread-name alloca_pointer
	assert_whole_stacks
	assert_matches "$stderr" '; 1 stopped'
	expect_status 0 "$TARGETS/without_bpf" "$STACKPMP" -p "$TARGET_PID" --thread-name alloca_pointer \
		--no-stop
	assert_samples 1 'poll[^,]*,alloca_by_pointer\(call_chain.c:[0-9]+\),\[truncated\]$'
}

@test "a running handler on an alternate signal stack" {
	start_chains call_chain.gcc-O2 alt_running
	check_snapshot
	check_snapshot --unwinder libunwind
}

@test "deep recursion and large frames are copied whole" {
	start_chains call_chain.gcc-O2 deep_asleep deep_running large_asleep large_running
	check_snapshot
	check_snapshot --dumper ptrace
	check_snapshot --dumper ptrace --unwinder libunwind
}

@test "a thread inside the vDSO" {
	local unwinder in_vdso=' [^,]*(vdso|clock_gettime)[^,]*,(.*,)?[^,]*clock_gettime[^,]*,read_the_clock'

	start_chains call_chain.gcc-O2 vdso_running
	for unwinder in "" libunwind; do
		snapshot --thread-name vdso -i 50 -s 0.001 ${unwinder:+--unwinder "$unwinder"}
		(($(count_samples "$in_vdso") > 0))
		assert_samples 50 "[ ,]$(expected_frames vdso_running | sed 's/[()]/\\&/g'),$THREAD_START"
		assert_whole_stacks
	done
}

@test "C++ names are short and qualified" {
	local build

	for build in cxx_chain.gxx-O0 cxx_chain.gxx-O2 cxx_chain.clangxx-O2; do
		start_target "$build"
		check_snapshot
	done
}
