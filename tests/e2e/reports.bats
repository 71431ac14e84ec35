#!/usr/bin/env bats
# The filters and the text reports, on the three snapshots in tests/data/mill.txt.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

MILL=$ROOT/tests/data/mill.txt

# usage: assert_folded 'LINE|LINE...' OPTION...
assert_folded() {
	expect_status 0 stackpmp "$MILL" -f folded "${@:2}"
	assert_equal "${output//$'\n'/|}" "$1"
	assert_equal "$stderr" ""
}

@test "folded lists stacks from the outermost frame, and is chosen by the file's name" {
	assert_folded '[no stack: running] 1|[truncated];serve;sort;sort 1|main;poll 2|main;serve;lock 1'
	stackpmp "$MILL" -o out.folded
	assert_equal "$(cat out.folded)" "$output"
}

@test "tree puts the heaviest callee first" {
	expect_status 0 stackpmp "$MILL" -f tree --match main
	assert_equal "$output" "\
  total      %    self      %  frame (weights are samples)
      3 100.0%       0   0.0%  main
      2  66.7%       2  66.7%    poll
      1  33.3%       0   0.0%    serve
      1  33.3%       1  33.3%      lock"
}

@test "tree stays linear for a very deep stack" {
	seq 0 49999 | sed 's/.*/#&  0x0000000000401010 in dig ()/' >deep.txt
	stackpmp deep.txt -f tree -o tree.txt
	assert_matches "$(tail -n 1 tree.txt)" '^ +1 100.0% +1 100.0% {200}50000: dig$'
}

@test "top gives self and total, and counts recursion once" {
	expect_status 0 stackpmp "$MILL" -f top --exclude 'no stack'
	assert_equal "$output" "\
   self      %   total      %  frame (weights are samples)
      2  50.0%       2  50.0%  poll
      1  25.0%       1  25.0%  lock
      1  25.0%       1  25.0%  sort
      0   0.0%       3  75.0%  main
      0   0.0%       2  50.0%  serve
      0   0.0%       1  25.0%  [truncated]"
}

@test "json has the stacks, and each thread's latest sample" {
	stackpmp "$MILL" --show-tids -o out.json
	assert_equal "$(jq -c 'del(.stacks, .threads) | .start |= floor | .end |= floor' out.json)" \
		'{"version":1,"unit":"samples","total":5,"snapshots":3,"clock":"epoch","start":1700000000,"end":1700000020,"lost":{},"sources":[{"host":"db1","command":"/opt/mill"}]}'
	assert_equal "$(jq -c '.stacks[0]' out.json)" \
		'{"weight":2,"end":"complete","frames":["poll","main"],"tids":[52]}'
	assert_equal "$(jq -c '.threads[0] | del(.time) | .asleep *= 2' out.json)" \
		'{"pid":50,"tid":51,"name":"worker","process":"mill","weight":1,"stack":3,"capture":"no-stop","state":"sleeping","syscall":"futex","asleep":5,"connection_id":7,"in_transaction":true,"query":"SELECT 1; \"x\""}'
	assert_equal "$(jq -c '[.stacks[.threads[].stack].end], [.threads[] | .weight, .truncated]' out.json)" \
		'["complete","unread","truncated"]'$'\n''[1,null,3,null,1,"no unwind information"]'
}

@test "json counts what a recording lost" {
	assert_equal "$(stackpmp "$ROOT/tests/data/pmp/version1.pmp" -f json | jq -c .lost)" '{"samples":12}'
}

@test "--match and --exclude look at names and at source lines" {
	assert_folded '[truncated];serve;sort;sort 1|main;serve;lock 1' --match '^serve$'
	assert_folded 'main;serve;lock 1' --match 'serve.cc:20'
	assert_folded 'main;poll 2|main;serve;lock 1' --match lock --match poll
	assert_folded 'main;serve;lock 1' --match serve --exclude truncated
	expect_status 1 stackpmp "$MILL" --match nothing
	assert_matches "$stderr" 'matches the filters'
	expect_status 2 stackpmp "$MILL" --hide '('
	assert_matches "$stderr" '--hide: bad pattern'
}

@test "--hide comes after --match and before -l, and no stack vanishes" {
	assert_folded 'serve 2' --match 'lock|sort' --hide 'lock|sort' -l 1
	assert_folded '[hidden] 3|[no stack: running] 1|[truncated];[hidden] 1' --hide .
}

@test "--group-by adds the outermost frame, also outside the marks and after -l" {
	assert_folded 'listener;[no stack: running] 1|listener;main;poll 2|worker;[truncated];serve;sort;sort 1|worker;main;serve;lock 1' \
		--group-by name
	assert_folded '51;lock 1|53;sort 1' --group-by tid -l 1 --match serve
	assert_folded 'mill(50);main;poll 2' --group-by process --match poll
	assert_folded 'SELECT 1: "x";lock 1|[no query];sort 1' --group-by query -l 1 --match serve
	expect_status 1 stackpmp "$MILL" --group-by name --from +20
	expect_status 2 stackpmp "$MILL" --group-by colour
}

@test "--from and --to take offsets, local times and zones" {
	local second='[truncated];serve;sort;sort 1|main;poll 1'

	assert_folded "$second" --from +10s --to +20s
	assert_folded "$second" --from 2023-11-14T22:13:20.5Z --to 2023-11-14T17:13:40-05:00
	TZ=XXX-2 assert_folded "$second" --from '2023-11-15 00:13:30' --to 20231115T001331
	assert_folded 'main;poll 1|main;serve;lock 1' --to +10
	assert_equal "$(stackpmp "$MILL" --from +1 --to +11 -f json | jq .snapshots)" 1
}

@test "a bad time or an empty range is wrong usage" {
	local time

	for time in 2023-02-29 2023-13-01 2023-00-10 2023-11-14T24:00 2023-11-14T10:00x 14:30 + +-1 ''; do
		expect_status 2 stackpmp "$MILL" --from "$time"
		assert_matches "$stderr" 'neither a time'
	done
	expect_status 2 stackpmp "$MILL" --to +1 --from +2
	assert_matches "$stderr" 'must be before'
}

@test "a filter that the input cannot serve says why" {
	echo '#0  0x0000000000401010 in alone ()' >bare.txt
	expect_status 1 stackpmp bare.txt --from +1
	assert_matches "$stderr" 'need times, and this input has none'
	expect_status 1 stackpmp bare.txt --state disk
	assert_matches "$stderr" '--state needs thread states'
	expect_status 0 stackpmp bare.txt --group-by name
	assert_equal "$output" '      1 alone,[no name]'
	assert_matches "$stderr" 'needs thread names'
	expect_status 0 stackpmp bare.txt "$MILL" --to +1
	assert_matches "$stderr" 'have no time: 1$'
	sed 's/^Process .*/& clock=boot/' "$MILL" >boot.txt
	expect_status 1 stackpmp boot.txt --from 2023-01-01
	assert_matches "$stderr" 'not dates'
}

@test "--group-by works on a live process" {
	start_target stalled
	snapshot --group-by process
	assert_samples 19 ",stalled\($TARGET_PID\)\$"
}
