#!/usr/bin/env bats
# The tests of `why` on PostgreSQL, at length and on other versions.

load ../e2e/helpers/common

# usage: run_on VERSION RUNS
run_on() {
	[[ -z $1 ]] || "$ROOT/tests/scripts/install-servers" "postgresql-$1"
	run env -i PATH="${PATH#"$BATS_LIBEXEC:"}" STACKPMP="$STACKPMP" FILE_TIME_LIMIT_S=1800 SCENES=18 \
		POSTGRESQL_VERSION="$1" RUNS="$2" "$ROOT/tests/scripts/run-tests" "$ROOT/tests/e2e/why_postgresql.bats"
	assert_matches "${lines[-1]}" '^[1-9][0-9]* passed, 0 failed, 0 skipped$'
}

@test "PostgreSQL 13" {
	run_on 13 100
}

@test "PostgreSQL 18" {
	run_on 18 100
}

@test "the system's PostgreSQL, with 2,000 runs under load" {
	run_on '' 2000
}
