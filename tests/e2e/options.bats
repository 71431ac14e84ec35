#!/usr/bin/env bats
# The snapshot's options and output. tests/targets/stalled.c has 19 sleeping threads.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

WORKER='lock_ledger\(stalled.c:[0-9]+\),update_balance\(stalled.c:[0-9]+\),serve_client\(stalled.c:[0-9]+\)'

@test "the summary is a date, then counted stacks in descending order" {
	use_libc_debug_package
	start_target stalled
	snapshot
	assert_matches "${lines[0]}" '^[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9]{2} [0-9:]{8} [^ ]+ [0-9]{4}$'
	assert_matches "${lines[1]}" "^     12 .*,$WORKER,start_thread\(pthread_create.c:[0-9]+\),"
	assert_matches "${lines[2]}" '^      4 .*,wait_for_work\('
	assert_equal "${#lines[@]}" 6
	assert_equal "$(stacks)" "$(stacks | sort -rn)"
	assert_whole_stacks
}

@test "one line on stderr states the cost, unless -q" {
	start_target --awake 1 stalled busy
	expect_status 0 "$TARGETS/without_bpf" "$TARGETS/without_perf" "$STACKPMP" -p "$TARGET_PID"
	assert_matches "$stderr" '^20 threads in [0-9.]+ [um]?s; 1 stopped, longest [0-9.]+ [um]?s; 0 truncated$'
	snapshot -q
	assert_equal "$stderr" ""
	assert_samples 20
}

@test "-i adds up snapshots, and -s does not pause after the last" {
	start_target stalled
	snapshot -i 3 -s 0.01
	assert_samples 36 "$WORKER"
	assert_matches "$stderr" '3 snapshots'
	snapshot --iterations 1 --interval 1000
	assert_samples 19
}

@test "-s pauses between snapshots" {
	start_target stalled
	local start=${EPOCHREALTIME/./}
	snapshot -i 2 -s 0.7
	((${EPOCHREALTIME/./} - start >= 700000))
}

@test "Ctrl-C during -i prints what was gathered" {
	start_target stalled
	background "$STACKPMP" -p "$TARGET_PID" -i 5 -s 1000 -k samples.txt >summary.txt
	local profiler=$!
	wait_until grep -qs '^TS ' samples.txt
	kill -INT "$profiler"
	finish "$profiler"
	assert_equal "$status" 0
	output=$(<summary.txt)
	assert_samples 19
}

@test "-l keeps the innermost frames before counting" {
	start_target stalled
	snapshot --frames function
	local expected
	expected=$(stacks | cut -d, -f1-2 | awk '{ n[$2] += $1 } END { for (s in n) printf "%7d %s\n", n[s], s }')
	snapshot --frames function -l 2
	assert_equal "$(stacks)" "$(sort -rn <<<"$expected")"
}

@test "-t takes a list of patterns on the thread id" {
	start_target stalled
	local flusher listener
	flusher=$(tids_named "$TARGET_PID" flusher)
	listener=$(tids_named "$TARGET_PID" listener)
	snapshot -t "^$flusher$,^(?=$listener$)\d{1,9}"
	assert_samples 2
	assert_samples 2 'flush_ledger|listen_for_clients'
	snapshot --tids "${flusher:1}"
	assert_samples 1 flush_ledger
	snapshot -t '*'
	assert_samples 19
}

@test "-t does not even stop the other threads" {
	start_target stalled
	local listener before
	listener=$(tids_named "$TARGET_PID" listener)
	before=$(<"/proc/$listener/schedstat")
	snapshot -d ptrace -t "^$(tids_named "$TARGET_PID" flusher)$"
	assert_equal "$(<"/proc/$listener/schedstat")" "$before"
}

@test "--thread-name and --state select threads" {
	start_target --awake 1 stalled busy
	snapshot --thread-name '^(idle|flush)'
	assert_samples 5
	snapshot --state running
	assert_samples 1
	assert_samples 1 compute_interest
	snapshot --state sleeping,disk
	assert_samples 19
	assert_samples 0 compute_interest
}

@test "--show-tids lists a stack's threads below it" {
	start_target stalled
	snapshot --show-tids
	assert_matches "${lines[2]}" '^[[:space:]]'
	assert_equal "$(grep -oE '[0-9]+' <<<"${lines[2]}")" "$(tids_named "$TARGET_PID" worker)"
}

@test "--frames chooses the style" {
	start_target stalled
	snapshot --frames line
	assert_samples 12 "$WORKER"
	snapshot --frames function
	assert_samples 12 ",lock_ledger,update_balance,serve_client,$THREAD_START$"
	snapshot --frames full
	assert_samples 12 ',update_balance[^,]*tests/targets/stalled.c:[0-9]+:[0-9]+\),'
	snapshot --frames classic
	assert_samples 12 ',lock_ledger[^,]*,update_balance[^,]*,serve_client'
}

@test "--no-stop counts a running thread without its stack where perf is not allowed" {
	start_target --awake 1 stalled busy
	expect_status 0 "$TARGETS/without_bpf" "$TARGETS/without_perf" "$STACKPMP" -p "$TARGET_PID" --no-stop
	assert_samples 1 ' \[no stack: running\]$'
	assert_samples 20
	assert_matches "$stderr" '; (0|none) stopped'
}

@test "-f threads shows each thread's name, state, system call and frames" {
	start_target stalled
	snapshot -f threads --thread-name listener
	local header
	header=$(grep '^Thread ' <<<"$output")
	assert_matches "$header" "LWP $(tids_named "$TARGET_PID" listener)\b.*listener"
	assert_matches "$output" 'sleeping.*epoll_p?wait.*#0 '
	assert_matches "$output" '#1 +0x[0-9a-f]+ in listen_for_clients .*stalled.c:[0-9]+'
}

@test "a thread's name cannot command the terminal" {
	cp "$TARGETS/stalled" $'\e[2J\n#0 x'
	start_target ./$'\e[2J\n#0 x'
	snapshot -f threads
	refute_matches "$output" $'\e|\n#0 x'
}

@test "-o writes the report to a file" {
	start_target stalled
	snapshot -o report.txt
	assert_equal "$output" ""
	output=$(<report.txt)
	assert_samples 19
}

@test "-k saves text that gives the same summary again" {
	start_target --awake 1 stalled busy
	snapshot --no-stop -i 2 -s 0 -k samples.txt
	local live
	live=$(stacks)
	assert_equal "$(grep -c '^TS ' samples.txt)" 2
	expect_status 0 stackpmp samples.txt
	assert_equal "$output" "$live"
	expect_status 0 stackpmp - <samples.txt
	assert_equal "$output" "$live"
}

@test "-k appends, and saves the threads that filters leave out" {
	start_target stalled
	snapshot -k samples.txt -t "^$TARGET_PID$" -l 1
	assert_samples 1
	snapshot --save-samples samples.txt --thread-name idle
	expect_status 0 stackpmp samples.txt
	assert_samples 38
	assert_samples 24 "$WORKER"
}

@test "-k compresses a file named *.zst" {
	start_target stalled
	snapshot -k samples.zst
	output=$(zstd -dc samples.zst | stackpmp -)
	assert_samples 12 "$WORKER"
}

@test "pt-pmp can summarize what -k saved" {
	start_target stalled
	snapshot -k samples.txt
	expect_status 0 pt-pmp samples.txt
	assert_samples 19
	assert_samples 12 ",lock_ledger[^,]*,update_balance[^,]*,serve_client[^,]*,$THREAD_START"
}

@test "-d eu and -d ptrace give native's stacks, and -d pteu gives them without lines" {
	start_target stalled
	snapshot
	local native
	native=$(stacks)
	snapshot -d eu
	assert_equal "$(stacks)" "$native"
	snapshot -d pteu
	assert_samples 12 "update_balance,serve_client,$THREAD_START"
	assert_samples 0 '\.c:[0-9]'
	snapshot --dumper ptrace
	assert_equal "$(stacks)" "$native"
	assert_matches "$stderr" '; 19 stopped'
}

@test "--version and --help print to stdout" {
	expect_status 0 stackpmp --version
	assert_matches "$output" '^stackpmp [0-9]+\.[0-9]+\.[0-9]+'
	expect_status 0 stackpmp --help
	assert_matches "$output" '--iterations'
}
