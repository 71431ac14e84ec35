#!/bin/bash
# What a snapshot a second costs a busy MariaDB's clients.
: "${ROUNDS:=3}"
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/warm.bash
source "$ROOT/tests/bench/helpers/warm.bash"
# shellcheck source=tests/bench/helpers/sysbench.bash
source "$ROOT/tests/bench/helpers/sysbench.bash"

# Starts the tool anew each second, or, if it takes longer, as soon as it is done.
measure_each_second() {
	local next end left snapshots=0

	start_load "$LOAD_SECONDS"
	next=${EPOCHREALTIME/./}
	end=$((next + LOAD_SECONDS * 1000000))
	while ((next < end && ${EPOCHREALTIME/./} < end)); do
		quietly "$@"
		snapshots=$((snapshots + 1)) next=$((next + 1000000))
		left=$((next - ${EPOCHREALTIME/./}))
		((left <= 0)) || sleep "${left}e-6"
	done
	finish_load
	echo "snapshots=$snapshots"
}

measure_memory_under_load() {
	start_load
	measure_memory "$@"
	kill "$LOAD_PID"
	wait "$LOAD_PID" || true
}

contender none true
snapshot_contenders
start_sysbench_server
measure_load true >/dev/null # warms the server

warm measure_memory_under_load "$STACKPMP" -p "$TARGET_PID" >/dev/null # fills the cache
alternate 1 warm measure_memory_under_load
alternate "$ROUNDS" warm measure_each_second
table "MariaDB under sysbench, $CLIENTS clients, a snapshot a second for $LOAD_SECONDS s" \
	Tool Snapshots Transactions/s "Throughput / none's" "99th percentile" "Worst latency" \
	"Worst / none's" "Peak memory"
for name in "${CONTENDERS[@]}"; do
	row "$name" "$(if [[ $name == none ]]; then echo 0; else median "$name" snapshots; fi)" \
		"$(number %.0f "$(median "$name" tps)")" \
		"$(ratio "$(median "$name" tps)" "$(median none tps)")" \
		"$(number '%.0f ms' "$(median "$name" p99_ms)")" \
		"$(number '%.0f ms' "$(median "$name" max_ms)")" \
		"$(ratio "$(median "$name" max_ms)" "$(median none max_ms)")" \
		"$(number '%.0f MB' "$(median "$name" peak_kb) * 1024 / 1e6")"
done
