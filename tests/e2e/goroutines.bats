#!/usr/bin/env bats
# Goroutines, and stacks across the runtime's switches. runtime.Stack and the sources are the judges.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and $output anew in each test

load helpers/common
load helpers/cores
load helpers/go
load helpers/pools

needs_own_pids

setup() {
	require_root
	common_setup
}

judge() {
	python3 "$ROOT/tests/e2e/helpers/check_go.py" "$@"
}

assert_as_stated() {
	expect_status 0 stackpmp "$@" -f json --frames line
	judge same stacks <<<"$output"
}

check_parked() {
	start_target "$1"
	assert_as_stated -p "$TARGET_PID" --goroutines -k saved.pmp
	assert_matches "$stderr" ' 0 stopped'
	assert_as_stated saved.pmp
	stackpmp saved.pmp -f threads >saved.txt
	assert_as_stated saved.txt
	rm saved.pmp
	snapshot
	assert_samples 0 'main\.debit'
}

@test "--goroutines gives what runtime.Stack does, also from saved files" {
	for_each_program queued check_parked
}

address_of() {
	awk -v name="$1" '$1 == name { print $2 }' "$TARGET_LOG"
}

check_why() {
	start_target "$1"
	expect_status 0 stackpmp why -p "$TARGET_PID"
	assert_matches "${lines[0]}" '218 goroutines wait, 200 of them for sync.Mutex .*blocker is unknown'
	assert_matches "$output" "200 goroutines wait for sync.Mutex [^;]*($(address_of ledger)|ledger)"
	assert_matches "$output" "7 goroutines wait for sync.Mutex $(address_of account);"
	assert_matches "$output" "6 goroutines wait for sync.RWMutex [^;]*($(address_of index)|index)"
	assert_matches "$output" "5 goroutines wait to send to the channel $(address_of full);"
	assert_matches "$output" '200 goroutines +main.debit < main.inlined < main.serve'
	refute_matches "$output$stderr" "$DATABASE_WORDS"

	start_target "$1" calm
	expect_status 0 stackpmp why -p "$TARGET_PID"
	refute_matches "$output" 'sync\.|to send'
	assert_matches "$output" '4 goroutines +main.receive.*A program that has nothing to do waits in this way'
}

@test "why groups the waiters of each mutex and channel, and tells them from those that wait for work" {
	for_each_program queued check_why
}

@test "no command lets a stalled Go program pass for healthy" {
	start_target "$TARGETS/other/go-debian/queued-stripped"
	snapshot -f brief
	assert_matches "$stderr" 'has only its threads, since --goroutines was not given'
	expect_status 0 stackpmp why -p "$TARGET_PID" --no-runtimes
	assert_matches "$output" "Not looked at: Go's mutexes and channels"
	refute_matches "$output" 'nothing is stalled'
	expect_status 0 stackpmp locks -p "$TARGET_PID"
	assert_matches "$output" '200 goroutines'
	expect_status 0 stackpmp top -p "$TARGET_PID" --table blockers -i 3
	assert_matches "$output" '218 goroutines wait'
	expect_status 0 stackpmp top -p "$TARGET_PID" --table blockers -i 3 --no-runtimes
	assert_matches "$output" "Not looked at: Go's mutexes and channels"
	refute_matches "$output" '218 goroutines wait'
}

check_calling_c() {
	local chain='pause.*,runtime.asmcgocall.*,main._Cfunc_sleep_in_c.*,main.sleeper.*,runtime.goexit'

	start_target --awake 2 "$1"
	wait_until grep -q '^34 ' "/proc/$TARGET_PID"/task/*/syscall
	snapshot --no-stop
	assert_samples 1 "$chain"
}

@test "a thread that sleeps in C has its goroutine's frames" {
	for_each_program calling_c check_calling_c
}

@test "a core has the goroutines, and the frames above a call to C" {
	start_target "$TARGETS/other/go-debian/queued-stripped"
	dump_with_gcore "$TARGET_PID" core
	assert_as_stated core --goroutines
	start_target --awake 2 "$TARGETS/other/go-debian/calling_c-stripped"
	wait_until grep -q '^34 ' "/proc/$TARGET_PID"/task/*/syscall
	dump_with_gcore "$TARGET_PID" core
	expect_status 0 stackpmp core
	assert_samples 1 'pause.*,main.sleeper.*,runtime.goexit'
}

check_recording() {
	local name=${1##*/} total truncated crossing checked=0

	[[ $1 == *-stripped ]] || return 0
	start_target --awake 99 "$1"
	while ((checked < ${SAMPLES:-1})); do
		expect_status 0 stackpmp record -p "$TARGET_PID" --mode cpu --hz 1999 --duration 1.5 \
			-f json --frames line
		judge possible "$ROOT/tests/targets/${name%-stripped}.go" <<<"$output" >counts
		read -r total truncated crossing <counts
		((truncated * 20 < total && crossing * 5 > total)) ||
			fail "of $total samples, $truncated are truncated and $crossing cross a switch"
		checked=$((checked + total))
	done
}

@test "recorded stacks go on across the clock, the collector and C, and are all possible" {
	require_bpf
	for_each_program switching check_recording
	for_each_program calling_c check_recording
}

check_churn() {
	[[ $1 == *-stripped ]] || return 0
	start_target --awake 99 "$1"
	expect_status 0 stackpmp -p "$TARGET_PID" --goroutines --no-stop -i "${GO_SNAPSHOTS:-100}" -s 0 \
		-f json --frames line
	assert_matches "$output" 'main\.work'
	judge possible "$ROOT/tests/targets/switching.go" <<<"$output"
}

@test "goroutines that run, recurse and end while they are read have only possible stacks" {
	for_each_program switching check_churn
}

@test "--goroutines says when the target is no Go program" {
	start_target stalled
	snapshot --goroutines
	assert_matches "$stderr" 'no goroutines: the target is no Go program'
}
