#!/usr/bin/env bats
# -f pprof, as `go tool pprof` reads it.

load helpers/common
load helpers/reports

setup_file() {
	# Newer releases of Go build the tool at its first use, in this cache.
	GOCACHE=$(go env GOCACHE)
	export GOCACHE
}

# Sets $output, with single spaces.
pprof() {
	expect_status 0 go tool pprof "$@" out.pb.gz
	output=$(sed -E 's/^ +//; s/ +/ /g; s/ $//' <<<"$output")
}

@test "totals, inlined calls, lines, mappings and labels arrive" {
	made_up recording
	expect_status 0 stackpmp recording.pmp -o out.pb.gz
	pprof -top
	assert_line 'Duration: 1s, Total samples = 300'
	assert_line 'Build ID: 0123abcd'
	assert_matches "$output" $'\n40 13.33% [0-9.]+% 40 13.33% next_token \\(inline\\)\n'
	assert_line '0 0% 100% 150 50.00% serve'
	assert_line '0 0% 100% 50 16.67% [truncated]'
	pprof -top -lines -sample_index=time -tagfocus=thread=worker
	assert_line '600ms 20.00% 20.00% 600ms 20.00% sort /src/shop.c:30'
	assert_matches "$output" 'accounting for 1000ms'
}

@test "a live snapshot has the totals of the summary" {
	start_target stalled
	snapshot -k samples.pmp
	total=$(count_samples)
	expect_status 0 stackpmp samples.pmp -o out.pb.gz
	pprof -top
	assert_matches "$output" "File: stalled.*100% of $total total.* 12 [0-9.]+% update_balance"
}

@test "microseconds are the unit of waits" {
	made_up waits
	stackpmp waits.pmp -f pprof >out.pb.gz
	pprof -top
	assert_line '2.50ms 100% 100% 2.50ms 100% lock'
}

@test "names stay text" {
	made_up names
	expect_status 0 stackpmp names.pmp -o out.pb.gz
	pprof -traces
	for name in '</script><script>throw 1</script>' 'semi;colon' 'new\x0aline' 'bad\xff\xc3' \
		'größe<int>::operator()'; do
		assert_line "1 $name"
		assert_line "thread: $name"
	done
}

# usage: assert_parca_accepts [--spoil]
assert_parca_accepts() {
	expect_status 0 node "$ROOT/tests/e2e/readers/parca_rules.js" out.pb.gz "$@"
}

@test "Parca's rules hold for live, filtered and imported profiles" {
	start_target stalled
	snapshot -k samples.pmp
	expect_status 0 stackpmp samples.pmp -o out.pb.gz
	assert_parca_accepts --spoil
	assert_matches "${lines[0]}" '^1 .*/stalled$'
	assert_matches "${lines[1]}" '^2 .*/libc[^/]*$'
	pprof -raw
	assert_matches "$output" ' M=1 serve_client '
	assert_matches "$output" ' M=2 [^ ]*poll '

	# The innermost frames are the C library's, so the program's module is left out.
	expect_status 0 stackpmp samples.pmp -l 1 -o out.pb.gz
	assert_parca_accepts
	assert_matches "$output" '^1 [^ ]*/libc[^/]*$'

	for scene in recording names waits calls; do
		made_up "$scene"
		expect_status 0 stackpmp "$scene.pmp" -o out.pb.gz
		assert_parca_accepts
	done
	expect_status 0 stackpmp samples.pmp recording.pmp "$ROOT/tests/data/mill.txt" -o out.pb.gz
	assert_parca_accepts
}
