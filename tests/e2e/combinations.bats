#!/usr/bin/env bats
# Filters in combination, and the choice of several targets.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

# usage: thread TID STATE FUNCTION...   The innermost function comes first.
thread() {
	local depth=0 name

	echo "Thread $1 (LWP $1 \"t$1\"): state=$2"
	for name in "${@:3}"; do
		echo "#$((depth++))  0x1 in $name ()"
	done
}

# Thread 1 is stuck. 2 leaves its lock and comes back, 3 changes its caller, and 4 its state.
write_four_snapshots() {
	local i

	for i in 1 2 3 4; do
		thread 1 sleeping waitlock stuck main
		if ((i == 1 || i == 4)); then thread 2 sleeping waitlock f main; else thread 2 running work main; fi
		thread 3 sleeping waitlock "caller$i" main
		if ((i == 2)); then thread 4 disk rare main; else thread 4 runnable spin main; fi
		echo "TS 000000000.170000000$i"
	done >four
}

# Prints the threads in the report of that file.
tids_with() {
	expect_status 0 stackpmp four --group-by tid "$@"
	stacks | sed 's/.*,//' | sort -u | xargs
}

@test "no filter makes a thread that moved look stuck" {
	local first second filters=('' '--match waitlock' '--exclude work|rare' '--hide caller' '-l 1'
		'--state sleeping' '-t 1,2,3' '--thread-name t' --no-idle)

	write_four_snapshots
	for first in "${!filters[@]}"; do
		for second in "${filters[@]:first}"; do
			# shellcheck disable=SC2086 # each is several words
			assert_equal "${filters[first]} $second: $(tids_with --stuck ${filters[first]} $second)" \
				"${filters[first]} $second: 1"
		done
	done
	expect_status 1 stackpmp "$ROOT/tests/data/moved.txt" --stuck --match waitlock
	expect_status 1 stackpmp "$ROOT/tests/data/moved.txt" --stuck -l 1
}

@test "--stuck looks only between --from and --to" {
	write_four_snapshots
	assert_equal "$(tids_with --stuck --from +1s --to +3s)" '1 2'
	assert_equal "$(tids_with --stuck --from +1s --to +3s --match work)" 2
	assert_equal "$(tids_with --stuck --from +2s)" '1 4'
}

@test "brief averages over every snapshot in the range, whatever the filters leave of it" {
	local filter

	write_four_snapshots
	for filter in '--match rare' '--state disk' '-t 4 --exclude spin'; do
		# shellcheck disable=SC2086 # it is several words
		expect_status 0 stackpmp four -f brief $filter
		assert_matches "$output" 'over 4 snapshots'
		assert_matches "$output" '0\.2[0-9]* .*rare'
	done
	expect_status 0 stackpmp four -f brief --match rare --to +2s
	assert_matches "$output" 'over 2 snapshots'
}

@test "--state cpu leaves out runnable threads, and --group-by state tells all states apart" {
	write_four_snapshots
	assert_equal "$(tids_with --state running)" '2 4'
	assert_equal "$(tids_with --state cpu)" 2
	assert_equal "$(tids_with --state cpu,disk --exclude spin)" '2 4'
	expect_status 0 stackpmp four --group-by state -f folded --hide .
	assert_equal "$(sort <<<"$output" | xargs)" \
		'disk;[hidden] 1 runnable;[hidden] 3 running;[hidden] 2 sleeping;[hidden] 10'
	start_target stalled
	snapshot --group-by state
	assert_samples 19 ',sleeping$'
}

@test "a pattern that exhausts the matcher is refused, wherever it is given" {
	local option name

	name=$(printf 'a%.0s' {1..40})_x
	printf 'Thread 1 (LWP 1 "%s"):\n#0  0x1 in %s ()\n' "$name" "$name" >dump
	for option in --match --exclude --hide --thread-name; do
		expect_status 2 stackpmp dump "$option" '(a+)+$|_x' -o report
		assert_matches "$stderr" "^stackpmp: a pattern needs more than [0-9]+ steps [^"$'\n'"]*_x'$"
		[[ ! -e report ]]
	done
	expect_status 2 stackpmp diff dump dump --match '(a+)+$|_x'
	expect_status 0 stackpmp dump --match 'a+$|_x'
	start_target stalled
	expect_status 2 stackpmp -p "$TARGET_PID" -i 1000 -s 1000 --match '(.*)*(.*)*(.*)*[!%]'
	assert_equal "$output" ''
}

# Prints the processes in $output, which has a line for each stack, grouped by process.
processes() {
	stacks | grep -oP '\(\K\d+(?=\)$)' | sort -un | xargs
}

@test "-p A,B takes both, and of -p A -p B the last counts, with a warning" {
	local first both

	start_target stalled
	first=$TARGET_PID
	start_target stalled
	both=$(printf '%s\n' "$first" "$TARGET_PID" | sort -n | xargs)
	expect_status 0 stackpmp -p "$first,$TARGET_PID,$first" --group-by process
	assert_equal "$(processes)" "$both"
	assert_samples 38
	expect_status 0 stackpmp record -p "$first,$TARGET_PID" --duration 300ms --group-by process
	assert_equal "$(processes)" "$both"
	expect_status 0 stackpmp -p "$first" -p "$TARGET_PID" --group-by process
	assert_equal "$(processes)" "$TARGET_PID"
	assert_matches "$stderr" "only the last counts.* -p $first,$TARGET_PID"
	expect_status 1 stackpmp -p "$first,2147483647"
	assert_matches "$stderr" 'no such process: 2147483647'
	expect_status 2 stackpmp -p "$first,"
	expect_status 2 stackpmp -p "$first" --cgroup any
}

saved_samples() {
	stackpmp saved.pmp -f folded 2>/dev/null | awk '{ sum += $NF } END { print sum + 0 }'
}

has_saved_more_than() {
	(($(saved_samples) > $1))
}

@test "-p takes a thread's id for its process: once, with its children, and after the thread ends" {
	local tid children recorder

	start_target stalled
	tid=$(tids_named "$TARGET_PID" flusher)
	expect_status 0 stackpmp -p "$tid,$TARGET_PID,$(tids_named "$TARGET_PID" listener)"
	assert_samples 19

	start_target family brief_thread
	tid=$(tids_named "$TARGET_PID" brief)
	expect_status 0 stackpmp -p "$TARGET_PID" --all --group-by process
	children=$(processes)
	expect_status 0 stackpmp -p "$tid" --all --group-by process
	assert_equal "$(processes)" "$children"

	background "$STACKPMP" record -p "$tid" -k saved.pmp >/dev/null 2>messages
	recorder=$!
	wait_until has_saved_more_than 0
	kill -USR2 "$TARGET_PID"
	wait_until [ ! -e "/proc/$TARGET_PID/task/$tid" ]
	wait_until has_saved_more_than "$(saved_samples)"
	kill -INT "$recorder" || true
	finish "$recorder"
	refute_matches "$(<messages)" exited
}

teardown() {
	common_teardown
	[[ -z ${GROUP:-} ]] || wait_until rmdir "$GROUP/below" "$GROUP"
}

@test "--cgroup takes the processes of a group and of those below it, and no other" {
	local mount first

	require_root
	mount=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)
	mkdir -p "$mount/stackpmp-test-$$/below" || skip "cannot make a control group"
	GROUP=$mount/stackpmp-test-$$
	expect_status 1 stackpmp --cgroup "$GROUP"
	assert_matches "$stderr" 'control group .* has none'
	expect_status 1 stackpmp --cgroup "$GROUP/absent"
	assert_matches "$stderr" 'no such control group'

	start_target stalled
	first=$TARGET_PID
	echo "$first" >"$GROUP/cgroup.procs"
	start_target stalled
	echo "$TARGET_PID" >"$GROUP/below/cgroup.procs"
	expect_status 0 stackpmp --cgroup "$GROUP" --group-by process
	assert_equal "$(processes)" "$(printf '%s\n' "$first" "$TARGET_PID" | sort -n | xargs)"
	expect_status 0 stackpmp record --cgroup "/stackpmp-test-$$/below" --duration 300ms --group-by process
	assert_equal "$(processes)" "$TARGET_PID"
}

@test "--exit-status passes on a command's failure, which is otherwise only reported" {
	expect_status 0 stackpmp record -- sh -c 'sleep 0.2; exit 7'
	assert_matches "$stderr" 'sh exited with status 7'
	expect_status 7 stackpmp record --exit-status -- sh -c 'sleep 0.2; exit 7'
	assert_matches "$output" .
	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 137 stackpmp record --exit-status -- sh -c 'kill -KILL $$'
	expect_status 0 stackpmp record --exit-status -- sleep 0.2
	expect_status 0 stackpmp record --exit-status --duration 200ms -- sleep 1000
	expect_status 2 stackpmp record --exit-status -p 2147483647
}
