#!/usr/bin/env bats
# Python frames, on each version of CPython in $PYTHON_VERSIONS. faulthandler is the judge.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and $output anew in each test

load helpers/common
load helpers/cores
load helpers/pools

needs_own_pids

SCRIPTS=$ROOT/tests/targets/python
DEBIAN_PYTHON=/usr/bin/python3

# usage: for_each_python CHECK   Calls it with $PYTHON set to each interpreter.
for_each_python() {
	local version folder missing=

	for version in ${PYTHON_VERSIONS:-debian 3.9 3.14}; do
		PYTHON=$DEBIAN_PYTHON
		if [[ $version != debian ]]; then
			folder=$("$ROOT/tests/scripts/install-servers" --where "python-$version") ||
				{ missing+=" $version" && continue; }
			PYTHON=$folder/bin/python3
		fi
		echo "$PYTHON"
		"$1"
		stop_started
	done
	[[ -z $missing ]] || skip "Python$missing is not installed"
}

# usage: start_python AWAKE SCRIPT ARG...
start_python() {
	start_target --awake "$1" "${PYTHON:-$DEBIAN_PYTHON}" -BS "$SCRIPTS/$2" "${@:3}"
}

judge() {
	"$DEBIAN_PYTHON" -IS "$ROOT/tests/e2e/helpers/check_python.py" "$@"
}

# The main thread comes last.
ask_faulthandler() {
	kill -USR1 "$TARGET_PID"
	wait_until announced '.*parked\.py", line [0-9]+ in <module>'
	wait_until at_most_awake "$TARGET_PID" 0
}

# usage: assert_as_stated ARG...   Of what stackpmp reads with these arguments.
assert_as_stated() {
	expect_status 0 stackpmp "$@" -f json --frames line
	refute_matches "$stderr" 'Python'
	judge same "$TARGET_LOG" <<<"$output"
}

check_sleepers() {
	local before

	start_python 0 parked.py
	ask_faulthandler
	before=$(run_counts "$TARGET_PID")
	assert_as_stated -p "$TARGET_PID" -k saved.pmp
	snapshot
	assert_samples 1 'compare\(parked\.py:[0-9]+\),.*qsort.*ffi_call.*,sort_in_c\(parked\.py'
	snapshot -f brief
	assert_matches "$output" 'compare\(parked\.py:[0-9]+\) < .*qsort'
	refute_matches "$output" '_Py|\[python|_bootstrap'
	snapshot --no-idle --group-by name
	assert_samples 0 'idle'
	assert_samples 9
	assert_equal "$(run_counts "$TARGET_PID")" "$before"
	assert_as_stated saved.pmp
	rm saved.pmp
}

@test "sleepers have faulthandler's frames among the native ones, and are not woken" {
	for_each_python check_sleepers
}

check_core() {
	start_python 0 parked.py
	ask_faulthandler
	dump_with_gcore "$TARGET_PID" core
	stop_started
	assert_as_stated core
	rm core
}

@test "a core has the same frames" {
	# Otherwise each thread adds its stack of 8 MiB and an arena of 64 MiB.
	ulimit -s 512
	export MALLOC_ARENA_MAX=1
	for_each_python check_core
}

@test "a shared interpreter in a container, with stops and through saved text" {
	require_root
	echo 'int Py_BytesMain(int, char **); int main(int n, char **v) { return Py_BytesMain(n, v); }' |
		gcc -xc - -o embedder "-l:lib$(basename "$(realpath "$DEBIAN_PYTHON")").so.1.0"
	mkdir inside
	# shellcheck disable=SC2016 # the inner shell expands it
	start_target unshare --fork --kill-child --pid --mount-proc sh -c \
		'mount -t tmpfs none inside && cp embedder inside && exec inside/embedder -BS "$0"' \
		"$SCRIPTS/parked.py"
	TARGET_PID=$(pgrep -P "$TARGET_PID")
	wait_until at_most_awake "$TARGET_PID" 0
	ask_faulthandler
	assert_as_stated -p "$TARGET_PID" -k saved.txt
	assert_as_stated saved.txt
	assert_equal "$(stackpmp saved.txt -f brief | grep -c 'recurse(parked.py')" 1
	assert_as_stated -p "$TARGET_PID" -d ptrace
}

@test "a thread is selected by its Python name" {
	start_python 0 parked.py
	snapshot --thread-name callback
	assert_samples 1
	assert_samples 1 'sort_in_c\(parked\.py'
}

@test "a recording has the frames of sleepers, wakes none, and says that running threads have none" {
	local before

	start_python 0 parked.py
	ask_faulthandler
	before=$(run_counts "$TARGET_PID")
	assert_as_stated record -p "$TARGET_PID" --duration 0.3
	assert_equal "$(run_counts "$TARGET_PID")" "$before"
	expect_status 0 stackpmp record -p "$TARGET_PID" --duration 0.2 --no-runtimes
	assert_samples 0 '\.py:'
	require_root
	start_python 1 stalled.py spin
	wait_until recording_warns
}

recording_warns() {
	run --separate-stderr stackpmp record -p "$TARGET_PID" --mode cpu --duration 0.3
	[[ $stderr == *'only sleeping threads have Python frames'* ]]
}

@test "-b finds a script by its name, and not by an argument" {
	start_target "$DEBIAN_PYTHON" -BS -X utf8 "$SCRIPTS/stalled.py" rlock
	expect_status 0 stackpmp -b stalled.py -f threads
	assert_matches "$output" "LWP $TARGET_PID "
	for name in rlock utf8; do
		expect_status 1 stackpmp -b "$name"
		assert_matches "$stderr" "none is named $name"
	done
}

@test "pt-pmp and --no-runtimes give only native frames" {
	start_python 0 parked.py
	snapshot --no-runtimes
	assert_samples 12 '_PyEval_EvalFrameDefault'
	assert_samples 0 '\.py:'
	ln -s "$STACKPMP" pt-pmp
	expect_status 0 ./pt-pmp -p "$TARGET_PID"
	assert_samples 12 '_PyEval_EvalFrameDefault'
	assert_samples 0 '\.py:'
}

@test "a version that is not known gets native frames and one hint" {
	local address offset start

	address=$(nm -D "$DEBIAN_PYTHON" | awk '$3 == "Py_Version" { print $1 }')
	read -r start offset < <(objdump -h "$DEBIAN_PYTHON" | awk '$2 == ".rodata" { print $4, $6 }')
	cp "$DEBIAN_PYTHON" python3
	printf '\x63' | dd of=python3 bs=1 seek=$((0x$address - 0x$start + 0x$offset + 2)) conv=notrunc
	PYTHON=./python3 start_python 0 parked.py
	snapshot -i 2 -s 0
	assert_samples 24 '_PyEval_EvalFrameDefault'
	assert_samples 0 '\.py:'
	assert_equal "$(grep -c 'Python 3.99 is a version that is not known' <<<"$stderr")" 1
}

@test "a running thread is not stopped for its frames" {
	require_root
	start_python 1 stalled.py spin
	wait_until is_left_alone
	assert_matches "$stderr" '; 0 stopped'
	snapshot -d ptrace
	assert_samples 1 'spin\(stalled\.py:[0-9]+\),.*_bootstrap\('
}

is_left_alone() {
	snapshot
	[[ $stderr == *'a running thread has no Python frames'* ]]
}

# usage: tid_of NAME
tid_of() {
	awk -v name="$1" '$1 == "thread" && $4 == name { print $3 }' "$TARGET_LOG"
}

# usage: why_says EXTENDED_REGEX
why_says() {
	run --separate-stderr stackpmp why -p "$TARGET_PID"
	[[ $output =~ $1 ]]
}

check_holders() {
	start_python 0 stalled.py rlock
	why_says "behind thread $(tid_of audit) \"audit\"" || fail "$output"
	assert_matches "$output" 'audit\(stalled\.py:[0-9]+\).*RLock.*report\(stalled\.py:[0-9]+\)'
	stop_started
	start_python 0 stalled.py deadlock
	why_says '[Dd]eadlock' || fail "$output"
	assert_matches "$output" 'debit\(stalled\.py:[0-9]+\)'
	assert_matches "$output" 'credit\(stalled\.py:[0-9]+\)'
	stop_started
	start_python 3 stalled.py gil
	wait_until why_says "behind thread $(tid_of hog) \"hog\".*pause.*holds the GIL.*tick\(stalled\.py"
	refute_matches "$output" 'ordinary contention'
}

@test "why names the holder of an RLock and of the GIL, and finds a deadlock" {
	for_each_python check_holders
}

# usage: assert_possible COMMAND...   Repeats it until $SAMPLES samples have had Python frames.
assert_possible() {
	local total=0 rounds=0 counts

	while ((total < ${SAMPLES:-300})); do
		((rounds++ < 200)) || fail "only $total samples had Python frames"
		"$@" -p "$TARGET_PID" -f json --frames line >report.json 2>messages || fail "$(<messages)"
		counts=$(judge possible "$SCRIPTS/busy.py" <report.json)
		total=$((total + ${counts% *}))
	done
}

check_busy() {
	start_python 99 busy.py
	assert_possible stackpmp -i 60 -s 0
	assert_possible stackpmp record --hz 1000 --duration 0.3
	assert_possible "$TARGETS/without_perf" "$STACKPMP" record --hz 300 --duration 0.3
}

# The workers outlive a parent that is killed.
start_pools() {
	rm -f pools.sock
	start_python 0 pools.py "$@"
	mapfile -t -O "${#STARTED[@]}" STARTED < <(pgrep -P "$TARGET_PID")
}

check_pools() {
	start_pools
	wait_until is_all_idle --all || fail "$output"
	start_pools stalled
	wait_until brief_shows '2 waiting [^<]*hold|(1 waiting [^<]*hold.*){2}' --all
	assert_active 2
}

@test "pools of threads and of processes are idle, and their stalled tasks are not" {
	for_each_python check_pools
}

@test "busy, recursing and exiting threads have no stack that the program cannot have" {
	require_ptrace
	for_each_python check_busy
}
