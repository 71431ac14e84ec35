#!/usr/bin/env bats
# PostgreSQL as a target: real clusters, in a pid namespace that holds no other server.
# shellcheck disable=SC2154,SC2119 # bats sets $stderr; the servers need no options

load helpers/common
load helpers/postgresql
needs_own_pids

teardown() {
	stop_postgresql
	POSTGRESQL_PID=${FIRST_PID:-} POSTGRESQL_DIR=${FIRST_DIR:-} stop_postgresql
	common_teardown
}

# usage: assert_takes_children ARG...
assert_takes_children() {
	expect_status 0 stackpmp "$@" -f json
	(($(jq '[.threads[].pid] | unique | length' <<<"$output") > 3)) || fail "no children: $*"
	refute_matches "$stderr" 'hint: .*postmaster'
}

@test "PostgreSQL is found by default, with its children, and two clusters are listed as two" {
	start_postgresql
	assert_takes_children
	assert_takes_children record --duration 0.2
	assert_takes_children why -b postgres
	expect_status 0 stackpmp -p "$POSTGRESQL_PID" -f json
	assert_equal "$(jq '.threads | length' <<<"$output")" 1
	assert_matches "$stderr" 'postmaster; --all'

	FIRST_PID=$POSTGRESQL_PID FIRST_DIR=$POSTGRESQL_DIR
	start_postgresql
	expect_status 1 stackpmp why
	assert_matches "${stderr_lines[0]}" '2 PostgreSQL clusters'
	assert_equal "$(awk 'NR > 1 { print $1 }' <<<"$stderr" | xargs)" "$FIRST_PID $POSTGRESQL_PID"
	assert_takes_children why -p "$FIRST_PID"
	assert_equal "$(jq "[.threads[] | select(.pid >= $POSTGRESQL_PID)] | length" <<<"$output")" 0
}
