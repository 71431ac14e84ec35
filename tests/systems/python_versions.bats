#!/usr/bin/env bats
# The tests of Python frames on every version and at length, and builds that are not understood.
# shellcheck disable=SC2154 # bats sets $stderr

load ../e2e/helpers/common

@test "every version, with 20,000 samples of busy threads" {
	"$ROOT/tests/scripts/install-servers" python-3.{9..14}
	run env -i PATH="${PATH#"$BATS_LIBEXEC:"}" STACKPMP="$STACKPMP" FILE_TIME_LIMIT_S=1800 SAMPLES=20000 \
		PYTHON_VERSIONS="debian $(echo 3.{9..14})" "$ROOT/tests/scripts/run-tests" "$ROOT/tests/e2e/python.bats"
	assert_matches "${lines[-1]}" '^[1-9][0-9]* passed, 0 failed, 0 skipped$'
}

# usage: assert_refused VERSION HINT
assert_refused() {
	"$ROOT/tests/scripts/install-servers" "python-$1"
	start_target "$("$ROOT/tests/scripts/install-servers" --where "python-$1")/bin/python3" -BS \
		"$ROOT/tests/targets/python/stalled.py" rlock
	snapshot
	assert_samples 3 '_PyEval_EvalFrameDefault'
	assert_samples 0 '\.py:'
	assert_matches "$stderr" "$2, so it has only native frames"
}

@test "Python 3.8 gets native frames and a hint" {
	assert_refused 3.8 'older than 3\.9'
}

@test "a free-threaded build gets native frames and a hint" {
	assert_refused 3.14t 'a free-threaded build'
}
