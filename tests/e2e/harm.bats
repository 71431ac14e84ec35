#!/usr/bin/env bats
# Stopping threads must lose nothing and leave nothing behind, whatever happens meanwhile.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

DUMPERS=(native ptrace)
# Where perf or BPF is allowed, the default dumper would make no stop, or fewer.
STOPPING=("$TARGETS/without_bpf" "$TARGETS/without_perf" "$STACKPMP")

cpu_time_of() {
	cut -d' ' -f1 "/proc/$1/schedstat"
}

has_run_since() {
	(($(cpu_time_of "$1") > $2))
}

assert_runs_freely() {
	wait_until released "$TARGET_PID"
	wait_until has_run_since "$1" "$(cpu_time_of "$1")"
}

@test "running and sleeping threads keep their state" {
	local dumper

	start_target --awake 1 stalled busy
	for dumper in "${DUMPERS[@]}"; do
		snapshot -d "$dumper"
		assert_samples 20
		released "$TARGET_PID"
		assert_runs_freely "$(tids_named "$TARGET_PID" busy)"
		wait_until at_most_awake "$TARGET_PID" 1
	done
}

@test "a process that job control stopped stays stopped, and continues when told" {
	local dumper

	start_target --awake 1 stalled busy
	kill -STOP "$TARGET_PID"
	for dumper in "${DUMPERS[@]}"; do
		wait_until all_threads_in "$TARGET_PID" T
		snapshot -d "$dumper"
		assert_samples 1 ' compute_interest'
		assert_whole_stacks
	done
	wait_until all_threads_in "$TARGET_PID" T
	kill -CONT "$TARGET_PID"
	assert_runs_freely "$(tids_named "$TARGET_PID" busy)"
}

assert_no_signal_lost() {
	kill -USR1 "$TARGET_PID"
	wait_until announced 'sent .*'
	assert_matches "$(<"$TARGET_LOG")" 'sent [1-9][0-9]* lost 0$'
}

@test "no queued signal is lost" {
	local dumper

	start_target --awake 2 signal_storm
	for dumper in "${DUMPERS[@]}"; do
		expect_status 0 "${STOPPING[@]}" -p "$TARGET_PID" -d "$dumper" --thread-name receiver -i 150 -s 0
		assert_samples 150
	done
	assert_no_signal_lost
}

target_goes_on() {
	wait_until released "$TARGET_PID"
	: >"$TARGET_LOG"
	wait_until announced alive
}

check_survives_snapshots() {
	local dumper

	for dumper in "${DUMPERS[@]}"; do
		snapshot -d "$dumper" -i 60 -s 0
		(($(count_samples ',main\(') > 0))
		target_goes_on
	done
}

@test "threads that start and exit during a capture" {
	start_target --awake 9 churn threads
	check_survives_snapshots
}

@test "a thread that calls exec during a capture" {
	start_target --awake 10 churn exec
	check_survives_snapshots
}

@test "a process whose first thread has exited" {
	local dumper

	start_target --awake 1 churn leader
	wait_until grep -q '^State:.Z' "/proc/$TARGET_PID/status"
	for dumper in "${DUMPERS[@]}"; do
		snapshot -d "$dumper"
		assert_samples 1 ",orphan_asleep\(churn.c:[0-9]+\),$THREAD_START"
		assert_samples 1 " orphan_running\(churn.c:[0-9]+\),$THREAD_START"
		released "$TARGET_PID"
	done
}

@test "a target that exits between snapshots ends the run with what was gathered" {
	start_target stalled
	background "$STACKPMP" -p "$TARGET_PID" -i 100000 -s 0.01 -k samples.txt >summary.txt
	local profiler=$!
	wait_until grep -qs '^TS ' samples.txt
	kill -KILL "$TARGET_PID"
	finish "$profiler"
	assert_equal "$status" 0
	grep -q update_balance summary.txt
}

@test "a target that exits in the middle of a capture can be reaped, and the report stands" {
	local dumper

	for dumper in "${DUMPERS[@]}"; do
		start_target oversized threads 300
		background "$STACKPMP" -p "$TARGET_PID" -d "$dumper" -i 100000 -s 0 -k "$dumper.txt" >summary.txt
		local profiler=$!
		wait_until grep -qs '^TS ' "$dumper.txt"
		kill -KILL "$TARGET_PID"
		finish "$TARGET_PID"
		finish "$profiler"
		assert_equal "$status" 0
		grep -q stand_in_crowd summary.txt
	done
}

@test "a thread in vfork causes no hang, and is not stopped when it wakes" {
	local dumper

	for dumper in "${DUMPERS[@]}"; do
		start_target slow_to_stop vfork
		wait_until grep -qs '^State:.D' "/proc/$(tids_named "$TARGET_PID" slow)/status"
		snapshot -d "$dumper"
		assert_samples 2

		# The profiler is still there, between two snapshots, when the thread wakes.
		background "$STACKPMP" -p "$TARGET_PID" -d "$dumper" -i 2 -s 100 -k "$dumper.txt"
		wait_until grep -qs '^TS ' "$dumper.txt"
		kill -KILL "$(sed -n 's/^child //p' "$TARGET_LOG")"
		wait_until announced resumed
		released "$TARGET_PID"
	done
}

@test "a thread that gets no CPU is counted, and is not stopped when it gets one" {
	start_target --awake 2 slow_to_stop starved
	background "${STOPPING[@]}" -p "$TARGET_PID" -i 2 -s 100 -k samples.txt
	wait_until grep -qs '^TS ' samples.txt
	assert_runs_freely "$(tids_named "$TARGET_PID" slow)"
	expect_status 0 stackpmp samples.txt
	assert_samples 2
}

# Starts a profiler, and returns when it has seized a thread that is slow to stop. Sets PROFILER
# and TRACER.
start_hold() {
	start_target --awake 2 slow_to_stop starved
	# A process group of its own, as a shell gives it, or SIGTSTP would be discarded.
	set -m
	background "${STOPPING[@]}" -p "$TARGET_PID" -i 100000 -s 0 >summary.txt
	set +m
	PROFILER=$!
	TRACER=$(wait_until tracer_of "$TARGET_PID")
}

assert_hold_ends() {
	assert_runs_freely "$TARGET_PID"
	wait_until released "$TARGET_PID"
}

@test "Ctrl-C during a hold" {
	start_hold
	kill -INT -- "-$PROFILER"
	finish "$PROFILER"
	assert_equal "$status" 0
	released "$TARGET_PID"
}

@test "the profiler is killed during a hold" {
	start_hold
	kill -KILL "$PROFILER"
	assert_hold_ends
	wait_until has_ended "$TRACER"
}

@test "the profiler is suspended during a hold" {
	local signal

	for signal in TSTP STOP; do
		start_hold
		kill "-$signal" -- "-$PROFILER"
		wait_until all_threads_in "$PROFILER" T
		assert_hold_ends
		stop_started
	done
}

@test "the tracer is killed or suspended during a hold" {
	local signal

	for signal in KILL STOP; do
		start_hold
		# It may have given up on the thread, and ended, already.
		kill "-$signal" "$TRACER" || true
		kill -INT "$PROFILER"
		finish "$PROFILER"
		assert_hold_ends
		wait_until has_ended "$TRACER"
		stop_started
	done
}

@test "300 kills and suspensions at random moments leave no thread stopped, and lose no signal" {
	local dumper

	[[ -e /proc/$$/task/$$/children ]] || skip "the kernel does not list a process's children"
	start_target --awake 1 signal_loop
	for dumper in "${DUMPERS[@]}"; do
		"$TARGETS/saboteur" 150 "$TARGET_PID" "${STOPPING[@]}" -p "$TARGET_PID" -d "$dumper" -i 100000 -s 0
	done
	wait_until released "$TARGET_PID"
	assert_no_signal_lost
}

@test "running out of memory, early or late, leaves no thread stopped and loses no signal" {
	local kb status outcomes=

	[[ $STACKPMP != */sanitize/* ]] || skip "sanitizers need more addresses"
	start_target --awake 1 signal_loop
	for ((kb = 8000; kb < 90000; kb += status ? kb / 40 : kb / 2)); do
		status=0
		prlimit --as=$((kb * 1024)) "$STACKPMP" -p "$TARGET_PID" -d ptrace --no-cache \
			>/dev/null 2>>errors || status=$?
		outcomes+=" $status"
	done
	assert_matches "$(<errors)" 'stackpmp: out of memory'
	assert_matches "$outcomes" ' 0$'
	wait_until released "$TARGET_PID"
	assert_no_signal_lost
}

@test "the profiler and its tracer are the OOM killer's first choice, and the target is not" {
	start_hold
	assert_equal "$(<"/proc/$PROFILER/oom_score_adj")" 1000
	wait_until tracer_has_score 1000
	assert_equal "$(<"/proc/$TARGET_PID/oom_score_adj")" "$(</proc/self/oom_score_adj)"
}

tracer_has_score() {
	grep -qsx "$1" "/proc/$(tracer_of "$TARGET_PID")/oom_score_adj"
}

@test "a signal that comes twice at once, as from timeout, still gives the report" {
	start_target stalled
	background "$STACKPMP" -p "$TARGET_PID" -i 2 -s 100 -k samples.txt >summary.txt
	PROFILER=$!
	wait_until grep -qs '^TS ' samples.txt
	# Both wait while it is suspended, so that no load on the machine can part them.
	kill -STOP "$PROFILER"
	wait_until all_threads_in "$PROFILER" T
	kill -TERM "$PROFILER"
	kill -INT "$PROFILER"
	kill -CONT "$PROFILER"
	finish "$PROFILER"
	assert_equal "$status" 0
	grep -q update_balance summary.txt
}
