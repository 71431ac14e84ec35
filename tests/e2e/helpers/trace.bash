# Running `stackpmp trace`, and reading its timeline. Needs common.bash.
# shellcheck disable=SC2154 # bats sets $output and $status

TIMELINE=timeline.perfetto.json

# usage: trace_command PROBE... -- COMMAND...   The command must say that it is unharmed.
trace_command() {
	expect_status 0 stackpmp trace -o "$TIMELINE" "$@"
	assert_matches "$output" 'unharmed$'
}

# usage: start_trace ARG...   Returns once the probes are in place. Sets TRACE_PID.
start_trace() {
	: >trace.log
	background "$STACKPMP" trace -o "$TIMELINE" "$@" 2>>trace.log
	TRACE_PID=$!
	wait_until is_tracing_or_gone
	grep -q '^tracing' trace.log || fail "$(cat trace.log)"
}

is_tracing_or_gone() {
	grep -q '^tracing' trace.log || has_ended "$TRACE_PID"
}

stop_trace() {
	kill -INT "$TRACE_PID"
	finish "$TRACE_PID"
	((status == 0)) || fail "$(cat trace.log)"
}

# Lets a `traced wait` play its scene.
play() {
	: >"$TARGET_LOG"
	kill -USR1 "$TARGET_PID"
	wait_until announced "${1:-unharmed}"
}

# usage: events [MILLISECONDS]
#
# A line for each span and instant, in order: a > for each span of its thread that it lies in, its
# name, "long" if it took that long, and its fields and marks.
events() {
	/usr/bin/python3 -IS "$ROOT/tests/e2e/helpers/list_events.py" "$TIMELINE" "${1:-inf}"
}

# usage: assert_count COUNT EXTENDED_REGEX [MILLISECONDS]
assert_count() {
	local all

	all=$(events "${3:-}")
	[[ $(grep -cE -- "$2" <<<"$all") == "$1" ]] || fail "expected $1 of: $2" "in: ${all:0:2000}"
}

# usage: assert_events [MILLISECONDS] <<<EXPECTED
assert_events() {
	assert_equal "$(events "$@")" "$(cat)"
}
