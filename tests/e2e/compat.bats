#!/usr/bin/env bats
# The program under the name pt-pmp.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

MILL=$ROOT/tests/data/mill.txt
SAMPLES=$ROOT/../shared/data/public/pt-pmp

setup() {
	common_setup
	ln -s "$STACKPMP" pt-pmp
}

# usage: assert_result EXPECTED_FILE INPUT OPTION...
assert_result() {
	diff <(./pt-pmp "$SAMPLES/stacktrace$2.in" "${@:3}" | sort) <(sort "$SAMPLES/stacktrace$1.out")
}

@test "it prints pt-pmp's results for pt-pmp's samples" {
	[[ -d $SAMPLES ]] || skip "needs $SAMPLES"
	assert_result 001 001
	assert_result 003 003
	assert_result 004 004
	assert_result 003-limit2 003 -l 2
	assert_result 001_t25 001 -t ^25
	assert_result 001_t21201_23846 001 -t 21201,23846
	assert_result 001_t21201_237_8 001 -t 21201,237.8
}

@test "on the newer samples the totals agree, no name is mangled, and -t works" {
	local form

	[[ -d $SAMPLES ]] || skip "needs $SAMPLES"
	for form in gdb gdb-readnever eu pteu; do
		expect_status 0 ./pt-pmp "$SAMPLES/stacktrace006-$form.in"
		assert_samples 42
		refute_matches "$output" '[ ,]_Z'
		expect_status 0 ./pt-pmp "$SAMPLES/stacktrace006-$form.in" -t 3441805
		assert_samples 1
	done
}

# usage: assert_agrees_with_pt_pmp FILE OPTION...
assert_agrees_with_pt_pmp() {
	local theirs

	theirs=$(/usr/bin/pt-pmp "${@:2}" "$1" | sort)
	assert_matches "$theirs" ' [0-9]+ .*,'
	assert_equal "$(./pt-pmp "${@:2}" "$1" | sort)" "$theirs"
}

# It is known to cut the names of templates and of anonymous namespaces, which these do not have.
@test "it agrees with Debian's pt-pmp on gdb's dumps" {
	local program

	for program in stalled call_chain; do
		start_target "$program"
		gdb -nx -batch -iex 'set debuginfod enabled off' -p "$TARGET_PID" \
			-ex 'thread apply all bt' 2>/dev/null | sed -n '/^Thread /,$p' >dump
		assert_agrees_with_pt_pmp dump
		assert_agrees_with_pt_pmp dump -l 3
	done
}

@test "frames are classic unless told otherwise, and a command word is a file's name" {
	echo '#0  0x0000000000401010 in Job::operator() () at job.cc:3' >record
	assert_equal "$(./pt-pmp record)" '      1 Job::operator'
	assert_equal "$(./pt-pmp record --frames line)" '      1 Job::operator()(job.cc:3)'
}

@test "option files are read in order, and the command line wins" {
	printf '%s\n' 'no-version-check' 'user=for-other-tools' 'lines=2' 'tids=52' >.percona-toolkit.conf
	printf '%s\n' '# mine' '' '  tids = 51  # the worker' 'binary=mysqld' >.pt-pmp.conf
	expect_status 0 ./pt-pmp "$MILL"
	assert_equal "$(stacks)$stderr" '      1 lock(gate.cc:8),serve(serve.cc:20)'
	assert_equal "$(./pt-pmp "$MILL" -t 53 -l 1)" '      1 sort(sort.cc:1)'
	expect_status 0 stackpmp "$MILL"
	assert_samples 5
}

@test "--config names other files, and must come first" {
	echo tids=52 >.pt-pmp.conf
	echo lines=1 >one.conf
	printf '%s\n' match=lock -- "$MILL" >two.conf
	expect_status 0 ./pt-pmp --config one.conf,absent.conf,two.conf
	assert_equal "$(stacks)" '      1 lock(gate.cc:8)'
	assert_matches "$stderr" 'absent.conf: No such file'
	expect_status 0 ./pt-pmp --config '' "$MILL"
	assert_samples 5
	expect_status 2 ./pt-pmp "$MILL" --config one.conf
	assert_matches "$stderr" 'must come first'
}

@test "a bad line in an option file is named" {
	printf '%s\n' lines=1 lines=many >.pt-pmp.conf
	expect_status 2 ./pt-pmp "$MILL"
	assert_matches "$stderr" "\.pt-pmp.conf:2: .*'many'"
	echo colour=red >.pt-pmp.conf
	expect_status 2 ./pt-pmp "$MILL"
	assert_matches "$stderr" '\.pt-pmp.conf:1: unknown option colour'
}

pick_among_two() {
	# shellcheck source=tests/e2e/helpers/processes.bash
	source "$ROOT/tests/e2e/helpers/processes.bash"
	cp "$TARGETS/stalled" mysqld
	start_target ./mysqld
	start_target ./mysqld
	pidof -s mysqld >picked
	./pt-pmp --group-by process
}

@test "among several processes it takes the one that pt-pmp's pidof does" {
	require_pid_namespace
	export ROOT TARGETS
	export -f pick_among_two
	expect_status 0 unshare --fork --pid --mount-proc --kill-child bash -ec pick_among_two 3>&-
	assert_samples 19 ",mysqld\($(cat picked)\)\$"
	assert_matches "$stderr" "2 processes are named mysqld; reading $(cat picked)"
}

install_compat() {
	MAKEFLAGS='' make -C "$ROOT" --old-file="$STACKPMP" install-compat PROGRAM="$STACKPMP" \
		DESTDIR="$PWD/staging area" PREFIX=/usr
}

@test "make install-compat adds the link, but replaces no real pt-pmp" {
	local link="staging area/usr/bin/pt-pmp"

	install_compat
	install_compat
	assert_matches "$("$link" --help)" 'option files'
	rm "$link"
	echo script >"$link"
	expect_status 2 install_compat
	assert_equal "$(cat "$link")" script
}
