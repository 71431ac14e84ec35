#!/usr/bin/env bats
# Stacks, owners, deadlocks and advice on the releases of glibc that servers have.

load helpers/common
load helpers/glibc
needs_own_pids

@test "this machine's glibc" {
	check_glibc
}

@test "this machine's glibc, with its debug package" {
	use_libc_debug_package
	check_glibc
}

@test "glibc 2.17, as in RHEL 7" {
	build_for_glibc 2.17
	check_glibc
}

@test "glibc 2.28, as in RHEL 8" {
	build_for_glibc 2.28
	check_glibc
}

@test "glibc 2.34, as in RHEL 9" {
	build_for_glibc 2.34
	check_glibc
}

@test "a frame without a symbol is named after its call, however the program was linked" {
	local build

	for build in library_calls.gcc-O2 library_calls.gcc-O2-noplt library_calls.gcc-O2-ibt \
		library_calls.clang-O2-lld library_calls.gcc-O2-nopie; do
		start_target --awake 1 "$build"
		snapshot --frames function
		assert_samples 1 '[ ,](sem_wait|__new_sem_wait_slow64),await_ticket,'
		# The library's own calls, and those back into the program, lend no name.
		assert_samples 1 ',compare_slowly,(\[libc.so.6\],|msort_with_tmp,)+_*qsort_r,sort_rows,'
		stop_started
	done
}
