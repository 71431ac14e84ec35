#!/usr/bin/env bats
# The BPF task iterator gives what /proc gives, and the registers that /proc lacks.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

setup() {
	require_root
	common_setup
}

snapshot_without_bpf() {
	expect_status 0 "$TARGETS/without_bpf" "$STACKPMP" -p "$TARGET_PID" "$@"
}

GROWN='epoll_wait,in_grown_frame,stay,'

# usage: count_calls SYSCALL ARG...   LeakSanitizer cannot work in a traced process.
count_calls() {
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 strace -o calls -e trace="$1" \
		"$STACKPMP" -p "$TARGET_PID" "${@:2}" >/dev/null 2>&1
	grep -c "^$1(" calls || true
}

@test "a recording too has the registers that /proc lacks" {
	start_target --awake 4 many_sleeps 1
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 0.2 --frames function \
		--thread-name still --state sleeping
	assert_matches "$output" 'epoll_wait,in_grown_frame,stay,'
	assert_samples 0 'in_grown_frame,\[truncated\]'
}

@test "a frame that needs the frame pointer is whole without a stop, among few threads or many" {
	local count

	for count in 2 200; do
		start_target --awake 4 many_sleeps "$count"
		snapshot --frames function
		assert_samples "$count" "$GROWN"
		assert_matches "$stderr" '; 0 stopped; 0 truncated'
		snapshot_without_bpf --frames function
		assert_samples "$count" 'epoll_wait,in_grown_frame,\[truncated\]'
		assert_equal "$(<"$TARGET_LOG")" ready
	done
}

@test "names, states, system calls, CPUs, stacks and locks are as /proc has them" {
	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 0 "$TARGETS/witness.gcc-O2" -n 200 -r 1 -- sh -c '
		"$0" "$1" -p "$2" --state sleeping -f json >by-proc && "$0" "$1" locks -p "$2" >>by-proc &&
		"$1" -p "$2" --state sleeping -f json >by-bpf && "$1" locks -p "$2" >>by-bpf' \
		"$TARGETS/without_bpf" "$STACKPMP" {}
	assert_matches "$stderr" ' woken=0 eintr=0 failed=0$'
	# The one thread that runs may be anywhere in its loop.
	sed -Ei 's/: .*spin\(witness.*//' by-proc by-bpf
	sed -Ei 's/"(start|end|time|asleep)": [0-9.]+//g; s/[0-9.]+ m?s\b//g' by-proc by-bpf
	assert_equal "$(grep -c '"state": "sleeping", "syscall": ' by-bpf)" 200
	grep -q '25 threads wait for mutex' by-bpf
	diff by-proc by-bpf
}

# usage: save_ages FILE [WRAPPER]   A busy CPU may be left unvisited, and its threads without ages.
save_ages() {
	sleep 0.3 # more than a loaded machine can add to an age
	"${@:2}" "$STACKPMP" -q -p "$TARGET_PID" --thread-name still -f json |
		grep -oP '"asleep": \K[0-9.]+' >"$1"
	(($(wc -l <"$1") == 200))
}

@test "ages lie between those that /proc gives before and after" {
	start_target --awake 4 many_sleeps 200
	wait_until save_ages before "$TARGETS/without_bpf"
	wait_until save_ages between
	wait_until save_ages after "$TARGETS/without_bpf"
	assert_equal "$(paste before between after | awk '$1 < $2 && $2 < $3' | wc -l)" 200
}

@test "many threads cost no file each, and a few do not load the iterator" {
	start_target --awake 4 many_sleeps 400
	(($(count_calls openat -f brief) < 200))
	start_target stalled
	assert_equal "$(count_calls bpf -f brief)" 0
}

@test "a busy bystander on the same CPU leaves no trace in what the iterator gives" {
	local cpu
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	cp "$TARGETS/marked" Bystander
	background taskset -c "$cpu" ./Bystander >bystander
	wait_until grep -q round bystander
	start_target --awake 4 taskset -c "$cpu" "$TARGETS/many_sleeps" 200

	ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 strace -o calls -y -s 100000 -e trace=read \
		"$STACKPMP" -q -p "$TARGET_PID" >/dev/null
	grep '^read([0-9]*<anon_inode:bpf_iter>' calls >records
	# Each record holds its thread's name, and each sleeper is scanned twice.
	assert_equal "$(grep -o 'still\\0' records | wc -l)" 400
	assert_equal "$(grep -c Bystander records)" 0
}

@test "a thread that moves between the two scans is read again" {
	start_target --awake 4 many_sleeps 200
	snapshot -i 150 -s 0 --frames function
	assert_samples 30000 "$GROWN"
	assert_samples 600 ',alternate,|^ *[0-9]+ alternate,'
	assert_samples 0 'nanosleep.*,in_select,|select.*,in_nanosleep,'
	assert_matches "$stderr" '; 0 stopped; 0 truncated'
}

@test "a filter selects the same threads" {
	start_target --awake 4 many_sleeps 200
	snapshot --thread-name restless
	assert_samples 4
	snapshot --thread-name still --state sleeping --frames function
	assert_samples 200 "$GROWN"
	expect_status 1 stackpmp -p "$TARGET_PID" --thread-name still --state running
	assert_matches "$stderr" 'no thread matches'
}

@test "the threads of a job-stopped process are stopped, and stay so" {
	start_target --awake 4 many_sleeps 200
	kill -STOP "$TARGET_PID"
	wait_until all_threads_in "$TARGET_PID" T
	snapshot --state stopped
	assert_samples 205
	assert_matches "$stderr" '; 0 stopped; 0 truncated'
	all_threads_in "$TARGET_PID" T
}

# The thread does get a moment on the CPU now and then.
starved_thread_is_read() {
	run -0 --separate-stderr "$TARGETS/without_perf" "$STACKPMP" -p "$TARGET_PID" --no-stop \
		--thread-name '^slow$' --state running
}

@test "a thread that waits for a CPU is read with neither perf nor a stop" {
	start_target --awake 2 slow_to_stop starved
	wait_until starved_thread_is_read
	assert_samples 1 "$THREAD_START\$"
	expect_status 1 "$TARGETS/without_bpf" "$TARGETS/without_perf" "$STACKPMP" -p "$TARGET_PID" \
		--no-stop --thread-name '^slow$'
	assert_samples 1 'no stack: running'
}

@test "it works for a target in a pid namespace, from outside and from inside" {
	local inner

	require_pid_namespace
	start_target --awake 4 unshare --fork --kill-child --pid --mount-proc "$TARGETS/many_sleeps" 200
	inner=$(<"/proc/$TARGET_PID/task/$TARGET_PID/children")
	expect_status 0 stackpmp -p $((inner)) --frames function
	assert_samples 200 "$GROWN"
	expect_status 0 nsenter --target $((inner)) --pid --mount "$STACKPMP" -p 1 --frames function
	assert_samples 200 "$GROWN"
}

@test "without privilege, /proc serves, and the reason is told on request" {
	publish "$STACKPMP" "$TARGETS/many_sleeps"
	start_target --awake 4 "${AS_NOBODY[@]}" "$PUBLIC/many_sleeps" 200
	STACKPMP_BPF_LOG=1 expect_status 0 as_nobody "$PUBLIC/stackpmp" --no-cache -p "$TARGET_PID" \
		--thread-name still --frames function
	assert_samples 200 'epoll_wait,in_grown_frame,\[truncated\]'
	assert_matches "$stderr" 'no BPF task iterator: it needs root'
}

@test "in many snapshots of a busy target no thread is stopped, and no call is cut short" {
	start_target --awake 3 long_calls
	snapshot -i 300 -s 0
	assert_matches "$stderr" '; 0 stopped; 0 truncated'
	assert_equal "$(<"$TARGET_LOG")" ready
}
