#!/usr/bin/env bats
# -f brief, --no-idle, --stuck and --rules, on dumps that the tests write.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

setup() {
	common_setup
	export COLUMNS=100
	TID=100
}

# usage: threads COUNT FRAME...   As gdb prints them, with ids that count on from $TID,
# and with $FIELDS as saved text has them.
threads() {
	local i frame level

	for ((i = 0; i < $1; i++)); do
		echo "Thread $((++TID)) (LWP $TID):${FIELDS:+ $FIELDS}"
		level=0
		for frame in "${@:2}"; do
			echo "#$((level++))  0x0000000000401000 in $frame ()"
		done
		echo
	done
}

end_snapshot() {
	echo 'TS 1798196139.000000000 2026-12-25 10:55:39'
	TID=100
}

CONNECTION=(do_command handle_one_connection start_thread clone)

server() {
	threads 30 poll vio_io_wait vio_read my_real_read my_net_read "${CONNECTION[@]}"
	threads 4 pthread_cond_wait os_event_wait_low srv_monitor_thread start_thread clone
	threads 3 __lll_lock_wait pthread_mutex_lock open_table open_tables "${CONNECTION[@]}"
	threads 1 __lll_lock_wait pthread_mutex_lock log_writer start_thread clone
	threads 2 row_search std::__invoke sub_select "${CONNECTION[@]}"
}

@test "wrappers are folded, idle threads come last, and a thread at a lock is never idle" {
	server >dump
	expect_status 0 stackpmp -f brief dump
	assert_equal "$output" "\
      3 waiting        open_table < open_tables
          > Table cache: threads queue for its lock. Unless its holder is stalled, check
            table_open_cache and table_open_cache_instances.
      2 busy           row_search < sub_select
      1 waiting        log_writer
     30 idle connections
      4 idle background threads"
}

@test "a stack that no rule knows is shown as it is, and one of wrappers alone is still shown" {
	{
		threads 2 stir '??' bake cook
		threads 1 poll main
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_equal "$output" "\
      2 busy           stir < ?? < bake < cook
      1 waiting        poll < main"
}

@test "a client that stops in the middle of a statement is not idle" {
	threads 1 poll vio_io_wait vio_read my_real_read my_net_read mysql_load "${CONNECTION[@]}" >dump
	expect_status 0 stackpmp --no-idle dump
	assert_samples 1
}

@test "MySQL 5.5's row lock waiters are not among its idle threads" {
	{
		threads 3 pthread_cond_wait os_event_wait_low srv_suspend_mysql_thread row_mysql_handle_errors \
			"${CONNECTION[@]}"
		for name in master monitor error_monitor lock_timeout purge; do
			threads 1 pthread_cond_wait os_event_wait_low "srv_${name}_thread" start_thread clone
		done
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_matches "$output" $'^ +3 waiting +srv_suspend_mysql_thread[^\n]*\n +> Row lock'
	assert_samples 5 'idle background'
}

@test "glibc's inner aliases, as on aarch64, are waits too" {
	{
		threads 1 __GI_epoll_pwait WaitEventSetWait WaitLatch CheckpointerMain
		threads 2 __GI_epoll_pwait WaitEventSetWait WaitLatch ProcSleep
		threads 1 __GI_memcpy CheckpointerMain
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_equal "$output" "\
      2 waiting        ProcSleep
      1 busy           __GI_memcpy < CheckpointerMain
      1 idle background thread"
}

# usage: thread_with FIELDS FRAME...   A frame that ends in .so.6 or .so, or is mariadbd, has no name.
thread_with() {
	FIELDS=$1 threads 1 "${@:2}" | sed -E 's# in ([^ ]*(\.so|\.so\.6|mariadbd)) \(\)# in ?? () from /lib/\1#'
}

@test "a stripped C library's frames hide neither a call nor its advice" {
	{
		thread_with state=disk libc.so.6 libc.so.6 fdatasync mariadbd ha_commit_trans libc.so.6 libc.so.6
		thread_with state=sleeping libc-2.31.so malloc new_row
		thread_with state=running libc-2.31.so malloc new_page
	} >dump
	COLUMNS=200 expect_status 0 stackpmp -f brief dump
	assert_matches "$output" $'1 disk +fdatasync < ha_commit_trans\n +> Log flush'
	assert_matches "$output" $'1 waiting +malloc < new_row\n +> Threads queue for the allocator'
	assert_samples 1 'busy +malloc < new_page$'

	thread_with state=running libc-2.31.so malloc new_page >dump
	expect_status 0 stackpmp -f brief dump
	refute_matches "$output" allocator
}

@test "the C library's frames between those of a stripped program are no start-up" {
	thread_with state=running mariadbd libc.so.6 other.so libc.so.6 libc.so.6 >dump
	expect_status 0 stackpmp -f brief dump
	assert_equal "$output" '      1 busy           [mariadbd] < [other.so]'
}

@test "io_uring's workers are never unread" {
	local state

	{
		for state in state=sleeping state=disk state=runnable cpu=1; do
			printf 'Thread 1 (LWP %d): %s\n[no stack: runs in the kernel only]\n\n' $((++TID)) "$state"
		done
		printf 'Thread 1 (LWP 7 "iou-wrk-1"): state=sleeping\n[no stack: exited]\n\n'
		printf 'Thread 1 (LWP 8 "worker"): state=sleeping\n[no stack: exited]\n\n'
		threads 1 stir
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_samples 3 'idle background'
	assert_samples 1 'disk .*kernel only'
	assert_samples 1 'busy .*kernel only'
	assert_samples 1 unread
}

@test "counts are threads per snapshot" {
	{
		threads 2 stir && end_snapshot
		threads 3 stir && end_snapshot
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_equal "$output" $'Threads per snapshot, over 2 snapshots:\n    2.5 busy           stir'
}

@test "hundreds of stacks fit one screen, and every thread is counted" {
	local i

	for ((i = 0; i < 60; i++)); do
		threads 1 "compare_$i" "sort_$((i % 30))" filesort run_select
		threads 1 pthread_cond_wait wait_for_page "a_rather_long_name_of_caller_$i" "and_of_its_caller_$i"
	done >dump
	threads 40 pthread_cond_wait wait_for_log commit >>dump
	for COLUMNS in 40 80; do
		expect_status 0 stackpmp -f brief dump
		((${#lines[@]} < 25))
		refute_matches "$output" $'[^\n]'"{$((COLUMNS + 1))}"
		assert_samples 160
	done
	assert_samples 60 'busy +\.\.\. < filesort < run_select$'
	assert_samples 60 'waiting +wait_for_page < \.\.\.$'
	assert_samples 40 'wait_for_log < commit$'
}

@test "threads that are all in different places still fill the screen" {
	local i

	for i in {1..60}; do
		threads 1 pause "place_$i" start_thread clone
	done >dump
	expect_status 0 stackpmp -f brief dump
	assert_samples 60
	(($(grep -c ' 1 waiting .*place_' <<<"$output") >= 10 && ${#lines[@]} <= 24))
}

@test "a storm is counted by statement, and a name too long for the line is cut, not dropped" {
	{
		FIELDS='query="SELECT a"' threads 2 compare run
		FIELDS='query="SELECT a"' threads 1 copy run
		FIELDS='query="SELECT b"' threads 1 copy run
		FIELDS='query=COMMIT' threads 1 pthread_cond_wait await "flush_$(printf 'x%.0s' {1..40})" commit
	} >dump
	COLUMNS=70 expect_status 0 stackpmp -f brief dump
	assert_equal "$output" "\
      2 busy           compare < run
      2 busy           copy < run
        all busy threads, by statement:
            3 SELECT a
            1 SELECT b
      1 waiting        await < flush_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx...
            1 COMMIT"
}

@test "a transaction that has ended is no candidate" {
	{
		FIELDS='connection=7 in-transaction=1' threads 1 poll vio_read my_real_read my_net_read do_command
		end_snapshot
		threads 1 stir && end_snapshot
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_equal "${lines[-1]}" '    0.5 idle connections in a transaction, none in the last snapshot'
}

@test "--queries masks what was saved raw, and says where it can do nothing" {
	FIELDS="connection=7 query=\"DO 'secret'\"" threads 1 stir >dump
	expect_status 0 stackpmp dump -k raw.pmp
	expect_status 0 stackpmp --queries=raw raw.pmp
	assert_equal "${lines[1]}" "        connections 7: DO 'secret'"
	expect_status 0 stackpmp --queries raw.pmp -k masked.pmp -o /dev/null
	expect_status 0 stackpmp masked.pmp
	assert_equal "${lines[1]}" '        connections 7: DO ?'

	server >plain
	expect_status 0 stackpmp --queries plain
	assert_matches "$stderr" '^stackpmp: no queries in plain: '
	for word in locks trace; do
		expect_status 2 stackpmp "$word" -p $$ --queries
		assert_matches "$stderr" '^stackpmp: --queries: .*(snapshots|saved with)'
	done
}

@test "--no-idle works on any format, and sees the frames that -l drops" {
	server >dump
	expect_status 0 stackpmp --no-idle -l 1 -k saved dump
	assert_equal "$output" $'      4 __lll_lock_wait\n      2 row_search'
	expect_status 0 stackpmp saved
	assert_samples 40
}

@test "--rules go before the shipped ones" {
	server >dump
	threads 5 pthread_cond_wait queue_pop worker_loop >>dump
	printf '%s\r\n' '# ours' 'wait queue_p?p' 'idle background worker_*' 'idle never srv_monitor_thread' >one
	printf '%s\n' $'advice Call \e[31mAnn.' $'\twhen ... < open_tables' >two
	expect_status 0 stackpmp -f brief --rules one --rules two dump
	assert_samples 5 'idle background'
	assert_samples 4 'waiting +srv_monitor_thread'
	assert_matches "$output" '> Call \\x1b\[31mAnn\.'
	refute_matches "$output" 'Table cache'
}

@test "a rules file may have a byte order mark, and a chain needs no blanks" {
	local chain

	threads 1 pthread_cond_wait pop 'Log::operator<<' serve >dump
	for chain in 'pop<Log::operator<<<serve' 'pop <Log::operator<< <serve' 'pop< ...<serve' \
		'pop < Log::operator<<' 'pop<Log::operator<*<serve' 'pop<*operator<< < serve'; do
		printf '\xef\xbb\xbfidle background %s\n' "$chain" >ours
		expect_status 0 stackpmp -f brief --rules ours dump
		assert_equal "$output" '      1 idle background thread'
	done
	for chain in 'pop<serve' 'pop<Log::operator<<serve'; do
		echo "idle background $chain" >ours
		expect_status 0 stackpmp -f brief --rules ours dump
		assert_samples 1 waiting
	done
}

@test "a bad rule is named by its file and line" {
	local rule

	server >dump
	for rule in 'sleep x' wait 'idle x' 'idle background a b' 'idle background a <' 'when a' advice; do
		printf '\n%s\n' "$rule" >bad
		expect_status 1 stackpmp --rules bad dump
		assert_matches "$stderr" '^stackpmp: bad:2: '
	done
	expect_status 1 stackpmp --rules absent dump
	assert_matches "$stderr" 'absent: No such file'
}

@test "--stuck keeps the threads that were in the same place in every snapshot" {
	{
		threads 2 stays main && threads 1 leaves main && threads 1 ends main && end_snapshot
		threads 2 stays main && threads 1 away main && threads 1 ends main && end_snapshot
		threads 2 stays main && threads 1 leaves main && TID=200 && threads 1 late main && end_snapshot
	} >dump
	expect_status 0 stackpmp --stuck dump
	assert_equal "$output" '      6 stays,main'

	server >once
	expect_status 1 stackpmp --stuck once
	assert_matches "$stderr" 'there is only one'
}

@test "a live process" {
	start_target stalled
	snapshot -f brief --stuck -i 2 -s 0
	assert_matches "${lines[1]}" '^     12 waiting .{6} lock_ledger < update_balance < serve_client$'
}

@test "a row names its system call, unless its frames do" {
	{
		thread_with 'state=sleeping syscall=epoll_wait' run_loop serve
		thread_with 'state=disk syscall=fdatasync' fdatasync save
		thread_with 'state=sleeping syscall=futex' take_job
		thread_with 'state=sleeping syscall=futex' run_once
		thread_with 'state=sleeping syscall=pause' run_once
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_samples 1 'waiting +run_loop < serve  \(in epoll_wait\)$'
	assert_samples 1 'disk +fdatasync < save$'
	assert_samples 1 'waiting +take_job$'
	assert_samples 2 'waiting +run_once  \(in pause, futex\)$'
}

@test "on a narrow screen, a note gives way to the function's name" {
	thread_with 'state=sleeping syscall=poll' wait_in_place_57 serve >dump
	COLUMNS=44 expect_status 0 stackpmp -f brief dump
	assert_samples 1 'waiting +wait_in_place_57'
}

@test "runnable is told from running" {
	{
		for _ in 1 2 3; do thread_with state=runnable crunch; done
		thread_with state=running crunch
		thread_with state=running render
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_samples 4 'busy +crunch  \(75% runnable\)$'
	assert_samples 1 'busy +render$'
}

@test "a snapshot says when more threads want a CPU than can have one" {
	local on_one_cpu=(nice -n 19 taskset --cpu-list "$(taskset -cp $$ | grep -oP ': \K\d+')")

	require_ptrace
	start_target --awake 1 "${on_one_cpu[@]}" stalled busy
	snapshot -f brief --no-stop
	refute_matches "$output" runnable
	stop_started
	start_target --awake 3 "${on_one_cpu[@]}" stalled busy busy busy
	snapshot -f brief --no-stop
	assert_matches "$output" 'The 3 busy threads share 1 CPU, so most are only runnable'
}

@test "the kernel's frames are shown with --kernel, and the process when there are several" {
	require_root
	start_target wait_scenes child
	COLUMNS=200 snapshot -f brief
	refute_matches "$output" 'kernel|process [0-9]'
	COLUMNS=200 snapshot -f brief --all --kernel
	assert_matches "$output" "wait[^"$'\n'"]*process $TARGET_PID wait_scenes\\)"$'\n +1 in the kernel: [^\n]*do_wait'
	assert_matches "$output" '2 waiting .*retry_upload.*\(in p?poll; (culprit, innocent|innocent, culprit)\)'
}

@test "only a thread in a flush is said to wait for the disk, and not a commit's followers" {
	local commit=(MYSQL_BIN_LOG::ordered_commit ha_commit_trans)

	{
		threads 9 pthread_cond_wait Commit_stage_manager::enroll_for "${commit[@]}"
		threads 1 pthread_cond_timedwait ReplSemiSyncMaster::commitTrx "${commit[@]}"
		threads 1 nanosleep sleep wait_for_free_space my_write MYSQL_BIN_LOG::flush_and_sync
	} >dump
	expect_status 0 stackpmp -f brief dump
	assert_matches "$output" '> Group commit'
	assert_matches "$output" '> Semi-sync'
	assert_matches "$output" '> A write found no space'
	refute_matches "$output" 'Log flush|latency|sync_binlog'
	threads 1 fdatasync my_sync MYSQL_BIN_LOG::sync_binlog_file "${commit[@]}" >dump
	expect_status 0 stackpmp -f brief dump
	assert_matches "$output" '> Log flush'
}
