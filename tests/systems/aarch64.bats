#!/usr/bin/env bats
# What `make test-aarch64` runs in the emulated machine.
# shellcheck disable=SC2154 # bats sets $stderr

load ../e2e/helpers/common
load ../e2e/helpers/expected_chains
load ../e2e/helpers/locks
load ../e2e/helpers/mariadb
load ../e2e/helpers/serve

# An emulated machine may need minutes where a real one needs a moment.
wait_until() {
	local deadline=$((SECONDS + 600))

	until "$@"; do
		((SECONDS < deadline)) || fail "gave up waiting until: $*" || return
		sleep 0.5
	done
}

stackpmp() {
	timeout --signal=KILL 600 "$STACKPMP" "$@"
}

CHAINS=(asleep alloca_asleep signal_running alt_asleep)

# The emulator may not get the CPU for as long as a stop is waited for.
every_thread_stopped_in_time() {
	snapshot && [[ $output != *'did not stop'* ]]
}

check_build() {
	start_target --awake 1 "$TARGETS/other/$1" "${CHAINS[@]}"
	wait_until every_thread_stopped_in_time
	assert_expected_chains "$THREAD_START"
	assert_whole_stacks
}

@test "signed return addresses" {
	grep -qw paca /proc/cpuinfo
	check_build aarch64-signed
}

@test "sleeping threads need no stop" {
	local before

	start_target "$TARGETS/other/aarch64-signed" asleep alloca_asleep signal_asleep
	before=$(run_counts "$TARGET_PID")
	snapshot
	assert_samples 4
	assert_whole_stacks
	assert_equal "$(run_counts "$TARGET_PID")" "$before"
}

@test "the task iterator gives every register, and the system call" {
	local count

	for count in 1 160; do
		start_target --awake 4 many_sleeps "$count"
		snapshot --no-stop --frames function --thread-name still
		assert_samples "$count" 'in_grown_frame,stay,'
		snapshot --no-stop -f threads --thread-name still
		assert_equal "$(grep -c 'still.*sleeping.*epoll_pwait' <<<"$output")" "$count"
		kill -KILL "$TARGET_PID"
	done
}

@test "a stripped Go program" {
	start_target --awake 1 "$TARGETS/other/aarch64-go"
	snapshot
	assert_samples 1 'sleepHere.*,main\.middle\(parked\.go:[0-9]+\),.*runtime\.goexit[^,]*$'
}

@test "no wrong frame at any instruction of the C library, the PLT or the vDSO" {
	expect_status 0 "$ROOT/build/tests/tools/step_check" 30000 "$TARGETS/other/aarch64-busy"
	echo "# ${lines[-2]}" >&3
	assert_matches "$output" 'all registers: [0-9]{4,} whole'
	refute_matches "$output" 'truncated after \[vdso\]'
}

@test "MariaDB's waiters" {
	start_mariadb "$PWD"
	stall_on_metadata_lock 3 2
	expect_status 0 stackpmp -p "$MARIADB_PID"
	echo "# $stderr" >&3
	assert_samples 3 'MDL_wait::timed_wait.*,do_command'
	# liburing sleeps in a function that keeps its return address in the link register.
	refute_matches "$output" 'liburing[^,]*,\[truncated\]'
	output=$(grep -v 'runs in the kernel only' <<<"$output")
	assert_whole_stacks
	expect_status 0 stackpmp -p "$MARIADB_PID" --queries --group-by query
	assert_samples 3 'MDL_wait::timed_wait.*,SELECT \* FROM shop.orders$'
}

@test "why: MariaDB's sessions, and a metadata lock behind a row lock" {
	local holder

	start_mariadb "$PWD" --innodb-lock-wait-timeout=3600
	sql 'CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY); INSERT shop.orders VALUES (1);
		CREATE TABLE shop.items (id INT)'
	open_connections 1 'BEGIN; DELETE FROM shop.orders; USE shop'
	wait_until connections_are 1 "command = 'Sleep' AND db = 'shop'"
	holder=$(sql "SELECT id FROM information_schema.processlist WHERE db = 'shop'")
	open_connections 1 'BEGIN; SELECT COUNT(*) INTO @n FROM shop.items; DELETE FROM shop.orders WHERE id = 1'
	wait_until connections_are 1 "info LIKE 'DELETE%' AND time > 1"
	open_connections 1 'DROP TABLE shop.items'
	wait_until connections_are 1 "state = 'Waiting for table metadata lock'"
	COLUMNS=200 expect_status 0 stackpmp why -p "$MARIADB_PID"
	assert_matches "${lines[0]}" "^MariaDB [0-9.]+: 2 of [0-9]+ connections wait, behind connection $holder\.$"
	assert_matches "$output" 'root@localhost  on shop  idle for .*, in a transaction for '
	assert_matches "$output" 'exclusive row lock on shop.orders.*metadata lock on shop.items.*DROP TABLE'
	assert_matches "$output" "KILL $holder,"
}

@test "record: running and sleeping threads have whole stacks, and none is stopped" {
	start_target --awake 2 duty 1 0 50000
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 10s --hz 20 --frames function \
		--thread-name worker
	assert_matches "$stderr" '; 0 stopped;'
	for part in '[ ,]heavy,' ',rest,' ',nap,'; do
		(($(count_samples "$part") > 0)) || fail "no sample has $part"
	done
	assert_samples 0 '\[truncated\]'
}

@test "record: threads that sleep in a mutex throughout" {
	start_target lock_scenes chain
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 3s --hz 10 --frames function \
		--thread-name client --group-by tid
	assert_equal "$(stacks | grep -c ',take_mutex,')" 5
}

@test "locks: a chain, each kind of lock, and a deadlock" {
	start_target lock_scenes chain kinds
	expect_status 0 stackpmp locks -p "$TARGET_PID"
	assert_matches "$output" '6 threads wait for mutex LOCK_open, held by thread [0-9]+ "rotator", which waits for mutex LOCK_log, held by thread [0-9]+ "flusher"'
	assert_matches "$output" 'robust mutex robust_lock, held by thread [0-9]+ "robust-owner"'
	assert_matches "$output" 'PI mutex inheriting_lock, held by thread [0-9]+ "pi-owner"'
	assert_matches "$output" '2 threads wait for rwlock written_lock, held by thread [0-9]+ "writer"'
	assert_matches "$output" '1 thread waits for the end of thread [0-9]+ "writer"'
	assert_matches "$output" '4 threads wait on a condition variable'
	start_target lock_scenes deadlock3
	expect_status 3 stackpmp locks -p "$TARGET_PID"
	assert_matches "${lines[0]}" '^Thread deadlock: 3 threads wait for each other'
}

@test "locks --watch names the holder and its victim" {
	time_scenes --watch pairs
	assert_matches "$output" $'mutex LOCK_big\n  holder [^\n]* long_holder[^\n]*\n  waiter [^\n]* victim'
}

@test "locks --hold counts the holds" {
	time_scenes --hold pairs
	assert_equal "$(count_of_stack long_holder)" "$(true_count long_holder)"
}

@test "trace counts calls" {
	expect_status 0 stackpmp trace heavy -- "$TARGETS/duty" 2 3
	assert_matches "$output" $'(^|\n)[^\n]*( 6 [^\n]*heavy|heavy +6 )'
}

@test "serve saves a deadlock and a trigger, and answers over HTTP" {
	start_target lock_scenes chain deadlock3
	start_service --after 0 --trigger 5:take_mutex --listen unix:http
	await_saved deadlock
	expect_status 3 stackpmp locks "$SAVED.pmp"
	await_log 'trigger 5:take_mutex: [0-9]+ threads'
	request 200 '/snapshot?thread-name=client'
	assert_samples 5 ',take_mutex'
	stop_service
}
