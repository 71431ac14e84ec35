# What `-f brief` makes of the target's pools of threads.
# shellcheck disable=SC2154 # bats sets $output and $stderr

DATABASE_WORDS='MySQL|MariaDB|PostgreSQL|InnoDB|SQL|database server'

# usage: brief_shows EXTENDED_REGEX ARG...   Sets $output.
brief_shows() {
	snapshot -f brief "${@:2}"
	[[ $output =~ $1 ]]
}

count_active() {
	stacks | awk '!/^ *[0-9]+ idle / { sum += $1 } END { print sum + 0 }'
}

assert_active() {
	assert_equal "$(count_active)" "$1"
}

is_all_idle() {
	brief_shows '[0-9] idle ' "$@" && (($(count_active) == 0))
}

why_is_calm() {
	expect_status 0 stackpmp why -p "$TARGET_PID" "$@"
	[[ ${lines[0]} == *'nothing is stalled'* ]]
}

# A healthy server still wakes now and then.
assert_all_idle() {
	wait_until is_all_idle "$@" || fail "$output"
	wait_until why_is_calm "$@" || fail "$output"
	refute_matches "$output$stderr" "$DATABASE_WORDS"
}

# usage: record_folded HZ SECONDS
#
# Sets $output to the target's stacks on a CPU. It records again until there are $SAMPLES.
record_folded() {
	: >folded
	until awk -v least="${SAMPLES:-1}" '{ all += $NF } END { exit all < least }' folded; do
		expect_status 0 stackpmp record -p "$TARGET_PID" --mode cpu --hz "$1" --duration "$2" -f folded
		echo "$output" >>folded
	done
	output=$(<folded)
}
