#!/bin/bash
# Recording: a busy MariaDB beside perf, and 1,000 sleeping threads. Environment: HZ (49).
: "${ROUNDS:=1}" "${LOAD_SECONDS:=15}" "${HZ:=49}"
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/sysbench.bash
source "$ROOT/tests/bench/helpers/sysbench.bash"

RECORD=("$STACKPMP" record -p '{}' --hz "$HZ" --duration "$LOAD_SECONDS")

server_cpu_ms() {
	awk -v hz="$(getconf CLK_TCK)" '{ print int(($14 + $15) * 1000 / hz) }' "/proc/$TARGET_PID/stat"
}

# usage: timed PREFIX COMMAND...
#
# The CPU time includes that of the command's children. In a shell of its own, because `time` also
# counts any other child that ends meanwhile, such as the load.
timed() (
	TIMEFORMAT='%3R %3U %3S'

	{ time quietly "${@:2}" 2>&3; } 3>&2 2>timing
	awk -v p="$1" '{ printf "%s_ms=%d %s_cpu_ms=%d\n", p, $1 * 1000, p, ($2 + $3) * 1000 }' timing
)

report_by_stackpmp() {
	timed report "$STACKPMP" samples.pmp
	# io_uring's workers have no user stack that could be whole or not.
	awk '/^ *[0-9]+ / && !/runs in the kernel only/ { all += $1; if (!/\[truncated\]|\[no stack/) whole += $1 }
	     END { print "whole=" 100 * whole / all }' stdout
	echo "bytes=$(stat -c %s samples.pmp)"
}

report_by_perf() {
	timed report perf script -i perf.data
	awk -v RS= '{ all++ } /clone3?\+|[ \t]_start\+/ { whole++ }
	     END { print "whole=" 100 * whole / all }' stdout
	echo "bytes=$(stat -c %s perf.data)"
}

commits() {
	sql "SHOW GLOBAL STATUS LIKE 'Com_commit'" | cut -f2
}

# The load has no end of its own, since perf can take seconds to start.
measure_recording() {
	local cpu_ms commits began_us sampled_us now_us

	rm -f samples.pmp perf.data
	start_load
	# shellcheck disable=SC2064 # this is a subshell, whose jobs nobody else ends
	trap "kill $LOAD_PID 2>/dev/null || true" EXIT
	commits=$(commits) cpu_ms=$(server_cpu_ms) began_us=${EPOCHREALTIME/./}
	timed record "$@"
	now_us=${EPOCHREALTIME/./}
	echo "server_cpu_ms=$(($(server_cpu_ms) - cpu_ms))"
	echo "tps=$((($(commits) - commits) * 1000000 / (now_us - began_us)))"
	kill "$LOAD_PID"

	# perf's start is not held against it; ours is.
	sampled_us=$((began_us + LOAD_SECONDS * 1000000))
	[[ ! -e perf.data ]] || sampled_us=$(date -r ended +%s%6N)
	echo "closing_ms=$(((now_us - sampled_us) / 1000))"
	if [[ -e perf.data ]]; then report_by_perf; else report_by_stackpmp; fi
}

# From the end of sampling until the report is written, by way of the file.
ready_ms() {
	number %.0f "$(median "$1" closing_ms) + $(median "$1" report_ms)"
}

compare_with_perf() {
	local name record=("${RECORD[@]}" -k samples.pmp)
	local peer="perf record --call-graph dwarf"

	contender "stackpmp record" "${record[@]}"
	contender "stackpmp record --mode cpu" "${record[@]}" --mode cpu
	contender "$peer" perf record -F "$HZ" --call-graph dwarf -o perf.data -p '{}' -- \
		sh -c "sleep $LOAD_SECONDS; : >ended"
	start_sysbench_server
	start_load 2
	finish_load >/dev/null # warms the server
	alternate "$ROUNDS" measure_recording
	table "MariaDB under sysbench, $CLIENTS clients, $LOAD_SECONDS s at $HZ Hz" \
		Tool "CPU / server's" Transactions/s "Whole stacks" File "perf's / this" \
		"Report ready after" "perf's / this"
	for name in "${CONTENDERS[@]}"; do
		row "$name" \
			"$(number %.2f%% "100 * $(median "$name" record_cpu_ms) / $(median "$name" server_cpu_ms)")" \
			"$(number %.0f "$(median "$name" tps)")" "$(number %.2f%% "$(median "$name" whole)")" \
			"$(number '%.0f kB' "$(median "$name" bytes) / 1000")" \
			"$(ratio "$(median "$peer" bytes)" "$(median "$name" bytes)")" \
			"$(ready_ms "$name") ms" "$(ratio "$(ready_ms "$peer")" "$(ready_ms "$name")")"
	done
	stop_started
}

# The witness's own CPU time must not count, so it runs a shell that times the recorder.
measure_sleepers() {
	export -f timed quietly
	# shellcheck disable=SC2016 # that shell expands it
	"$TARGETS/witness.gcc-O2" -r 1 -- bash -c 'timed record "$@"' bash "$@" 2>&1
}

record_sleepers() {
	local name="stackpmp record"

	CONTENDERS=() TARGET_PID=
	forget_figures
	contender "$name" "${RECORD[@]}" -k sleepers.pmp
	alternate "$ROUNDS" measure_sleepers
	table "1,000 sleeping threads and a spinning one, $LOAD_SECONDS s at $HZ Hz" \
		Tool "Share of a core, from start to exit" "Sleepers woken" EINTRs
	row "$name" \
		"$(number %.2f%% "100 * $(median "$name" record_cpu_ms) / $(median "$name" record_ms)")" \
		"$(median "$name" woken)" "$(median "$name" eintr)"
}

compare_with_perf
record_sleepers
