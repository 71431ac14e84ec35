#!/usr/bin/env bats
# Each package, installed outside the checkout, takes a snapshot.

load helpers/common

setup() {
	common_setup
	BUILD=$(dirname "$STACKPMP")
	VERSION=$(stackpmp --version | cut -d' ' -f2)
	DEB=$BUILD/stackpmp_${VERSION}_$(dpkg --print-architecture).deb
}

# usage: assert_takes_snapshot COMMAND...
assert_takes_snapshot() {
	start_target --awake 1 stalled busy
	expect_status 0 "$@" -p "$TARGET_PID"
	assert_samples 12 'pthread_mutex_lock.*,update_balance\(stalled.c:[0-9]+\),serve_client'
	assert_samples 1 ' compute_interest'
	assert_whole_stacks
}

require_x86_64() {
	[[ $(uname -m) == x86_64 ]] || skip "a release is made on x86-64"
}

# On the folder ./root, which has a package database of its own.
private_dpkg() {
	PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --log=dpkg.log --force-not-root "$@"
}

@test "the Debian package installs, works, and is removed without a trace" {
	mkdir -p root/var/lib/dpkg
	private_dpkg --force-depends --install "$DEB"
	assert_takes_snapshot root/usr/bin/stackpmp
	zcat root/usr/share/man/man1/stackpmp.1.gz | cmp - "$ROOT/man/stackpmp.1"
	[[ -f root/usr/share/bash-completion/completions/stackpmp ]]
	[[ -f root/usr/share/zsh/vendor-completions/_stackpmp ]]
	private_dpkg --purge stackpmp
	[[ ! -e root/usr ]]
}

@test "the Debian package depends on the packages of its libraries, and on no others" {
	local owners

	owners=$(objdump -p "$STACKPMP" | awk '$1 == "NEEDED" { print "*/" $2 }' |
		xargs dpkg-query --search | grep -v '^diversion' | grep -F ":$(dpkg --print-architecture): " |
		cut -d: -f1 | sort -u)
	assert_matches "$owners" libc6
	if [[ ${HTTP:-1} == 1 ]]; then
		refute_matches "$owners" libmicrohttpd
		owners=$(dpkg-query --search '*/libmicrohttpd.so.12' | cut -d: -f1 | sort -u - <(echo "$owners"))
	fi
	assert_equal "$(dpkg-deb --field "$DEB" Depends | tr , '\n' | awk '{ print $1 }' | sort -u)" "$owners"
}

@test "the static program works in a root that holds nothing but it and /proc" {
	require_root
	require_pid_namespace
	mkdir -p root/proc
	cp "$BUILD/stackpmp-static" root/stackpmp
	# shellcheck disable=SC2016 # the inner shell expands it
	local in_root=(unshare --mount sh -ec 'mount --rbind /proc root/proc; exec chroot root /stackpmp "$@"' -)
	assert_takes_snapshot "${in_root[@]}"
	assert_takes_snapshot "${in_root[@]}" -d ptrace --unwinder libunwind
}

@test "the release's Debian package needs no other, and holds the static program" {
	require_x86_64
	mkdir -p root/var/lib/dpkg
	private_dpkg --install "$BUILD/release/stackpmp_${VERSION}_amd64.deb"
	cmp root/usr/bin/stackpmp "$BUILD/stackpmp-static"
	cmp root/usr/bin/stackpmp "$BUILD/release/stackpmp-$VERSION-x86_64"
	grep -q '^ExecStart=/usr/bin/stackpmp ' root/usr/lib/systemd/system/stackpmp.service
}

@test "the release's RPM package needs no other, works, and is removed" {
	require_x86_64
	require_root
	rpm --root="$PWD/root" --install "$BUILD/release/stackpmp-$VERSION-1.x86_64.rpm"
	rpm --root="$PWD/root" --verify --nouser --nogroup stackpmp
	cmp root/usr/bin/stackpmp "$BUILD/stackpmp-static"
	assert_takes_snapshot root/usr/bin/stackpmp
	zcat root/usr/share/man/man1/stackpmp.1.gz | cmp - "$ROOT/man/stackpmp.1"
	rpm --root="$PWD/root" --erase stackpmp
	assert_equal "$(find root/usr ! -type d)" ""
}

@test "the source archive builds and installs" {
	tar -xf "$BUILD/stackpmp-$VERSION.tar.gz"
	[[ ! -e stackpmp-$VERSION/build && ! -e stackpmp-$VERSION/.git ]]
	# Without optimization, since that takes most of a build's time.
	MAKEFLAGS='' make -C "stackpmp-$VERSION" -j"$(nproc)" CFLAGS=-O0 install PREFIX="$PWD/usr"
	rm -r "stackpmp-$VERSION"
	assert_takes_snapshot usr/bin/stackpmp
}
