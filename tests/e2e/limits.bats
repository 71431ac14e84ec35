#!/usr/bin/env bats
# With few descriptors, huge maps or a busy start, nothing is lost in silence.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/serve

# usage: limited SOFT:HARD ARG...
limited() {
	expect_status 0 timeout -s KILL 60 prlimit "--nofile=$1" ${WITHOUT:+"$TARGETS/$WITHOUT"} \
		"$STACKPMP" "${@:2}" -p "$TARGET_PID" --frames function
}

# The limit at which perf's events for this many threads just fit.
limit_for_events() {
	echo $(($1 * $(nproc --all) * 8 / 7 + 48))
}

count_threads() {
	stackpmp "$@" -f summary --show-tids | grep -oP 'tids: \K.*' | grep -oE '[0-9]+' | sort -u | wc -l
}

@test "a snapshot raises its soft limit, and under a hard one keeps every library's frames" {
	mkdir libraries
	tee libraries/{1..150}.so <"$TARGETS/plugin-old.so" >/dev/null
	start_target crowded libraries 150 "$PWD/libraries"
	limited 100:2000 --no-cache
	assert_samples 150 ',old_work,plugin_run,'
	refute_matches "$stderr" 'open files'

	limited 100:100 --no-cache
	assert_samples 150 ',old_work,plugin_run,'
	assert_whole_stacks
	assert_matches "$stderr" 'limit of 100 open files.*ulimit'
}

@test "a snapshot of more processes than descriptors reads most, and says what it left out" {
	start_target --awake 1 crowded processes 60
	limited 160:160 --all
	assert_samples 60
	assert_whole_stacks
	limited 64:64 --all
	assert_matches "$stderr" 'Too many open files; it is left out'
	assert_whole_stacks
}

@test "record sees every thread at any limit, and says when it does with less" {
	require_root
	start_target --awake 1 crowded threads 150
	local trial limit
	for trial in {$(limit_for_events 150),$((150 * $(nproc --all) + 30)),64}:without_bpf 64:; do
		limit=${trial%:*}
		WITHOUT=${trial#*:} limited "$limit:$limit" record --duration 500ms -k "$limit.pmp"
		refute_matches "$stderr" 'exited'
		assert_matches "$stderr" 'ulimit'
		assert_samples 0 'truncated|no stack: [^n]|no stack: not permitted'
		assert_equal "$(count_threads "$limit.pmp" --match '^tick$')" 149
	done
}

@test "record sees every process, though it cannot hold them all open" {
	require_root
	start_target --awake 1 crowded processes 40
	limited 64:64 record --all --duration 500ms --hz 20 -k saved.pmp
	refute_matches "$stderr" 'exited|left out'
	assert_equal "$(count_threads saved.pmp --match '^tick$')" 39
}

has_saved_stacks() {
	kill -USR1 "$SERVICE_PID"
	await_saved '[a-z]+'
	(($(count_threads "$SAVED.pmp" --match '^tick$') == $1))
}

@test "serve still sees and saves near the limit" {
	require_root
	start_target --awake 1 crowded threads 150
	local limit
	limit=$(limit_for_events 150)
	# shellcheck disable=SC2034 # launch_service reads it
	SERVICE_WRAPPER=(prlimit "--nofile=$limit:$limit" "$TARGETS/without_bpf")
	start_service
	await_log "limit of $limit open files"
	wait_until has_saved_stacks 149
	stop_service
	refute_matches "$(<serve.log)" 'exited|Too many'
}

# strace suspends it when it has listed the processes, and has no events yet.
@test "record --all misses no process that is forked while it starts" {
	require_root
	start_target family
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 background strace -D -o calls -e trace=perf_event_open \
		-e inject=perf_event_open:signal=STOP:when=1 \
		"$STACKPMP" record -p "$TARGET_PID" --all -k saved.pmp >/dev/null 2>messages
	local recorder=$!
	wait_until grep -qs 'stopped by SIGSTOP' calls
	kill -USR1 "$TARGET_PID"
	wait_until announced grown
	kill -CONT "$recorder"
	wait_until has_recorded 6
	kill -INT "$recorder"
	finish "$recorder"
	assert_matches "$(<messages)" '; 0 lost;'
}

has_recorded() {
	(($(count_threads saved.pmp 2>/dev/null) == $1))
}

bytes_read_by() {
	awk '/^rchar/ { print $2 }' "/proc/$1/io"
}

has_samples_in_both() {
	(($(stackpmp saved.pmp --match '^(old|new)_work$' -f folded 2>/dev/null |
		awk '{ sum += $NF } END { print sum + 0 }') >= $1))
}

@test "libraries that come and go do not make record read a huge map again and again" {
	require_root
	start_target --awake 1 crowded mappings 60000 "$TARGETS"/plugin-{old,new}.so
	background "$STACKPMP" record -p "$TARGET_PID" --hz 99 -k saved.pmp >/dev/null 2>&1
	local recorder=$! before map_size
	map_size=$(wc -c <"/proc/$TARGET_PID/maps")
	wait_until has_samples_in_both 20
	before=$(bytes_read_by "$recorder")
	wait_until has_samples_in_both 200
	(($(bytes_read_by "$recorder") - before < 5 * map_size))
	expect_status 0 stackpmp saved.pmp --frames function
	assert_matches "$output" ',old_work,plugin_run,.*,main,'
	assert_matches "$output" ',new_work,plugin_run,.*,main,'
}
