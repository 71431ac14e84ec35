#!/bin/bash
# What `stackpmp serve` costs its target: time at each context switch, MariaDB's throughput, and the
# kernel's descriptors and memory; and what --queries adds. A quarter of the error takes 16 times the
# ROUNDS. COSTS chooses among the tables.
: "${ROUNDS:=3}" "${LOAD_SECONDS:=1}" "${SLEEPERS:=10000}"
: "${COSTS:=switches throughput queries shares resources}"
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/sysbench.bash
source "$ROOT/tests/bench/helpers/sysbench.bash"

SERVE=("$STACKPMP" serve --dir saved -p)
BY_PERF="stackpmp serve, without BPF"
PEER="perf record -p"
PAIRS_A_ROUND=6

has_perf_event() {
	find "/proc/$1/fd" -lname '*perf_event*' | grep -q .
}

# usage: beside MEASURE COMMAND...   The first names are looked up a second after the start.
beside() {
	if [[ $2 == true ]]; then
		"$1"
		return
	fi
	"${@:2}" >tool.log 2>&1 &
	TOOL_PID=$!
	wait_until has_perf_event "$TOOL_PID"
	[[ $2 == perf ]] || wait_until grep -q 'recording process' tool.log
	sleep 1.5
	"$1"
	kill "$TOOL_PID"
	wait "$TOOL_PID" || true
}

# The target's time on a CPU, and how often it got one.
scheduler_totals() {
	cat "/proc/$TARGET_PID"/task/*/schedstat | awk '{ ns += $1; runs += $3 } END { printf "%.0f %.0f", ns, runs }'
}

measure_switches() {
	local before

	before=$(scheduler_totals)
	sleep "$LOAD_SECONDS"
	echo "$before $(scheduler_totals)" | awk '{ print "switch_ns=" ($3 - $1) / ($4 - $2) }'
}

added_ns() {
	number %.0f "$(median "$1" switch_ns) - $(median none switch_ns)"
}

serve_contenders() {
	CONTENDERS=()
	forget_figures
	contender none true
	contender "stackpmp serve" "${SERVE[@]}" '{}'
	contender "$BY_PERF" "$TARGETS/without_bpf" "${SERVE[@]}" '{}'
}

compare_switches() {
	local name

	start_target --awake 2 ping_pong
	taskset --all-tasks --cpu-list --pid \
		"$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" "$TARGET_PID" >/dev/null
	serve_contenders
	contender "$PEER" perf record -F 19 -o perf.data -p '{}'
	alternate "$ROUNDS" beside measure_switches
	table "Two threads that wake each other on one CPU, sampled at 19 Hz" \
		Tool "A switch, with its read and write" Added "Added / perf's"
	for name in "${CONTENDERS[@]}"; do
		row "$name" "$(number '%.0f ns' "$(median "$name" switch_ns)")" "$(added_ns "$name") ns" \
			"$(ratio "$(added_ns "$name")" "$(added_ns "$PEER")")"
	done
	stop_started
}

selects_and_time() {
	echo "$(sql "SHOW GLOBAL STATUS LIKE 'Com_select'" | cut -f2) $EPOCHREALTIME"
}

selects_a_second() {
	local before

	before=$(selects_and_time)
	sleep "$LOAD_SECONDS"
	echo "$before $(selects_and_time)" | awk '{ print ($3 - $1) / ($4 - $2) }'
}

alone() {
	selects_a_second
}

under_serve() {
	beside selects_a_second "${SERVE[@]}" "$TARGET_PID" "$@"
}

under_queries() {
	under_serve --queries
}

start_selects() {
	SCRATCH=$(mktemp -d -p "$SCRATCH") start_sysbench_server
	SYSBENCH[1]=oltp_point_select
	start_load
}

# usage: compare_selects BASE OTHER BASE_TITLE OTHER_TITLE
#
# Each measurement of the other kind is set against the mean of those just before and after it.
compare_selects() {
	local pair before under after

	start_selects
	"$2" >/dev/null # warms the server and our cache
	after=$("$1")
	for ((pair = 0; pair < ROUNDS * PAIRS_A_ROUND; pair++)); do
		before=$after
		under=$("$2")
		after=$("$1")
		echo "$before $under $after"
	done >rates
	table "MariaDB's point selects, $CLIENTS clients, in turns of $LOAD_SECONDS s" \
		Turns "Selects/s $3" "$4" Kept "Two standard errors"
	awk '{ alone += ($1 + $3) / 2; under += $2; kept = 2 * $2 / ($1 + $3); sum += kept; squares += kept ^ 2 }
	     END { printf "| %d | %.0f | %.0f | %.3f | %.3f |\n", NR, alone / NR, under / NR, sum / NR,
			2 * sqrt((squares - sum ^ 2 / NR) / (NR - 1) / NR) }' rates
	stop_started
}

compare_throughput() {
	compare_selects alone under_serve alone "Under stackpmp serve"
}

compare_queries() {
	compare_selects under_serve under_queries "under stackpmp serve" "With --queries"
}

# In nanoseconds: the CPU time of the tool's BPF programs, of the tool, and of the server.
cpu_totals() {
	cat "/proc/$TOOL_PID"/fdinfo/* 2>/dev/null | awk '$1 == "run_time_ns:" { ns += $2 } END { printf "%.0f ", ns }'
	echo "$(cut -d' ' -f1 "/proc/$TOOL_PID/schedstat") $(scheduler_totals | cut -d' ' -f1)"
}

measure_shares() {
	local before

	before=$(cpu_totals)
	sleep $((3 * LOAD_SECONDS))
	echo "$before $(cpu_totals)" |
		awk '{ print "bpf=" 100 * ($4 - $1) / ($6 - $3), "tool=" 100 * ($5 - $2) / ($6 - $3) }'
}

# Throughput is too noisy to show a cost of one part in a hundred, and CPU time is not.
compare_shares() {
	local name

	start_selects
	background "$ROOT/build/tests/bench/time_bpf"
	CONTENDERS=()
	forget_figures
	contender "stackpmp serve" "${SERVE[@]}" '{}'
	contender "With --queries" "${SERVE[@]}" '{}' --queries
	alternate "$ROUNDS" beside measure_shares
	table "CPU time under MariaDB's point selects, as a share of the server's" \
		Tool "BPF programs" "The tool itself"
	for name in "${CONTENDERS[@]}"; do
		row "$name" "$(number %.2f%% "$(median "$name" bpf)")" "$(number %.2f%% "$(median "$name" tool)")"
	done
	stop_started
}

# The whole host's, but for the pages of rings.
kernel_kb() {
	awk '/^(SUnreclaim|VmallocUsed|Percpu):/ { sum += $2 } END { print sum }' /proc/meminfo
}

# BPF's ring is mapped twice over.
ring_kb() {
	awk '/^[0-9a-f]+-/ { share = /perf_event/ ? 1 : /bpf-map/ ? 0.5 : 0 }
	     $1 == "Size:" { sum += share * $2 } END { print int(sum) }' "/proc/$TOOL_PID/smaps"
}

count_resources() {
	echo "descriptors=$(find "/proc/$TOOL_PID/fd" -mindepth 1 | wc -l)"
	echo "kernel_kb=$(($(kernel_kb) - KERNEL_KB_BEFORE + $(ring_kb)))"
	grep -q 'have no stack' tool.log && echo "polls=1" || echo "polls=0"
}

# The kernel takes a moment to free what the last tool held.
measure_resources() {
	sleep 1
	KERNEL_KB_BEFORE=$(kernel_kb)
	beside count_resources "$@"
}

compare_resources() {
	local sleepers name

	table "What serve holds of the kernel's, on $(getconf _NPROCESSORS_ONLN) CPUs" \
		Tool Threads Descriptors "Kernel memory"
	for sleepers in 98 $((SLEEPERS - 2)); do
		start_target --awake 2 ping_pong "$sleepers"
		serve_contenders
		CONTENDERS=("${CONTENDERS[@]:1}")
		alternate 1 measure_resources
		for name in "${CONTENDERS[@]}"; do
			if (($(median "$name" polls))); then
				row "$name" $((sleepers + 2)) "more than ulimit -n allows" -
			else
				row "$name" $((sleepers + 2)) "$(median "$name" descriptors)" \
					"$(number '%.0f MB' "$(median "$name" kernel_kb) * 1024 / 1e6")"
			fi
		done
		stop_started
	done
}

for cost in $COSTS; do
	"compare_$cost"
done
