#!/usr/bin/env bats
# The dumpers that run gdb, and falling back from one dumper to the next.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

# Makes a folder ./bin whose gdb runs the given shell commands.
fake_gdb() {
	mkdir -p bin
	printf '#!/bin/sh\n%s\n' "$1" >bin/gdb
	chmod +x bin/gdb
}

# usage: with_path FOLDER ARG...
with_path() {
	env PATH="$1" "$STACKPMP" -p "$TARGET_PID" "${@:2}"
}

@test "-d gdb gives the same functions and lines as native, and reads no init file" {
	local own_frames='s/^( *[0-9]+) .*(lock_ledger.*serve_client[^,]*).*/\1 \2/p' native

	start_target stalled
	echo "shell touch $PWD/init-was-read" >"$HOME/.gdbinit"
	snapshot
	native=$(sed -nE "$own_frames" <<<"$output")
	snapshot -d gdb
	assert_samples 19
	assert_samples 12 lock_ledger
	assert_equal "$(sed -nE "$own_frames" <<<"$output")" "$native"
	[[ ! -e init-was-read ]]
	released "$TARGET_PID"
}

@test "--readnever gives functions without lines" {
	use_libc_debug_package
	start_target stalled
	snapshot --readnever
	assert_samples 19
	# gdb then ignores the unwind tables too, so only the innermost frames are certain.
	assert_samples 12 'lll_lock_wait'
	assert_samples 0 '\.c:[0-9]'
}

@test "gdb's own text is summarized from a file" {
	start_target stalled
	gdb -nx -batch -p "$TARGET_PID" -ex 'thread apply all bt' >gdb.txt
	expect_status 0 stackpmp gdb.txt
	assert_samples 19
	assert_samples 12 ',update_balance\(stalled.c:[0-9]+\),'
}

@test "gdb does not run unless it is named and needed" {
	start_target stalled
	fake_gdb ": >$PWD/gdb-ran"
	expect_status 0 with_path "$PWD/bin"
	expect_status 0 with_path "$PWD/bin" -d native,gdb
	assert_samples 19
	[[ ! -e gdb-ran ]]
}

@test "a missing gdb is an error that says so" {
	start_target stalled
	expect_status 1 with_path "$PWD" -d gdb
	assert_matches "$stderr" 'gdb.*(install|not found)'
}

@test "a failure of gdb is reported in its words" {
	start_target stalled
	fake_gdb 'echo "out of cheese" >&2; exit 1'
	expect_status 1 with_path "$PWD/bin" -d readnever
	assert_matches "$stderr" 'out of cheese'
	assert_samples 0
}

@test "a list falls back in order, and says so" {
	start_target stalled
	fake_gdb 'exit 1'
	expect_status 0 with_path "$PWD/bin" -d gdb,native
	assert_samples 19
	assert_matches "$stderr" 'gdb.*native'
}

@test "-d native,gdb turns to gdb when native fails" {
	require_root
	start_target stalled
	gdb -nx -batch -p "$TARGET_PID" -ex 'thread apply all bt' >gdb.txt
	publish "$STACKPMP" gdb.txt
	fake_gdb "cat $PUBLIC/gdb.txt"
	cp bin/gdb "$PUBLIC"
	expect_status 0 as_nobody env PATH="$PUBLIC:$PATH" "$PUBLIC/stackpmp" -p "$TARGET_PID" -d native,gdb
	assert_samples 19
	assert_matches "$stderr" 'gdb'
}

# Starts a profiler whose gdb has stopped the target and hangs. Sets PROFILER, SUPERVISOR and GDB.
start_stuck_gdb() {
	start_target stalled
	fake_gdb "kill -STOP $TARGET_PID; echo \$PPID \$\$ >>$PWD/runs; exec sleep 100"
	set -m
	PATH=$PWD/bin:$PATH background "$STACKPMP" -p "$TARGET_PID" -d gdb,readnever 2>messages
	set +m
	PROFILER=$!
	wait_until [ -s runs ]
	read -r SUPERVISOR GDB <runs
}

@test "Ctrl-C cuts gdb short, releases the target, and starts no fallback" {
	start_stuck_gdb
	kill -INT -- "-$PROFILER"
	finish "$PROFILER"
	assert_equal "$status" 1
	assert_equal "$(<messages)" "stackpmp: interrupted; gdb was ended, which released process $TARGET_PID"
	has_ended "$GDB"
	released "$TARGET_PID"
}

@test "the target is released when gdb's supervisor is killed" {
	start_stuck_gdb
	fake_gdb 'exit 1'
	kill -KILL "$SUPERVISOR"
	finish "$PROFILER"
	assert_equal "$status" 1
	has_ended "$GDB"
	released "$TARGET_PID"
}
