#!/bin/bash
# What `stackpmp serve` costs beside a loaded MariaDB, with two triggers and a scrape of /metrics
# every 15 seconds. Its helper processes are counted too. Memory rises until the window is full,
# after about 350 seconds.
#
#   make bench PARTS=serve SERVE_SECONDS=120
: "${SERVE_SECONDS:=1200}"
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/sysbench.bash
source "$ROOT/tests/bench/helpers/sysbench.bash"

PARTS=8

# The service's folder in /proc, and its children's.
family() {
	local pid

	for pid in "$service" $(pgrep --parent "$service"); do
		echo "/proc/$pid"
	done
}

# Of those that live, by the scheduler's count, and of those that were waited for, in ticks.
cpu_seconds() {
	local folder

	{
		for folder in $(family); do
			awk '{ print $1 / 1e9 }' "$folder/schedstat" 2>/dev/null || true
		done
		awk -v hz="$(getconf CLK_TCK)" '{ print ($16 + $17) / hz }' "/proc/$service/stat"
	} | awk '{ sum += $1 } END { print sum }'
}

# usage: memory_kb FIELD
memory_kb() {
	local folder

	for folder in $(family); do
		cat "$folder/smaps_rollup" 2>/dev/null || true
	done | awk -v field="$1:" '$1 == field { sum += $2 } END { print sum }'
}

open_files() {
	find "/proc/$service/fd" -mindepth 1 | wc -l
}

scrape() {
	curl --silent --fail --unix-socket "$SCRATCH/http" --output metrics http://localhost/metrics
}

metric() {
	awk -v name="$1" '$1 == name { print $2 }' metrics
}

require_load() {
	has_ended "$LOAD_PID" || return 0
	echo "bench: the load ended early" >&2
	fail_with_load_log
}

# usage: observe_until SECONDS   Sets the peaks since the last call.
observe_until() {
	local now

	peak_kb=0 peak_heap_kb=0 peak_files=0
	while ((SECONDS < $1 || !peak_kb)); do
		sleep 5
		now=$(memory_kb Pss) && peak_kb=$((now > peak_kb ? now : peak_kb))
		now=$(memory_kb Pss_Anon) && peak_heap_kb=$((now > peak_heap_kb ? now : peak_heap_kb))
		now=$(open_files) && peak_files=$((now > peak_files ? now : peak_files))
		((++looks % 3)) || scrape
		require_load
	done
	scrape
}

start_sysbench_server
# One failed transaction among millions would end the load.
SYSBENCH+=(--mysql-ignore-errors=all)
start_load
background "$STACKPMP" serve -p "$TARGET_PID" --dir saved --listen "unix:$SCRATCH/http" \
	--trigger 1000:MDL_wait --trigger 1000:lock_wait 2>serve.log
service=$!
wait_until grep -q 'recording process' serve.log
SECONDS=0 looks=0
table "stackpmp serve at 19 Hz, MariaDB under sysbench with $CLIENTS clients" \
	Until "Share of a core" "Peak memory" "Peak heap" Window "Peak open files" "Lost so far"
spent=0 elapsed=0
for ((part = 1; part <= PARTS; part++)); do
	observe_until $((SERVE_SECONDS * part / PARTS))
	total=$(cpu_seconds)
	row "$SECONDS s" "$(number '%.2f%%' "100 * ($total - $spent) / ($SECONDS - $elapsed)")" \
		"$(number '%.1f MB' "$peak_kb * 1024 / 1e6")" \
		"$(number '%.1f MB' "$peak_heap_kb * 1024 / 1e6")" \
		"$(number '%.1f MB' "$(metric stackpmp_window_bytes) / 1e6")" \
		"$peak_files" "$(metric stackpmp_samples_lost_total)"
	spent=$total elapsed=$SECONDS
done
row All "$(number '%.2f%%' "100 * $spent / $elapsed")" "" "" "" "" ""
kill -INT "$service"
wait "$service"
# Such as a lowered rate, which would flatter the figures.
grep -vE 'listening on|recording process' serve.log >&2 || true
