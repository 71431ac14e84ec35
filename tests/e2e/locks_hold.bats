#!/usr/bin/env bats
# `stackpmp locks --hold`, against what its targets measure themselves.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/locks
load helpers/mariadb

setup() {
	common_setup
	use_private_libc
}

# Each of these functions held one lock, once.
assert_held_as_measured() {
	local name

	for name; do
		assert_near "$(count_samples "$name")" "$(true_us "$name")"
	done
}

@test "the long holder ranks first, and waiting is not holding" {
	time_scenes --hold pairs
	local live=$output
	assert_matches "$stderr" '^stackpmp: --hold adds .*; 0 lost;.* probe hits at [0-9.]+ us'
	assert_matches "$output" $'taken\n[^\n]* 10 [^\n]* mutex LOCK_big\n    take[^\n]* long_holder'
	assert_equal "$(count_of_stack short_holder)" 20
	expect_status 0 stackpmp locks run.pmp
	assert_equal "$output" "$live"
	expect_status 0 stackpmp locks run.pmp --by holder
	assert_held_as_measured long_holder
	(($(count_samples victim) < $(true_us victim) / 2))
	assert_whole_stacks
}

@test "diff compares holds with holds, and not with waits" {
	time_scenes --hold pairs
	mv run.pmp holds.pmp
	time_scenes --watch pairs
	expect_status 0 stackpmp diff holds.pmp holds.pmp
	expect_status 1 stackpmp diff run.pmp holds.pmp
	assert_matches "$stderr" 'holds.pmp has how long locks were held, and run.pmp other times'
}

@test "recursion, failed tries and condition waits, with glibc and with musl" {
	for program in lock_timing lock_timing-musl; do
		rm -f run.pmp
		LOCK_TIMING=$program time_scenes --hold 'recursion tries condition'
		expect_status 0 stackpmp locks run.pmp --by holder
		assert_held_as_measured outer_recursion nested_reader late_reader wait_for_row
		assert_samples 0 'inner_recursion|fail_to_lock'
	done
}

@test "counts are exact for paths that differ in one return address" {
	time_scenes --hold brief --sort count --lock LOCK_small
	assert_matches "$output" $'^20000 holds.*taken\n[^\n]*\n    take[^\n]* often'
	assert_equal "$(count_of_stack often)" 15000
	assert_equal "$(count_of_stack seldom)" 5000
}

@test "a hold gets no stack rather than another's, while its path is being learned" {
	time_scenes --hold burst --lock LOCK_small
	assert_matches "$output" '^20000 holds'
	(($(count_of_stack seldom) <= 100 && $(count_of_stack often) <= 19900))
	refute_matches "$output" futex
}

@test "a hold that is still open counts, and --lock takes an address" {
	local address
	start_target "${PRIVATE_LIBC[@]}" "$TARGETS/lock_timing.gcc-O2-nopie" gated tries stay
	address=$(nm "$TARGETS/lock_timing.gcc-O2-nopie" | awk '$3 == "LOCK_small" { print $1 }')
	start_watching --hold --lock "0x$address"
	kill -USR1 "$TARGET_PID"
	wait_until announced staying
	kill -INT "$WATCHER"
	finish_watching 0
	assert_matches "$output" $'^1 hold,.* mutex LOCK_small\n    take[^\n]* stay'

	expect_status 1 stackpmp locks --hold -p "$TARGET_PID" --lock LOCK_none
	assert_matches "$stderr" 'has no global variable LOCK_none'
}

libc_code() {
	local start end

	IFS='- ' read -r start end _ < <(grep 'r-xp.*/libc.so' "/proc/$TARGET_PID/maps")
	dd if="/proc/$TARGET_PID/mem" bs=4096 skip=$((0x$start / 4096)) \
		count=$(((0x$end - 0x$start) / 4096)) status=none | cksum
}

libc_code_is() {
	[[ $(libc_code) == "$1" ]]
}

@test "no probe remains after kill -9, and the target goes on" {
	start_target "${PRIVATE_LIBC[@]}" "$TARGETS/lock_timing" gated recursion
	local clean
	clean=$(libc_code)
	start_watching --hold
	run ! libc_code_is "$clean"
	kill -KILL "$WATCHER"
	wait_until libc_code_is "$clean"
	kill -USR1 "$TARGET_PID"
	finish "$TARGET_PID"
	assert_equal "$status" 0
}

@test "MariaDB's holds have names and whole stacks" {
	watch_busy_mariadb --hold
	assert_matches "$stderr" '; 0 lost;'
	expect_status 0 stackpmp locks run.pmp --lock LOCK_all_status_vars
	assert_matches "$output" $'rwlock LOCK_all_status_vars\n    fill_status'
	expect_status 0 stackpmp locks run.pmp --by holder
	(($(count_samples 'dispatch_command.*do_handle_one_connection') > 0))
	assert_samples 0 '\[truncated\]'
}
