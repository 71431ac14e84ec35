#!/bin/bash
# The recorder's memory on a busy MariaDB, after a tenth of RECORD_SECONDS and after all of it.
# The recorder first forgets old stacks after 30 seconds, so a short run shows only the climb.
#
#   make bench PARTS=record-memory RECORD_SECONDS=600
: "${RECORD_SECONDS:=120}"
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/sysbench.bash
source "$ROOT/tests/bench/helpers/sysbench.bash"

# usage: status_kb PID FIELD
status_kb() {
	awk -v field="$2:" '$1 == field { print $2 }' "/proc/$1/status"
}

readers_kb() {
	local reader sum=0

	for reader in $(pgrep -P "$recorder"); do
		sum=$((sum + $(status_kb "$reader" RssAnon)))
	done
	echo "$sum"
}

start_sysbench_server
start_load
background "$STACKPMP" record -p "$TARGET_PID" -q -k samples.pmp >/dev/null
recorder=$!
table "The recorder's memory, MariaDB under sysbench at 49 Hz" \
	After Resident "Resident / first" "Of which heap" "Heap of the DWARF readers" File
elapsed=0
for seconds in $((RECORD_SECONDS / 10)) $((RECORD_SECONDS / 2)) "$RECORD_SECONDS"; do
	sleep $((seconds - elapsed))
	elapsed=$seconds resident=$(status_kb "$recorder" VmRSS)
	first=${first:-$resident}
	row "$seconds s" "$(number '%.1f MB' "$resident * 1024 / 1e6")" \
		"$(ratio "$resident" "$first")" \
		"$(number '%.1f MB' "$(status_kb "$recorder" RssAnon) * 1024 / 1e6")" \
		"$(number '%.1f MB' "$(readers_kb) * 1024 / 1e6")" \
		"$(number '%.0f kB' "$(stat -c %s samples.pmp) / 1000")"
done
kill -INT "$recorder"
wait "$recorder"
