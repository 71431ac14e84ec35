#!/usr/bin/env bats
# `stackpmp trace` on a program whose calls are known. These need root and BPF, and never skip.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/trace

# Whether the start of a function differs from the file's.
has_breakpoint() {
	local start base

	start=$(nm "$TARGETS/traced" | awk -v name="$1" '$3 == name { print $1 }')
	base=$(sed -n '1s/-.*//p' "/proc/$TARGET_PID/maps")
	[[ $(od -An -tx1 -N16 -j $((0x$start)) "$TARGETS/traced") != \
		"$(dd if="/proc/$TARGET_PID/mem" bs=1 count=16 skip=$((0x$base + 0x$start)) status=none | od -An -tx1)" ]]
}

@test "an exception passes unharmed, and the spans that it left end at the catch" {
	local program

	for program in traced traced.gxx-O0 traced.gxx-O2-static traced.clangxx-O2-nopie; do
		trace_command catches passes_exception 'thrower i=arg0' nap -- "$TARGETS/$program" exceptions 2
		assert_events <<-'END'
			catches
			>passes_exception
			>>thrower i=0
			catches
			>passes_exception unwound=true
			>>thrower i=1 unwound=true
			>nap
		END
	done
}

@test "a span that an exception or longjmp left ends at once, not at the thread's next probe" {
	local program

	for program in traced traced.gxx-O2-static; do
		trace_command jumper --sched -- "$TARGETS/$program" jumps 2
		assert_left_before_the_nap
	done
	trace_command thrower --sched -- "$TARGETS/traced" exceptions 2
	assert_left_before_the_nap
}

# The nap that follows takes the thread off its CPU.
assert_left_before_the_nap() {
	/usr/bin/python3 -IS - "$TIMELINE" <<-'END'
		import json, sys
		events = json.load(open(sys.argv[1]))["traceEvents"]
		[left] = [e for e in events if e.get("args", {}).get("unwound")]
		runs = [e["ts"] for e in events if e.get("cat") == "cpu"]
		assert left["ts"] + left["dur"] < max(runs), (left, runs)
	END
}

@test "recursion nests" {
	trace_command 'recurse depth=arg0' -- "$TARGETS/traced" recursion 3
	assert_events <<-'END'
		recurse depth=0
		recurse depth=1
		>recurse depth=0
		recurse depth=2
		>recurse depth=1
		>>recurse depth=0
	END
}

@test "spans beyond the deepest nesting are counted as lost, and the others pair rightly" {
	expect_status 0 stackpmp trace recurse -- "$TARGETS/traced" deep
	assert_matches "$output" $'\n +1024 [^\n]* recurse\n'
	assert_matches "$output" '76 +deeply nested spans'
	assert_matches "$stderr" '1024 spans in .*; 76 lost'
}

@test "a function that ends in a tail call lasts until that returns" {
	local program

	for program in traced traced.clangxx-O2-nopie; do
		trace_command 'tail_to_*' -- "$TARGETS/$program" tails
		assert_events 20 <<<$'tail_to_own long\ntail_to_library long'
	done
	trace_command 'tail_*' nap 'is_even n=arg0' is_odd -- "$TARGETS/traced" tails
	assert_events <<-'END'
		tail_to_own
		>nap
		tail_to_library
		tail_by_pointer ended="at a tail call"
		nap
		is_even n=4
		>is_odd
		>>is_even n=2
		>>>is_odd
		>>>>is_even n=0
	END
}

@test "a loop at the entry is one call, and a jump table is no exit" {
	local program

	for program in traced traced.clangxx-O2-nopie; do
		trace_command count_down choose -- "$TARGETS/$program" loops 6
		assert_count 12 .
		assert_count 6 '^count_down$'
		assert_count 6 '^choose$'
	done
}

@test "fields: every type, names of values, conditions, pointers and arguments on the stack" {
	trace_command 'shop::order(int,char const *) id=arg0:0=none,-1=last item=arg1:str?id=last' \
		'many a=arg0 b=arg1:int32 c=arg2:hex d=arg3->8:str e=arg4:str i=arg8' \
		-- "$TARGETS/traced" arguments 2
	assert_events <<-'END'
		shop::order id="none"
		many a=0 b=-2 c="0xff" d="inside" e="never touched" i=8
		shop::order id="last" item="tea \"\u001b[1m\""
		many a=1 b=-2 c="0xff" d="inside" e="(null)" i=8
	END
}

@test "USDT: a semaphore is raised, arguments have their sizes, and longjmp closes a span" {
	trace_command 'usdt:traced:tick i=arg0 minus=arg1 text=arg2:str' \
		'usdt:job__begin..job__end i=arg0' -- "$TARGETS/traced" jobs 5
	assert_count 5 '^tick'
	assert_count 1 '^tick i=4 minus=-4 text="a constant"$'
	assert_count 4 '^job__begin\.\.job__end long i=[0124]$' 20
	assert_count 1 '^job__begin\.\.job__end i=3 unwound=true$'
}

@test "a function's exit and a USDT probe share an instruction" {
	trace_command job usdt:job__end -- "$TARGETS/traced" jobs
	assert_count 1 '^job long$' 20
	assert_count 1 '^>?job__end$'
}

@test "a function by short name, signature, mangled name, glob and library" {
	local row

	for row in 'shop::order 3' 'shop::order(char*) 1' '_ZN4shop5orderEPPc 1' 'shop::o* 3' \
		'shop::order(char*)@traced 1' 'dprintf@libc 1' 'dprintf@libc.so.6 1'; do
		trace_command "${row% *}" -- "$TARGETS/traced" arguments
		assert_count "${row##* }" .
	done
}

@test "a stripped program's functions come from its debug file, and a cold part is no entry" {
	objcopy --only-keep-debug "$TARGETS/traced" traced.debug
	objcopy --strip-all --add-gnu-debuglink=traced.debug "$TARGETS/traced" traced
	nm traced.debug | grep -q 'catchesl\.cold$'
	trace_command 'catch*@traced' -- ./traced exceptions 2
	assert_count 2 .
	assert_count 1 '^catches long$' 20
	rm traced.debug
	expect_status 1 stackpmp trace catches -- ./traced exceptions 2
	assert_matches "$stderr" "no function matches 'catches'.*traced is stripped"
}

@test "--list, and the nearest names; the command does not run" {
	expect_status 0 stackpmp trace --list 'shop*' 'usdt:job*' 'usleep' -- "$TARGETS/traced" naps
	assert_equal "$output" "$(printf '%s\n' 'shop::order(char*)' 'shop::order(char**)' \
		'shop::order(int, char const*)' usdt:traced:job__{begin,end} usleep@libc.so.6)"
	expect_status 1 stackpmp trace pases_exeption -- "$TARGETS/traced" naps
	assert_matches "$stderr" "no function matches 'pases_exeption'; the nearest: passes_exception"
	assert_equal "$output" ""
	expect_status 1 stackpmp trace order -- "$TARGETS/traced" naps
	assert_matches "$stderr" "the nearest: [^;]*shop::order"
	expect_status 1 stackpmp trace usdt:job__begin..job_end -- "$TARGETS/traced" naps
	assert_matches "$stderr" "no USDT probe matches 'job_end'; the nearest: usdt:traced:job__end"
}

@test "what cannot be traced is refused with its cause" {
	local row

	for row in "nap@libnone|no library named libnone" "*|at most 500 are probed" \
		"usdt:tick x=arg3|has no arg3: it has 3 arguments" "strlen@libc|chooses among versions"; do
		expect_status 1 stackpmp trace "${row%|*}" -- "$TARGETS/traced" naps
		assert_matches "$stderr" "${row#*|}"
		assert_equal "$output" ""
	done
	expect_status 1 stackpmp trace nap -- ./absent
	assert_matches "$stderr" 'cannot run ./absent: No such file'
	expect_status 1 stackpmp trace nap --module absent.so -- "$TARGETS/traced" naps
	assert_matches "$stderr" 'cannot open the module absent.so'
	expect_status 1 stackpmp trace jumper -- "$TARGETS/traced" naps
	assert_matches "$stderr" 'no probe was hit'
	expect_status 2 stackpmp trace -- "$TARGETS/traced" naps
	expect_status 2 stackpmp trace 'nap x=ret' -- "$TARGETS/traced" naps
	expect_status 2 stackpmp trace -g oracle -- "$TARGETS/traced" naps
	assert_matches "$stderr" "unknown group 'oracle'; choose among mariadb, .*ruby"
}

@test "without privileges it says which it needs, and the command does not run" {
	publish "$STACKPMP" "$TARGETS/traced"
	expect_status 1 as_nobody env -u ASAN_OPTIONS "$PUBLIC/stackpmp" trace nap -- "$PUBLIC/traced" naps
	assert_matches "$stderr" 'needs root, or CAP_BPF'
	assert_equal "$output" ""
}

@test "the user's groups, and what a group lacks" {
	printf '%s\n' '# Mine' 'recurse' '[slow]' 'nap time=arg0' 'gone' '[other]' 'main' >my.probes
	trace_command --probes my.probes -g slow -- "$TARGETS/traced" naps
	assert_events <<<'nap time=0'
	assert_matches "$stderr" "left out: no function matches 'gone'"
	assert_matches "$stderr" "tracing at 2 places"
}

@test "a command's libraries are probed before their constructors, also behind env" {
	trace_command plugin_start -- env LD_PRELOAD="$TARGETS/starting.so" "$TARGETS/traced" naps
	assert_events <<<plugin_start
}

@test "--module probes a library that is loaded later" {
	start_target traced wait plugin 1 "$TARGETS/starting.so"
	start_trace -p "$TARGET_PID" --module "$TARGETS/starting.so" plugin_start
	play
	stop_trace
	assert_events <<<plugin_start
}

@test "--slower-than, with --stacks, --sched and --hz, and the same report from the file" {
	expect_status 0 stackpmp trace 'nap us=arg0' --slower-than 900ms --stacks --sched --hz 50 \
		-k saved.pmp -- "$TARGETS/traced" naps 5
	assert_matches "$stderr" '1 span in '
	assert_matches "$output" 'nap, at .*, on a CPU for .*us=1000000'
	assert_matches "$output" ' play_once[^ ]*,play[^ ]*,main'
	assert_matches "$output" 's in [^ ]*nanosleep[^ ]*,usleep[^ ]*,nap'
	assert_equal "$(stackpmp saved.pmp -f spans)" "${output#unharmed$'\n'}"

	stackpmp saved.pmp -o timeline.perfetto.json.gz
	expect_status 0 node "$ROOT/tests/e2e/readers/timeline.js" timeline.perfetto.json.gz
	assert_matches "$output" 'slice traced/traced [0-9.]+\+[0-9]{4,}[.0-9]* nap \{"us":1000000,"stack":\["play_once"'
	assert_matches "$output" 'slice CPUs/CPU [0-9]+ [0-9.+]+ traced'
}

@test "other formats get stacks that weigh microseconds" {
	expect_status 0 stackpmp trace nap --stacks -f folded -- "$TARGETS/traced" jumps 2
	assert_matches "${lines[1]}" '^_start;.*;main;play;play_once;nap [0-9]+$'
	((${lines[1]##* } >= 40000))
}

@test "--sched sees a thread that never leaves its CPU" {
	start_target call_loop inner 1000000000000
	kill -USR1 "$TARGET_PID"
	expect_status 0 stackpmp trace -p "$TARGET_PID" main --sched --duration 300ms -o "$TIMELINE"
	assert_matches "$(events)" "call_loop $TARGET_PID"
}

@test "a call that has not returned is reported, marked" {
	start_target traced wait stuck
	start_trace -p "$TARGET_PID" 'nap us=arg0'
	play stuck
	wait_until at_most_awake "$TARGET_PID" 0
	stop_trace
	assert_events <<<'nap us=1000000000 unfinished=true'

	stop_started
	start_target traced wait stuck
	start_trace -p "$TARGET_PID" nap
	play stuck
	wait_until at_most_awake "$TARGET_PID" 0
	kill -KILL "$TARGET_PID"
	finish "$TRACE_PID"
	assert_events <<<'nap unfinished=true'
}

@test "events that find no room are counted: seen and lost add up" {
	start_target call_loop guarded 120000
	start_trace -p "$TARGET_PID" guarded -f spans
	kill -STOP "$TRACE_PID"
	play 'round 1 .*'
	kill -CONT "$TRACE_PID"
	stop_trace
	assert_matches "$(cat trace.log)" '([0-9]+) spans in .*; ([1-9][0-9]*) lost'
	assert_equal $((BASH_REMATCH[1] + BASH_REMATCH[2])) 120000
}

@test "only the target is probed, and nothing stays in it after kill -9, on old kernels too" {
	local old bystander

	start_target traced wait exceptions 2
	bystander=$TARGET_PID
	start_target traced wait exceptions 2
	for old in STACKPMP_NOTHING STACKPMP_OLD_UPROBES; do
		export "$old=1"
		start_trace -p "$TARGET_PID" catches
		play
		stop_trace
		assert_events <<<$'catches\ncatches'

		start_trace -p "$TARGET_PID" catches
		has_breakpoint _Z7catchesl
		TARGET_PID=$bystander run ! has_breakpoint _Z7catchesl
		kill -KILL "$TRACE_PID"
		wait_until eval '! has_breakpoint _Z7catchesl'
		play
	done
}

@test "--all sees a new child from its start, and no stranger that runs the same file" {
	local stranger stranger_log

	cp "$TARGETS/traced" .
	start_target ./traced wait naps 2
	stranger=$TARGET_PID stranger_log=$TARGET_LOG
	start_target ./traced wait fork 3
	start_trace -p "$TARGET_PID" --all nap
	play
	TARGET_PID=$stranger TARGET_LOG=$stranger_log play
	stop_trace
	assert_events <<<$'nap\nnap\nnap'
	assert_matches "$(cat trace.log)" "probes every process that runs $PWD/traced: "
}

@test "inside a pid namespace, threads have its ids" {
	expect_status 0 unshare --fork --pid --mount-proc "$STACKPMP" trace nap --sched --stacks \
		-- "$TARGETS/traced" jumps
	assert_matches "$output" 'nap, at .*, thread [0-9] traced, on a CPU for .*main'
}
