#!/usr/bin/env bats
# `stackpmp top`, in tmux and into a pipe. Each test has a tmux server of its own.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; the shell in tmux expands variables

load helpers/common
load helpers/mariadb
load helpers/stalls
needs_own_pids

setup() {
	require_ptrace
	common_setup
}

teardown() {
	[[ ! -S tmux.socket ]] || terminal kill-server || true
	common_teardown
}

terminal() {
	LC_ALL=C.UTF-8 tmux -S tmux.socket -f /dev/null "$@" 3>&-
}

press() {
	terminal send-keys "$@"
}

screen() {
	terminal capture-pane -p "$@"
}

shows() {
	[[ $(screen) =~ $1 ]]
}

lacks() {
	! shows "$1"
}

await() {
	wait_until shows "$1" || fail "$(screen)"
}

await_none() {
	wait_until lacks "$1" || fail "$(screen)"
}

# usage: [VARIABLES='NAME=VALUE...'] start_top ARG...
#
# Runs it at 80x24, in a shell that does not touch the terminal's modes. Sets TOP_PID.
start_top() {
	cat >session <<END
stty -g >modes-before
echo earlier output
trap : INT
sh -c 'echo \$\$ >pid && exec env ${VARIABLES:-} "$STACKPMP" top $*'
echo "status \$?"
exec sleep 1000
END
	rm -f pid
	terminal new-session -d -x 80 -y 24 'sh session'
	await 'q:quit|status [0-9]'
	TOP_PID=$(<pid)
}

terminal_is_restored() {
	[[ $(stty -g -F "$(terminal display -p '#{pane_tty}')") == "$(<modes-before)" &&
		$(terminal display -p '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}') == '0 1 0' ]] &&
		shows 'earlier output'
}

# The first verdict comes some seconds after the start, and a key takes a moment to show.
step_forward_to() {
	shows "$1" || { press Right && sleep 0.5 && shows "$1"; }
}

# usage: select_row REGEX   Moves down by one, or starts again from the last row.
select_row() {
	local selected=$'\n>[^\n]*'

	if shows "$selected"$'\n\n'; then press -N 9 Up; else press Down; fi
	sleep 1
	shows "$selected$1"
}

has_line_count() {
	[[ $(screen | grep -n q:quit) == "$1":* ]]
}

@test "a metadata lock stall: the verdict, statements, their stacks, blockers and a saved file" {
	start_mariadb "$PWD"
	create_shop
	stall_behind_alter
	start_top -p "$MARIADB_PID" --queries --dir saved
	await "21 of 27 connections wait, all behind connection $BLOCKER"
	await '> +20\.00 +- +- +100% +- +- +SELECT total FROM shop.orders WHERE'
	await 'L lock 2[12]\.0'
	# A background thread that waits too may come before it.
	wait_until select_row ALTER
	press Enter
	await $'ALTER TABLE shop.orders MODIFY note VARCHAR\\(\\?\\)\n.*MDL_context::upgrade_shared_lock'
	press 4
	await "KILL $BLOCKER"
	press w
	await 'saved saved/stackpmp-.*-top\.pmp'
	expect_status 0 stackpmp why saved/*.pmp
	assert_matches "${lines[0]}" "all behind connection $BLOCKER"
	expect_status 0 stackpmp saved/*.pmp -f statements
	assert_matches "${lines[2]}" '100% +- +- +SELECT total FROM shop.orders WHERE note = \?$'

	press 1
	sleep 3
	sql "KILL $BLOCKER"
	await_none 'all behind'
	press -N 300 Left
	await 'PAUSED'
	wait_until step_forward_to "all behind connection $BLOCKER"
	shows PAUSED
}

@test "keys choose, filter, sort and pause, it follows a resize, and it outlasts its target" {
	start_target --awake 2 duty 2 0 20000
	start_top -p "$TARGET_PID"
	await '% +sleep_for'
	await '[%-] +burn'
	press s
	await $'by cpu\n[^\n]*function\n>[^\n]* burn\n'
	press / S L E x BSpace Enter
	await_none burn
	await $'/SLE\n.*>[^\n]* sleep_for\n'
	press Escape
	await burn
	press Tab
	await "\\[3 threads\\].* [0-9]+ duty"
	press p
	await 'PAUSED -[1-9]'
	press p
	await_none PAUSED
	assert_matches "$(screen -e)" $'\e\\[3[0-7]m'

	terminal resize-window -x 120 -y 40
	wait_until has_line_count 40
	await '-{90}'
	terminal resize-window -x 10 -y 2
	press 1
	terminal resize-window -x 80 -y 24
	await 'No SQL is read without --queries'
	wait_until has_line_count 24

	kill -KILL "$TARGET_PID"
	await EXITED
	press 2
	await '% +sleep_for'
	press q
	await 'status 0'
	terminal_is_restored
}

@test "the terminal is restored after Ctrl-C, SIGTERM and SIGKILL" {
	local ending

	start_target lock_scenes chain
	for ending in C-c TERM KILL; do
		start_top -p "$TARGET_PID"
		run ! terminal_is_restored
		if [[ $ending == C-c ]]; then press C-c; else kill "-$ending" "$TOP_PID"; fi
		wait_until terminal_is_restored
		terminal kill-server
		rm -f tmux.socket
	done
}

@test "it ends when its terminal does" {
	start_target lock_scenes chain
	start_top -p "$TARGET_PID"
	terminal kill-server
	wait_until has_ended "$TOP_PID"
}

@test "NO_COLOR is honoured" {
	start_target lock_scenes chain
	VARIABLES=NO_COLOR=1 start_top -p "$TARGET_PID"
	await '\| +L+'
	refute_matches "$(screen -e)" $'\e\\[3[0-7]m'
}

@test "it needs no colour, no UTF-8 and no description of the terminal" {
	start_target lock_scenes chain
	# terminfo leaks what it made for a terminal that it lacks.
	export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
	VARIABLES='TERM=unheard-of LC_ALL=C' start_top -p "$TARGET_PID" --table blockers
	await 'terminfo lacks TERM=unheard-of'
	await 'hold_forever.*` '
	await '\| +L+'
	refute_matches "$(screen -e)" $'\e\\[3[0-7]m'
}

@test "into a pipe it prints plain frames, in which a thread's name is text" {
	cp "$TARGETS/lock_scenes" $'odd\e[2Jname'
	start_target ./$'odd\e[2Jname' deadlock2
	COLUMNS=80 expect_status 0 stackpmp top -p "$TARGET_PID" --table threads -i 2
	assert_equal "$(grep -cF "odd\\x1b[2Jname $TARGET_PID  " <<<"$output")" 2
	assert_matches "$output" 'L lock 3\.0'
	refute_matches "$output" $'\e|q:quit|[^\n]{81}'
}

@test "wrong usage and a missing process are refused" {
	expect_status 2 stackpmp top -p $$ --table sql
	assert_matches "$stderr" 'choose among statements, functions, threads, blockers'
	expect_status 2 stackpmp top -p $$ --table statements
	assert_matches "$stderr" 'needs --queries'
	expect_status 1 stackpmp top -p 4194303
	assert_matches "$stderr" 'no such process'
}
