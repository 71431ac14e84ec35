#!/bin/bash
# How long a snapshot holds up a running thread.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"

: "${RUNS:=41}"

witness_figure() {
	tail -n 1 stderr | grep -oP "\b$1=\K[0-9.]+"
}

# The longest gap in the thread's clock, and the gap that the machine causes by itself while
# `sleep` takes as long as the command.
measure_stall() {
	local witness=("$TARGETS/witness.gcc-O2" -n 0 -r "$RUNS" --) stall_us wall_ms

	quietly "${witness[@]}" "$@"
	stall_us=$(witness_figure stall_us)
	wall_ms=$(witness_figure wall_ms)
	quietly "${witness[@]}" sleep "${wall_ms}e-3"
	echo "stall_us=$stall_us noise_us=$(witness_figure stall_us)"
}

net_stall() {
	local net

	net="$(median "$1" stall_us) - $(median "$1" noise_us)"
	number %.0f "$net > 0 ? $net : 0"
}

snapshot_contenders
alternate $(((ROUNDS + 2) / 3)) measure_stall
# Both eu-stacks stop a thread alike, but in the second that -s -m takes, noise can exceed its stop.
table "The longest stall of a running thread (median of $RUNS snapshots)" \
	Tool Stall Noise "Stall less noise" "That / eu-stack -q's"
for name in "${CONTENDERS[@]}"; do
	row "$name" "$(median "$name" stall_us) us" "$(median "$name" noise_us) us" \
		"$(net_stall "$name") us" "$(ratio "$(net_stall "$name")" "$(net_stall "eu-stack -q (no names)")")"
done
