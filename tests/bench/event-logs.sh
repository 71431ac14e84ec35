#!/bin/bash
# Converting event logs of a quarter of a million and a million lines. Time should grow with the
# size, and memory stay under 200 MB.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"

SIZES=(250000 1000000)
export TMPDIR=$SCRATCH

# Each prints a log of as many lines as its argument says.

# 4 runs of each task, 16 cores, and far from the order of time.
doris_log() {
	awk -v lines="$1" 'BEGIN {
		for (i = 0; i < lines; i++) {
			n = i * 7919 % lines
			printf "4811-%d|task%d(-1SCAN_OPERATOR)|%d|1401002003%05d|%d|%d|1\n",
				n / 200, n % 50, n % 16, n % 16, 5000000 + 10 * n, 5000020 + 10 * n + n % 100
		}
	}'
}

ruby_log() {
	awk -v lines="$1" 'BEGIN {
		split("gc__enter gc__mark__begin gc__mark_stacked_objects gc__mark__end " \
		      "gc__sweep__begin gc__sweep_page gc__sweep__end gc__exit gc__obj_new " \
		      "gc__obj_free", probes)
		split(",1;;,30;;;,40,1,100,7;;,1;,65536,2085;,65536,5", args, ";")
		for (i = 0; i < lines; i++)
			printf "%s,700,%d,9%09d%s\n", probes[i % 10 + 1], 701 + int(i / 10) % 4,
				900 * i + i * i % 700, args[i % 10 + 1]
	}'
}

# Nothing but intra-process messages, which give the most output for a line.
ros2_log() {
	awk -v lines="$1" 'function event(name, fields) {
		printf "[1700000000.%09d] box ros2:%s: { cpu_id = 1 }, ", 900 * count++, name
		printf "{ vpid = 50, vtid = 51, procname = \"cam\" }, { %s }\n", fields
	}
	BEGIN {
		for (i = 0; count < lines; i++) {
			slot = "buffer = 0xB" i % 8 ", index = " int(i / 8) % 10
			event("rclcpp_intra_publish", "publisher_handle = 0x20, message = 0x" i)
			event("rclcpp_ring_buffer_enqueue", slot ", size = 1, overwritten = 0")
			event("rclcpp_ring_buffer_dequeue", slot ", size = 0")
			event("callback_start", "callback = 0xC" i % 8 ", is_intra_process = 1")
			event("callback_end", "callback = 0xC" i % 8)
		}
	}'
}

measure_use() {
	quietly /usr/bin/time -f 'peak_kb=%M user_s=%U system_s=%S' "$@"
	tail -n 1 stderr
}

cpu_seconds() {
	number %f "$(median "$1" user_s) + $(median "$1" system_s)"
}

# usage: convert TITLE OPTION...   Reads the files log-SIZE.
convert() {
	local size small large

	CONTENDERS=()
	for size in "${SIZES[@]}"; do
		contender "$size" "$STACKPMP" "log-$size" "${@:2}"
	done
	forget_figures
	alternate $((ROUNDS < 3 ? ROUNDS : 3)) measure_use
	small=$(cpu_seconds "${SIZES[0]}") large=$(cpu_seconds "${SIZES[1]}")
	row "$1" "$(number '%.2f s' "$small")" "$(number '%.2f s' "$large")" \
		"$(ratio "$large" "$small")" \
		"$(number '%.0f MB' "$(median "${SIZES[1]}" peak_kb) * 1024 / 1e6")"
}

table "Event logs" Conversion "CPU time, 250,000 lines" "CPU time, 1,000,000" "Ratio (4 is linear)" \
	"Peak memory, 1,000,000"
for kind in Doris Ruby ROS2; do
	for size in "${SIZES[@]}"; do
		"${kind,,}_log" "$size" >"log-$size"
	done
	convert "$kind to the text report"
	convert "$kind to .perfetto.json.gz" -o out.perfetto.json.gz
done
