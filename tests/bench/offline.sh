#!/bin/bash
# Summarizing 170 MB of gdb's text, as it prints it for a stalled MariaDB and for a program with
# debug information, and then ten times as much.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/e2e/helpers/mariadb.bash
source "$ROOT/tests/e2e/helpers/mariadb.bash"

SIZE=170000000

dump() {
	gdb -nx -batch -iex 'set debuginfod enabled off' -p "$1" -ex 'thread apply all bt' 2>/dev/null
	date +'TS %N.%s %F %T'
}

# usage: repeat COUNT FILE
repeat() {
	seq "$1" | sed "s/.*/$2/" | xargs cat
}

# Peak memory and CPU time of a command that reads the file `large` so many times from a pipe.
measure_piped() {
	repeat "$1" large | quietly /usr/bin/time -f 'peak_kb=%M user_s=%U system_s=%S' "${@:2}" -
	tail -n 1 stderr
}

# usage: compare_on TITLE   Reads the file `snapshot`.
compare_on() {
	local name megabytes

	repeat $((SIZE / $(stat -c %s snapshot))) snapshot >large
	megabytes=$(number %.0f "$(stat -c %s large) / 1e6")
	CONTENDERS=()
	contender stackpmp "$STACKPMP" large
	contender pt-pmp pt-pmp large
	forget_figures
	alternate 1 measure_memory # also warms the page cache
	alternate $((ROUNDS < 3 ? ROUNDS : 3)) measure_time
	table "$megabytes MB of gdb's text: $1" Tool Time "Time / stackpmp's" "Peak memory" Speed
	for name in "${CONTENDERS[@]}"; do
		time_and_memory "$name"
		row "$name" "${CELLS[@]}" \
			"$(number '%.0f MB/s' "$megabytes * 1000 / $(median "$name" wall_ms)")"
	done
}

show_growth() {
	local times cpu first=

	CONTENDERS=()
	contender stackpmp "$STACKPMP"
	table "The same text from a pipe" Input "CPU time" "CPU time / the first" "Peak memory"
	for times in 1 10; do
		forget_figures
		alternate $((ROUNDS < 3 ? ROUNDS : 3)) measure_piped "$times"
		cpu=$(number %f "$(median stackpmp user_s) + $(median stackpmp system_s)")
		first=${first:-$cpu}
		row "$((times * SIZE / 1000000)) MB" "$(number '%.2f s' "$cpu")" \
			"$(ratio "$cpu" "$first")" \
			"$(number '%.0f MB' "$(median stackpmp peak_kb) * 1024 / 1e6")"
	done
}

start_target stalled
dump "$TARGET_PID" >snapshot
stop_started
compare_on "arguments and source lines"

start_mariadb "$SCRATCH"
stall_on_metadata_lock 100 20
dump "$MARIADB_PID" >snapshot
stop_started
compare_on MariaDB
show_growth
