#!/bin/bash
# A snapshot of many sleeping threads and a spinning one, as the target itself sees it.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/warm.bash
source "$ROOT/tests/bench/helpers/warm.bash"

# usage: witnessed BUILD SLEEPERS COMMAND...
witnessed() {
	quietly "$TARGETS/$1" -n "$2" -r 1 -- "${@:3}"
	tail -n 1 stderr
}

witnessed_memory() {
	quietly "$TARGETS/$1" -n "$2" -r 1 -- "$PEAK_MEMORY" "${@:3}"
	grep -o 'peak_kb=[0-9]*' stderr
}

# usage: compare_on BUILD FLAGS
compare_on() {
	local name

	warm witnessed "$1" 8 "$STACKPMP" -p '{}' >/dev/null
	forget_figures
	alternate 1 warm witnessed_memory "$1" 1000 # also warms the page cache
	alternate "$ROUNDS" warm witnessed "$1" 1000
	time_table "1,000 sleeping threads, built with $2" "Sleepers woken" EINTRs
	for name in "${CONTENDERS[@]}"; do
		time_row "$name" "$(median "$name" woken)" "$(median "$name" eintr)"
	done
}

# Here a contender is a number of sleepers.
compare_sizes() {
	local sleepers

	CONTENDERS=()
	forget_figures
	for sleepers in 1000 10000; do
		contender "$sleepers" "$TARGETS/witness.gcc-O2" -n "$sleepers" -r 3 --
	done
	alternate 1 warm measure_size "$PEAK_MEMORY"
	alternate "$ROUNDS" warm measure_size ""
	table "stackpmp on ten times the threads" Sleepers Time "Time / that for 1,000" "Peak memory"
	for sleepers in "${CONTENDERS[@]}"; do
		time_and_memory "$sleepers"
		row "$sleepers" "${CELLS[@]}"
	done
}

# usage: measure_size WRAPPER WITNESS...   With a wrapper it gives the memory, and else the time.
measure_size() {
	quietly "${@:2}" ${1:+"$1"} "$STACKPMP" -p '{}'
	if [[ $1 ]]; then grep -o 'peak_kb=[0-9]*' stderr; else tail -n 1 stderr; fi
}

warm_contenders
compare_on witness.gcc-O2 -O2
compare_on witness.gcc-O2-fp "-O2 -fno-omit-frame-pointer"
compare_sizes
