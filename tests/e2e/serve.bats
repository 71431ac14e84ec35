#!/usr/bin/env bats
# stackpmp serve: the flight recorder, its files and its unit.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/mariadb
load helpers/serve

now() {
	date --utc +%FT%T.%NZ
}

# Runs in a pid namespace, where no other server has the name. Leaves the times in files.
stall_and_restart() {
	local helper

	for helper in processes mariadb serve; do
		# shellcheck source=/dev/null
		source "$ROOT/tests/e2e/helpers/$helper.bash"
	done
	mkdir first second
	launch_service -b mariadbd --trigger 10:MDL_wait::timed_wait --after 10m --listen unix:http
	await_log 'waiting for a process named mariadbd'
	request 503 /snapshot
	start_mariadb "$PWD/first"
	await_log "recording process $MARIADB_PID"
	let_a_second_pass
	now >calm
	stall_on_metadata_lock 12 1
	await_log 'trigger 10:MDL_wait::timed_wait: 1[012] threads'
	now >stalled
	let_a_second_pass
	now >still-stalled
	sql "KILL $(sql "SELECT id FROM information_schema.processlist WHERE command = 'Sleep'")"
	await_log 'released'
	now >released
	let_a_second_pass

	kill -KILL "$MARIADB_PID"
	await_saved trigger
	await_saved exit
	start_mariadb "$PWD/second"
	await_log "recording process $MARIADB_PID"
	echo "$MARIADB_PID" >second.pid
	let_a_second_pass
	kill -USR1 "$SERVICE_PID"
	await_log SIGUSR1
	stop_service
}

# The number of threads in the report of the file that have such a frame.
threads_with() {
	expect_status 0 stackpmp "${@:2}" --group-by tid --frames function
	stacks | { grep -E -- "$1" || true; } | sed 's/.*,//' | sort -u | wc -l
}

@test "a stall on a metadata lock is saved with what came before and after, and a restart is followed" {
	require_pid_namespace
	require_http
	export ROOT TARGETS STACKPMP
	export -f stall_and_restart now
	unshare --fork --pid --mount-proc --kill-child bash -ec stall_and_restart 3>&-

	local file=(saved/*-trigger.pmp)

	assert_equal "${#file[@]}" 1
	assert_equal "$(threads_with MDL_wait "${file[0]}" --to "$(<calm)")" 0
	assert_equal "$(threads_with handle_connections_sockets "${file[0]}" --to "$(<calm)")" 1
	assert_equal "$(threads_with MDL_wait "${file[0]}" --from "$(<stalled)" --to "$(<still-stalled)")" 12
	assert_equal "$(threads_with MDL_wait "${file[0]}" --from "$(<released)")" 0
	assert_equal "$(threads_with do_command "${file[0]}" --from "$(<released)")" 12
	assert_matches "$(<"${file[0]%.pmp}.txt")" $'^MariaDB .*\ntrigger 10:MDL_wait::timed_wait: 1[012] threads\n\nThreads at 2.* waiting +MDL_.*\nFrom 2'

	expect_status 0 stackpmp saved/*-signal.pmp -f threads --from "$(<released)"
	assert_matches "$output" "LWP $(<second.pid)\b"
	assert_equal "$(threads_with handle_connections_sockets saved/*-signal.pmp)" 2
}

# usage: in_folder FOLDER COMMAND ARG...   For a second service, whose files are there.
in_folder() {
	mkdir -p "$1"
	cd "$1" || return
	"${@:2}"
	cd .. || return
}

@test "a trigger fires once for a stall, saves a late release, and does not repeat while it cools down" {
	require_http
	start_target pile_up
	in_folder cooled start_service --trigger 5:wait_at_gate --after 1m --listen unix:http

	local cooled_pid=$SERVICE_PID

	start_service --trigger 5:wait_at_gate --trigger 6:wait_at_gate --after 0 --cooldown 0
	kill -USR1 "$TARGET_PID"
	await_saved trigger
	assert_matches "$(<"$SAVED.txt")" $'^pile_up: .*\ntrigger 5:wait_at_gate: 5 threads\n.*wait_at_gate.*\nFrom'
	in_folder cooled await_log 'trigger 5:wait_at_gate: 5 threads'
	kill -USR2 "$TARGET_PID"
	await_saved release
	assert_matches "$(<"$SAVED.txt")" '^trigger 5:wait_at_gate: released'
	in_folder cooled await_log 'trigger 5:wait_at_gate: released'
	kill -USR1 "$TARGET_PID"
	await_saved trigger 2
	stop_service
	assert_equal "$(grep -c 'trigger 5:wait_at_gate: 5 threads' serve.log)" 2
	refute_matches "$(<serve.log)" 'trigger 6:'

	cd cooled
	wait_until metric_is 'stackpmp_trigger_threads{trigger="5:wait_at_gate"}' 5
	assert_equal "$(metric 'stackpmp_triggers_fired_total{trigger="5:wait_at_gate"}')" 1
	SERVICE_PID=$cooled_pid stop_service
	assert_matches "$(ls saved)" $'^[^\n]*-trigger.pmp\n[^\n]*-trigger.txt$'
}

@test "a deadlock is proved and saved, and other waits for locks are not" {
	start_target lock_scenes chain kinds timed-cycle
	start_service --after 0 --dir calm

	local calm_pid=$SERVICE_PID

	start_target lock_scenes chain deadlock3
	start_service --after 0
	await_saved deadlock
	assert_matches "$(<"$SAVED.txt")" $'^lock_scenes: .*It is a deadlock.*\nthreads are deadlocked\n'
	expect_status 3 stackpmp locks "$SAVED.pmp"
	assert_matches "$output" 'ring'
	SERVICE_PID=$calm_pid stop_service
	assert_equal "$(ls calm)" ""
}

@test "the target's exit is saved, no further back than --keep, and ends a service of -p" {
	start_target stalled
	start_service --keep 1 --after 1500ms --hz 50
	kill -USR1 "$SERVICE_PID"
	await_saved signal
	refute_matches "$(<"$TARGET_LOG")" interrupted
	assert_equal "$(stat -c %a saved "$SAVED.pmp" "$SAVED.txt" | xargs)" '700 600 600'
	kill -KILL "$TARGET_PID"
	finish "$SERVICE_PID"
	assert_equal "$status" 0
	expect_status 0 stackpmp saved/*-exit.pmp --thread-name flusher
	(($(count_samples wait_for_replica) >= 48 && $(count_samples) <= 51)) || fail "$output"
	assert_matches "$(cat saved/*-exit.txt)" "^process $TARGET_PID has exited.* 12 waiting"
}

@test "the oldest of its own files go past --max-disk, and no others" {
	local old=saved/stackpmp-20200101T000000.000Z-signal

	mkdir saved
	head -c 600K /dev/zero | tee "$old.pmp" "${old/2020/2021}.pmp" saved/stackpmp-mine.pmp \
		"$old.pmp.bak" >saved/a.pmp
	touch "$old.txt" "${old/2020/2021}.txt"
	start_target stalled
	start_service --max-disk 1M --after 200ms
	kill -USR1 "$SERVICE_PID"
	await_saved signal
	assert_equal "$(find saved -type f | sort)" "$(printf '%s\n' saved/a.pmp "$old.pmp.bak" \
		"${old/2020/2021}".{pmp,txt} "$SAVED".{pmp,txt} saved/stackpmp-mine.pmp)"

	expect_status 1 stackpmp serve -p "$TARGET_PID" --dir saved
	assert_matches "$stderr" 'another stackpmp serve saves in saved'
}

@test "a folder that was moved or removed is made again" {
	start_target stalled
	start_service --after 100ms
	mv saved moved
	kill -USR1 "$SERVICE_PID"
	await_saved signal
	[[ -s $SAVED.pmp ]]
	rm -r saved moved
	kill -USR1 "$SERVICE_PID"
	await_saved signal 2
	assert_equal "$(stat -c %a saved "$SAVED.pmp" | xargs)" '700 600'
}

@test "a full disk is logged, leaves no part of a file, and is survived" {
	unshare --mount true 2>/dev/null || skip "cannot make a mount namespace"
	mkdir saved
	start_target stalled
	# shellcheck disable=SC2016 # the inner shell expands it
	# shellcheck disable=SC2034 # start_service uses it
	SERVICE_WRAPPER=(unshare --mount sh -ec 'mount -t tmpfs -o size=256k none saved
		fallocate -l $((256 * 1024 - $(getconf PAGESIZE))) saved/filler; exec "$@"' -)
	start_service --after 200ms

	local disk=/proc/$SERVICE_PID/cwd/saved

	kill -USR1 "$SERVICE_PID"
	await_log 'cannot save saved/stackpmp-.*-signal.pmp: No space left on device'
	assert_equal "$(ls -A "$disk")" filler
	rm "$disk/filler"
	kill -USR1 "$SERVICE_PID"
	await_saved signal
	expect_status 0 stackpmp "$disk/${SAVED#saved/}.pmp"
	assert_matches "$output" update_balance
}

@test "with --all, later children are recorded too" {
	mkfifo go
	# shellcheck disable=SC2016 # the inner shell expands it
	start_target sh -c 'echo ready; read -r _ <go; "$0" & wait' "$TARGETS/stalled"
	start_service --all --trigger 12:update_balance --after 0
	echo >go
	await_saved trigger
	assert_matches "$(<"$SAVED.txt")" $'\ntrigger 12:update_balance: 12 threads.*Threads at.*update_balance.*From'
}

# usage: refuses STATUS REGEX ARG...
refuses() {
	expect_status "$1" stackpmp serve -p "$TARGET_PID" --dir saved "${@:3}"
	assert_matches "$stderr" "$2"
}

heap_kib() {
	awk '/^RssAnon:/ { print $2 }' "/proc/$SERVICE_PID/status"
}

@test "memory stays flat while 500 threads a second take new names, and no name goes astray" {
	local before count

	start_target churn names
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:quarantine_size_mb=1 start_service --keep 1s --after 0
	for ((count = 20000; count <= 200000; count += 20000)); do
		wait_until announced "named $count"
		((count != 80000)) || before=$(heap_kib)
	done
	# To keep the 120,000 names would take 7 MB.
	(($(heap_kib) - before < 3000))

	kill -USR1 "$SERVICE_PID"
	await_saved signal
	expect_status 0 stackpmp "$SAVED.pmp" -f threads
	assert_matches "$output" "LWP $TARGET_PID \"starter\""
	assert_matches "$output" 'LWP [0-9]+ "[0-9]+-[0-9]+"'
	assert_equal "$(grep -P '^Thread \d+ \(LWP (\d+) (?!"\1-|"starter")' <<<"$output")" ''
	stop_service
}

@test "a trigger whose pattern exhausts the matcher is turned off aloud, and the others go on" {
	start_target stalled
	start_service --trigger '1:(.*)*(.*)*(.*)*[!%]' --trigger 12:update_balance --after 0
	await_log 'a pattern needs more than .* that trigger is off'
	await_log 'trigger 12:update_balance: 12 threads'
	stop_service
}

@test "bad settings are refused at the start" {
	start_target stalled
	refuses 2 'a number of threads, a colon and a pattern' --trigger MDL_wait
	refuses 2 'a number of threads' --trigger 0:x
	refuses 2 'is not active:N, stalled:TIME' --trigger active:2x
	refuses 2 'less than a second' --trigger stalled:10ms
	refuses 2 'soon' --trigger stalled:soon
	refuses 1 'put a command with arguments in a script' --on-save 'echo saved'
	refuses 2 'bad pattern' --trigger '2:('
	refuses 2 'given twice' --trigger 2:x --trigger 2:x
	refuses 2 'less than a second' --keep 0
	refuses 2 'not a size' --max-disk 99999999999T
	refuses 2 'neither unix:PATH nor ADDRESS:PORT' --listen 9464
	refuses 2 'TCP needs --token-file' --listen 127.0.0.1:0
	refuses 2 'needs --listen' --token-file token
	refuses 1 'missing.rules' --rules missing.rules
	touch file
	refuses 1 'cannot save in file' --dir file
	refuses 1 'no such process|exited' -p 2147483647
	refuses 2 'the only one is raw' --queries=all
	refuses 2 'query needs --listen' --query main
	[[ ${BPF:-1} == 0 ]] || refuses 2 'is an instant' --listen unix:http --query usdt:start
	[[ ${HTTP:-1} == 1 ]] || refuses 1 'made with HTTP=0' --listen unix:http
}

@test "the unit is installed, is valid, and its capabilities are enough" {
	MAKEFLAGS='' make -C "$ROOT" install-unit PREFIX="$PWD"
	mkdir bin
	ln -s "$STACKPMP" bin/stackpmp
	expect_status 0 systemd-analyze verify --man=no lib/systemd/system/stackpmp.service
	refute_matches "$stderr" stackpmp

	require_root
	start_target --awake 1 stalled busy
	use_unit_privileges
	start_service --trigger 1:compute_interest --after 0
	await_saved trigger
	expect_status 0 stackpmp "$SAVED.pmp"
	assert_matches "$output" 'update_balance\(stalled.c'
	[[ ${BPF:-1} == 0 ]] || refute_matches "$(<serve.log)" 'perf'
}
