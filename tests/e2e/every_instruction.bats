#!/usr/bin/env bats
# The walker at every instruction of a run, against the calls that were really made.

load helpers/common

# usage: step_through STEPS PROGRAM_OR_TID   Fails on any wrong frame.
step_through() {
	expect_status 0 timeout --signal=KILL 120 "${STACKPMP%/*}/tests/tools/step_check" "$@"
	read -r WHOLE TRUNCATED EARLY < <(grep -E '^all registers: [0-9]+ whole' <<<"$output" |
		tr -cs '0-9' ' ' | cut -d' ' -f2-4) || true
	((WHOLE + TRUNCATED > 2000))
}

@test "glibc, lazy binding and the vDSO" {
	step_through 20000 "$TARGETS/busy_library"
	assert_equal "$TRUNCATED" 0
}

@test "frame pointers, and lld's PLT, which has no CFI" {
	step_through 20000 "$TARGETS/other/busy-lld"
	assert_equal "$TRUNCATED" 0
}

@test "a stripped program without CFI" {
	step_through 20000 "$TARGETS/other/busy-no-cfi"
	# main() never returns, so its own frame cannot be told.
	((EARLY * 100 < TRUNCATED))
}

@test "musl, which has neither CFI nor most of its symbols" {
	step_through 20000 "$TARGETS/other/busy-musl"
	((TRUNCATED * 10 < WHOLE))
}

@test "MariaDB, running a query" {
	local tid

	require_ptrace
	load helpers/mariadb
	start_mariadb "$PWD"
	open_connections 1 "SELECT BENCHMARK(1e12, CONCAT(RAND(), NOW(6), MD5(UUID()) REGEXP 'a+b'))"
	wait_until connections_are 1 "info LIKE 'SELECT BENCHMARK%'"
	tid=$(sql "SELECT tid FROM information_schema.processlist WHERE info LIKE 'SELECT BENCH%'")
	step_through 5000 "$tid"
	((TRUNCATED * 100 < WHOLE))
}
