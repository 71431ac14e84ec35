#!/usr/bin/env bats
# Java's frames and pools. A fixed chain of calls is the judge.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/pools

needs_own_pids

setup_file() {
	javac -d "$BATS_FILE_TMPDIR" "$ROOT"/tests/targets/{Chain,Pools}.java
}

setup() {
	require_root
	common_setup
}

teardown() {
	rm -f "/tmp/perf-${TARGET_PID:-}.map"
	common_teardown
}

start_java() {
	start_target --awake 9 java -XX:+PreserveFramePointer -cp "$BATS_FILE_TMPDIR" "$@"
}

# usage: assert_true_chains PERCENT_TRUNCATED
assert_true_chains() {
	record_folded 999 2
	assert_matches "$output" 'Chain.loop;Chain.batch;Chain.a;Chain.b;Chain.c;Chain.d '
	assert_equal "$(grep -v '^\[truncated\]' <<<"$output" | grep -oE 'Chain\.[a-z]+[; ]|[0-9]+$' |
		sed 's/^Chain.//; s/;/ /; s/^[0-9]*$/,/' | tr -d '\n' | tr , '\n' | sort -u |
		grep -vxE '(loop (batch (a (b (c (d )?)?)?)?)?)?')" ""
	awk -v most="$1" '{ all += $NF } /^\[truncated\]/ { cut += $NF }
		END { print cut + 0, "of", all, "truncated"; exit cut * 100 > most * all }' <<<"$output"
}

@test "compiled methods have whole stacks with a perf map, and a hint without one" {
	start_java -XX:-Inline -Xbatch Chain
	snapshot
	assert_matches "$stderr" 'run jcmd PID Compiler.perfmap.*-XX:\+PreserveFramePointer'
	refute_matches "$stderr" 'debug package|install'
	jcmd "$TARGET_PID" Compiler.perfmap
	assert_true_chains 2
}

@test "interpreted methods are named from the JVM's own tables" {
	start_java -Xint Chain
	assert_true_chains 15
}

@test "the JDK's pools are idle, and their stalled tasks are not" {
	start_java Pools
	assert_all_idle
	start_java Pools stalled
	wait_until brief_shows 'waiting [^<]*Pools.debit'
	wait_until brief_shows 'waiting [^<]*Pools.credit'
	wait_until brief_shows 'waiting [^<]*Pools.append'
	wait_until brief_shows 'waiting .*FutureTask.get'
	assert_matches "$output" 'waiting [^<]*Thread.sleep < Pools.hold'
}
