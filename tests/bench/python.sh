#!/bin/bash
# Snapshots and recordings of 200 Python threads, beside py-spy.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"

: "${PYTHON:=/usr/bin/python3}" "${RECORD_SECONDS:=2}"
HZ=100
SCRIPTS=$ROOT/tests/targets/python
PY_SPY=$("$ROOT/tests/scripts/install-servers" --where py-spy-0.4)/bin/py-spy

# usage: require_frames FILE
require_frames() {
	grep -q 'recurse.*\.py:[0-9]' "$1" || {
		echo "bench: $1 has no Python frames" >&2
		return 1
	}
}

measure_snapshot() {
	run_counts "$TARGET_PID" >before
	measure_time "$@"
	require_frames stdout
	wait_until at_most_awake "$TARGET_PID" 0
	echo "woken=$(run_counts "$TARGET_PID" | paste before - | awk '$1 != $2' | wc -l)"
}

contender stackpmp "$STACKPMP" -p '{}'
contender 'py-spy dump --native' "$PY_SPY" dump --native --pid '{}'
start_target "$PYTHON" -BS "$SCRIPTS/serving.py" asleep
alternate "$ROUNDS" measure_snapshot
table "Python: a snapshot of 200 threads, cold" Command Time "Time / py-spy's" "Threads woken"
for name in "${CONTENDERS[@]}"; do
	row "\`$name\`" "$(number '%.1f ms' "$(median "$name" wall_ms)")" \
		"$(ratio "$(median "$name" wall_ms)" "$(median "${CONTENDERS[1]}" wall_ms)")" \
		"$(median "$name" woken)"
done
stop_started

# The target prints a line for each round of its work.
measure_recording() {
	local TIMEFORMAT='%3U %3S' start=${EPOCHREALTIME/./} before user system

	before=$(wc -l <"$TARGET_LOG")
	{ time quietly "$@"; } 2>cpu
	echo "rate=$((($(wc -l <"$TARGET_LOG") - before) * 1000000000 / (${EPOCHREALTIME/./} - start)))e-3"
	read -r user system <cpu
	echo "cpu_ms=$((10#${user/./} + 10#${system/./}))"
	[[ $1 == sleep ]] || require_frames stacks
	rm -f stacks
}

forget_figures
CONTENDERS=()
contender nothing sleep "$RECORD_SECONDS"
contender 'stackpmp record' "$STACKPMP" record -p '{}' --hz "$HZ" --duration "$RECORD_SECONDS" -o stacks
contender 'py-spy record --nonblocking' "$PY_SPY" record --nonblocking --idle --pid '{}' --rate "$HZ" \
	--duration "$RECORD_SECONDS" --format raw --output stacks
start_target --awake 20 "$PYTHON" -BS "$SCRIPTS/serving.py"
alternate "$ROUNDS" measure_recording
table "Python: recording 200 threads, of which one computes and 20 nap, at $HZ Hz for $RECORD_SECONDS s" \
	Profiler "Target's rounds a second" "Of those with nothing" "Profiler's CPU time"
for name in "${CONTENDERS[@]}"; do
	row "$name" "$(number %.1f "$(median "$name" rate)")" \
		"$(ratio "$(median "$name" rate)" "$(median nothing rate)")" \
		"$(number '%.0f ms' "$(median "$name" cpu_ms)")"
done
