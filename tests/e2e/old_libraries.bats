#!/usr/bin/env bats
# The build, where headers and libraries are older than Debian 12's.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; the messages hold backquotes

load helpers/common

build() {
	MAKEFLAGS='' make -C "$ROOT" --no-print-directory BUILD="$PWD/build" "$@"
}

# Fills the folder libraries with the host's headers, but for those of its C library and kernel.
link_library_headers() {
	mkdir libraries
	ln -sfn -t libraries /usr/include/*
	ln -sfn -t libraries "/usr/include/$(gcc -print-multiarch)"/*
	dpkg-query --listfiles libc6-dev linux-libc-dev |
		sed -nE 's,^/usr/include/([^/]*-linux-gnu/)?([^/]*)$,libraries/\2,p' | xargs rm -f
	# RHEL has this one at the top.
	rm libraries/libiberty
	ln -s -t libraries /usr/include/libiberty/{ansidecl,demangle,libiberty}.h
}

@test "the sources compile without a warning against RHEL 8's glibc and kernel headers" {
	local home flags

	home=$("$ROOT/tests/scripts/install-servers" --where glibc-2.28) || skip "needs micromamba"
	link_library_headers
	flags="--sysroot=$home/sysroot -idirafter $PWD/libraries"
	# shellcheck disable=SC2086 # they are several
	assert_equal "$(gcc $flags -E -P -include features.h - <<<__GLIBC_MINOR__ | xargs)" 28
	# Its libbpf is too old.
	expect_status 0 build -k -j"$(nproc)" CC=gcc BPF=0 CPPFLAGS="$flags" \
		CFLAGS='-fsyntax-only -Werror' AR=true "$PWD/build/libstackpmp.a"
	assert_matches "$output" 'CC unwind/binary.c'
}

# usage: pretend NAME VERSION   Makes pkg-config report that version of a library.
pretend() {
	printf 'Name: %s\nDescription: old\nVersion: %s\n' "$1" "$2" >"$1.pc"
	export PKG_CONFIG_PATH=$PWD
}

@test "make names the libraries that are too old in one line, with the switches that do without" {
	pretend libbpf 0.5.0
	expect_status 2 build -j2 BPF=1 HTTP=1
	assert_equal "$output" ""
	assert_matches "$stderr" $'^[^\n]* libbpf 0.5.0 is older than 0.8; `make BPF=0` builds without[^\n]*$'
	pretend libmicrohttpd 0.9.59
	expect_status 2 build BPF=1 HTTP=1
	assert_matches "$stderr" ', libmicrohttpd 0.9.59 is older than 0.9.71; `make BPF=0 HTTP=0` builds'
	expect_status 0 build BPF=0 HTTP=0 "$PWD/build/base/vec.o"

	pretend capstone 3.0.5
	expect_status 2 build BPF=0 HTTP=0 --always-make
	assert_matches "$stderr" 'capstone 3.0.5 is older than 4.0; docs/install.md'
	pretend capstone 4.0
	expect_status 2 build BPF=0 HTTP=0 CPPFLAGS=-nostdinc --always-make
	assert_matches "$stderr" 'libdeflate is missing, libiberty is missing, libunistring is missing; docs/'
	pretend libbpf 0.8.0
	expect_status 0 build BPF=1 HTTP=0 "$PWD/build/libraries-checked"
}
