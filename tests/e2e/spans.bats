#!/usr/bin/env bats
# -f spans, and spans as weighted stacks in the other formats.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/reports

# Spans of 1, 2, ... 100 us on thread 7, each 1 ms after the last.
hundred_spans() {
	seq 100 | awk '{ print "GVL,B,7," $1 * 1000000; print "GVL,E,7," $1 * 1001000 }' >log
}

@test "count, total, percentiles, histogram and the slowest" {
	hundred_spans
	expect_status 0 stackpmp log
	assert_equal "$(head -n 15 <<<"$output")" "$(
		cat <<-'END'
			   count     total       p50       p99       max  span
			     100   5.05 ms   50.0 us   99.0 us    100 us  GVL

			GVL:
			    1 us ..   2 us         1 #
			    2 us ..   5 us         3 ###
			    5 us ..  10 us         5 ####
			   10 us ..  20 us        10 ########
			   20 us ..  50 us        30 ########################
			   50 us .. 100 us        50 ########################################
			  100 us .. 200 us         1 #

			Slowest:
			  100 us  GVL, at +0.099000s, thread 7
			 99.0 us  GVL, at +0.098000s, thread 7
		END
	)"
	assert_equal "$(grep -c ', at ' <<<"$output")" 10
}

@test "a slow span shows its fields, its time on a CPU and the stacks sampled in it" {
	made_up sampled_calls
	TZ=UTC expect_status 0 stackpmp sampled_calls.pmp --frames function
	assert_line '       1   50.0 ms   50.0 ms   50.0 ms   50.0 ms  scan [1 unwound]'
	assert_equal "$(sed -n '/^Slowest/,$p' <<<"$output")" "$(
		cat <<-'END'
			Slowest:
			  200 ms  query, at 2023-11-14T22:13:20.300000, thread 101 worker, on a CPU for 100 ms
			          sql=SELECT\x0a1
			          called from main
			          100 ms in next_token,parse,serve,main
			          100 ms in sort,serve,main
			 50.0 ms  scan, at 2023-11-14T22:13:20.300000, thread 101 worker, on a CPU for 50.0 ms [unwound]
			          called from plan,query,main
			          50.0 ms in next_token,parse,serve,main
		END
	)"
}

@test "a span's stack is its name on its caller's" {
	made_up calls
	expect_status 0 stackpmp calls.pmp -f folded
	assert_equal "$output" $'main;query 150000\nmain;query;plan;scan 50000'
}

@test "many spans in one, instants, counters and losses are counted" {
	made_up events
	expect_status 0 stackpmp events.pmp
	assert_line '       7    4.30 s    614 ms    614 ms    614 ms  many'
	assert_line '       1  tick'
	assert_line '       1         5         5  depth'
	assert_line '       9  samples'
}

@test "other formats show the samples if there are any, and say so" {
	made_up sampled_calls
	expect_status 0 stackpmp sampled_calls.pmp -f summary
	assert_samples 300
	assert_matches "$stderr" 'shows the samples alone'
}

@test "samples alone are summarized, and have no report of spans" {
	made_up recording
	expect_status 0 stackpmp recording.pmp
	assert_samples 300
	expect_status 1 stackpmp recording.pmp -f spans
	assert_matches "$stderr" 'no span'
}

@test "a span weighs the microseconds outside the spans within it" {
	local log=$ROOT/tests/data/logs/ruby/events.log format

	expect_status 0 stackpmp "$log" -f folded
	assert_equal "$output" $'GCEnterExit 30\nGCEnterExit;gc_mark 20'
	expect_status 0 stackpmp "$log" -f json
	assert_matches "$output" '"unit": "microseconds", "total": 50,'
	for format in summary brief threads tree top flame svg; do
		expect_status 0 stackpmp "$log" -f "$format"
		assert_matches "$output" gc_mark
	done
	stackpmp "$log" -o out.pb.gz
	zgrep -aq microseconds out.pb.gz
}

@test "spans of under a microsecond add up" {
	seq 1000 | awk '{ print "GVL,B,7," $1 * 1000; print "GVL,E,7," $1 * 1000 + 250 }' >log
	expect_status 0 stackpmp log -f folded
	assert_equal "$output" 'GVL 250'
}

@test "without spans, instants are samples" {
	printf 'gc_xfree,i,7,%s,1,1\n' 1000 2000 3000 >log
	expect_status 0 stackpmp log -f folded
	assert_equal "$output" 'gc_xfree 3'
}

@test "the filters choose among spans, by name too" {
	local log=$ROOT/tests/data/logs/ruby/probes.log

	expect_status 0 stackpmp "$log" -f folded --match gc_mark --group-by tid
	assert_matches "$output" '^[^;]*701[^;]*;GVL;GCEnterExit;gc_mark 90$'
	expect_status 0 stackpmp "$log" -t 702
	assert_line '       1    100 us    100 us    100 us    100 us  GCEnterExit'
	expect_status 0 stackpmp "$log" --match '^gc_' --exclude 'sweep|stacked'
	assert_equal "$(grep -oP '^ +1 .* \K\w+$' <<<"$output" | xargs)" 'gc_mark gc_obj_new gc_xmalloc'
	hundred_spans
	expect_status 0 stackpmp log --from +89.5ms
	assert_matches "$output" $'span\n +10 +955 us'
}

@test "diff compares two logs" {
	printf '%s\n' gc_mark,B,7,1000 gc_mark,E,7,11000 GVL,B,7,20000 GVL,E,7,50000 >before
	printf '%s\n' gc_mark,B,7,1000 gc_mark,E,7,31000 GVL,B,7,40000 GVL,E,7,50000 >after
	expect_status 0 stackpmp diff before after
	assert_matches "$output" $'\\+50\\.0[^\n]*gc_mark'
}
