#!/usr/bin/env bats
# Doris's and Ruby's logs, and what all event logs share. ROS 2 is in ros2.bats.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/reports

LOGS=$ROOT/tests/data/logs

@test "Doris: each task's run time, gaps and migrations" {
	expect_status 0 stackpmp "$LOGS/doris/new.log"
	assert_equal "$(sed -n '/ runs /,$p' <<<"$output")" "$(
		cat <<-'END'
			    runs  run time   in gaps   max gap  migrations  task
			       3    700 us    300 us    200 us           1  task0(-1SCAN) of -48-77
			       1    200 us      0 ns      0 ns           0  task1(-2JOIN) of -48-77
			       1   50.0 us      0 ns      0 ns           0  task0(-1SCAN) of 9912
		END
	)"
	assert_matches "$stderr" 'out of order, now sorted: 1, first on line 4$'
}

@test "Doris: a track for each core, and arrows that follow a task" {
	local args='{"query":"-48-77","workload_group":1'

	timeline_of "$LOGS/doris/new.log"
	assert_line "slice CPUs/CPU 0 0+0.4 task0(-1SCAN) $args,\"thread\":\"worker 140100200300288\"}"
	assert_line "slice Doris/worker 140100200400384 0.1+0.2 task1(-2JOIN) $args}"
	assert_equal "$(grep ^arrow <<<"$output")" "$(
		cat <<-'END'
			arrow CPUs/CPU 0 0.4 task0(-1SCAN) -> CPUs/CPU 1 0.5 task0(-1SCAN)
			arrow CPUs/CPU 1 0.7 task0(-1SCAN) -> CPUs/CPU 1 0.9 task0(-1SCAN)
		END
	)"
}

@test "Doris: the older layout, from time 0, and cut in its state" {
	{ cat "$LOGS/doris/old.log" && printf '1|task0(A)|0|7|800|900|RUNN'; } >old.log
	expect_status 0 stackpmp old.log
	assert_line '       2    600 us    100 us    100 us           1  task0(-1SCAN) of -48-77'
	assert_line '          state=RUNNABLE'
	assert_line '       1  cut last lines'
}

@test "Ruby: arguments are decoded, and counts summed into their own thread's spans" {
	local swept='"final_slots":1,"freed_slots":150,"empty_slots":10'
	local flags='"builtin_type":"RUBY_T_STRING","flag_names":"RUBY_FL_WB_PROTECTED|RUBY_FL_FREEZE"'

	expect_status 0 stackpmp "$LOGS/ruby/probes.log"
	assert_equal "$stderr" ''
	timeline_of "$LOGS/ruby/probes.log"
	assert_line 'slice ruby/thread 701 0+0.7 GVL'
	assert_line "slice ruby/thread 701 0.1+0.3 >GCEnterExit {\"event\":\"start\",\"popped_count\":42,$swept}"
	assert_line 'slice ruby/thread 701 0.11+0.09 >>gc_mark {"popped_count":42}'
	assert_line "slice ruby/thread 701 0.21+0.09 >>gc_sweep {$swept}"
	assert_line 'slice ruby/thread 701 #2 0.01+0.79 RTS {"sched":"0x1000","thread":"0x2000"}'
	assert_line 'slice ruby/thread 702 0.9+0.1 GCEnterExit {"event":9}'
	assert_line 'instant ruby/thread 702 0.125 gc_mark_stacked_objects {"popped_count":1000}'
	assert_line "instant ruby/thread 701 0.5 gc_obj_new {\"obj\":\"0x10000\",\"flags\":\"0x825\",$flags}"
	assert_matches "$output" '0.6 rts_set_running [^ ]*"old_thread":"0x2000","new_thread":"0x3000"'
}

@test "Ruby: the layout with phases, also without its first line" {
	tail -n +2 "$LOGS/ruby/events.log" >pasted.log
	timeline_of pasted.log
	assert_equal "$output" "$(
		cat <<-'END'
			slice ruby/thread 701 0+0.05 GCEnterExit {"event":"finalizer","popped_count":5}
			slice ruby/thread 701 0.01+0.02 >gc_mark {"popped_count":5}
			instant ruby/thread 701 0.04 gc_xfree {"obj":"0xff","size":16}
		END
	)"
}

@test "Ruby: a last line without an end counts if it is plainly whole" {
	printf 'GVL,B,7,12000\nGVL,E,7,15000' >pasted.log
	expect_status 0 stackpmp pasted.log -f folded
	assert_equal "$output$stderr" 'GVL 3'
	printf 'GVL,B,7,12000\nGVL,E,7,15000\ngc_xfree,i,7,16000,255,1' >cut.log
	expect_status 0 stackpmp cut.log
	assert_line '       1  cut last lines'
}

@test "flaws are counted and reported, and the rest is kept" {
	expect_status 0 stackpmp - <"$LOGS/ruby/flawed.log"
	assert_equal "${stderr//stackpmp: standard input: /}" "$(
		cat <<-'END'
			unreadable lines: 1, first on line 5
			cut last lines: 1, first on line 11
			unknown events: 1, first on line 4 (jit_compile)
			lines out of order, now sorted: 1, first on line 3
			ends without a beginning: 1, first on line 1
			beginnings without an end: 1, first on line 7
			events that the tracer discarded: 12, first on line 6
		END
	)"
	assert_line '       1   7.00 us   7.00 us   7.00 us   7.00 us  gc_mark'
	assert_line '       1   4.00 us   4.00 us   4.00 us   4.00 us  GVL [1 unfinished]'
	assert_line '       1   3.00 us   3.00 us   3.00 us   3.00 us  gc_sweep'
	assert_line '      12  events that the tracer discarded'
}

@test "a log with no event is an error that says so" {
	head -n 2 "$LOGS/ruby/probes.log" >empty.log
	expect_status 1 stackpmp empty.log
	assert_matches "$stderr" "empty.log: .*Ruby's timeline logs.* no event"
}

@test "every log gives the same reports compressed, with CR LF, and saved as .pmp" {
	local log format expected

	for log in "$LOGS"/*/*; do
		rm -f saved.pmp
		sed 's/$/\r/' "$log" | gzip >log.gz
		[[ $log != *flawed* ]] || gzip <"$log" >log.gz
		expect_status 0 stackpmp log.gz -k saved.pmp
		for format in spans perfetto folded; do
			expected=$(stackpmp "$log" -f "$format")
			assert_equal "$(stackpmp saved.pmp -f "$format")" "$expected"
		done
		assert_equal "$(stackpmp saved.pmp)" "$output"
	done
}

@test "names stay text" {
	printf '1|task0(\a"</x>\xff)|0|7|100|200|1\n' >names.log
	expect_status 0 stackpmp names.log
	assert_line 'task0(\x07"</x>\xff):'
	timeline_of names.log
	assert_matches "$output" 'task0\(\\u0007\\"</x>'
}

@test "a million lines in any order, of half as many tasks, take bounded memory" {
	local limit=(prlimit --data=150000000)

	# The sanitizers reserve terabytes.
	[[ $STACKPMP != */sanitize/* ]] || limit=()
	awk 'BEGIN {
		for (i = 0; i < 1000000; i++) {
			n = i * 7919 % 1000000
			printf "%d|task%d(A)|%d|7|%d|%d|1\n", n % 2 * n, n % 2, n % 4, 10 * n, 10 * n + 3
		}
	}' >large.log
	TMPDIR=$PWD "${limit[@]}" "$STACKPMP" large.log >report
	assert_equal "$(grep 'task0(A) of' report)" \
		'  500000    1.50 s    8.50 s   17.0 us      499999  task0(A) of 0'
	assert_equal "$(grep -c 'task1(A) of' report)" 500000
}
