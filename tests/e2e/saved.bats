#!/usr/bin/env bats
# -k NAME.pmp. tests/targets/stalled.c has 19 sleeping threads.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

MILL=$ROOT/tests/data/mill.txt

@test "live, .pmp, text and .zst give the same summary in every style" {
	local file style live

	cp "$TARGETS/stalled" gone
	start_target ./gone
	for file in s.pmp s.txt s.zst; do
		snapshot -k $file -l 1
	done
	for style in line function full classic; do
		snapshot --frames $style --show-tids
		tail -n +2 <<<"$output" >$style.live
	done
	stop_started
	rm gone
	for style in line function full classic; do
		live=$(cat $style.live)
		for file in s.pmp s.txt s.zst; do
			assert_equal "$(stackpmp $file --frames $style --show-tids)" "$live"
		done
	done
	assert_equal "$(stat -c %a s.pmp)" 600
	zstd -qt s.pmp
}

@test "a conversion keeps everything, and is found by content on a pipe" {
	stackpmp "$MILL" -k mill.pmp
	stackpmp "$MILL" -f threads --frames full -o expected
	stackpmp - -f threads --frames full < <(cat mill.pmp) | cmp - expected
	gzip <mill.pmp | stackpmp - -f threads --frames full | cmp - expected
	expect_status 0 stackpmp - < <(cat mill.pmp mill.pmp)
	assert_samples 10
}

@test "a kill keeps the snapshots so far, and the file can be appended to" {
	start_target stalled
	background "$STACKPMP" -p "$TARGET_PID" -i 2 -s 1000 -k s.pmp
	local profiler=$!
	wait_until stackpmp s.pmp
	kill -KILL "$profiler"
	finish "$profiler"
	snapshot -k s.pmp
	expect_status 0 stackpmp s.pmp
	assert_samples 38
	assert_equal "$stderr" ""
}

@test "a write that fails leaves the whole chunks, and the next writer repairs the end" {
	start_target stalled
	stackpmp "$MILL" -k s.pmp
	expect_status 1 prlimit --fsize=$(($(stat -c %s s.pmp) + 200)) "$STACKPMP" -p "$TARGET_PID" -k s.pmp
	assert_samples 19
	assert_matches "$stderr" 'cannot write s.pmp'
	expect_status 0 stackpmp s.pmp
	assert_samples 5
	assert_matches "$stderr" 's.pmp: cut short.* last 200 bytes'
	snapshot -k s.pmp
	assert_matches "$stderr" 'removed its last 200 bytes'
	expect_status 0 stackpmp s.pmp
	assert_samples 24
	assert_equal "$stderr" ""
}

@test "damage to one snapshot costs no other" {
	start_target stalled
	snapshot -i 3 -s 0.06 -k s.pmp
	printf damage | dd of=s.pmp bs=1 seek=100 conv=notrunc status=none
	expect_status 0 stackpmp s.pmp
	assert_samples 38
	assert_matches "$stderr" 's.pmp: damaged or cut short at byte 0'
}

@test "text that was cut short keeps what it has when it is appended to, compressed or not" {
	local file size length before

	for file in s.txt s.gz s.zst; do
		stackpmp "$MILL" "$MILL" -k "whole.$file" >/dev/null
		size=$(stat -c %s "whole.$file")
		for length in 2 $((size / 3)) $((size * 3 / 4)) $((size - 3)); do
			head -c "$length" "whole.$file" >$file
			before=$(stackpmp $file 2>/dev/null | grep -v '^$' || true)
			expect_status 0 stackpmp "$ROOT/tests/data/dumps/lldb.txt" -k $file
			[[ $file == s.txt ]] || assert_matches "$stderr" "$file was cut short"
			expect_status 0 stackpmp $file
			[[ $stderr != *compressed* ]]
			assert_equal "$(sort <<<"$output")" \
				"$(sort - "$ROOT/tests/data/dumps/lldb.expected" <<<"$before" | grep .)"
		done
	done
}

@test "text is not appended to a file of another kind" {
	local pair

	echo notes >notes
	gzip -k notes
	stackpmp "$MILL" -k s.pmp >/dev/null
	for pair in notes:a.zst notes:a.gz notes.gz:a.zst notes.gz:a.txt s.pmp:a.txt s.pmp:a.zst; do
		cp "${pair%:*}" "${pair#*:}"
		expect_status 1 stackpmp "$MILL" -k "${pair#*:}"
		assert_matches "$stderr" "cannot append to ${pair#*:}: it is not"
		cmp "${pair%:*}" "${pair#*:}"
	done
}

@test "several writers can share one file" {
	local writer writers=()

	start_target stalled
	for writer in 1 2 3 4; do
		background "$STACKPMP" -q -p "$TARGET_PID" --no-stop -i 4 -s 0.06 -k s.pmp >/dev/null
		writers+=("$!")
	done
	for writer in "${writers[@]}"; do
		finish "$writer"
		assert_equal "$status" 0
	done
	expect_status 0 stackpmp s.pmp
	assert_samples $((16 * 19))
	assert_equal "$stderr" ""
}

@test "a file that is not .pmp is not appended to, and no empty one is left" {
	echo notes >notes.pmp
	expect_status 1 stackpmp "$MILL" -k notes.pmp
	assert_matches "$stderr" 'notes.pmp: it is not a .pmp file'
	assert_equal "$(cat notes.pmp)" notes
	expect_status 1 stackpmp notes.pmp -k new.pmp
	[[ ! -e new.pmp ]]
}

@test "a report of different units is refused" {
	sed 's/^Process .*/& unit=microseconds/' "$MILL" >waits.txt
	stackpmp waits.txt -k waits.pmp
	expect_status 1 stackpmp "$MILL" waits.pmp
	assert_matches "$stderr" 'waits.pmp: .*microseconds'
	assert_samples 5
}

@test "saving events as text says that they are left out" {
	expect_status 0 stackpmp "$ROOT/tests/data/pmp/version1.pmp" -k s.txt
	assert_matches "$stderr" 's.txt holds only the stacks'
}
