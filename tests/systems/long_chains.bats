#!/usr/bin/env bats
# The tests of stacks through runtimes, at length.

load ../e2e/helpers/common

# usage: assert_passes_at_length NAME FILTER
assert_passes_at_length() {
	run env -i PATH="${PATH#"$BATS_LIBEXEC:"}" STACKPMP="$STACKPMP" SAMPLES=20000 FILTER="$2" \
		"$ROOT/tests/scripts/run-tests" "$ROOT/tests/e2e/$1.bats"
	assert_matches "${lines[-1]}" '^[1-9][0-9]* passed, 0 failed, 0 skipped$'
}

@test "20,000 samples of Java, compiled and interpreted" {
	assert_passes_at_length jvm methods
}

@test "20,000 samples of each of node's tiers" {
	assert_passes_at_length generated_code "node's [a-z]* code|interpreter"
}

@test "20,000 samples of each Go program" {
	assert_passes_at_length goroutines 'recorded stacks'
}
