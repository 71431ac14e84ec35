#!/bin/bash
# What a traced call costs, and how soon tracing begins, beside bpftrace.
: "${ROUNDS:=3}" "${CALLS:=50000}"
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/e2e/helpers/mariadb.bash
source "$ROOT/tests/e2e/helpers/mariadb.bash"

# The same work as ours: pair, time, and keep a histogram. bpftrace says "Attaching" before it
# does, but prints what a probe gives only afterwards.
pairing_program() {
	printf '%s ' "$1 { @start[tid] = nsecs }" \
		"$2 /@start[tid]/ { @ns = hist(nsecs - @start[tid]); delete(@start[tid]) }" \
		'interval:ms:100 { print("tracing") }'
}

rounds_played() {
	(($(grep -c '^round ' "$TARGET_LOG") >= $1))
}

play_round() {
	local played

	played=$(grep -c '^round ' "$TARGET_LOG") || true
	kill -USR1 "$TARGET_PID"
	wait_until rounds_played $((played + 1))
	tail -n 1 "$TARGET_LOG" | cut -d' ' -f3
}

measure_call() {
	: >log
	background "$@" >>log 2>&1
	trap stop_started EXIT
	STARTED=("$!")
	wait_until grep -q '^tracing' log
	echo "call_ns=$(play_round)"
	kill -INT "$!"
	wait_until has_ended "$!"
}

# usage: compare_calls DESCRIPTION SHAPE PROBE BPFTRACE_ENTRY BPFTRACE_EXIT
compare_calls() {
	CONTENDERS=()
	forget_figures
	contender stackpmp "$STACKPMP" trace -p '{}' "$3"
	contender bpftrace bpftrace -B line -p '{}' -e "$(pairing_program "$4" "$5")"
	start_target ./call_loop "$2" "$CALLS"
	alternate "$ROUNDS" measure_call
	row "$1" "$(median stackpmp call_ns) ns" "$(median bpftrace call_ns) ns" \
		"$(ratio "$(median bpftrace call_ns)" "$(median stackpmp call_ns)")"
	stop_started
}

compare_function() {
	compare_calls "$1" "$2" "$2" "uprobe:./call_loop:$2" "uretprobe:./call_loop:$2"
}

# Each tool tells when the first call that it saw began.
measure_start() {
	local start_us=${EPOCHREALTIME/./} first_us

	quietly "$@"
	if [[ $1 == bpftrace ]]; then
		first_us=$(grep -m 1 -oP '^first \K\d+' stdout)
	else
		first_us=$(grep -oP '"start_ns":"\K\d+(?=\d{3}")' stdout)
	fi
	echo "first_ms=$((first_us - start_us))e-3"
}

# usage: compare_start DESCRIPTION FUNCTION SYMBOL
compare_start() {
	local place
	local finish='/@start[tid]/ { printf("first %s\n", strftime("%s%f", @start[tid])); exit() }'

	place=$(readlink "/proc/$TARGET_PID/exe"):$3
	CONTENDERS=()
	forget_figures
	contender stackpmp "$STACKPMP" trace -p '{}' "$2" --duration 100ms -f perfetto
	contender bpftrace bpftrace -p '{}' -e "uprobe:$place { @start[tid] = nsecs } uretprobe:$place $finish"
	alternate $((2 * ROUNDS + 1)) measure_start
	row "$1" "$(number '%.0f ms' "$(median stackpmp first_ms)")" \
		"$(number '%.0f ms' "$(median bpftrace first_ms)")" \
		"$(ratio "$(median bpftrace first_ms)" "$(median stackpmp first_ms)")"
	stop_started
}

start_busy_mariadb() {
	mkdir server
	cp "$(PATH=$PATH:/usr/sbin command -v mariadbd)" .
	PATH=$SCRATCH:$PATH start_mariadb "$SCRATCH/server"
	TARGET_PID=$MARIADB_PID
	background mariadb --no-defaults --socket="$MARIADB_DIR/socket" --user=root \
		< <(yes 'DO SLEEP(0.001);') >/dev/null 2>&1
}

# bpftrace probes every process that runs a file, so each target is a copy.
cp "$TARGETS/call_loop" .
table "The target's CPU time for each traced call" Function stackpmp bpftrace "bpftrace / stackpmp"
compare_function "With the stack protector's check, as in a server" guarded
compare_function "A leaf" inner
compare_function "Begins with a test, ends in a call" tests_first
compare_function "Begins with a push, ends in a call" ends_in_call
compare_calls "Two USDT probes" fires_usdt usdt:begin..end usdt:./call_loop:begin usdt:./call_loop:end

table "From the start of the command to the first event" Target stackpmp bpftrace \
	"bpftrace / stackpmp"
start_busy_mariadb
compare_start "MariaDB" dispatch_command "$(nm -D mariadbd | grep -oP '_Z16dispatch_command\S*')"
start_target ./call_loop guarded 1000000000000
kill -USR1 "$TARGET_PID"
compare_start "A small program" guarded guarded
