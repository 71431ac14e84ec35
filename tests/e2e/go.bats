#!/usr/bin/env bats
# Stacks and traced calls of programs of each version of Go in $GO_VERSIONS, stripped and not.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/go
load helpers/trace

check_stacks() {
	local line outer

	line=$(grep -n 'line of middle$' "$ROOT/tests/targets/parked.go" | cut -d: -f1)
	outer="main\\.middle\\(parked\\.go:$line\\),.*runtime\\.goexit[^,]*$"
	# Otherwise the spinning goroutine is on no thread for a moment, every 10 ms.
	start_target --awake 1 env GODEBUG=asyncpreemptoff=1 "$1"
	snapshot
	assert_samples 1 "syscall\\.read\\([^,]*,.*main\\.\\(\\*table\\)\\.sleepHere.*$outer"
	assert_samples 1 "main\\.\\(\\*table\\)\\.spinHere.*$outer"
	assert_samples 1 'runtime\.sysmon.*,runtime\.mstart\([^,]*$'
	refute_matches "$stderr" 'not understood'
	[[ $1 == *-pie/* ]] || refute_matches "$stderr" 'has no symbols'
}

@test "stacks are whole, and have names and lines" {
	require_ptrace
	for_each_program parked check_stacks
}

# A span that is marked `unwound` matches neither pattern.
check_spans() {
	trace_command 'main.work id=arg0 name=arg1:str' main.grow -- "$1"
	assert_count 8 'main\.work long id=[0-7] name="worker"$' 20
	assert_count 400 'main\.grow long$' 20
	assert_count 408 .
}

@test "calls pair rightly while goroutines move and grow their stacks, and have their arguments" {
	require_bpf
	for_each_program traced check_spans
}

# usage: change_section PROGRAM SECTION PERL_SUBSTITUTION   Writes ./changed.
change_section() {
	local size offset

	read -r _ _ size _ _ offset _ < <(objdump -h "$TARGETS/other/go-debian/$1" | grep -F " $2 ")
	perl -0777 -pe "substr(\$_, 0x$offset, 0x$size) =~ $3 or die" \
		"$TARGETS/other/go-debian/$1" >changed
	chmod +x changed
}

@test "trace refuses a newer version, and a table of an unknown layout" {
	require_bpf
	change_section traced .go.buildinfo 's/go1\.\d\d/go1.99/'
	expect_status 1 stackpmp trace main.work -- ./changed
	assert_matches "$stderr" 'changed is a Go program \(go1\.99[.0-9]*\) that is not understood'
	assert_equal "$output" ""
	for program in traced traced-stripped; do
		change_section "$program" .gopclntab 's/^./\xe0/s'
		expect_status 1 stackpmp trace main.work -- ./changed
		assert_matches "$stderr" 'is a Go program \(go1\.[.0-9]+\) that is not understood'
		assert_equal "$output" ""
	done
}

@test "a snapshot warns of a table that is not understood" {
	require_ptrace
	objcopy --rename-section .gopclntab=.go.future "$TARGETS/other/go-debian/parked-stripped" changed
	start_target --awake 1 ./changed
	snapshot
	assert_matches "$stderr" 'changed is a Go program \(go1\.[.0-9]+\) that is not understood'
}
