#!/usr/bin/env bats
# Programs in other languages, and with another C library.

load helpers/common
load helpers/expected_chains

MUSL_CHAINS=(asleep running alloca_asleep signal_asleep alt_asleep)

teardown() {
	[[ -z ${PERF_MAP:-} ]] || rm -f "$PERF_MAP"
	common_teardown
}

# usage: at SOURCE FUNCTION   A pattern for the location that a comment in the source marks.
at() {
	echo "\($1:$(grep -n "line of $2\$" "$ROOT/tests/targets/$1" | cut -d: -f1)\)"
}

@test "musl, static" {
	start_target --awake 1 "$TARGETS/other/musl-static" "${MUSL_CHAINS[@]}"
	snapshot
	assert_expected_chains 'start,[^,]+'
	assert_whole_stacks
}

@test "musl, stripped" {
	start_target --awake 1 "$TARGETS/other/musl" "${MUSL_CHAINS[@]}"
	snapshot
	assert_expected_chains '[^,]+,[^,]+'
	assert_whole_stacks
}

# usage: check_go PROGRAM SLEEPER_PATTERN
check_go() {
	local outer

	outer="main\.middle$(at parked.go middle),.*runtime\.goexit[^,]*$"
	require_ptrace
	start_target --awake 1 "$TARGETS/other/$1"
	snapshot
	assert_samples 1 "$2,.*$outer"
	assert_samples 1 "main\.\(\*table\)\.spinHere.*$outer"
	assert_samples 1 'runtime\.sysmon.*,runtime\.mstart\([^,]*$'
}

@test "Go" {
	check_go go "syscall\.Read\([^,]*,main\.\(\*table\)\.sleepHere$(at parked.go sleepHere)"
}

@test "Go, stripped, has its inlined calls too" {
	check_go go-stripped "syscall\.Read\([^,]*,main\.\(\*table\)\.sleepHere$(at parked.go sleepHere)"
}

@test "Rust" {
	local outer

	outer="parked::middle$(at parked.rs middle),parked::main::"
	require_ptrace
	start_target --awake 1 "$TARGETS/other/rust"
	snapshot
	assert_samples 1 "recv[^,]*,<parked::Sleeper as parked::Park>::park\([^,]*,$outer"
	assert_samples 1 "<parked::Spinner as parked::Park>::park\([^,]*,$outer"
	assert_whole_stacks
}

# When optimized code is given up, node makes up return addresses, at which a walk must end.
start_node() {
	require_ptrace
	start_target node --no-opt --perf-basic-prof --interpreted-frames-native-stack \
		"$ROOT/tests/targets/parked.js"
	PERF_MAP=/tmp/perf-$TARGET_PID.map
}

@test "node's generated code is named by its perf map, whose last entry counts" {
	start_node
	snapshot
	assert_samples 1 'sleepHere [^,]*parked.js[^,]*,[^,]*middle [^,]*,[^,]*outer .*,node::Start'
	assert_whole_stacks

	sed -n 's/ [^ ]*middle .*/ newer\x1b[2J/p' "$PERF_MAP" >newer
	cat newer >>"$PERF_MAP"
	snapshot
	assert_samples 1 'sleepHere [^,]*,newer\\x1b\[2J,[^,]*outer '
}

@test "a perf map that is old, another user's or a FIFO gives no names" {
	local unnamed='AtomicsWait[^,]*,.*,\?\?,\?\?,.*node::Start'

	start_node
	touch -d '1 hour ago' "$PERF_MAP"
	snapshot
	assert_samples 1 "$unnamed"
	touch "$PERF_MAP"
	if chown 65534 "$PERF_MAP" 2>/dev/null; then
		snapshot
		assert_samples 1 "$unnamed"
	fi
	rm "$PERF_MAP"
	mkfifo "$PERF_MAP"
	snapshot
	assert_samples 1 "$unnamed"
}

@test "the perf map of a process in a container" {
	require_pid_namespace
	start_target unshare --fork --kill-child --pid --mount-proc \
		sh -c 'mount -t tmpfs none /tmp && exec "$@"' - \
		node --no-opt --perf-basic-prof --interpreted-frames-native-stack \
		-e "$(cat "$ROOT/tests/targets/parked.js")"
	TARGET_PID=$(pgrep -P "$TARGET_PID")
	wait_until at_most_awake "$TARGET_PID" 0
	snapshot
	assert_samples 1 'sleepHere [^,]*,[^,]*middle '
}
