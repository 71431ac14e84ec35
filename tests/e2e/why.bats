#!/usr/bin/env bats
# `stackpmp why` on any process. Each scene has a pid namespace of its own, in which it is process 1.
# shellcheck disable=SC2154,SC2030,SC2031,SC2016 # bats sets $stderr; each test has its own target

load helpers/common
load helpers/cores
needs_own_pids

setup() {
	common_setup
	require_root
	require_pid_namespace
	UNDO=()
}

teardown() {
	local i

	for ((i = ${#UNDO[@]} - 1; i >= 0; i--)); do
		eval "${UNDO[i]}" || true
	done
	common_teardown
}

family_of() {
	local child

	echo "$1"
	for child in $(pgrep --parent "$1"); do
		family_of "$child"
	done
}

scene_sleeps() {
	local pid

	for pid in $(family_of "$SCENE"); do
		at_most_awake "$pid" 0 || return
	done
}

scene_has_flocks() {
	(($(pgrep --count --parent "$SCENE" flock) == $1)) && scene_sleeps
}

# usage: launch COMMAND ARG...   Sets SCENE to its pid outside the namespace.
launch() {
	start_target unshare --fork --pid --mount-proc --kill-child "$@"
	SCENE=$(pgrep --parent "$TARGET_PID")
}

stage() {
	launch "$@"
	wait_until scene_sleeps
}

inside() {
	timeout --foreground --signal=KILL 60 nsenter --target "$SCENE" --pid --mount --wd="$PWD" "$@"
}

why() {
	COLUMNS=400 expect_status "${WHY_STATUS:-0}" inside "$STACKPMP" why -p 1 "$@"
}

# usage: why_says REGEX   For a scene that takes a moment to set in.
why_says() {
	why
	[[ $output =~ $1 ]]
}

# usage: assert_blames NAME KIND   By the JSON: the names of all ends, and the kind of their waits.
assert_blames() {
	why -f json
	assert_equal "$(jq -r '. as $all | [.blockers[].pid as $pid |
		first($all.threads[] | select(.pid == $pid)).process] | join(",")' <<<"$output")" "$1"
	assert_equal "$(jq -r '[.waits[].kind] | unique | join(",")' <<<"$output")" "$2"
	why
}

@test "an flock is blamed on those who hold it now, not on the process that took it" {
	stage bash -c 'exec 8<>lock; (flock --shared 9; exec sleep 60) 9<lock &
		(exec tail -f /dev/null) 7<lock &
		until ! flock --nonblock lock true; do :; done; echo ready; exec flock 8'
	assert_blames sleep flock
	assert_matches "${lines[0]}" '^flock: its only thread waits, behind process [0-9]+ "sleep"\.$'
	assert_matches "${lines[2]}" "^  holds a shared flock on $PWD/lock$"
	assert_matches "${lines[3]}" '\(wants it exclusively\)$'
	expect_status 0 inside "$STACKPMP" locks -p 1
	assert_matches "$output" 'holds a shared flock'
	refute_matches "$output" 'No thread waits'
}

@test "processes that wait for each other's flocks are a cycle, and a crowd behind one is one line" {
	stage bash -c 'exec 7>a 8>b; flock 7; (exec 7>&- 9>a; flock 8; exec flock 9) &
		until ! flock --nonblock b true; do :; done; exec 8>b; echo ready; exec flock 8'
	why
	assert_matches "$output" 'in or behind a cycle.*not a proved deadlock'
	stop_started
	stage bash -c '(flock 9; exec sleep 60) 9>lock & until ! flock --nonblock lock true; do :; done
		for i in {1..20}; do flock lock true & done; echo ready; exec tail -f /dev/null'
	wait_until scene_has_flocks 20
	why --all
	assert_matches "${lines[0]}" '20 of 22 processes wait, all behind process [0-9]+ "sleep"'
	assert_matches "${lines[3]}" '^  └ 20 processes '
}

@test "an fcntl lock is blamed on the holder of the bytes that conflict" {
	local scene

	for scene in posix ofd; do
		stage wait_scenes $scene
		assert_blames culprit 'fcntl lock'
		assert_matches "$output" "holds an exclusive fcntl lock on $PWD/data"
		stop_started
		wait_until has_ended "$SCENE"
	done
}

@test "a chain leads through a mutex and a full pipe to another process, and wakes nobody" {
	local pid before after

	stage wait_scenes pipe
	before=$(for pid in $(family_of "$SCENE"); do run_counts "$pid"; done)
	assert_blames culprit mutex,pipe
	after=$(for pid in $(family_of "$SCENE"); do run_counts "$pid"; done)
	assert_equal "$after" "$before"
	assert_matches "${lines[0]}" '^wait_scenes: 2 of 2 threads wait, behind process 2 "culprit"\.$'
	assert_matches "${lines[1]}" '^process 2 "culprit"  asleep for .* in poll < .*retry_upload'
	assert_matches "${lines[2]}" "^  is the only reader of the pipe $PWD/fifo, which is full$"
	assert_matches "${lines[3]}" '^  └ thread 1 .* write < write_log'
	assert_matches "${lines[4]}" '^     holds mutex journal$'
	assert_matches "${lines[5]}" '^     └ thread [0-9]+ "committer"'
	refute_matches "$output" 'innocent|KILL'
}

@test "a saved file gives the same screen, and filters do not cut a chain short" {
	stage wait_scenes pipe
	why -k stall.pmp
	local live=$output
	COLUMNS=400 expect_status 0 stackpmp why stall.pmp
	assert_equal "$output" "$live"
	expect_status 0 stackpmp why stall.pmp --thread-name committer
	assert_matches "${lines[0]}" 'waits, behind process 2\b'
}

@test "a socket's peer is found, if it is local" {
	local scene

	for scene in unix tcp; do
		stage wait_scenes $scene
		wait_until why_says 'which is full'
		assert_blames culprit socket
		stop_started
	done
	assert_matches "$output" 'is the peer of the socket to 127\.0\.0\.1:[0-9]+, which is full'
	stage wait_scenes reply
	assert_blames culprit socket
	assert_matches "$output" 'which is empty.*A program that has nothing to do waits in this way too'
}

@test "a socket is found in the target's own network namespace" {
	stage unshare --net wait_scenes unix
	assert_blames culprit socket
}

@test "of several children, the one that is waited for is named" {
	stage wait_scenes child
	assert_blames culprit child
	expect_status 0 stackpmp why -p "$SCENE"
	assert_matches "${lines[0]}" "behind process $(pgrep --parent "$SCENE" culprit) "
}

@test "a FIFO that nobody has opened has no blocker" {
	stage bash -c 'mkfifo fifo; echo ready; exec cat fifo'
	assert_blames '' pipe
	assert_matches "$output" "other end of the pipe $PWD/fifo; no process has opened it"
}

@test "a stopped process is the end of a chain, and is said to be stopped" {
	stage wait_scenes pipe
	why
	refute_matches "$output" 'CONT'
	kill -STOP "$(pgrep --parent "$SCENE" culprit)"
	wait_until why_says 'Process 2 is stopped.*kill -CONT 2 '
}

@test "a deadlock sets the exit status, live and in a core" {
	stage lock_scenes deadlock2
	WHY_STATUS=3 why
	assert_matches "$output" 'in or behind a deadlock.*no timeout will end it'
	start_target lock_scenes deadlock2
	dump_with_gcore "$TARGET_PID" core
	expect_status 3 stackpmp why core
	assert_matches "$output" 'in or behind a deadlock.*Not looked at: file locks'
}

@test "when nothing is wrong it says so, and of a dump only what it saw" {
	launch bash -c 'echo ready; while :; do :; done'
	why -k stacks.txt
	assert_equal "${lines[0]}" 'bash: nothing is stalled. 1 of 1 threads is busy, and none waits.'
	assert_matches "${lines[1]}" '^Looked at: .*pipes'
	why -f json
	assert_equal "$(jq -c '[.blockers, .waits]' <<<"$output")" '[[],[]]'
	stop_started
	expect_status 0 stackpmp why stacks.txt
	refute_matches "$output" 'nothing is stalled'
	assert_matches "$output" 'Not looked at: '
}

# usage: mount_image IMAGE FOLDER SIZE
mount_image() {
	truncate --size="$3" "$1"
	mkfs.ext4 -q -O ^has_journal "$1"
	mkdir "$2"
	mount -o loop "$1" "$2" || skip "cannot mount a loop device"
	UNDO+=("umount --lazy $PWD/$2")
}

@test "a slow flush is named with its file, and a mutex that is merely held is no slow flush" {
	mount_image lower.img lower 32M
	mount_image lower/upper.img upper 8M
	stage wait_scenes flush upper/binlog
	why
	refute_matches "$output" 'A slow flush|Slow storage'
	UNDO+=("fsfreeze --unfreeze $PWD/lower")
	fsfreeze --freeze lower
	kill -USR1 "$SCENE"
	wait_until why_says 'A slow flush'
	assert_matches "${lines[0]}" "3 of 3 threads wait, all behind thread 1, which waits for the disk to flush $PWD/upper/binlog"
	assert_matches "$output" $'holds mutex journal\n  └ 2 threads'
	fsfreeze --unfreeze lower
	wait_until announced flushed
}

@test "a thread in uninterruptible sleep has its file named" {
	mount_image disk.img disk 8M
	stage bash -c 'exec 5>disk/log; trap "echo x >&5" USR1; echo ready; sleep 60 & wait'
	UNDO+=("fsfreeze --unfreeze $PWD/disk")
	fsfreeze --freeze disk
	kill -USR1 "$SCENE"
	wait_until why_says "waits, to write to $PWD/disk/log.*Slow storage"
}

@test "a full disk is named only if the process writes to it" {
	mkdir small other
	mount -t tmpfs -o size=1M none small
	mount -t tmpfs -o size=1M none other
	UNDO+=("umount --lazy $PWD/small $PWD/other")
	head --bytes=2M /dev/zero >other/filler || true
	stage bash -c 'exec 5>small/binlog 6<other/filler; echo ready; exec sleep 60'
	why
	refute_matches "$output" 'full disk'
	head --bytes=2M /dev/zero >small/filler || true
	why
	assert_matches "$output" "A full disk: the file system of $PWD/small/binlog has no space left"
}

# usage: join_cgroup FOLDER   Makes one below it for the scene, and sets CGROUP.
join_cgroup() {
	CGROUP=$1/stackpmp-test-$BASHPID
	mkdir "$CGROUP" || skip "cannot make a cgroup"
	UNDO+=("stop_started; wait_until rmdir $CGROUP 2>/dev/null")
	echo "$SCENE" >"$CGROUP/cgroup.procs"
}

# usage: cgroup_mount [CONTROLLER]   Of version 1 for a controller, else of version 2.
cgroup_mount() {
	findmnt --noheadings --first-only --output TARGET --types "cgroup$([[ ${1:-} ]] || echo 2)" \
		${1:+--options "$1"} || true
}

# usage: check_freezer MOUNT FILE FROZEN THAWED
check_freezer() {
	stage lock_scenes chain
	join_cgroup "$1"
	why
	refute_matches "$output" frozen
	UNDO+=("echo $4 >$CGROUP/$2")
	echo "$3" >"$CGROUP/$2"
	wait_until why_says "all in the frozen cgroup $CGROUP\\."
	refute_matches "$output" 'holds mutex|CONT'
}

@test "a frozen cgroup is named, of each version that the host has" {
	[[ $(cgroup_mount)$(cgroup_mount freezer) ]] || skip "no cgroup is mounted"
	[[ -z $(cgroup_mount) ]] || check_freezer "$(cgroup_mount)" cgroup.freeze 1 0
	[[ -z $(cgroup_mount freezer) ]] ||
		check_freezer "$(cgroup_mount freezer)" freezer.state FROZEN THAWED
}

set_quota() {
	echo "$1" >"$CGROUP/$([[ -e $CGROUP/cpu.max ]] && echo cpu.max || echo cpu.cfs_quota_us)"
}

@test "a CPU quota is named while it throttles, and not once it is ample" {
	local mount

	mount=$(cgroup_mount cpu)
	launch bash -c 'echo ready; while :; do :; done'
	join_cgroup "${mount:-$(cgroup_mount)}"
	set_quota 2000 || skip "cgroups have no CPU controller"
	wait_until why_says "A CPU quota: the cgroup $CGROUP may use 0.02 CPUs"
	set_quota 200000
	wait_until why_says 'nothing is stalled'
	refute_matches "$output" quota
}
