#!/usr/bin/env bats
# The witness reports from inside a process what a snapshot did to its threads.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

check_unnoticed() {
	expect_status 0 "$TARGETS/$1" -r 1 -- "$STACKPMP" -p {} --frames function
	assert_matches "$stderr" ' woken=0 eintr=0 failed=0$'
	assert_matches "$stderr" '1,?001 threads in .*; (0 stopped|1 stopped, .*); 0 truncated'
	assert_samples 1001
	assert_whole_stacks

	local wait
	for wait in cond mutex epoll signal pipe socket poll timer; do
		assert_samples 125 ",wait_$wait,(descend,){16}sleeper,$THREAD_START$"
	done
	assert_samples 1 '[ ,]spin,be_target,main,.*,_start$'
}

@test "1,000 sleepers stay asleep: -O2" {
	check_unnoticed witness.gcc-O2
}

@test "1,000 sleepers stay asleep: -O2 with frame pointers" {
	check_unnoticed witness.gcc-O2-fp
}

@test "1,000 sleepers stay asleep: -O0" {
	check_unnoticed witness.gcc-O0
}

@test "the witness does notice a dumper that stops every thread" {
	expect_status 0 "$TARGETS/witness.gcc-O2" -n 16 -r 1 -- "$STACKPMP" -p {} -d ptrace
	assert_matches "$stderr" ' woken=16 '
	assert_samples 17
	assert_whole_stacks
}
