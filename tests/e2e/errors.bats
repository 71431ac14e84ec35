#!/usr/bin/env bats
# Each refusal has the right exit status, and a message that names its cause or cure.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

# usage: refused STATUS MESSAGE_REGEX ARG...
refused() {
	expect_status "$1" stackpmp "${@:3}"
	assert_matches "$stderr" "$2"
	assert_equal "$output" ""
}

@test "no such process" {
	local beyond_the_last
	beyond_the_last=$(</proc/sys/kernel/pid_max)
	refused 1 "[Nn]o .*process.*$beyond_the_last|$beyond_the_last.*[Nn]o such process" -p "$beyond_the_last"
}

@test "a bad number names its option" {
	start_target stalled
	refused 2 '(-p|--pid).*12x' -p 12x
	refused 2 '-p|--pid' -p 0
	refused 2 '-p|--pid' -p 99999999999999999999
	refused 2 '(-i|--iterations).*many' -p "$TARGET_PID" -i many
	refused 2 '-i|--iterations' -p "$TARGET_PID" -i -1
	refused 2 '(-s|--interval).*soon' -p "$TARGET_PID" -s soon
	refused 2 '(-l|--lines).*1\.5' -p "$TARGET_PID" -l 1.5
}

@test "a bad pattern names its option and the place" {
	start_target stalled
	refused 2 '(-t|--tids).*(offset|character|position|\^)' -p "$TARGET_PID" -t '12(3'
	refused 2 '--thread-name.*(offset|character|position|\^)' -p "$TARGET_PID" --thread-name 'a[b'
}

@test "an unknown word lists the known ones" {
	start_target stalled
	refused 2 'lldb.*ptrace' -p "$TARGET_PID" -d native,lldb
	refused 2 'fancy.*classic' -p "$TARGET_PID" --frames fancy
	refused 2 'prose.*threads' -p "$TARGET_PID" -f prose
	refused 2 'bored.*sleeping' -p "$TARGET_PID" --state bored
	refused 2 'magic.*libunwind' -p "$TARGET_PID" --unwinder magic
}

@test "wrong usage" {
	refused 2 '--no-such-option' --no-such-option
	refused 2 '-p|--pid' -p
}

@test "--no-stop rules out the dumpers that stop every thread" {
	start_target stalled
	local before dumper
	before=$(run_counts "$TARGET_PID")
	for dumper in ptrace gdb readnever; do
		refused 2 "--no-stop.*$dumper" -p "$TARGET_PID" --no-stop -d "$dumper"
		assert_equal "$(run_counts "$TARGET_PID")" "$before"
	done
}

@test "a file that cannot be written is found before the target is touched" {
	start_target stalled
	local before
	before=$(run_counts "$TARGET_PID")
	refused 1 'absent/report.txt.*No such file' -p "$TARGET_PID" -d ptrace -o absent/report.txt
	refused 1 'absent/samples.txt.*No such file' -p "$TARGET_PID" -d ptrace -k absent/samples.txt
	assert_equal "$(run_counts "$TARGET_PID")" "$before"
}

@test "a full disk is an error, but the summary is not lost with the samples" {
	start_target stalled
	refused 1 'No space left' -p "$TARGET_PID" -o /dev/full
	expect_status 1 stackpmp -p "$TARGET_PID" -k /dev/full
	assert_matches "$stderr" 'No space left'
	assert_samples 19
}

@test "a failed run leaves the old report alone" {
	echo precious >report.txt
	refused 1 . -p "$(</proc/sys/kernel/pid_max)" -o report.txt
	assert_equal "$(<report.txt)" precious
}

@test "a file that is missing or holds no stacks" {
	start_target stalled
	refused 1 'absent.txt' absent.txt
	refused 1 "-p $TARGET_PID" "$TARGET_PID"
	echo 'nothing to see' >prose.txt
	refused 1 'prose.txt' prose.txt
}

@test "another user's process" {
	require_root
	publish "$STACKPMP"
	start_target stalled
	expect_status 1 as_nobody "$PUBLIC/stackpmp" -p "$TARGET_PID"
	assert_matches "$stderr" 'user'
	assert_matches "$stderr" 'root|sudo'
}

@test "an ordinary user can read a process of their own, unless it is not dumpable" {
	require_root
	publish "$STACKPMP" "$TARGETS/stalled"
	start_target --awake 1 "${AS_NOBODY[@]}" "$PUBLIC/stalled" busy
	expect_status 0 as_nobody "$PUBLIC/stackpmp" -p "$TARGET_PID"
	assert_samples 12 'update_balance\(stalled.c'
	assert_whole_stacks

	start_target "${AS_NOBODY[@]}" "$PUBLIC/stalled" undumpable
	expect_status 1 as_nobody "$PUBLIC/stackpmp" -p "$TARGET_PID"
	assert_matches "$stderr" 'dumpable'
}

@test "root without CAP_SYS_PTRACE, as in a container" {
	require_root
	publish "$TARGETS/stalled"
	start_target "${AS_NOBODY[@]}" "$PUBLIC/stalled"
	expect_status 1 setpriv --bounding-set=-sys_ptrace --inh-caps=-sys_ptrace "$STACKPMP" -p "$TARGET_PID"
	assert_matches "$stderr" 'SYS_PTRACE'
}

@test "a process that is already traced: by whom, and its sleeping threads" {
	start_target --awake 1 stalled busy
	background gdb -nx -batch --readnever -p "$TARGET_PID" -ex continue >gdb.log 2>&1
	local debugger=$!
	wait_until announced interrupted
	wait_until all_threads_in "$TARGET_PID" RS
	wait_until at_most_awake "$TARGET_PID" 1

	snapshot
	assert_whole_stacks
	expect_status 0 "$TARGETS/without_bpf" "$TARGETS/without_perf" "$STACKPMP" -p "$TARGET_PID"
	assert_samples 12 "update_balance.*$THREAD_START"
	assert_samples 1 " \[no stack: traced by $debugger\]$"
	assert_matches "$stderr" "traced.*$debugger"
	assert_matches "$stderr" gdb
}
