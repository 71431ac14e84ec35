#!/usr/bin/env bats
# Backtraces as the real runtimes, libraries and kernel print them, of programs whose calls are known.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

SOURCES=$ROOT/tests/targets/dumps

# usage: read_dump OPTION...   Of the file `dump`, which must get no warning.
read_dump() {
	expect_status 0 stackpmp dump "$@"
	assert_equal "$stderr" ''
}

@test "Go's panic and both forms of its goroutine profile" {
	GOCACHE=$TARGETS/other/go-cache GOFLAGS='' CGO_ENABLED=0 go build "$SOURCES/goroutines.go"
	for form in panic 1 2; do
		GOTRACEBACK=all ./goroutines "$form" >dump 2>&1 || true
		read_dump
		assert_samples 4
		assert_samples 3 ' main\.\(\*inbox[^,]*\)\.take\(goroutines.go:15\),main.listen\(goroutines.go:20\)$'
	done
}

@test "jstack, whose locks lead why to their holder" {
	start_target --awake 99 java -Xshare:auto -XX:TieredStopAtLevel=1 "$SOURCES/Monitors.java"
	jstack -l "$TARGET_PID" >dump
	read_dump
	assert_samples 2 ' Monitors.post\(Monitors.java:2[0-9]\),.*java.lang.Thread.run\(Thread.java:[0-9]+\)$'
	run --separate-stderr stackpmp why dump -f json
	holder=$(($(grep -oP '^"holder".* nid=\K\w+' dump)))
	assert_equal "$(jq -c '[.blockers[] | [.tid, .waiters]]' <<<"$output")" "[[$holder,3]]"
	assert_equal "$(jq -c '[.waits[].kind] | sort' <<<"$output")" '["lock","monitor","monitor"]'
}

@test "Python's faulthandler" {
	cat >svc.py <<-'END'
		import faulthandler, threading
		def debit(): started.release(); gate.acquire()
		gate, started = threading.Lock(), threading.Semaphore(0)
		gate.acquire()
		for _ in range(2): threading.Thread(target=debit, daemon=True).start(); started.acquire()
		faulthandler.dump_traceback()
	END
	/usr/bin/python3 svc.py 2>dump
	read_dump
	assert_samples 3
	assert_samples 2 'debit\(svc.py:2\),run\(threading.py:[0-9]+\)'
	assert_samples 1 ' <module>\(svc.py:6\)$'
}

@test "Rust's panic, short and full" {
	echo '#[inline(never)] fn reserve() { panic!("gave up") } fn main() { reserve() }' >depot.rs
	MAKEFLAGS='' PATH=/usr/bin:$PATH rustc -g depot.rs
	for form in 1 full; do
		RUST_BACKTRACE=$form ./depot 2>dump || true
		read_dump --group-by name
		assert_samples 1
		assert_samples 1 'depot::reserve\(depot.rs:1\),depot::main\(depot.rs:1\),.*main'
	done
}

@test "AddressSanitizer, ThreadSanitizer and glog" {
	for flags in -fsanitize=address -fsanitize=thread '-DWITH_GLOG -lglog'; do
		# shellcheck disable=SC2086
		g++ -g -o crash "$SOURCES/crash.cc" $flags
		(ulimit -c 0 && env -u ASAN_OPTIONS setarch -R ./crash) 2>dump || true
		read_dump --frames function
		assert_samples 1
		assert_samples 1 'depot::Bin::reserve,depot::place,main,'
	done
}

@test "/proc/PID/stack, with and without anything between the files" {
	require_root
	start_target stalled
	tail -n +1 "/proc/$TARGET_PID"/task/*/stack >dump
	read_dump
	assert_samples 19
	headed=$output
	cat "/proc/$TARGET_PID"/task/*/stack >dump
	read_dump
	assert_equal "$output" "$headed"
}

# usage: run_gdb COMMAND...   On the target, into the file `dump`.
run_gdb() {
	local command commands=()

	for command; do
		commands+=(-ex "$command")
	done
	gdb -nx -batch -iex 'set debuginfod enabled off' -p "$TARGET_PID" "${commands[@]}" >dump 2>&1
}

@test "gdb's other commands at one stop add no thread, but a second stop does" {
	start_target stalled
	run_gdb 'thread apply all bt'
	read_dump
	assert_samples 19
	once=$output
	cat dump dump >twice
	run_gdb 'thread apply all bt' 'thread 5' 'frame function serve_client' down up bt \
		'bt full' 'thread apply all bt full'
	read_dump
	assert_equal "$output" "$once"
	expect_status 0 stackpmp twice
	assert_samples 38

	printf '%s\n' 'thread apply all bt' |
		gdb -nx --interpreter=mi -iex 'set debuginfod enabled off' -p "$TARGET_PID" >dump
	read_dump
	assert_equal "$output" "$once"
	printf '%s\n' '-stack-list-frames --thread 5' |
		gdb -nx --interpreter=mi -iex 'set debuginfod enabled off' -p "$TARGET_PID" >dump
	read_dump
	assert_samples 1
	assert_matches "$once" "${output//[^a-z_.,]/.*}"
}
