#!/usr/bin/env bats
# Other tools' dumps: as the tools print them, and as people send them.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/mariadb

DUMPS=$ROOT/tests/data/dumps
PUBLIC_DATA=${PUBLIC_DATA:-$ROOT/../shared/data/public}

# usage: assert_expected FOLDER OPTION...
assert_expected() {
	local file

	for file in "$1"/*.txt; do
		expect_status 0 stackpmp "${@:2}" "$file"
		assert_equal "$file: $output$stderr" "$file: $(cat "${file%.txt}.expected")"
	done
}

assert_stalled() {
	expect_status 0 stackpmp --frames function "$1"
	assert_equal "$stderr" ''
	assert_samples 19
	assert_samples 12 ",update_balance,serve_client,$THREAD_START"
	assert_samples 1 ",wait_for_replica,flush_ledger,$THREAD_START"
}

@test "each tool's dump gives its stacks" {
	assert_expected "$DUMPS"
}

@test "each kind of damage is undone" {
	assert_expected "$ROOT/tests/data/pasted" --frames function
}

@test "each kind of dump that tickets hold gives its stacks" {
	assert_expected "$ROOT/tests/data/tickets" --frames function
}

@test "double spacing, and remarks after a frame, change nothing" {
	local file

	mkdir spaced
	for file in "$ROOT"/tests/data/tickets/*.txt "$DUMPS"/{eu-stack,bcc-profile}.txt; do
		sed G "$file" >"spaced/${file##*/}"
		stackpmp --frames function "$file" >"spaced/$(basename "$file" .txt).expected" 2>&1
	done
	assert_expected spaced --frames function
	sed '7s/ /\xc2\xa0/g; s/"$/" here/' "$ROOT/tests/data/tickets/gdb-mi.txt" >remarked
	assert_equal "$(stackpmp remarked)" "$(stackpmp "$ROOT/tests/data/tickets/gdb-mi.txt")"
	sed 's/\.so\.6$/& stuck here/' "$DUMPS/pt-pmp-dumpers.txt" >remarked
	assert_equal "$(stackpmp remarked)" "$(stackpmp "$DUMPS/pt-pmp-dumpers.txt")"
	sed 's/^ *//' "$DUMPS/bcc-profile.txt" >unindented
	assert_equal "$(stackpmp unindented)" "$(stackpmp "$DUMPS/bcc-profile.txt")"
}

@test "of two counts on a folded line the second is taken, with a warning" {
	expect_status 0 stackpmp "$ROOT/tests/data/warned/folded-two-counts.txt"
	assert_equal "$output" "$(cat "$ROOT/tests/data/warned/folded-two-counts.expected")"
	assert_matches "$stderr" 'two-counts.txt:1: of the two counts on a line, the second is taken$'
}

@test "eu-stack's output is read, with any options" {
	use_libc_debug_package
	local options

	start_target stalled
	for options in '' '-r -a' '-m -s' '-l -v -b' '-i -d'; do
		# shellcheck disable=SC2086
		eu-stack $options -p "$TARGET_PID" >dump 2>&1
		assert_stalled dump
	done
	eu-stack -q -n 2 -p "$TARGET_PID" >dump 2>&1 || true
	expect_status 0 stackpmp dump
	assert_equal "$output" '     19 ??,??,[truncated]'
}

@test "gdb's output is read when it is full, wrapped by gdb, and wrapped by a terminal" {
	start_target stalled
	gdb -nx -batch -iex 'set debuginfod enabled off' -p "$TARGET_PID" \
		-ex 'pipe thread apply all bt | cat >plain' -ex 'info threads' -ex 'set width 50' \
		-ex 'thread apply all bt full' >full 2>&1
	assert_stalled full
	assert_equal "$(stackpmp full)" "$(stackpmp plain)"
	assert_equal "$(fold -w 80 plain | stackpmp -)" "$(stackpmp plain)"
}

@test "perf script's output is read, with any fields" {
	local options count

	start_target --awake 1 stalled busy
	perf record -q -N -g -e cpu-clock -F 499 -p "$TARGET_PID" -- sleep 0.2 ||
		skip "perf cannot record"
	count=$(perf script -F tid | wc -l)
	((count)) || skip "the target was given no CPU"
	for options in '' '-F +pid --header' '-F ip,sym,dso' '-F comm,tid,time,event,ip,sym'; do
		# shellcheck disable=SC2086
		perf script $options >dump
		expect_status 0 stackpmp --frames function dump
		assert_equal "$stderr" ''
		assert_samples "$count"
		assert_samples "$(grep -c ' compute_interest' dump)" compute_interest
	done
	expect_status 1 stackpmp perf.data
	assert_matches "$stderr" 'perf script -i'
}

@test "the backtrace of a crash is read from MariaDB's error log" {
	ulimit -c 0
	start_mariadb "$PWD"
	kill -SEGV "$MARIADB_PID"
	wait_until has_ended "$MARIADB_PID"
	expect_status 0 stackpmp --frames function server.log
	assert_samples 1
	assert_samples 1 'my_print_stacktrace,handle_fatal_signal,'
}

@test "perf's stacks are those that FlameGraph finds" {
	local file folded

	[[ -d $PUBLIC_DATA/perf ]] || skip "needs FlameGraph's test files"
	for file in "$PUBLIC_DATA"/perf/*.txt; do
		folded=$PUBLIC_DATA/perf/results/$(basename "$file" .txt)-collapsed-pid.txt
		# It respells the names of Java and JavaScript, and has the process as its root.
		stackpmp -f folded "$file" | plain_stacks >ours
		sed -E 's/^[^;]*;//; t; s/.* /[no stack: empty] /' "$folded" | stackpmp -f folded - |
			plain_stacks >theirs
		assert_equal "$file: $(comm -13 ours theirs)" "$file: "
		# It drops a last stack that no blank line follows.
		(($(comm -23 ours theirs | wc -l) <= 1)) || fail "$file: $(comm -23 ours theirs)"
	done
}

plain_stacks() {
	sed -E 's/ [0-9]+$//; s/\[[^;]*\](;|$)/;/g; s/(^|;)L/\1/g' | tr -dc 'A-Za-z0-9;\n' | sort -u
}

@test "compressed files and pipes are read, of several members too" {
	local tool

	for tool in gzip zstd; do
		$tool -c "$DUMPS/eu-stack.txt" >one
		assert_equal "$(stackpmp one)" "$(cat "$DUMPS/eu-stack.expected")"
		assert_equal "$(cat one one | stackpmp -)" "$(stackpmp one "$DUMPS/eu-stack.txt")"
		iconv -t UTF-16 "$DUMPS/eu-stack.txt" | $tool | $tool >twice
		assert_equal "$(stackpmp twice)" "$(stackpmp one)"
	done
}

@test "a cut compressed file yields what it has, and a damaged one is an error" {
	local tool

	for tool in gzip zstd; do
		$tool -c "$DUMPS/eu-stack.txt" >one
		head -c 20 one | cat one - >short
		expect_status 0 stackpmp short
		assert_samples 2
		assert_matches "$stderr" 'short: the compressed data is cut short'
		{ head -c -4 one && printf xxxx; } >damaged
		expect_status 1 stackpmp damaged
		assert_matches "$stderr" 'damaged: the compressed data is damaged'
	done
}

@test "summaries of many hosts are merged" {
	expect_status 0 stackpmp "$DUMPS/summary.expected" "$DUMPS/summary.expected"
	assert_equal "$output" "$(awk '{ printf "%7d%s\n", 2 * $1, substr($0, 8) }' "$DUMPS/summary.expected")"
}

@test "microseconds are not added to samples, from text or from a .pmp file" {
	local file

	stackpmp "$DUMPS/offcputime.txt" -k waits.pmp >/dev/null
	for file in "$DUMPS/offcputime.txt" waits.pmp; do
		expect_status 1 stackpmp "$DUMPS/eu-stack.txt" "$file" "$DUMPS/lldb.txt"
		assert_samples 4
		assert_matches "$stderr" 'microseconds.* cannot be added to .*samples'
	done
}

@test "a file that needs another step first says which" {
	tar -czf stalk.tgz -C "$DUMPS" eu-stack.txt
	expect_status 1 stackpmp stalk.tgz
	assert_matches "$stderr" 'tar archive; unpack it'
	expect_status 1 stackpmp "$TARGETS/stalled"
	assert_matches "$stderr" 'is a program.*--exe'
	printf 'Content-Transfer-Encoding: quoted-printable\n\n#0  0x10 in n=\nap (a=3D1)\n' >mail
	expect_status 1 stackpmp mail
	assert_matches "$stderr" 'e-mail.*save its text'
}

@test "text without a stack is an error that says what was looked for" {
	printf 'Hello,\n3 servers hang; see ticket 12\n' >mail
	expect_status 1 stackpmp mail
	assert_matches "$stderr" 'mail: no stack found; looked for gdb.*perf script.*folded'
}
