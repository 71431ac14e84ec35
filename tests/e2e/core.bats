#!/usr/bin/env bats
# Core files, from gcore and from the kernel.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/cores

# Sets LIVE to the summary of the target.
remember_live() {
	snapshot
	assert_whole_stacks
	LIVE=$(stacks)
}

# usage: assert_like_live ARG...
assert_like_live() {
	expect_status 0 stackpmp "$@"
	assert_equal "$output" "$LIVE"
	assert_equal "$stderr" ""
}

@test "live, saved and core summaries of one process are identical" {
	start_target stalled
	remember_live
	for saved in samples.pmp samples.txt samples.zst; do
		snapshot -k "$saved"
		assert_like_live "$saved"
	done
	dump_with_gcore "$TARGET_PID" core
	assert_like_live core
	zstd -q core
	assert_like_live core.zst
	assert_like_live - < <(gzip -1 <core)
	expect_status 0 stackpmp core -f threads -t "^$TARGET_PID\$"
	assert_matches "$output" "LWP $TARGET_PID.*capture=core"
}

@test "a core's samples are not added to microseconds" {
	start_target stalled
	dump_with_gcore "$TARGET_PID" core
	local waits=$ROOT/tests/data/dumps/offcputime.txt
	expect_status 1 stackpmp "$waits" core
	assert_matches "$stderr" 'core: its samples cannot be added to the microseconds'
	assert_equal "$output" "$(stackpmp "$waits")"
}

@test "a core from the kernel" {
	require_kernel_cores
	start_target prlimit --core=unlimited "$TARGETS/stalled"
	remember_live
	dump_with_kernel "$TARGET_PID" core
	assert_like_live core
}

@test "a core without a list of mapped files is read through the linker's list" {
	start_target stalled
	remember_live
	dump_with_gcore "$TARGET_PID" core
	# NT_FILE is the type "FILE", in little-endian order, before the owner's name.
	perl -0777 -pi -e 's/ELIFCORE/XXXXCORE/ or die' core
	assert_like_live core
}

@test "--exe and --sysroot find the files of another host" {
	mkdir -p gone "copy$PWD/gone" flat
	cp "$TARGETS/stalled" gone
	start_target gone/stalled
	remember_live
	dump_with_gcore "$TARGET_PID" core
	mv gone/stalled moved

	expect_status 0 stackpmp core
	assert_matches "$stderr" 'cannot read .*/gone/stalled: .*--exe'
	assert_samples 0 update_balance
	assert_samples 19 '\[truncated\]$'
	assert_like_live core --exe moved

	local libraries
	mapfile -t libraries < <(grep -o '/.*\.so.*' "/proc/$TARGET_PID/maps" | sort -u)
	cp --parents "${libraries[@]}" copy
	cp moved "copy$PWD/gone/stalled"
	assert_like_live core --sysroot copy
	cp "${libraries[@]}" "copy$PWD/gone/stalled" flat
	assert_like_live core --sysroot flat
}

@test "a binary with another build id is refused, with a warning" {
	start_target stalled
	dump_with_gcore "$TARGET_PID" core
	expect_status 0 stackpmp core --exe "$TARGETS/stalled.gcc-O0"
	assert_matches "$stderr" 'has build id [0-9a-f]{40}, but the core has [0-9a-f]{40}'
	assert_samples 0 'stalled\.c'
	assert_samples 19 '\?\?\(stalled.*\[truncated\]$'
	assert_samples 12 pthread_mutex_lock
}

@test "a core that was cut short says so" {
	require_kernel_cores
	start_target prlimit --core=unlimited "$TARGETS/stalled"
	dump_with_kernel "$TARGET_PID" core
	truncate -s $(($(stat -c %s core) / 2)) core
	expect_status 0 stackpmp core
	assert_matches "$stderr" 'cut short by [0-9]+ bytes'
	assert_samples 19
	truncate -s 200 core
	expect_status 1 stackpmp core
	assert_matches "$stderr" "core: the core file holds no thread's registers: it is cut short"
}

@test "a compressed core that cannot be unpacked names the folder" {
	printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\4\0' | gzip >core.gz
	TMPDIR=$PWD/absent expect_status 1 stackpmp core.gz
	assert_matches "$stderr" 'cannot unpack it in .*/absent \(TMPDIR'
	expect_status 2 stackpmp core.gz --sysroot core.gz
	assert_matches "$stderr" 'core.gz is not a folder'
}
