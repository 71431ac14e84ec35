#!/usr/bin/env bats
# `stackpmp locks --watch`, against what its targets measure themselves.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/locks
load helpers/mariadb
load helpers/reports

@test "the long holder ranks first by holder, and its victim by waiter" {
	time_scenes --watch pairs
	local live=$output
	assert_matches "$stderr" '[0-9]+ waits in .*; 0 lost; BPF programs [0-9.]+% of a core'
	assert_matches "$output" $'lock\n[^\n]* mutex LOCK_big\n[^\n]* mutex LOCK_small\n'
	assert_matches "$output" $'1. mutex LOCK_big\n  holder [^\n]* long_holder[^\n]*\n  waiter [^\n]* victim'
	expect_status 0 stackpmp locks run.pmp
	assert_equal "$output" "$live"

	expect_status 0 stackpmp locks run.pmp --by holder
	assert_matches "${lines[0]}" 'long_holder.*hold_in_turn'
	assert_near "$(count_samples long_holder)" "$(true_us victim)"
	assert_whole_stacks
	expect_status 0 stackpmp locks run.pmp --by waiter
	assert_matches "${lines[0]}" 'victim.*wait_in_turn'
	assert_near "$(count_samples victim)" "$(true_us victim)"
	assert_whole_stacks

	expect_status 0 stackpmp diff run.pmp run.pmp
	assert_matches "${lines[0]}" '^before: run.pmp, [0-9]+ microseconds$'
	local compared=${lines[0]//[^0-9]/}
	expect_status 0 stackpmp run.pmp -f folded
	assert_equal "$(awk '{ sum += $NF } END { print sum }' <<<"$output")" "$compared"

	expect_status 0 stackpmp locks run.pmp --by holder --lock LOCK_small -f folded
	assert_matches "$output" ';short_holder;'
	refute_matches "$output" long_holder
	for format in threads tree top json flame svg; do
		expect_status 0 stackpmp locks run.pmp --by holder -f "$format"
		assert_matches "$output" long_holder
	done
	expect_status 0 stackpmp locks run.pmp --by holder -o out.pb.gz
	zgrep -q long_holder out.pb.gz
	expect_status 0 stackpmp locks run.pmp --sort count
	assert_matches "$output" '1. mutex LOCK_small'

	expect_status 0 stackpmp "$ROOT/tests/data/logs/ruby/events.log" run.pmp -f folded
	refute_matches "$output" GCEnterExit
	assert_matches "$stderr" 'shows the times of locks alone'

	timeline_of run.pmp
	assert_matches "$output" 'arrow [^ ]*/worker[^>]* release LOCK_big -> [^>]* wake LOCK_big'
}

@test "totals are exact when few waits get stacks, for a lock that is no pthread's" {
	time_scenes --watch storm --rate 100
	assert_equal "$(count_of_lock own_latch)" "$(true_count latch_acquire)"
	assert_matches "$stderr" '([0-9]+) waits in [^,]*, ([0-9]+) kept singly'
	((BASH_REMATCH[2] < BASH_REMATCH[1]))
	expect_status 0 stackpmp locks run.pmp --by waiter
	assert_near "$(count_samples latch_acquire)" "$(true_us latch_acquire)"
	expect_status 0 stackpmp locks run.pmp --by holder
	(($(count_samples slow_section) > 0))
	timeline_of run.pmp
}

@test "--slower-than takes no stacks for faster waits, but counts them" {
	time_scenes --watch storm --slower-than 1m
	assert_equal "$(count_of_lock own_latch)" "$(true_count latch_acquire)"
	expect_status 1 stackpmp locks run.pmp --by waiter
	assert_equal "${#lines[@]}" 1
	assert_near "$(count_samples 'not sampled')" "$(true_us latch_acquire)"
}

@test "a wait on a condition variable counts, unless a rule calls it idle" {
	time_scenes --watch condition
	assert_matches "$output" $'condition variable row_granted\n  waker [^\n]* grant_row'
	echo 'idle background wait_for_row' >idle.rules
	expect_status 0 stackpmp locks run.pmp --rules idle.rules
	refute_matches "$output" row_granted
	expect_status 0 stackpmp locks run.pmp --rules idle.rules --idle
	assert_matches "$output" row_granted
}

@test "a wait that began before the watch is charged from its start" {
	start_target lock_timing early
	start_watching --watch -k run.pmp
	kill -USR1 "$TARGET_PID"
	finish_watching 0
	assert_matches "$stderr" 'the process has exited'
	assert_matches "$output" $'mutex LOCK_big\n  holder [^\n]* early_holder[^\n]*\n  waiter [^\n]* early_waiter'
	timeline_of run.pmp
	assert_matches "$output" ' 0\+[0-9.]+ wait LOCK_big \{"began_earlier":true'
}

@test "waits that never end are charged to the owner, and nobody is woken" {
	start_target lock_scenes chain
	local before
	before=$(run_counts "$TARGET_PID")
	expect_status 0 stackpmp locks --watch -p "$TARGET_PID" --duration 200ms --by holder
	assert_samples 1200000 rotate_log
	assert_samples 200000 hold_forever
	assert_equal "$(run_counts "$TARGET_PID")" "$before"

	start_target lock_scenes deadlock2
	expect_status 3 stackpmp locks --watch -p "$TARGET_PID" --duration 10ms
	assert_matches "${lines[0]}" '^Thread deadlock: 2 threads'
}

@test "a command's children are followed, also from inside a pid namespace" {
	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 0 unshare --fork --pid --mount-proc --kill-child "$STACKPMP" locks --watch -- \
		sh -c '"$0" condition; true' "$TARGETS/lock_timing"
	assert_matches "$output" $'row_granted\n  waker [^\n]* grant_row'
}

watcher_descriptors() {
	find "/proc/$WATCHER/fd" -type l | wc -l
}

# usage: watcher_has -lt|-ge COUNT
watcher_has() {
	test "$(watcher_descriptors)" "$@"
}

@test "a process that has exited keeps no descriptors, and its stacks keep their names" {
	local before
	start_target lock_timing gated children stay
	start_watching --watch --all -k run.pmp
	before=$(watcher_descriptors)
	kill -USR1 "$TARGET_PID"
	wait_until watcher_has -ge $((before + 150))
	kill -USR1 "$TARGET_PID"
	wait_until watcher_has -lt $((before + 20))
	kill -INT "$WATCHER"
	finish_watching 0
	expect_status 0 stackpmp locks run.pmp --by waiter --idle
	(($(count_samples wait_in_child) >= 40000))
	expect_status 0 stackpmp locks run.pmp --idle
	assert_matches "$output" ' futex own_latch, in several processes'
	refute_matches "$output" ' in [0-9]+ more'
}

@test "no contention is a result, and no privilege is explained" {
	expect_status 0 stackpmp locks --watch -- true
	assert_matches "$output" '^No waits in '
	publish "$STACKPMP"
	expect_status 1 as_nobody "$PUBLIC/stackpmp" locks --watch -- true
	assert_matches "$stderr" 'needs root, or CAP_BPF.*plain .stackpmp locks. needs no BPF'
}

@test "MariaDB's locks are named, with whole stacks" {
	watch_busy_mariadb --watch
	assert_matches "$output" 'condition variable'
	expect_status 0 stackpmp locks run.pmp --by waiter
	(($(count_samples 'dispatch_command.*do_handle_one_connection') > 0))
	assert_samples 0 '\[truncated\]'
	expect_status 0 stackpmp locks run.pmp --by holder
	(($(count_samples 'ha_commit_trans.*do_handle_one_connection') > 0))
	assert_samples 0 '\[truncated\]'
}
