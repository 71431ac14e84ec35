#!/usr/bin/env bats
# Stacks, owners, deadlocks and advice on the releases of glibc that servers have.

load helpers/common
load helpers/glibc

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
