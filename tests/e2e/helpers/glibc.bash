# What must hold on every release of glibc, with or without its debug package.
# shellcheck disable=SC2154,SC2034 # bats sets $output and $stderr

# usage: build_for_glibc HEADERS_VERSION [LIBRARY_FOLDER]
#
# Builds the targets against conda-forge's glibc of that version, to run with it or with the newer
# one in the folder. Sets PROGRAMS to where they are.
build_for_glibc() {
	local sysroot libraries name

	sysroot=$("$ROOT/tests/scripts/install-servers" --where "glibc-$1" 2>/dev/null)/sysroot ||
		skip "glibc $1 is not installed; make deps needs micromamba for it"
	libraries=${2:-$sysroot/lib64}
	PROGRAMS=$PWD
	for name in lock_scenes library_calls; do
		gcc -O2 -g -pthread -D_GNU_SOURCE -I"$ROOT" --sysroot="$sysroot" -B"$sysroot/usr/lib64" \
			-L"$sysroot/usr/lib64" -L"$sysroot/lib64" -o "$name" "$ROOT/tests/targets/$name.c" \
			-Wl,--dynamic-linker="$(echo "$libraries"/ld-linux-*)",--disable-new-dtags,-rpath="$libraries"
	done
	LIBRARIES=$libraries
}

start_with_glibc() {
	start_target --awake "$1" "${PROGRAMS:-$TARGETS}/$2" "${@:3}"
	[[ -z ${LIBRARIES:-} ]] || grep -qF "$(realpath "$LIBRARIES/libc.so.6")" "/proc/$TARGET_PID/maps"
}

# usage: brief_without_ages OPTION...   Sets $output.
brief_without_ages() {
	COLUMNS=300 snapshot -f brief "$@"
	output=$(sed -E 's/^ +//; s/^([0-9]+ [a-z]+) +([0-9.]+ [num]?s +)?/\1 /; s/  \(in [^()]*\)$//' \
		<<<"$output")
}

# usage: sleeps_in_futex THREAD_NAME
sleeps_in_futex() {
	[[ $(<"/proc/$TARGET_PID/task/$(tids_named "$TARGET_PID" "$1")/wchan") == *futex* ]]
}

named_thread() {
	echo "thread $(tids_named "$TARGET_PID" "$1") \"$1\""
}

check_lock_owners() {
	start_with_glibc 0 lock_scenes chain kinds
	snapshot
	assert_samples 24
	assert_whole_stacks
	assert_samples 23 ",$THREAD_START$"
	refute_matches "$stderr" hint
	brief_without_ages
	assert_equal "$(sort <<<"$output")" "\
1 waiting join_thread
1 waiting read_forever
1 waiting rotate_log
1 waiting sleep_forever
1 waiting sleep_forever < read_forever
1 waiting sleep_forever < write_forever
1 waiting take_mutex_in_time
2 waiting write_forever
3 waiting sleep_forever < hold_forever
4 waiting wait_for_row
8 waiting take_mutex"

	expect_status 0 stackpmp locks -p "$TARGET_PID"
	refute_matches "$output" 'libc|libpthread|\?\?|_L_|futex|truncated'
	assert_matches "$output" "6 threads wait for mutex LOCK_open, held by $(named_thread rotator), which waits for mutex LOCK_log, held by $(named_thread flusher),"
	assert_matches "$output" "1 thread waits for robust mutex robust_lock, held by $(named_thread robust-owner),"
	assert_matches "$output" "1 thread waits for PI mutex inheriting_lock, held by $(named_thread pi-owner),"
	assert_matches "$output" "2 threads wait for rwlock written_lock, held by $(named_thread writer),"
	assert_matches "$output" "1 thread waits for the end of $(named_thread writer),"
	assert_matches "$output" '1 thread waits for rwlock read_lock, with no owner on record'
	assert_matches "$output" '4 threads wait on a condition variable'
	stop_started
}

check_deadlocks() {
	local scene

	for scene in deadlock2 join-deadlock rwlock-deadlock; do
		start_with_glibc 0 lock_scenes "$scene"
		expect_status 3 stackpmp locks -p "$TARGET_PID"
		assert_matches "$output" 'Thread deadlock: 2 threads wait for each other'
	done
	start_with_glibc 0 lock_scenes timed-cycle
	expect_status 0 stackpmp locks -p "$TARGET_PID"
	assert_matches "$output" 'a cycle, but not a proved deadlock'
	stop_started
}

# The processor's variant of memchr() has no symbol.
brief_has_memchr() {
	brief_without_ages && [[ $output =~ memchr[a-z0-9_]*\ \<\ search_page ]]
}

check_library_calls() {
	local any='[a-zA-Z0-9_]*' callers='( < [a-zA-Z_]+)*'

	start_with_glibc 1 library_calls
	printf '%s\n' 'advice The log is stuck.' 'when *write* < write_log' >log.rules
	wait_until grep -q pipe_write "/proc/$TARGET_PID/task/$(tids_named "$TARGET_PID" arena)/wchan"
	wait_until sleeps_in_futex allocator
	brief_without_ages --rules log.rules
	assert_samples 1 "^1 busy (${any}memchr$any < )?search_page$"
	assert_samples 1 "^1 waiting ${any}poll$any < main$"
	assert_samples 1 "^1 waiting ${any}write$any$callers < ${any}malloc_stats < hold_arena$"
	assert_samples 1 '^1 waiting await_ticket$'
	assert_samples 1 "^1 waiting compare_slowly$callers < ${any}qsort_r < sort_rows$"
	assert_matches "$output" "1 waiting ${any}write$any < write_log"$'\n> The log is stuck'
	assert_matches "$output" "1 waiting ${any}malloc < allocate_row"$'\n> Threads queue for the allocator'
	wait_until brief_has_memchr

	expect_status 0 stackpmp locks -p "$TARGET_PID"
	assert_matches "$output" '1 thread waits for libc lock '
	assert_matches "$output" '1 thread waits for semaphore never_posted'
	refute_matches "$output" '\?\?'
	stop_started
}

check_glibc() {
	check_lock_owners
	check_deadlocks
	check_library_calls
}
