#!/usr/bin/env bats
# Full disks, damaged and oversized files, and what a report's file may reveal.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

total() {
	awk '{ sum += $NF } END { print sum + 0 }' <<<"$output"
}

@test "a disk that is full for a while costs record -k no sample" {
	local name recorder disk

	unshare --mount true 2>/dev/null || skip "cannot make a mount namespace"
	start_target stalled
	mkdir disk
	for name in run.pmp run.txt.gz; do
		# The file system outlives the recorder in this process.
		background unshare --mount sh -ec 'mount -t tmpfs -o size=1m none disk; touch disk/ready; exec sleep 1000'
		disk=/proc/$!/cwd/disk
		wait_until test -e "$disk/ready"
		fallocate -l 1m "$disk/filler"
		background "$STACKPMP" record -p "$TARGET_PID" -k "$disk/$name" -f folded >report 2>log
		recorder=$!
		wait_until grep -q "no room for $disk/$name" log
		rm "$disk/filler"
		wait_until test -s "$disk/$name"
		kill -INT "$recorder"
		finish "$recorder"
		assert_equal "$status" 0
		expect_status 0 stackpmp "$disk/$name" -f folded
		assert_equal "$stderr" ''
		assert_equal "$output" "$(<report)"
	done
}

@test "a flipped bit costs a recording a few seconds, wherever it is" {
	local second size place

	{
		echo 'Process pid=1 period=1.000000000'
		for ((second = 10; second < 40; second++)); do
			echo "Thread 1 (LWP 1): duration=1.000000000 time=17000000$second.000000000"
			echo '#0  0x1 in a_name_that_is_long_beside_the_samples_that_refer_to_it ()'
		done
	} >recording.txt
	expect_status 0 stackpmp recording.txt -k whole.pmp
	size=$(stat -c %s whole.pmp)
	for ((place = 0; place < size; place += size / 15)); do
		python3 -c 'import sys
data = bytearray(open("whole.pmp", "rb").read())
data[int(sys.argv[1])] ^= 8
open("flipped.pmp", "wb").write(data)' "$place"
		expect_status 0 stackpmp flipped.pmp -f folded
		(($(total) >= 27))
	done
}

# usage: pmp_of PYTHON_BYTES [COUNT]   Prints a file of COUNT chunks with those records.
pmp_of() {
	python3 -c 'import struct, subprocess, sys, zlib
records = eval(sys.argv[1])
packed = subprocess.run(["zstd", "-c", "--stream-size=%d" % len(records)], input=records, stdout=subprocess.PIPE).stdout
head = b"\x5d\x2a\x4d\x18\x24\0\0\0stackpmp" + struct.pack("<HHIQII", 1, 1, 0, 1, len(packed), len(records))
sys.stdout.buffer.write((head + struct.pack("<I", zlib.crc32(head)) + packed) * int(sys.argv[2]))' "$1" "${2:-1}"
}

@test "small files that would take minutes or gigabytes are refused" {
	# Four million threads, and a sample of the last.
	pmp_of 'b"\5\0" * 4194304 + b"\4\0\7\7\x80\x80\x80\2\0\1\1"' >threads.pmp
	expect_status 1 stackpmp threads.pmp
	assert_matches "$stderr" 'take more memory than the limit for its size, 6[4-9] MiB'
	pmp_of 'b"\x7f\0" * 2000000' >records.pmp
	expect_status 1 stackpmp records.pmp
	assert_matches "$stderr" 'more records than the limit of 1048576'
	pmp_of 'b"\x7f\0" * 1000000' 5000 >chunks.pmp
	expect_status 1 stackpmp chunks.pmp
	assert_matches "$stderr" 'more lines or records than the limit for its size'

	head -c 16M /dev/zero | tr '\0' '\n' | zstd >part.zst
	for _ in {1..1000}; do echo part.zst; done | xargs cat >newlines.zst
	expect_status 1 stackpmp newlines.zst
	assert_matches "$stderr" 'more lines or records than the limit for its size'
	printf 'Thread 1 (LWP 1):\n#0  0x1 in f ()\n' | zstd | cat - newlines.zst >after_a_stack.zst
	expect_status 1 stackpmp after_a_stack.zst
	assert_matches "$stderr" 'more lines or records than the limit for its size'
}

@test "a report that may hold statements is for its owner alone" {
	umask 022
	printf 'Thread 1 (LWP 1):\n#0  0x1 in f ()\n' >plain
	printf 'Thread 1 (LWP 1): query="SET PASSWORD = 1"\n#0  0x1 in f ()\n' >secret
	expect_status 0 stackpmp plain -f threads -o old
	assert_equal "$(stat -c %a old)" 644
	expect_status 0 stackpmp secret --queries=raw -f threads -o new
	expect_status 0 stackpmp secret -f threads -o old
	expect_status 0 stackpmp diff secret plain --group-by query -o changes
	grep -q PASSWORD old
	assert_equal "$(stat -c %a new old changes | xargs)" '600 600 600'
}

@test "characters that are invisible or reorder a line are escaped in every format" {
	local format hidden=$'\xe2\x80\xae\xe2\x81\xa6\xe2\x80\x8b\xe2\x80\xa8\xd8\x9c\xf3\xa0\x80\x81'

	printf 'Thread 1 (LWP 1 "t%s"): time=1700000000.000000000\n#0  0x1 in caf\xc3\xa9%s ()\nTS 000000000.1700000000\n' "$hidden" "$hidden" >dump
	for format in summary brief threads tree top folded json flame svg perfetto; do
		expect_status 0 stackpmp dump -f "$format"
		assert_matches "$output" $'caf\xc3\xa9'
		assert_equal "$format $(LC_ALL=C grep -cP '\xe2\x80[\xae\x8b\xa8]|\xe2\x81\xa6|\xd8\x9c|\xf3\xa0' <<<"$output")" "$format 0"
	done
	expect_status 0 stackpmp dump -f json
	python3 -c 'import json, sys; assert "\U000e0001" in json.dumps(json.load(sys.stdin), ensure_ascii=False)' <<<"$output"
}
