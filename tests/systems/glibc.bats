#!/usr/bin/env bats
# The checks of tests/e2e/glibc.bats on the C libraries of other releases of Debian.

load ../e2e/helpers/common
load ../e2e/helpers/glibc

use_glibc_of() {
	build_for_glibc 2.28 "$("$ROOT/tests/scripts/install-system" "$1")/lib/$(uname -m)-linux-gnu"
}

@test "glibc 2.31, from Debian 11" {
	use_glibc_of debian-11
	check_glibc
}

@test "glibc 2.41, from Debian 13" {
	use_glibc_of debian-13
	check_glibc
}
