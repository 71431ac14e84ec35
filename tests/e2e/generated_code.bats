#!/usr/bin/env bats
# Stacks that pass through code that a JIT compiler made.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/pools
load helpers/postgresql

needs_own_pids

teardown() {
	[[ -z ${PERF_MAP:-} ]] || rm -f "$PERF_MAP"
	stop_postgresql
	common_teardown
}

# usage: check_node_chains PERCENT_TRUNCATED FLAG...
check_node_chains() {
	local chains most=$1

	require_root
	start_target --awake 9 node "${@:2}" --perf-basic-prof --interpreted-frames-native-stack \
		"$ROOT/tests/targets/chain.js"
	PERF_MAP=/tmp/perf-$TARGET_PID.map
	record_folded 1999 2
	chains=$(grep -v '^\[truncated\]' folded | grep -oE '(JS|Function|LazyCompile):.(loop|[a-d]) |[0-9]+$' |
		sed 's/.*:.//; s/^[0-9]*$/;/' | tr -d '\n' | tr ';' '\n' | sort -u)
	assert_matches "$chains" 'loop a b c'
	assert_equal "$(grep -vxE '(loop (a (b (c (d )?)?)?)?)?' <<<"$chains")" ""
	# In Debian's stripped library, nothing tells whether a builtin has made its frame.
	[[ $* != *--no-opt* || $stderr != *'libnode.so'*'has no symbols'* ]] || most=85
	awk -v most="$most" '{ all += $NF } /^\[truncated\]/ { cut += $NF }
		END { print cut + 0, "of", all, "truncated"; exit cut * 100 > most * all }' folded
}

@test "node's optimized code has whole stacks" {
	check_node_chains 3 --no-turbo-inlining
}

@test "node's baseline code skips no frame" {
	check_node_chains 15 --no-opt
}

# node returns by way of a register, and for those instructions the frame pointer is the caller's.
@test "no stack of node's interpreter skips a frame" {
	check_node_chains 30 --no-opt --no-sparkplug
}

@test "without a perf map, the hint names node's flags" {
	require_root
	start_target --awake 9 node "$ROOT/tests/targets/chain.js"
	snapshot -i 20 -s 0.01
	assert_matches "$stderr" 'start node with --perf-basic-prof --interpreted-frames-native-stack'
}

@test "the pools of node and libuv are idle, and a worker that opens a FIFO is not" {
	require_root
	start_target node "$ROOT/tests/targets/pools.js"
	assert_all_idle
	mkfifo fifo
	start_target node "$ROOT/tests/targets/pools.js" fifo
	wait_until brief_shows '1 waiting .*open'
	assert_active 1
}

# LLVM's code keeps no frame pointer, and tells only the process itself of its frames.
@test "PostgreSQL's stacks are whole through compiled expressions" {
	local cost backend sleeping="wait_event = 'PgSleep'"

	require_ptrace
	start_postgresql -c jit=on -c jit_above_cost=0
	for cost in 0 -1; do
		pg_open_connections 1 "SET jit_optimize_above_cost = $cost;
			SELECT length(pg_sleep(i)::text) + i FROM generate_series(600, 601) i"
	done
	wait_until pg_connections_are 2 "$sleeping"
	for backend in $(pg_sql "SELECT pid FROM pg_stat_activity WHERE $sleeping"); do
		expect_status 0 stackpmp -p "$backend"
		assert_samples 1 'pg_sleep,\?\?,.*PortalRun,.*PostgresMain'
		assert_whole_stacks
	done
}
