#!/usr/bin/env bats
# `-f statements`, on samples whose shares are known. top.bats has it on a real server's recording.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

# usage: thread TID STATE SECONDS FIELDS FUNCTION...   From the start of a recording at 10 Hz.
thread() {
	local function depth=0

	echo
	echo "Thread $1 (LWP $1): state=$2 weight=$(($3 * 10)) $4 duration=$3.0 time=1700000000.0"
	for function in "${@:5}"; do
		echo "#$((depth++))  0x0000000000001000 in $function ()"
	done
}

write_recording() {
	{
		echo 'Process pid=1 period=0.1'
		thread 1 running 3 'connection=1 query="SELECT ?"' join
		thread 2 runnable 1 'connection=2 query="SELECT ?"' join
		thread 3 sleeping 6 'connection=3 query="UPDATE t"' pthread_mutex_lock update
		thread 4 disk 2 'connection=4 query="UPDATE t"' pread update
		thread 5 sleeping 1 '' nanosleep purge
		thread 6 sleeping 10 '' pthread_cond_wait Thread_cache::park
	} >recording.txt
}

@test "statements are ranked by mean active threads, with shares by kind of wait" {
	write_recording
	expect_status 0 stackpmp recording.txt -f statements
	assert_equal "$output" "1.30 threads were active, on average over 10 s.
threads  cpu queued lock disk other  statement
   0.80    -      -  75%  25%     -  UPDATE t
   0.40  75%    25%    -    -     -  SELECT ?
   0.10    -      -    -    -  100%  [no connection]"
}

@test "a filter does not shorten the time over which the mean is taken" {
	write_recording
	expect_status 0 stackpmp recording.txt -f statements --state cpu
	assert_equal "${lines[2]}" '   0.30 100%      -    -    -     -  SELECT ?'
}

@test "without statements it says how to get them" {
	start_target lock_scenes chain
	expect_status 2 stackpmp -p "$TARGET_PID" -f statements
	assert_matches "$stderr" 'f statements needs --queries'
	expect_status 2 stackpmp record -p "$TARGET_PID" -f statements
	assert_matches "$stderr" 'f statements needs --queries'
	snapshot -k snapshot.pmp
	expect_status 1 stackpmp snapshot.pmp -f statements
	assert_matches "$stderr" 'no sample names a connection or a statement'
}
