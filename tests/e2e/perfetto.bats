#!/usr/bin/env bats
# -f perfetto, as Chromium's trace engine reads it.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/reports

@test "stacks are nested slices, and a thread can be followed across cores" {
	made_up recording
	expect_status 0 stackpmp recording.pmp -o out.perfetto.json.gz
	gzip --test out.perfetto.json.gz
	read_timeline out.perfetto.json.gz
	assert_equal "$(grep -E 'worker' <<<"$output")" "$(
		cat <<-'END'
			slice shop/worker 0+1000 main
			slice shop/worker 0+1000 >serve
			slice shop/worker 0+400 >>parse
			slice shop/worker 0+400 >>>next_token
			slice shop/worker 0+400 >>>>[running] {"state":"running"}
			slice shop/worker 400+600 >>sort
			slice shop/worker 400+600 >>>[running] {"state":"running"}
			slice CPUs/CPU 0 0+400 worker 101
			slice CPUs/CPU 1 400+600 worker 101
		END
	)"
	assert_line 'slice shop/flusher 0+1000 >>wait'
	assert_line 'slice shop/reader 500+500 [truncated]'
}

@test "every kind of event is drawn, and none breaks another's nesting" {
	local fields='"sql":"SELECT \"x\"","rows":-3,"handle":"0xbeef","huge":"9223372036854775807"'

	made_up events
	timeline_of events.pmp
	assert_line "slice shop/worker 300+200 query {$fields}"
	assert_line "slice CPUs/CPU 0 (spans) 300+200 query {$fields,\"thread\":\"worker 101\"}"
	assert_line 'slice shop/worker 300+50 >inner'
	assert_line 'slice shop/worker 101 (stacks) 0+400 >>parse'
	assert_line 'slice shop/worker #2 450+150 hold mutex {"lock":"0x10"}'
	assert_line 'slice shop/other 460+141 wait mutex {"lock":"0x10","holder":"worker 101"}'
	assert_line 'slice shop/other 900+100 wait 0x20 {"unfinished":true,"lock":"0x20","holder":"worker 101"}'
	assert_line 'slice CPUs/CPU 1 400+600 worker 101'
	assert_line 'instant shop/other 10 tick'
	assert_line 'instant shop/other 700 many {"count":7,"total_ns":4300000000}'
	assert_line 'instant shop/worker 50 overwritten {"dropped":true}'
	assert_line 'counter shop 20 depth {"value":5}'
	assert_matches "$output" 'instant [^ ]+ 0 lost 9 samples'
	assert_line 'arrow shop/worker 30 message -> shop/other 40 message'
	assert_line 'arrow shop/worker 600 release mutex -> shop/other 601 wake mutex'
	assert_equal "$(grep -c ^arrow <<<"$output")" 2
}

# usage: dump FUNCTION [MILLISECONDS]
dump() {
	printf 'Thread 1 (LWP 7):\n#0  0x1 in %s ()\n#1  0x2 in main ()\n' "$1"
	[[ -z ${2:-} ]] || echo "TS 1700000000.${2}000000 2023-11-14 22:13:20"
}

@test "a snapshot lasts until the next" {
	{ dump poll 000 && dump poll 500 && dump work 750; } >saved.txt
	timeline_of saved.txt
	assert_equal "$(cut -d' ' -f4- <<<"$output")" $'0+1000 main\n0+750 >poll\n750+250 >work'
}

@test "input without times is refused, and no file is left" {
	dump poll >dump.txt
	expect_status 1 stackpmp dump.txt -o out.perfetto.json
	assert_matches "$stderr" 'a timeline needs times'
	[[ ! -e out.perfetto.json ]]
}

@test "names stay text" {
	made_up names
	timeline_of names.pmp
	for name in '</script><script>throw 1</script>' "a\\\"b'c\\\\d" 'new\nline' 'bad\\xff\\xc3'; do
		assert_line "slice shop/$name 0+10 $name"
	done
}

@test "a million spans in any order come out in order, in bounded memory" {
	local limit=(prlimit --data=100000000)

	# The sanitizers reserve terabytes.
	[[ $STACKPMP != */sanitize/* ]] || limit=()
	made_up many_spans
	set -o pipefail
	TMPDIR=$PWD "${limit[@]}" "$STACKPMP" many_spans.pmp -f perfetto |
		awk -F '[:,}]' '/"step"/ { if ($6 != 101 || $8 != 100 * n || $17 != n++) exit 1 }
				END { exit n != 1000000 }'
}

@test "the reader refuses slices that cross and arrows that are loose" {
	made_up events
	expect_status 0 stackpmp events.pmp -o good.perfetto.json
	sed 's/"dur":50000/"dur":250000/; /"inner"/s/"ts":300000/"ts":300001/' good.perfetto.json >bad.json
	expect_status 1 node "$ROOT/tests/e2e/readers/timeline.js" bad.json
	assert_matches "$stderr" 'inner at 300001 crosses'
	sed '/"ph":"f"/s/"ts":40000/"ts":45000/' good.perfetto.json >bad.json
	expect_status 1 node "$ROOT/tests/e2e/readers/timeline.js" bad.json
	assert_matches "$stderr" 'an arrow is not bound'
}
