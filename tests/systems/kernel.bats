#!/usr/bin/env bats
# Every command and every BPF program on one of Debian's kernels, in an emulated machine. The links
# tests/e2e/linux_VERSION.bats run this file, and choose the kernel by their names.
#
# A new command needs a test here whose title begins with its name, and a new BPF program needs one
# that loads it and checks its result. `stackpmp` and `start_target` run in the machine.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and $output anew in each test

load ../e2e/helpers/common
load ../e2e/helpers/locks
load ../e2e/helpers/trace
load ../systems/machine

LINUX=$(basename "${BATS_TEST_FILENAME##*_}" .bats)

setup_file() {
	local kernel

	[[ $(uname -m) == x86_64 ]] || return 0
	kernel=$("$ROOT/tests/scripts/install-kernels" --where "$LINUX") || return 0
	boot_machine "$kernel"
	in_machine log_verifier
}

teardown_file() {
	halt_machine
}

setup() {
	[[ ${MACHINE_PID:-} ]] || skip "needs Linux $LINUX for x86-64"
	common_setup
}

is_older_than() {
	! printf '%s\n' "$1" "$LINUX" | sort --version-sort --check=quiet
}

# usage: if is_refused_before VERSION ARG...; then return; fi
#
# On an older kernel, stackpmp must refuse these arguments and name that version.
is_refused_before() {
	is_older_than "$1" || return
	run --separate-stderr stackpmp "${@:2}"
	assert_matches "$status $stderr" "^1 .*needs Linux $1 or later, and this is $LINUX" || exit
}

@test "a snapshot has whole stacks of sleeping and running threads, with and without stops" {
	assert_matches "$(in_machine uname -r)" "^$LINUX\\."
	start_target lock_scenes chain
	snapshot --no-stop
	assert_samples 1 hold_forever
	assert_whole_stacks
	start_target call_loop inner 1000000000000
	in_machine kill -USR1 "$TARGET_PID"
	for dumper in native ptrace; do
		snapshot -d "$dumper" -i 3 -s 0
		assert_samples 3 'main\(call_loop.c:[0-9]+\),.*_start$'
	done
}

@test "the task iterator gives the registers that /proc lacks, for one thread and for many" {
	local count expected='epoll_wait,in_grown_frame,stay,'

	if is_older_than 6.1; then expected='epoll_wait,in_grown_frame,\[truncated\]'; fi
	for count in 1 160; do
		start_target --awake 4 many_sleeps "$count"
		snapshot --no-stop --frames function --thread-name still --state sleeping
		assert_samples "$count" "$expected"
		snapshot --no-stop -f brief --thread-name still
		assert_matches "$output" "$count [a-z]+ +[0-9.]+ m?s .*epoll_wait"
		in_machine kill -KILL "$TARGET_PID"
	done
}

@test "why: names the thread at the end of a chain of waits" {
	start_target lock_scenes chain
	expect_status 0 stackpmp why -p "$TARGET_PID"
	assert_matches "$output" $'hold_forever[^\n]*\n *holds .*rotate_log'
}

@test "top: prints frames with the waiting threads into a pipe" {
	start_target lock_scenes deadlock2
	expect_status 0 stackpmp top -p "$TARGET_PID" --table threads -i 2
	assert_matches "$output" 'L lock 3\.0'
	assert_matches "$output" $'\n +1\\.00 +- +- +100% +- +- +[0-9]+ '
}

@test "locks: a deadlock is found" {
	start_target lock_scenes deadlock2
	expect_status 3 stackpmp locks -p "$TARGET_PID"
	assert_matches "${lines[0]}" '^Thread deadlock: 2 threads'
}

@test "locks: --watch names the holder and the waiter, in a child and in a pid namespace" {
	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 0 in_machine unshare --fork --pid --mount-proc "$STACKPMP" locks --watch -- \
		sh -c '"$0" pairs; true' "$TARGETS/lock_timing"
	assert_matches "$stderr" '; 0 lost'
	assert_matches "$output" $'mutex LOCK_big\n  holder [^\n]* long_holder[^\n]*\n  waiter [^\n]* victim'
}

@test "locks: --watch counts every wait, also those that get no stack" {
	time_scenes --watch storm --rate 100
	assert_equal "$(count_of_lock own_latch)" "$(true_count latch_acquire)"
}

@test "locks: --watch counts what a full table loses" {
	start_target lock_timing gated condition
	in_machine start_watching --watch
	in_machine "$ROOT/build/tests/tools/fill_bpf_table" "$(machine_variable WATCHER)" threads
	in_machine kill -USR1 "$TARGET_PID"
	in_machine finish_watching 0
	assert_matches "$(<messages)" '; [1-9][0-9]* lost'
}

@test "locks: --hold counts the holds of each call path" {
	if is_refused_before 5.15 locks --hold -- true; then return; fi
	time_scenes --hold pairs
	assert_matches "$stderr" '; 0 lost;.* probe hits at [0-9.]+ us'
	assert_equal "$(count_of_stack long_holder)" 10
	assert_equal "$(count_of_stack short_holder)" 20
}

@test "trace: spans nest, end at a catch, and have their fields" {
	if is_refused_before 5.15 trace main -- "$TARGETS/traced" naps; then return; fi
	start_target traced wait exceptions 2
	in_machine start_trace -p "$TARGET_PID" catches 'thrower i=arg0' --sched
	in_machine play
	in_machine stop_trace
	assert_count 2 '^catches$'
	assert_count 1 '^>thrower i=1 unwound=true$'
	assert_matches "$(<"$TIMELINE")" '"cat": ?"cpu"'
	trace_command 'usdt:traced:tick i=arg0 text=arg2:str' 'usdt:job__begin..job__end i=arg0' \
		-- "$TARGETS/traced" jobs 5
	assert_count 1 '^tick i=4 text="a constant"$'
	assert_count 4 '^job__begin\.\.job__end i=[0124]$'
}

@test "trace: --all follows children, and --stacks and --sched tell where a span was" {
	if is_refused_before 5.15 trace main --stacks -- "$TARGETS/traced" naps; then return; fi
	start_target traced wait fork 3
	in_machine start_trace -p "$TARGET_PID" --all nap wait@libc --stacks --sched -k run.pmp
	in_machine play
	in_machine stop_trace
	assert_count 3 '^nap'
	expect_status 0 stackpmp run.pmp -f spans
	assert_matches "$output" $'wait, at [^\n]*, on a CPU for [^\n]*\n *called from play_once[^ ]*,play[^ ]*,main'
}

@test "record: sees time on and off a CPU, and diff: compares two recordings" {
	start_target call_loop inner 1000000000000
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 500ms -k before.pmp
	(($(count_samples 'sig.*wait.*main') > 0))
	in_machine kill -USR1 "$TARGET_PID"
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 1s -k after.pmp --state running
	(($(count_samples 'main\(call_loop.c:[0-9]+\),.*_start$') > 0))
	expect_status 0 stackpmp diff before.pmp after.pmp
	assert_matches "$output" 'sig.*wait'
}

@test "serve: saves a deadlock by itself" {
	start_target lock_scenes deadlock2
	in_machine start_service --after 0
	in_machine await_saved deadlock
	in_machine stop_service
	expect_status 0 stackpmp saved/*-deadlock.pmp
	(($(count_samples 'pthread_mutex_lock') > 0))
}

@test "record: follows a child through exec, with its own sampler on each kernel" {
	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 0 stackpmp record --kernel --frames function --hz 99 -k duty.pmp -- \
		sh -c '"$0" 1 2 100000; true' "$TARGETS/duty"
	local heavy_us rest_us
	heavy_us=$(awk '$1 == "wall_heavy" { print $2 }' <<<"$output")
	rest_us=$(awk '$1 == "wall_rest" { print $2 }' <<<"$output")
	if is_older_than 6.1; then
		assert_matches "$stderr" 'needs Linux 6.1 or later.*sampling with perf'
	else
		refute_matches "$stderr" 'sampling with perf'
		assert_matches "$output" 'sys_clock_gettime,[^ ]*,heavy,work,'
	fi
	assert_is_a_fifth_off_at_most $(($(count_samples '[ ,]heavy,work,') * 1000000 / 99)) "$heavy_us"
	assert_is_a_fifth_off_at_most $(($(count_samples ',rest,work,') * 1000000 / 99)) "$rest_us"
}

@test "record: follows statements of microseconds, where BPF samples" {
	start_target --awake 1 false_server busy
	expect_status 0 stackpmp record -p "$TARGET_PID" --queries --duration 2s --hz 99 \
		--group-by query --frames function -f folded
	assert_matches "$output" 'SELECT right_[0-9]+ WHERE a = \?;|no stack: (not read in this statement|not sampled)'
	refute_matches "$output" $'left_[^\n]*;run_right|right_[^\n]*;run_left'
	is_older_than 6.1 || assert_matches "$output" $'SELECT right_[^\n]*;run_right'
}

assert_is_a_fifth_off_at_most() {
	((5 * $1 >= 4 * $2 && 5 * $1 <= 6 * $2)) || fail "found $1, expected $2"
}

# BPF has one clock on each CPU. With perf, a thread has one event on each, and so has each ring.
@test "serve: opens events on online CPUs only, and samples on one that comes online" {
	local events=1
	if is_older_than 6.1; then events=2; fi
	in_machine set_cpu_online 1 0
	start_target call_loop inner 1000000000000
	in_machine start_service --after 0 --hz 99
	in_machine wait_until has_perf_events "$(machine_variable SERVICE_PID)" "$events"
	in_machine set_cpu_online 1 1
	in_machine taskset --pid --cpu-list 1 "$TARGET_PID"
	in_machine wait_until has_perf_events "$(machine_variable SERVICE_PID)" $((2 * events))
	in_machine kill -USR1 "$TARGET_PID"
	in_machine wait_until has_run_for "$TARGET_PID" 500
	in_machine kill -USR1 "$(machine_variable SERVICE_PID)"
	in_machine await_saved signal
	in_machine stop_service
	expect_status 0 "$STACKPMP" saved/*.pmp --state running
	(($(count_samples 'main\(call_loop.c') >= 10))
}

@test "root is not told that it needs root" {
	expect_status 1 in_machine setpriv --bounding-set=-all "$STACKPMP" locks --watch -- true
	assert_matches "$stderr" 'root lacks CAP_BPF and CAP_PERFMON'
}

@test "every command has a test here" {
	local word count=0

	for word in $("$STACKPMP" --help | grep -oP '^ +stackpmp \K[a-z]+'); do
		grep -qE "^@test \"(.* )?$word: " "$BATS_TEST_FILENAME" || fail "no test for: stackpmp $word"
		count=$((count + 1))
	done
	((count >= 5))
}

# Prints "NAME SIZE" for each program in the objects. Two objects may use one name.
compiled_programs() {
	local source

	find "$ROOT/capture" -name '*.bpf.c' | while read -r source; do
		objdump --syms "$ROOT/build/bpf/$(basename "$source" .c).o" |
			awk '$3 == "F" && $4 != ".text" { print substr($NF, 1, 15), $5 }' | grep . ||
			echo "$source unreadable"
	done
}

# Reads "NAME ANYTHING", and prints NAME/1, NAME/2 and so on for the different lines of each name.
number_variants() {
	sort -u | awk '{ print $1 "/" ++seen[$1] }' | sort
}

@test "the tests above had the kernel load every BPF program" {
	if is_older_than 6.1 || [[ ${FILTER:-} ]]; then return; fi
	compiled_programs | number_variants >compiled
	in_machine verified_programs | number_variants >verified
	grep -qx pass_site/2 compiled
	assert_equal "$(comm -23 compiled verified)" ""
}

@test "the kernel has logged no warning" {
	expect_status 0 in_machine dmesg --level=emerg,alert,crit,err,warn
	refute_matches "$output" 'WARNING: CPU|BUG:'
}

# This cannot be undone, so it comes last.
@test "a locked-down kernel is named as the cause" {
	in_machine mount -t securityfs security /sys/kernel/security
	in_machine sh -c 'echo confidentiality >/sys/kernel/security/lockdown'
	expect_status 1 stackpmp locks --watch -- true
	assert_matches "$stderr" 'the kernel is locked down'
}
