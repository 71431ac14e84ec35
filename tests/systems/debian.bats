#!/usr/bin/env bats
# Debian 11 and 13, each test in a fresh root that has that system's servers and no compiler.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; a message holds backquotes

load ../e2e/helpers/common

setup() {
	common_setup
	VERSION=$(stackpmp --version | cut -d' ' -f2)
	SOURCES=/root/stackpmp-$VERSION
}

# usage: inside SCRIPT   In the root of $SYSTEM, as root, for whom sudo has nothing to do.
inside() {
	"$ROOT/tests/scripts/in-system" "$SYSTEM" changes bash -ec "sudo() { \"\$@\"; }; $1" </dev/null
}

unpack_sources() {
	inside "tar -C /root -xf /project/build/stackpmp-$VERSION.tar.gz"
}

# usage: readme_command EXTENDED_REGEX   Prints the first command in the README that matches.
readme_command() {
	grep -m1 -E "^    .*$1" "$ROOT/README.md"
}

# usage: check_servers PROGRAM
check_servers() {
	inside "STACKPMP=$1 bats --tap --print-output-on-failure /project/tests/systems/own_servers.bats"
}

# usage: build_and_run_demo COMMAND   Leaves what the compiler said in the file messages.
build_and_run_demo() {
	inside "cd $SOURCES; $1" >log 2>>messages || fail "$(tail -n 40 messages)"
	output=$(sed -n '/^A program has stalled/,$p' log)
	assert_samples 12 ',update_balance\(stalled.c:[0-9]+\),serve_client\(stalled.c:[0-9]+\)'
	assert_whole_stacks
}

check_release() {
	inside "dpkg --install /project/build/release/stackpmp_${VERSION}_amd64.deb"
	check_servers /usr/bin/stackpmp
}

@test "Debian 13: the README's commands build a program that reads its MariaDB and PostgreSQL" {
	SYSTEM=debian-13
	unpack_sources
	build_and_run_demo "$(readme_command 'make .*demo')"
	expect_status 1 inside 'dpkg --status libc6-dbg'
	inside "cd $SOURCES; $(readme_command 'make install')"
	check_servers /usr/local/bin/stackpmp
	refute_matches "$(<messages)" 'warning:'
}

@test "Debian 13: the release's program reads its MariaDB and PostgreSQL" {
	SYSTEM=debian-13
	check_release
}

@test "Debian 11: the release's program reads its MariaDB and PostgreSQL" {
	SYSTEM=debian-11
	check_release
}

@test "Debian 11: make names the switch for its old libbpf, and builds with that" {
	SYSTEM=debian-11
	unpack_sources
	expect_status 2 inside "cd $SOURCES; exec >/dev/null; $(readme_command 'make .*demo')"
	assert_matches "$stderr" 'libbpf 0\.3[.0]* is older than 0\.8; `make BPF=0` builds without'
	build_and_run_demo "make -j$(nproc) BPF=0 demo"
	check_servers "$SOURCES/build/stackpmp"
	refute_matches "$(<messages)" 'warning:'
}

@test "the release has seven files with their checksums, and its aarch64 packages hold that program" {
	local release=$ROOT/build/release

	expect_status 0 env --chdir="$release" sha256sum --check SHA256SUMS
	assert_equal "${#lines[@]}" 7
	expect_status 0 qemu-aarch64 "$release/stackpmp-$VERSION-aarch64" --version
	assert_equal "$(dpkg-deb --field "$release/stackpmp_${VERSION}_arm64.deb" Architecture)" arm64
	dpkg-deb --extract "$release/stackpmp_${VERSION}_arm64.deb" deb
	cmp deb/usr/bin/stackpmp "$release/stackpmp-$VERSION-aarch64"
	rpm --root="$PWD/rpm" --install --ignorearch "$release/stackpmp-$VERSION-1.aarch64.rpm"
	assert_equal "$(rpm --root="$PWD/rpm" --query --queryformat '%{ARCH}' stackpmp)" aarch64
	cmp rpm/usr/bin/stackpmp "$release/stackpmp-$VERSION-aarch64"
}
