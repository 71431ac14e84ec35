#!/usr/bin/env bats
# What only the BPF sampler of record and serve does. These tests need root and BPF, and fail without.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and $output anew in each test

load helpers/common
load helpers/recorder

TOOLS=${STACKPMP%/*}/tests/tools

record() {
	expect_status 0 stackpmp record --frames function "$@"
	refute_matches "$stderr" 'sampling with perf'
}

# The descriptors of perf and BPF, and the kernel memory that they report.
kernel_objects() {
	local fd

	find "/proc/$RECORDER/fd" -lname '*perf_event*' -o -lname '*bpf*' | while read -r fd; do
		awk '$1 == "memlock:" { size = $2 } END { print size + 0 }' "${fd/\/fd\//\/fdinfo\/}"
	done | awk '{ sum += $1 } END { print NR, sum }'
}

@test "descriptors and kernel memory do not follow the threads" {
	local few
	start_target --awake 1 crowded threads 2
	start_recorder
	few=$(kernel_objects)
	stop_recorder
	stop_started

	start_target --awake 1 crowded threads 300
	start_recorder
	assert_equal "$(kernel_objects)" "$few"
	assert_equal "$(find "/proc/$RECORDER/fd" -lname '*perf_event*' | wc -l)" \
		"$(getconf _NPROCESSORS_ONLN)"
	stop_recorder
	expect_status 0 stackpmp saved.pmp --state running -f json
	assert_matches "$output" '"capture": "bpf"'
}

has_rounds() {
	(($(grep -c round "$1") >= $2))
}

@test "a busy bystander on the same CPU leaves no trace in what is read from the kernel" {
	local cpu
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	cp "$TARGETS/marked" Watched
	cp "$TARGETS/marked" Bystander
	background taskset -c "$cpu" ./Watched >watched
	TARGET_PID=$!
	wait_until has_rounds watched 1
	start_recorder --all --kernel
	background taskset -c "$cpu" ./Bystander >bystander
	wait_until has_rounds bystander 20

	# A clock that had a ring of its own could tell of any process.
	refute_matches "$(<"/proc/$RECORDER/maps")" perf_event
	"$TOOLS/dump_sampling_ring" "$RECORDER" ring >records
	assert_equal "$(cut -d' ' -f2 records | sort -u)" "$TARGET_PID"
	(($(sort -u records | wc -l) >= 6))
	grep -qa 'Watched on the stack' ring
	assert_equal "$(grep -ca Bystander ring)" 0
}

@test "--kernel puts the kernel's frames on running threads too" {
	local reader=(--duration 400ms --hz 500 -k saved.pmp -- dd if=/dev/zero of=/dev/null bs=16M)
	record --mode cpu "${reader[@]}"
	assert_samples 0 vfs_read
	record --kernel "${reader[@]}"
	assert_matches "$output" '[ ,]read_zero,vfs_read,[^ ]*sys_read,[^ ]*,read,'
	# The kernel's frames of a sample say nothing of a wait for a CPU.
	run stackpmp saved.pmp --state runnable
	refute_matches "$output" read_zero
}

# At this rate a step comes every 100 ms, long after each process has gone.
@test "processes that live for milliseconds have whole stacks, also from an overlay" {
	mkdir lower upper work merged
	cp "$TARGETS/duty" lower
	# shellcheck disable=SC2016 # that shell expands it
	expect_status 0 unshare --mount sh -c \
		'mount -t overlay -o lowerdir=lower:upper none merged && exec "$@"' sh \
		"$STACKPMP" record --hz 10 --mode cpu --thread-name worker --frames function -- \
		sh -c 'for _ in $(seq 40); do merged/duty 1 1 4000 >/dev/null & done; wait'
	refute_matches "$stderr" 'sampling with perf'
	assert_matches "$output" "[ ,]heavy,work,$THREAD_START"
	assert_samples 0 truncated
}

@test "it works in a pid namespace, with the ids that are seen there" {
	require_pid_namespace
	expect_status 0 unshare --fork --pid --mount-proc "$STACKPMP" record --hz 500 --show-tids \
		--frames function --thread-name worker -- sh -c "'$TARGETS/duty' 1 1 20000; true"
	refute_matches "$stderr" 'sampling with perf'
	assert_matches "$output" "[ ,]heavy,work,${THREAD_START}[^"$'\n'"]*"$'\n'"? *.?tids: [0-9]{1,2}[^0-9]"
	assert_matches "$output" ",rest,work,$THREAD_START"
}

@test "a full table of threads is replaced, and that is said" {
	start_target family
	start_recorder --all
	"$TOOLS/fill_bpf_table" "$RECORDER" threads
	kill -USR1 "$TARGET_PID"
	wait_until announced grown
	wait_until has_samples -t "^$(pgrep -n -P "$TARGET_PID")$"
	stop_recorder
	assert_matches "$(<messages)" 'more than 32768 threads'
	refute_matches "$(<messages)" 'sampling with perf'
}
