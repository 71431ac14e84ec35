#!/usr/bin/env bats
# Finding the target by name. Each test has a pid namespace, so no real server is ever found.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

# usage: among 'NAME...' ARG...
#
# Runs stackpmp beside a process of each name, and writes their pids to NAME.pids.
among() {
	require_pid_namespace
	export ROOT TARGETS STACKPMP
	export -f start_and_profile
	run --separate-stderr unshare --fork --pid --mount-proc --kill-child \
		bash -ec 'start_and_profile "$@"' - "$@" 3>&-
}

start_and_profile() {
	local name

	# shellcheck source=tests/e2e/helpers/processes.bash
	source "$ROOT/tests/e2e/helpers/processes.bash"
	for name in $1; do
		[[ -e $name ]] || cp "$TARGETS/stalled" "$name"
		start_target "./$name"
		echo "$TARGET_PID" >>"$name.pids"
	done
	"$STACKPMP" "${@:2}"
}

assert_profiled() {
	assert_equal "$status" 0
	assert_matches "$output" "LWP $(<"$1.pids")\b"
}

@test "without a target, mysqld comes before mariadbd" {
	among 'mariadbd mysqld' -f threads
	assert_profiled mysqld
}

@test "without a target, mariadbd is found, and mysqld_safe is not mysqld" {
	among 'mysqld_safe mariadbd' -f threads
	assert_profiled mariadbd
}

@test "no arguments at all give the summary" {
	among mariadbd
	assert_equal "$status" 0
	assert_samples 19
}

@test "without a server, the error says how to name a target" {
	among other
	assert_equal "$status" 1
	assert_matches "$stderr" 'mysqld.*mariadbd.*(-p|--pid)'
}

@test "-b finds a process by its name" {
	among 'mysqld postgres' -b postgres -f threads
	assert_profiled postgres
}

@test "-b finds a name that is longer than the kernel keeps" {
	among 'a-very-long-server-name a-very-long-server-twin' --binary a-very-long-server-name -f threads
	assert_profiled a-very-long-server-name
}

@test "-b without a match" {
	among mysqld -b postgres
	assert_equal "$status" 1
	assert_matches "$stderr" postgres
}

@test "several matches are listed and refused" {
	local pid

	among 'mysqld mysqld'
	assert_equal "$status" 1
	assert_equal "$output" ""
	while read -r pid; do
		assert_matches "$stderr" "\b$pid\b"
	done <mysqld.pids
}

@test "a target in another pid namespace is read from outside" {
	require_pid_namespace
	start_target --awake 1 unshare --fork --pid --mount-proc --kill-child stalled busy
	TARGET_PID=$(pgrep --parent "$TARGET_PID")
	wait_until at_most_awake "$TARGET_PID" 1
	snapshot
	assert_samples 12 'update_balance\(stalled.c'
	assert_whole_stacks
}

@test "a dump on stdin without - gets a hint" {
	echo 'main;work 1' >dump.folded
	among '' <dump.folded
	assert_matches "$stderr" 'to summarize stdin, run .stackpmp -.'
	among '' </dev/null
	refute_matches "$stderr" stdin
}
