#!/usr/bin/env bats
# Where names come from: the cache, --debug-dir, debuginfod, and samples that were saved without.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

WORKER='lock_ledger\(stalled.c:[0-9]+\),update_balance\(stalled.c:[0-9]+\),serve_client\('

# Starts a stripped copy, whose debug file is in ./debug.
start_stripped() {
	mkdir debug
	objcopy --only-keep-debug --compress-debug-sections "$TARGETS/stalled" debug/stalled.debug
	strip -o stalled "$TARGETS/stalled"
	start_target "$PWD/stalled"
}

has_indexed() {
	"${INSIDE[@]}" env DEBUGINFOD_URLS="$URL" DEBUGINFOD_CACHE_PATH="$(mktemp -d -p .)" \
		debuginfod-find debuginfo "$PWD/stalled" &>/dev/null
}

# Sets URL, SERVER_PID and INSIDE. debuginfod listens on every interface, so it gets a network
# of its own, with only loopback.
start_debuginfod() {
	unshare --net true 2>/dev/null || skip "cannot make a network namespace"
	background unshare --net sh -c 'ip link set lo up && touch network-is-up &&
		exec debuginfod -d :memory: -p 8002 -c 1 -F debug' &>server.log
	SERVER_PID=$!
	INSIDE=(nsenter --net "--target=$SERVER_PID" env -u http_proxy -u all_proxy -u ALL_PROXY)
	URL=http://127.0.0.1:8002
	wait_until test -e network-is-up
	wait_until has_indexed
}

# Runs stackpmp, which must succeed, in the server's network.
inside() {
	expect_status 0 timeout --signal=KILL 60 "${INSIDE[@]}" "$STACKPMP" "$@"
}

@test "a warm snapshot starts no reader, and prints the same" {
	local cold

	start_target stalled
	snapshot -q --frames full
	cold=$(stacks)
	expect_status 0 log_prctl_calls -q -p "$TARGET_PID" --frames full
	assert_equal "$(stacks)" "$cold"
	refute_matches "$(<calls)" stackpmp-dwarf
	expect_status 0 log_prctl_calls -p "$TARGET_PID" --no-cache
	assert_matches "$(<calls)" stackpmp-dwarf
}

# usage: first_step [WRAPPER...]   Prints "clone" if a helper starts before any stack is copied.
first_step() {
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 "$@" strace -y -o calls -e trace=clone,pread64 \
		"$STACKPMP" -q -p "$TARGET_PID" >stacks
	grep -m 1 -oP '^clone|^pread64(?=.*/mem>)' calls
}

@test "with an empty cache and a second CPU, libc's lines are inflated while threads are read" {
	local early=clone cpu

	use_libc_debug_package
	start_target stalled
	if (($(nproc) < 2)) || [[ $(printf '%s\n' 5.12 "$(uname -r)" | sort -V) != 5.12* ]]; then
		early=pread64
	fi
	assert_equal "$(first_step)" "$early"
	grep -q 'start_thread(pthread_create.c:' stacks
	assert_equal "$(first_step)" pread64
	rm -r "$XDG_CACHE_HOME"
	cpu=$(grep -oP '^Cpus_allowed_list:\s*\K\d+' /proc/self/status)
	assert_equal "$(first_step taskset -c "$cpu")" pread64
	grep -q 'start_thread(pthread_create.c:' stacks
}

@test "--no-cache writes nothing, and a cache that cannot be made is no error" {
	start_target stalled
	snapshot -q --no-cache
	[[ ! -e $XDG_CACHE_HOME ]]
	touch "$XDG_CACHE_HOME"
	snapshot -q
	assert_samples 12 "$WORKER"
	assert_equal "$stderr" ""
	XDG_CACHE_HOME='' snapshot -q
	ls .cache/stackpmp/*.names
}

@test "root leaves no cache in another user's home" {
	require_root
	start_target stalled
	install -d -o 65534 other
	HOME=$PWD/other XDG_CACHE_HOME='' snapshot
	assert_equal "$(ls -A other)" ""
}

@test "one hint names the module without symbols, and --debug-dir supplies them" {
	start_stripped
	snapshot -i 2 -s 0
	assert_samples 0 update_balance
	assert_equal "$(grep -c hint: <<<"$stderr")" 1
	assert_matches "$stderr" "hint: $PWD/stalled has no symbols for some frames: install its "
	snapshot -q
	assert_equal "$stderr" ""
	snapshot --debug-dir debug
	assert_samples 12 "$WORKER"
	refute_matches "$stderr" hint
}

@test "the hint names the Debian package" {
	dpkg -s dash &>/dev/null || skip "needs dpkg"
	! dpkg -s dash-dbgsym &>/dev/null || skip "dash has its symbols"
	require_ptrace
	mkfifo silent
	start_target dash -c 'echo ready; read -r line <silent'
	snapshot
	assert_matches "$stderr" 'hint: /usr/bin/dash .* install dash-dbgsym'
}

@test "samples saved without debug files are named later" {
	use_libc_debug_package
	local file live

	start_stripped
	snapshot --debug-dir debug --frames full
	live=$(stacks)
	for file in saved.pmp saved.txt; do
		snapshot -d pteu -k "$file"
	done
	stop_started
	rm stalled
	mkdir empty
	for file in saved.pmp saved.txt; do
		expect_status 0 stackpmp "$file" --debug-dir debug --frames full
		assert_equal "$(stacks)" "$live"
		assert_equal "$stderr" ""
		expect_status 0 stackpmp "$file" --debug-dir debug --match lock_ledger
		assert_samples 12
		expect_status 0 stackpmp "$file" --debug-dir empty
		assert_samples 19
		assert_matches "$stderr" "no debug file for $PWD/stalled, whose build id is [0-9a-f]{40}"
	done
}

@test "a debug file of another build names nothing" {
	start_stripped
	snapshot -k saved.txt
	cp "$TARGETS/call_chain" debug/stalled.debug
	expect_status 0 stackpmp saved.txt --debug-dir debug
	assert_samples 12 "mutex_lock.*(,\?\?\(stalled\+0x[0-9a-f]+\)){2},$THREAD_START"
}

@test "--debuginfod downloads debug files, and nothing else does" {
	start_stripped
	start_debuginfod
	DEBUGINFOD_URLS=$URL inside -p "$TARGET_PID" -k saved.txt
	assert_samples 0 update_balance
	[[ ! -e $XDG_CACHE_HOME/debuginfod_client && ! -e .debuginfod_client_cache ]]
	DEBUGINFOD_URLS=$URL inside -p "$TARGET_PID" --debuginfod
	assert_samples 12 "$WORKER"
	rm -r "$XDG_CACHE_HOME" stalled
	inside saved.txt "--debuginfod=$URL"
	assert_samples 12 "$WORKER"
}

@test "a silent or absent debuginfod costs a warning, and shows progress meanwhile" {
	start_stripped
	start_debuginfod
	kill -STOP "$SERVER_PID"
	expect_status 0 "${INSIDE[@]}" script -qec \
		"'$STACKPMP' -p $TARGET_PID --debuginfod=$URL --debuginfod-timeout 0.2" /dev/null </dev/null
	assert_matches "$output" 'debuginfod: asking for stalled.*debuginfod: out of time at '
	assert_samples 12 mutex_lock
	inside -p "$TARGET_PID" --debuginfod=http://127.0.0.1:8003
	assert_matches "$stderr" 'debuginfod: cannot get the debug file of .*: Connection refused'
	assert_samples 19
	kill -CONT "$SERVER_PID"
	inside -p "$TARGET_PID" "--debuginfod=$URL"
	assert_samples 12 "$WORKER"
}

@test "the options for debug files refuse what cannot work" {
	expect_status 2 stackpmp --debuginfod saved.txt
	assert_matches "$stderr" 'no server'
	expect_status 2 stackpmp --debug-dir missing saved.txt
	assert_matches "$stderr" 'No such file'
	expect_status 2 stackpmp --debug-dir "$STACKPMP" saved.txt
	assert_matches "$stderr" 'not a directory'
}

is_waiting_for_reader() {
	pgrep -P "$1" -x stackpmp-dwarf >readers
}

@test "readers die with a stackpmp that is killed" {
	local pid reader

	start_target stalled
	background "$STACKPMP" -q -p "$TARGET_PID" -i 2 -s 600 >/dev/null
	pid=$!
	wait_until is_waiting_for_reader "$pid"
	reader=$(head -n 1 readers)
	kill -STOP "$reader" # so that it cannot see its socket close
	kill -KILL "$pid"
	wait_until has_ended "$reader"
}
