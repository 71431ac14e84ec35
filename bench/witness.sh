#!/bin/bash
# A snapshot of 1,000 sleeping threads and a spinning one, as the target itself sees it.
# shellcheck source=bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"

# usage: witnessed BUILD COMMAND...
witnessed() {
	quietly "$TARGETS/$1" -r 1 -- "${@:2}"
	tail -n 1 stderr
}

witnessed_memory() {
	quietly "$TARGETS/$1" -r 1 -- "$PEAK_MEMORY" "${@:2}"
	grep -o 'peak_kb=[0-9]*' stderr
}

# usage: compare_on BUILD FLAGS
compare_on() {
	local name

	forget_figures
	alternate 1 witnessed_memory "$1" # also warms the page cache
	alternate "$ROUNDS" witnessed "$1"
	table "1,000 sleeping threads, built with $2" \
		Tool Time "Time / stackpmp's" "Peak memory" "Sleepers woken" EINTRs
	for name in "${CONTENDERS[@]}"; do
		time_and_memory "$name"
		row "$name" "${CELLS[@]}" "$(median "$name" woken)" "$(median "$name" eintr)"
	done
}

snapshot_contenders
compare_on witness.gcc-O2 -O2
compare_on witness.gcc-O2-fp "-O2 -fno-omit-frame-pointer"
