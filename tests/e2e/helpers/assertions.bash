# Checks that say what they found, and readers of the summary in $output.
# shellcheck disable=SC2154 # bats sets $output

# A frame of the C library without a name, in any style.
UNNAMED_IN_LIBC='((libc::)?\?\?\(|\[)lib(c|pthread)[-.][^,]*'
# The two frames with which glibc starts a thread. A stripped one has no names for them.
# shellcheck disable=SC2034
THREAD_START="(start_thread[^,]*|$UNNAMED_IN_LIBC),([_GI]*clone3?[^,]*|$UNNAMED_IN_LIBC)"

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# usage: assert_equal FOUND EXPECTED
assert_equal() {
	[[ $1 == "$2" ]] || fail "expected: ${2:0:2000}" "   found: ${1:0:2000}"
}

# usage: assert_matches TEXT EXTENDED_REGEX
assert_matches() {
	[[ $1 =~ $2 ]] || fail "expected a match of: $2" "in: ${1:0:2000}"
}

refute_matches() {
	[[ ! $1 =~ $2 ]] || fail "expected no match of: $2" "in: ${1:0:2000}"
}

# The summary's lines of stacks, without the date.
stacks() {
	grep -E '^ *[0-9]+ ' <<<"$output" || true
}

# The number of samples, or of those whose stack matches an extended regex.
count_samples() {
	stacks | { grep -E -- "${1:-}" || true; } | awk '{ sum += $1 } END { print sum + 0 }'
}

# usage: assert_samples COUNT [EXTENDED_REGEX]
assert_samples() {
	local found

	found=$(count_samples "${2:-}")
	((found == $1)) || fail "expected $1 samples${2:+ that match $2}, found $found"
}

assert_whole_stacks() {
	[[ $(stacks) ]] || fail "expected stacks, found none in: ${output:0:2000}" || return
	assert_samples 0 '\[truncated\]|\[no stack'
}
