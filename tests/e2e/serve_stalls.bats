#!/usr/bin/env bats
# stackpmp serve, left alone through a stall: the triggers that need no name, and what is saved.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/mariadb
load helpers/serve
load helpers/stalls

# usage: metric_is_above NAME_WITH_LABELS NUMBER
metric_is_above() {
	awk -v found="$(metric "$1")" -v least="$2" 'BEGIN { exit !(found > least) }'
}

is_leader_chosen() {
	[[ $(sql "SELECT IS_FREE_LOCK('leader')") == 0 ]]
}

window_has() {
	request 200 '/window?format=summary' && grep -qF -- "$1" body
}

@test "with the unit's options, a metadata lock stall is saved with its blocker, the statements before it and no literal" {
	local options file format route

	require_http
	require_root
	read -ra options < <(sed -n 's/^Environment="STACKPMP_DEFAULTS=\(.*\)"$/\1/p' "$ROOT/packaging/stackpmp.service")
	grep -qE '^ExecStart=.* serve [$]STACKPMP_DEFAULTS ' "$ROOT/packaging/stackpmp.service"
	mkdir server
	start_mariadb "$PWD/server"
	create_shop
	use_unit_privileges
	printf '#!/bin/sh\ngrep CapEff /proc/self/status\n' >tell
	chmod 755 tell
	TARGET_PID=$MARIADB_PID start_service "${options[@]}" --after 0 --listen unix:http \
		--on-save ./tell
	sql "SELECT SLEEP(1) AS earlier, 'order 4711'"
	wait_until window_has 'SELECT SLEEP(?) AS earlier, ?'
	stall_behind_alter

	request 200 /why
	assert_matches "$output" "^MariaDB [^ ]+ 21 of 27 connections wait, all behind connection $BLOCKER\\."
	request 200 '/why?format=json'
	assert_equal "$(jq -r '.blockers[0].release' body)" "KILL $BLOCKER"
	wait_until metric_is_above 'stackpmp_active_threads{wait="lock"}' 20
	wait_until metric_is_above 'stackpmp_longest_wait_seconds{wait="lock"}' 3
	for route in /why '/why?format=json' /snapshot '/snapshot?format=threads' /window \
		'/window?format='{summary,json,brief,statements} '/window?group-by=query&format=folded' /metrics; do
		request 200 "$route"
		refute_matches "$output" 'order [0-9]'
		[[ $route == /metrics || $route == /window ]] || assert_matches "$output" 'SELECT|ALTER'
	done

	await_saved trigger
	await_log '^CapEff:.0+$'
	sql "KILL $BLOCKER"
	await_log 'trigger stalled:10s: released'
	stop_service
	assert_matches "$(<"$SAVED.txt")" "^MariaDB [^ ]+ 21 of 27 connections wait, all behind connection $BLOCKER\\..*KILL $BLOCKER.*
trigger stalled:10s: thread [0-9]+ has waited for a lock for 1[0-9].*From 2.*SELECT SLEEP\\(\\?\\) AS earlier"
	expect_status 0 stackpmp why "$SAVED.pmp"
	assert_matches "$output" "behind connection $BLOCKER\\..*ALTER TABLE shop.orders.*KILL $BLOCKER"
	expect_status 0 stackpmp "$SAVED.pmp" -f statements
	assert_matches "${lines[2]}" '% +- +[-0-9%]+ +SELECT total FROM shop.orders WHERE note = \?$'
	assert_matches "$output" 'SELECT SLEEP\(\?\) AS earlier'
	for file in saved/*.pmp; do
		for format in summary threads json perfetto; do
			stackpmp "$file" -f "$format"
		done
	done >all-reports
	run ! grep -aE 'order [0-9]' all-reports saved/*.txt serve.log
}

@test "a row lock stall of a stripped server is caught without a name, a sleep is not, and a name that misses is warned of" {
	mkdir server
	start_mariadb "$PWD/server"
	create_shop
	# shellcheck disable=SC2016 # the script expands it
	printf '#!/bin/sh\necho "$# $1" >>told; exit 7\n' >tell
	chmod +x tell
	TARGET_PID=$MARIADB_PID start_service --queries=raw --trigger stalled:1s --trigger active:20 \
		--trigger 99:lock_wait --trigger 99:MDL_wait --after 0 --on-save ./tell
	sql 'DO SLEEP(3)'
	refute_matches "$(<serve.log)" 'trigger stalled'
	stall_on_two_rows
	await_log 'trigger stalled:1s: thread [0-9]+ has waited for a lock'
	await_log 'trigger active:20: 2[0-9] threads'
	await_log 'on-save: ./tell exited with status 7' 2
	await_saved trigger 2
	assert_matches "$(<"$SAVED.txt")" "^MariaDB .* behind connection $BLOCKER\\..*total \\+ [57]"
	assert_equal "$(sort told)" "$(printf '1 %s\n' saved/*-trigger.pmp)"
	refute_matches "$(<serve.log)" '99:MDL_wait'
	if ! stackpmp "$SAVED.pmp" --match '^lock_wait$' >/dev/null 2>&1; then
		await_log '--trigger 99:lock_wait matches no function of mariadbd.* is stripped'
	fi
}

@test "a wait that lasts for ever does not hide the next stall, and the cool-down is told of" {
	mkdir server
	start_mariadb "$PWD/server"
	open_connections 1 "DO GET_LOCK('leader', 0)"
	wait_until is_leader_chosen
	TARGET_PID=$MARIADB_PID start_service --trigger stalled:1s --after 0 --cooldown 8s
	open_connections 1 "DO GET_LOCK('leader', 1000)"
	await_saved trigger
	sql 'CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY)'
	open_connections 1 'LOCK TABLES shop.orders WRITE'
	wait_until table_is_locked
	open_connections 3 'SELECT * FROM shop.orders'
	await_log 'another stall; not saved unless it outlasts --cooldown'
	await_saved trigger 2
	assert_matches "$(<"$SAVED.txt")" 'metadata lock on shop.orders'
}

@test "the waits in a saved file do not count as recorded time, and a pattern that matches nothing is warned of" {
	start_target stalled
	start_service --keep 1 --after 0 --hz 50 --trigger 1:no_such_function --trigger 99:update_bal
	await_log '--trigger 1:no_such_function matches no function of stalled'
	kill -USR1 "$SERVICE_PID"
	await_saved signal
	refute_matches "$(<serve.log)" update_bal
	assert_matches "$(<"$SAVED.txt")" $'^stalled: 13 of [0-9]+ threads wait.*\nSIGUSR1 arrived\n'
	expect_status 0 stackpmp "$SAVED.pmp" -f json

	local recorded with_waits

	recorded=$(jq .total <<<"$output")
	with_waits=$(stackpmp why "$SAVED.pmp" -f json | jq '.total - (.threads | length)')
	assert_equal "$with_waits" "$recorded"
}

@test "diff compares the statements of two recordings, in threads" {
	mkdir server
	start_mariadb "$PWD/server"
	open_connections 1 'DO SLEEP(1000)'
	wait_until connections_are 1 "state = 'User sleep'"
	stackpmp record -q -p "$MARIADB_PID" --queries --duration 0.5 -k before.pmp >/dev/null
	stackpmp record -q -p "$MARIADB_PID" --duration 0.1 -k plain.pmp >/dev/null
	open_connections 1 'SELECT SLEEP(1001)'
	open_connections 2 'SELECT SLEEP(1002)'
	wait_until connections_are 4 "state = 'User sleep'"
	stackpmp record -q -p "$MARIADB_PID" --queries=raw --duration 1 -k after.pmp >/dev/null

	expect_status 0 stackpmp diff before.pmp after.pmp --queries --no-idle
	assert_matches "$output" $'statement, in threads\n +\\+(2\\.[89]|3\\.[01])[0-9] +0\\.00 +[0-9.]+  SELECT SLEEP\\(\\?\\)\n'
	assert_matches "$output" $'  statement\n.* 0\\.00% +[67][0-9]\\.[0-9]+%  SELECT SLEEP\\(\\?\\)'
	expect_status 0 stackpmp diff plain.pmp after.pmp
	assert_matches "$output" 'no-idle leaves them out.*samples of before, as without --queries'
	refute_matches "$output" SELECT
}
