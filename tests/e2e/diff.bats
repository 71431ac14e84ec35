#!/usr/bin/env bats
# stackpmp diff.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/reports

# usage: threads COUNT FUNCTION...   A dump; the innermost function comes first.
threads() {
	local i depth name

	for ((i = 1; i <= $1; i++)); do
		echo "Thread $i (LWP $i):"
		depth=0
		for name in "${@:2}"; do
			echo "#$((depth++))  0x1 in $name ()"
		done
	done
}

setup() {
	common_setup
	{ threads 1 lock main && threads 2 work work main && threads 1 gone main; } >before
	{ threads 6 lock main && threads 2 work work main; } >after
}

@test "shares are compared, and recursion counts once" {
	expect_status 0 stackpmp diff before - <after
	assert_equal "$output" "before: before, 4 samples
after:  -, 8 samples

 change  before   after  function, in itself
 +50.00  25.00%  75.00%  lock
 -25.00  25.00%   0.00%  gone
 -25.00  50.00%  25.00%  work

 change  before   after  function, with what it calls
 +50.00  25.00%  75.00%  lock
 -25.00  25.00%   0.00%  gone
 -25.00  50.00%  25.00%  work

 change  before   after  stack, innermost first
 +50.00  25.00%  75.00%  lock,main
 -25.00  25.00%   0.00%  gone,main
 -25.00  50.00%  25.00%  work,work,main"
	expect_status 0 stackpmp diff before after --top 1
	assert_equal "$(grep -c '(2 more)' <<<"$output")" 3
	expect_status 0 stackpmp diff before before
	assert_equal "$(grep -c '(no change)' <<<"$output")" 3
}

@test "filters apply to each file, and times count from its own start" {
	expect_status 0 stackpmp diff before after --exclude lock
	assert_line ' +33.33  66.67% 100.00%  work'
	{ cat before && echo 'TS 1700000000.000000000' && cat after && echo 'TS 1700000001.000000000'; } >early
	{ cat after && echo 'TS 1800000000.000000000' && cat before && echo 'TS 1800000001.000000000'; } >late
	expect_status 0 stackpmp diff early late --from +1s
	assert_line ' -50.00  75.00%  25.00%  lock'
}

@test "--no-idle and --stuck apply to each file" {
	printf 'wait lock\nidle background main\n' >my.rules
	expect_status 0 stackpmp diff before after --no-idle --rules my.rules --hide lock
	assert_line ' +33.33  66.67% 100.00%  work'
	expect_status 1 stackpmp diff before after --rules absent.rules
	assert_matches "$stderr" absent.rules

	# Only the first thread is in the same place in both snapshots.
	{ cat before && echo 'TS 1700000000.000000000' && threads 4 lock main && echo 'TS 1700000001.000000000'; } >early
	{ threads 2 work main && echo 'TS 1700000000.000000000' && threads 1 work main && echo 'TS 1700000001.000000000'; } >late
	expect_status 0 stackpmp diff early late --stuck
	assert_line '-100.00 100.00%   0.00%  lock'
	expect_status 1 stackpmp diff early after --stuck
	assert_matches "$stderr" 'after: --stuck compares snapshots'
}

# usage: series SNAPSHOTS WORKING IDLE
series() {
	local snapshot

	for ((snapshot = 0; snapshot < $1; snapshot++)); do
		threads "$2" work main
		threads "$3" poll nap main | sed 's/^Thread \([0-9]*\) (LWP /Thread 10\1 (LWP 10/'
		echo "TS $((1700000000 + snapshot)).000000000"
	done
}

@test "the load is given in threads where shares stay, and leading idle threads are pointed out" {
	echo 'idle background nap' >my.rules
	series 2 1 3 >light
	series 4 2 6 >heavy
	expect_status 0 stackpmp diff light heavy --rules my.rules
	assert_line 'load before: 1.00 active of 4.00 threads, over 2 snapshots'
	assert_line 'load after:  2.00 active of 8.00 threads, over 4 snapshots'
	assert_line 'note: idle threads are 75% of before and 75% of after; --no-idle leaves them out'
	assert_equal "$(grep -c '(no change)' <<<"$output")" 3
	assert_line '  +1.00    1.00    2.00  work'

	# A snapshot in which all are idle still counts.
	{ series 1 2 1 && series 3 0 1; } >burst
	expect_status 0 stackpmp diff light burst --rules my.rules --no-idle
	assert_line '  -0.50    1.00    0.50  work'
	refute_matches "$output" 'note:'
	expect_status 0 stackpmp diff light heavy --from +1s
	assert_line 'load after:  8.00 active of 8.00 threads, over 3 snapshots'
}

@test "the flame graphs show what grew and what vanished" {
	expect_status 0 stackpmp diff before after -o change.svg
	xmllint --noout change.svg
	grep -qF '<title>gone (25.00% before, 0.00% after)</title>' change.svg
	expect_status 0 stackpmp diff before after -o change.html
	node "$ROOT/tests/e2e/readers/flame_page.js" comparison change.html
}

@test "names cannot control the terminal" {
	made_up names
	expect_status 0 stackpmp diff before names.pmp --top 0
	assert_line ' +11.11   0.00%  11.11%  new\x0aline'
	refute_matches "$output" $'\e'
}

@test "what cannot be compared is named, and the old report stays" {
	echo old >report
	made_up waits
	expect_status 2 stackpmp diff before
	expect_status 2 stackpmp diff - -
	expect_status 2 stackpmp diff before after -o after
	expect_status 2 stackpmp diff before after -o change.pb.gz
	assert_matches "$stderr" 'diff has no pprof format'
	for option in --show-tids -kfile --kernel --no-stop; do
		expect_status 2 stackpmp diff before after "$option"
		assert_matches "$stderr" ': (diff|files) [a-z]+ [a-z]+'
	done
	expect_status 1 stackpmp diff before missing -o report
	assert_matches "$stderr" 'no such file: missing'
	expect_status 1 stackpmp diff before after --match gone -o report
	assert_matches "$stderr" 'after has no stack'
	expect_status 1 stackpmp diff waits.pmp after -o report
	assert_matches "$stderr" 'after counts samples and waits.pmp microseconds'
	assert_equal "$(<report)" old
}
