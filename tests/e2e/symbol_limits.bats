#!/usr/bin/env bats
# Naming frames with very many libraries, and with a cache on a disk that hangs.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

IN_PLUGIN='wait_inside\(many_libraries.c:[0-9]+\),.*plugin_run\(plugin.c:[0-9]+\)'
WORKER='lock_ledger\(stalled.c:[0-9]+\),update_balance\(stalled.c:[0-9]+\),serve_client\('
GIVEN_UP='a disk does not answer; going on without the cache'

teardown() {
	[[ -z ${FROZEN:-} ]] || "${INSIDE[@]}" fsfreeze --unfreeze "$FROZEN"
	common_teardown
}

# usage: start_many_libraries LIBRARY   Loads 1,000 copies of it.
start_many_libraries() {
	local copies=("$PWD"/lib{000..999}.so) first

	for ((first = 0; first < 1000; first += 200)); do
		tee "${copies[@]:first:200}" <"$1" >/dev/null
	done
	start_target many_libraries "${copies[@]}"
}

# A fork takes time for each mapped file, and so does a look at the cache's folder for each file.
@test "1,000 libraries need few helpers, and one look at the cache's folder" {
	start_many_libraries "$TARGETS/plugin-old.so"
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 expect_status 0 strace -f --seccomp-bpf -o calls \
		-e trace=prctl,fstatfs "$STACKPMP" -p "$TARGET_PID" -q
	assert_samples 1000 "$IN_PLUGIN"
	assert_equal "$stderr" ""
	(($(grep -c stackpmp-dwarf calls) < 50))
	assert_equal "$(grep -c 'fstatfs(' calls)" 1
	expect_status 0 log_prctl_calls -p "$TARGET_PID" -q
	assert_samples 1000 "$IN_PLUGIN"
	refute_matches "$(<calls)" stackpmp-dwarf
}

@test "1,000 libraries with separate debug files are named with 256 descriptors" {
	local run

	objcopy --only-keep-debug "$TARGETS/plugin-old.so" plugin.debug
	objcopy --strip-all --add-gnu-debuglink=plugin.debug "$TARGETS/plugin-old.so" plugin.so
	start_many_libraries plugin.so
	for run in cold warm; do
		ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 expect_status 0 strace -f --seccomp-bpf \
			-o "$run" -e trace=prctl prlimit --nofile=256 "$STACKPMP" -p "$TARGET_PID" -q
		assert_samples 1000 "$IN_PLUGIN"
	done
	refute_matches "$(<warm)" stackpmp-dwarf
}

# usage: start_mount_namespace COMMANDS   Sets INSIDE. The mounts end with the test.
start_mount_namespace() {
	require_root
	mkdir disk
	background unshare --mount sh -ec "$1; touch mounted; exec sleep 300"
	INSIDE=(nsenter --mount "--target=$!" "--wd=$PWD")
	wait_until test -e mounted
	export XDG_CACHE_HOME=$PWD/disk
}

# Its server has the device open, and never reads a request.
mount_silent_file_system() {
	start_mount_namespace 'exec 7<>/dev/fuse
		mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 silent disk'
}

snapshot_inside() {
	expect_status 0 timeout --signal=KILL 30 "${INSIDE[@]}" "$STACKPMP" -p "$TARGET_PID" "$@"
}

@test "a cache whose file system never answers costs only a warning" {
	start_target stalled
	mount_silent_file_system
	snapshot_inside
	assert_samples 12 "$WORKER"
	assert_equal "$(grep -c "$GIVEN_UP" <<<"$stderr")" 1
}

waits_for_disk() {
	local process

	for process in "$1" $(pgrep -P "$1"); do
		! grep -qs fuse "/proc/$process/wchan" || return 0
	done
	has_ended "$1"
}

@test "SIGTERM ends a run whose cache never answers" {
	local pid

	start_target stalled
	mount_silent_file_system
	background "${INSIDE[@]}" "$STACKPMP" -q -p "$TARGET_PID" -i 2 -s 600 >report 2>/dev/null
	pid=$!
	wait_until waits_for_disk "$pid"
	kill -TERM "$pid"
	finish "$pid"
	output=$(<report)
	assert_samples 12 "$WORKER"
}

# Reads succeed there, but not even SIGKILL ends a process that writes.
@test "a cache on a frozen file system costs only a warning" {
	objcopy --compress-debug-sections "$TARGETS/stalled" stalled
	start_target "$PWD/stalled"
	start_mount_namespace 'truncate -s 64M image; mkfs.ext4 -q image; mount -o loop image disk'
	# The names of one thread, so that the next run wants to save the inflated sections.
	snapshot_inside -t "^$TARGET_PID\$"
	refute_matches "$stderr" "$GIVEN_UP"
	FROZEN=$PWD/disk
	"${INSIDE[@]}" fsfreeze --freeze "$FROZEN"
	mkfifo never
	# Without this, a failure would hang the test for good.
	background "${INSIDE[@]}" bash -c 'read -rt 35 <>never; fsfreeze --unfreeze disk'
	snapshot_inside
	assert_samples 12 "$WORKER"
	assert_equal "$(grep -c "$GIVEN_UP" <<<"$stderr")" 1
}
