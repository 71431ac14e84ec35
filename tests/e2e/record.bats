#!/usr/bin/env bats
# stackpmp record. Shares are compared with what the target's own clocks measured, so they hold on
# a loaded machine too.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and $output anew in each test

load helpers/common

setup() {
	common_setup
	[[ $BATS_TEST_DESCRIPTION == *"without perf"* || $BATS_TEST_DESCRIPTION == *usage* ]] ||
		require_root
}

# $WITHOUT may name a program that takes a sampler away.
record() {
	expect_status 0 timeout --foreground --signal=KILL 60 ${WITHOUT:+"$TARGETS/$WITHOUT"} \
		"$STACKPMP" record --frames function "$@"
}

stolen_us() {
	awk -v hz="$(getconf CLK_TCK)" '$1 == "cpu" { printf "%.0f", $9 * 1000000 / hz }' /proc/stat
}

# usage: record_duty MODE THREADS ROUNDS UNIT_US   Keeps the target's figures in the file truth.
record_duty() {
	local stolen_before_us

	rm -f "$1.pmp"
	stolen_before_us=$(stolen_us)
	record --mode "$1" --hz 500 -k "$1.pmp" -- "$TARGETS/duty" "${@:2}"
	grep -E '^[a-z_]+ [0-9]+$' <<<"$output" >truth
	echo "stolen $(($(stolen_us) - stolen_before_us))" >>truth
	[[ ${WITHOUT:-} == without_perf ]] || assert_matches "$stderr" '; 0 stopped;'
}

# usage: truth AWK_EXPRESSION   Over the target's figures, in microseconds.
truth() {
	awk "BEGIN { $(sed 's/ /=/; s/$/;/' truth)
		cpu = cpu_heavy + cpu_light + cpu_rest + cpu_nap
		wall = wall_heavy + wall_light + wall_rest + wall_nap
		print $1 }"
}

# usage: workers FILE [OPTION...]   Sets $output to the summary of the threads that work.
workers() {
	expect_status 0 stackpmp --frames function --thread-name worker "$@"
}

# usage: assert_near WHAT FOUND EXPECTED TOLERANCE
assert_near() {
	awk "BEGIN { exit !($2 >= $3 - $4 && $2 <= $3 + $4) }" ||
		fail "$1: found $2, expected $3, give or take $4" "$output"
}

# usage: assert_share REGEX AWK_EXPRESSION   Within 3 points.
assert_share() {
	assert_near "the share of $1" "100 * $(count_samples "$1") / $(count_samples)" \
		"$(truth "100 * ($2)")" 3
}

# usage: assert_total AWK_EXPRESSION [UPPER_AWK_EXPRESSION]   At 500 Hz, within 3%.
assert_total() {
	local least most

	least=$(truth "($1) / 2000") most=$(truth "(${2:-$1}) / 2000")
	assert_near "the total" "$(count_samples)" "($least + $most) / 2" \
		"($least * 3 / 100 + ($most - $least) / 2)"
}

# A thread may count as a worker while it waits for its first CPU, before its own clocks start.
check_wall() {
	record_duty wall "$@"
	workers wall.pmp
	assert_total wall 'wall + start_delay'
	assert_share '[ ,](heavy|light),' '(wall_heavy + wall_light) / wall'
	assert_share ',rest,' 'wall_rest / wall'
	assert_share ',nap,' 'wall_nap / wall'

	local all
	all=$(count_samples)
	workers wall.pmp --state runnable
	assert_near "the runnable share" "100 * $(count_samples) / $all" \
		"$(truth '100 * run_delay / wall')" 3
}

check_cpu() {
	record_duty cpu "$@"
	workers cpu.pmp
	# While a hypervisor takes the CPU, the sampler's clock runs and the target's own does not.
	assert_total cpu 'cpu + stolen'
	assert_share '[ ,]heavy,' 'cpu_heavy / cpu'
	assert_share '[ ,]light,' 'cpu_light / cpu'
}

check_offcpu() {
	record_duty offcpu "$@"
	workers offcpu.pmp
	assert_total 'wall - cpu' 'wall - cpu + start_delay'
	assert_share ',rest,' '(wall_rest - cpu_rest) / (wall - cpu)'
	assert_share ',nap,' '(wall_nap - cpu_nap) / (wall - cpu)'
}

@test "work and sleep are measured within 3 points in each mode" {
	check_wall 2 5 20000
	check_cpu 1 4 30000
	check_offcpu 2 5 20000
}

# A thread is busy for 4 parts in 10, so these ask for four times the time that two cores have.
check_overload() {
	local cpus
	cpus=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status | cut -d, -f1)
	[[ $cpus != *-* ]] || cpus=${cpus%-*}-$((${cpus%-*} + 1))
	taskset -cp "$cpus" "$BASHPID" >/dev/null
	check_wall 20 1 20000
	check_cpu 20 1 20000
	check_offcpu 20 1 20000
}

@test "the same with four times as many busy threads as cores" {
	check_overload
}

@test "both hold with perf, which takes over where BPF is refused, and says so" {
	WITHOUT=without_bpf
	record --kernel -- sleep 0.1
	assert_matches "$stderr" 'BPF.*sampling with perf, which slows.*no kernel frames'
	check_wall 2 5 20000
	check_cpu 1 4 30000
	check_offcpu 2 5 20000
	check_overload
}

@test "work and sleep are also measured by polling" {
	WITHOUT=without_perf
	# A poll can come late, so the run is long enough for its ends not to count.
	check_wall 2 10 20000
	check_cpu 1 16 30000
	check_offcpu 2 10 20000
}

check_unnoticed() {
	expect_status 0 "$TARGETS/$1" -r 1 -- "$STACKPMP" record -p {} --duration 500ms \
		--frames function
	assert_matches "$stderr" ' woken=0 eintr=0 failed=0$'
	assert_matches "$stderr" '; 0 stopped;'

	local wait
	for wait in cond mutex epoll signal pipe socket poll timer; do
		assert_near "wait_$wait" \
			"$(count_samples ",wait_$wait,(descend,){16}sleeper,$THREAD_START$")" \
			"125 * 24.5" 125
	done
	# On a loaded machine it may get no CPU in all that time.
	assert_near "the spinner" "$(count_samples '[ ,]spin,be_target,main,|not sampled')" 24.5 3
}

@test "1,000 sleepers stay asleep: -O2" {
	check_unnoticed witness.gcc-O2
}

@test "1,000 sleepers stay asleep: -O2 with frame pointers" {
	check_unnoticed witness.gcc-O2-fp
}

has_samples() {
	stackpmp "$@" >/dev/null 2>&1
}

# Starts a recorder in the background, and waits until it has saved something.
start_recorder() {
	background "$STACKPMP" record -p "$TARGET_PID" -k saved.pmp --frames function "$@" \
		>report 2>messages
	RECORDER=$!
	wait_until has_samples saved.pmp
}

# A stop is a voluntary switch, of which a thread that only spins makes none.
voluntary_switches() {
	grep -H '^voluntary' "/proc/$TARGET_PID"/task/*/status
}

@test "a running thread is never stopped, by record or by a snapshot with --no-stop" {
	start_target --awake 1 stalled busy
	local before
	before=$(voluntary_switches)
	start_recorder --mode cpu
	wait_until has_samples saved.pmp --match compute_interest
	kill -INT "$RECORDER"
	finish "$RECORDER"
	wait_until has_samples -p "$TARGET_PID" --no-stop --match compute_interest -k peek.txt
	assert_matches "$(<peek.txt)" 'state=running.*compute_interest[^#]*#1 [^#]*(start_thread|libc\.so)[^#]*#2 [^#]*(clone|libc\.so)'
	assert_equal "$(voluntary_switches)" "$before"
}

@test "a command's children are recorded, through exec, and its status is only told" {
	record --group-by process --hz 200 -- sh -c "cat; '$TARGETS/duty' 1 1 30000; exit 7" <<<heard
	assert_matches "$output" '^heard'
	assert_matches "$output" "[ ,]heavy,work,$THREAD_START,duty"
	assert_matches "$output" 'wait[^ ]*,sh'
	assert_samples 0 'stackpmp'
	assert_matches "$stderr" 'sh exited with status 7'
}

@test "--duration ends a command that would go on" {
	# shellcheck disable=SC2016 # that shell expands it
	record --duration 300ms -- sh -c 'echo $$ >pid; exec sleep 1000'
	has_ended "$(<pid)"
}

@test "--all takes in processes that start later, and Ctrl-C prints the report" {
	start_target family
	start_recorder --all --group-by process
	kill -USR1 "$TARGET_PID"
	wait_until announced grown
	wait_until has_samples saved.pmp -t "^$(pgrep -n -P "$TARGET_PID")$"
	kill -INT "$RECORDER"
	finish "$RECORDER"
	assert_equal "$status" 0
	assert_equal "$(grep -oE 'family\([0-9]+\)$' report | sort -u | wc -l)" 6
}

@test "the target's exit ends the recording, and a kill leaves what was saved" {
	start_target stalled
	start_recorder
	kill -KILL "$RECORDER"
	expect_status 0 stackpmp saved.pmp
	assert_matches "$output" update_balance
	released "$TARGET_PID"

	rm saved.pmp
	start_recorder
	kill -KILL "$TARGET_PID"
	finish "$RECORDER"
	assert_equal "$status" 0
	assert_matches "$(<messages)" 'the process has exited'
	assert_matches "$(<report)" update_balance
}

@test "sampling goes on while names are looked up" {
	use_libc_debug_package
	mkfifo gate
	background "$STACKPMP" record --hz 500 --no-cache -k saved.pmp -- \
		sh -c "read -r _ <gate; '$TARGETS/duty' 1 10 20000 >truth.new; mv truth.new truth" \
		>/dev/null 2>messages
	local recorder=$! readers
	wait_until has_samples saved.pmp
	readers=$(pgrep -P "$recorder" stackpmp-dwarf)
	# shellcheck disable=SC2086 # there may be several
	kill -STOP $readers
	echo >gate
	wait_until test -e truth
	# shellcheck disable=SC2086
	kill -CONT $readers
	finish "$recorder"
	sed -i /ready/d truth
	assert_matches "$(<messages)" '; 0 lost;'
	workers saved.pmp
	assert_total wall
	assert_share ',rest,' 'wall_rest / wall'
	assert_share ',nap,' 'wall_nap / wall'
}

cpu_ticks() {
	awk '{ print $14 + $15 }' "/proc/$1/stat"
}

has_run_until() {
	(($(cpu_ticks "$TARGET_PID") >= $1))
}

@test "a recorder that falls behind says so, lowers the rate and keeps the weights" {
	start_target --awake 1 stalled busy
	start_recorder --hz 5000
	kill -STOP "$RECORDER"
	# One ring holds the samples of all CPUs, and grows with their number up to 16.
	local cpus
	cpus=$(getconf _NPROCESSORS_ONLN)
	wait_until has_run_until $(($(cpu_ticks "$TARGET_PID") + 25 * (cpus < 16 ? cpus : 16)))
	kill -CONT "$RECORDER"
	wait_until grep -q 'cannot keep up; sampling at 2500 Hz' messages
	kill -INT "$RECORDER"
	finish "$RECORDER"
	assert_matches "$(<messages)" '; [1-9][0-9]* lost;'

	# The busy thread's time must equal that of each sleeper.
	expect_status 0 stackpmp saved.pmp -t "^$TARGET_PID$"
	local wall
	wall=$(count_samples)
	expect_status 0 stackpmp saved.pmp --state running
	assert_near "the busy thread" "$(count_samples)" "$wall" "$wall / 100"
	expect_status 0 stackpmp saved.pmp -f json
	assert_matches "$output" '"lost": \{"perf records": [1-9]'
}

has_stacks() {
	(($(stackpmp saved.pmp -f folded | wc -l) >= $1))
}

# The recorder forgets its tables at the first flush after about 8,200 stacks.
check_forgetting() {
	start_target --awake 1 maze
	start_recorder --hz 5000 --kernel -f folded
	local stacks
	for stacks in {500..8500..1000}; do
		wait_until has_stacks "$stacks"
	done
	wait_until has_stacks $(($(stackpmp saved.pmp -f folded | wc -l) + 100))
	kill -INT "$RECORDER"
	finish "$RECORDER"
	assert_equal "$status" 0
	stackpmp saved.pmp -f folded | cmp - report

	expect_status 0 stackpmp saved.pmp --thread-name idler --state sleeping --frames function
	assert_equal "${#lines[@]}" 1
	assert_matches "$output" "pause,idle,$THREAD_START"
	local wall
	wall=$(count_samples)
	assert_near "the spinner" \
		"$(awk '/;main;turn;(left;turn|right;turn)/ { sum += $NF } END { print sum }' report)" \
		"$wall" "$wall / 100"
}

@test "nothing is lost when old stacks are forgotten" {
	check_forgetting
}

@test "nor without a folder for temporary files" {
	TMPDIR=$PWD/absent check_forgetting
}

@test "without perf, running threads are stopped, unless --no-stop forbids it" {
	start_target --awake 1 stalled busy
	local record=("$TARGETS/without_perf" "$STACKPMP" record -p "$TARGET_PID" --duration 300ms)
	local before
	before=$(voluntary_switches)
	expect_status 0 "${record[@]}" --no-stop
	assert_matches "$stderr" 'perf is not allowed.*running threads will have no stack'
	assert_matches "$output" '\[no stack: running\]'
	expect_status 1 "${record[@]}" --no-stop --mode cpu
	assert_matches "$stderr" 'cannot be read without a stop: perf is not allowed'
	assert_equal "$(voluntary_switches)" "$before"

	expect_status 0 "${record[@]}"
	assert_matches "$stderr" 'falling back on brief stops.*; [1-9][0-9]* stopped'
	assert_whole_stacks
	assert_near "the total" "$(count_samples)" "20 * 14.7" 20
	released "$TARGET_PID"
}

@test "an ordinary user records a command" {
	publish "$STACKPMP" "$TARGETS/duty"
	expect_status 0 as_nobody "$PUBLIC/stackpmp" record --no-cache --frames function --hz 200 -- \
		"$PUBLIC/duty" 1 1 50000
	assert_matches "$output" "[ ,]heavy,work,$THREAD_START"
	assert_matches "$output" ",rest,work,$THREAD_START"
}

@test "--kernel puts the kernel's frames on sleepers" {
	[[ -e /proc/self/stack ]] || skip "this kernel shows no stacks"
	start_target stalled
	record -p "$TARGET_PID" --duration 200ms --kernel --thread-name listener
	assert_matches "$output" 'sys_epoll_p?wait,.*,epoll_p?wait,listen_for_clients,'
}

@test "--stuck keeps the threads that spent the whole recording in one place" {
	start_target --awake 2 duty 2 0 5000
	start_recorder --hz 200 --stuck --show-tids
	for tid in $(tids_named "$TARGET_PID" worker); do
		wait_until has_samples saved.pmp -t "^$tid$" --match '^heavy$'
		wait_until has_samples saved.pmp -t "^$tid$" --match '^rest$'
	done
	kill -INT "$RECORDER"
	finish "$RECORDER"
	assert_equal "$(grep -o 'tids: .*' report)" "tids: $TARGET_PID"
	expect_status 0 stackpmp saved.pmp -t "^$TARGET_PID$" --frames function
	assert_matches "$(<report)" " $(count_samples) [^ ]*join[^ ]*,main,"
}

# usage: refused STATUS REGEX ARG...
refused() {
	expect_status "$1" stackpmp record "${@:3}"
	assert_matches "$stderr" "$2"
	assert_equal "$output" ""
}

@test "wrong usage and missing targets" {
	refused 2 '--hz.*from 1 to 10000' --hz 0 -- true
	refused 2 '--hz.*from 1 to 10000' --hz 10001 -- true
	refused 2 'unknown mode' --mode idle -- true
	refused 2 '--duration' --duration 0 -- true
	refused 2 'not both' -p $$ -- true
	refused 2 "unexpected 'true'" true
	refused 2 'the only one is raw' --queries=all -- true
	refused 2 '--group-by query needs --queries' --group-by query -- true
	refused 2 '--iterations: .*give --duration' -i 3 -- true
	refused 2 'stackpmp locks does' -f locks -- true
	refused 1 'cannot run ./absent: No such file' -- ./absent
	refused 1 'no such process' -p 2147483647
	refused 1 'name the same file' -k same -o same -- true
	refused 1 'absent/x.pmp' -k absent/x.pmp -- touch ran
	[[ ! -e ran ]]
}
