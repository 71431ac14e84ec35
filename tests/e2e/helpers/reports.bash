# Inputs for reports, and the programs that read reports. After `load helpers/common`.

# usage: made_up NAME   Writes NAME.pmp. Needs `NEEDS_TEST := $(MADE_UP_SAMPLES)`; see tests/tests.mk.
made_up() {
	"${STACKPMP%/*}/tests/tools/made_up_samples" "$1" >"$1.pmp"
}

# usage: read_timeline FILE
#
# Loads a timeline in Chromium's trace engine, and fails if slices cross or an arrow is loose.
# Sets $output to its content, as tests/e2e/readers/timeline.js lists it.
read_timeline() {
	expect_status 0 node "$ROOT/tests/e2e/readers/timeline.js" "$1"
}

# usage: timeline_of INPUT   The same for what stackpmp makes of it, out.perfetto.json.
timeline_of() {
	expect_status 0 stackpmp "$1" -o out.perfetto.json
	read_timeline out.perfetto.json
}

# usage: assert_line TEXT   One line of $output is exactly that.
# shellcheck disable=SC2154 # bats sets $output
assert_line() {
	grep -qxF -- "$1" <<<"$output" || fail "expected the line: $1" "in: ${output:0:4000}"
}
