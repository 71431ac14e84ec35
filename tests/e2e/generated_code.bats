#!/usr/bin/env bats
# Stacks that pass through code that a JIT compiler made.

load helpers/common
load helpers/postgresql

teardown() {
	[[ -z ${PERF_MAP:-} ]] || rm -f "$PERF_MAP"
	stop_postgresql
	common_teardown
}

# node returns by way of a register, and for those instructions the frame pointer is the caller's.
@test "no stack of node's interpreter skips a frame" {
	local chains

	require_root
	start_target --awake 1 node --no-opt --no-sparkplug --perf-basic-prof \
		--interpreted-frames-native-stack "$ROOT/tests/targets/chain.js"
	PERF_MAP=/tmp/perf-$TARGET_PID.map
	expect_status 0 stackpmp record -p "$TARGET_PID" --mode cpu --hz 4999 --duration 2 \
		-f folded -o folded
	chains=$(grep -v '^\[truncated\]' folded | grep -oE 'JS:.(loop|[a-d]) |[0-9]+$' |
		sed 's/JS:.//; s/^[0-9]*$/;/' | tr -d '\n' | tr ';' '\n' | sort -u)
	assert_matches "$chains" 'loop a b c d'
	assert_equal "$(grep -vxE '(loop (a (b (c (d )?)?)?)?)?' <<<"$chains")" ""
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
