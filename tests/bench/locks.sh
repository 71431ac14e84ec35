#!/bin/bash
# What `locks --watch` and `locks --hold` cost a busy MariaDB, beside a bpftrace script. Needs root.
: "${ROUNDS:=3}"
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/sysbench.bash
source "$ROOT/tests/bench/helpers/sysbench.bash"

# A copy of its own, so that no probe touches another process.
LIBC=$SCRATCH/libc/libc.so.6
mkdir libc
cp "$(ldd "$STACKPMP" | awk '$1 == "libc.so.6" { print $3 }')" "$LIBC"

# usage: probes FUNCTION...
probes() {
	local IFS=,

	echo "${*/#/uprobe:$LIBC:pthread_}"
}

# Time held by stack, from the functions that --hold probes. It does a little less than --hold: it
# counts waiting as holding, and its stacks end at the first function without a frame pointer.
cat >holds.bt <<END
$(probes mutex_{,try,timed,clock}lock rwlock_{,try,timed,clock}{rd,wr}lock) {
	@since[tid, arg0] = nsecs;
	@taken_at[tid, arg0] = ustack;
}
$(probes {mutex,rwlock}_unlock) /@since[tid, arg0]/ {
	@held_ns[@taken_at[tid, arg0]] = sum(nsecs - @since[tid, arg0]);
	delete(@since[tid, arg0]);
	delete(@taken_at[tid, arg0]);
}
$(probes cond_{,timed,clock}wait) /@since[tid, arg1]/ {
	@held_ns[@taken_at[tid, arg1]] = sum(nsecs - @since[tid, arg1]);
	@since[tid, arg1] = nsecs;
	@taken_at[tid, arg1] = ustack;
}
interval:ms:100 /!@began/ { @began = 1; printf("watching\n"); }
END

is_watching() {
	grep -qs '^watching' tool.out tool.err
}

TICK_US=$((1000000 / $(getconf CLK_TCK)))

cpu_ticks() {
	awk '{ print $14 + $15 }' "/proc/$1/stat"
}

# The load comes first, because stackpmp times its BPF programs in its first second.
measure_beside() {
	local tool transactions start ticks server_ticks

	if [[ $1 != true ]]; then
		rm -f tool.out tool.err
		background "$@" >tool.out 2>tool.err </dev/null
		tool=$!
		trap stop_started EXIT
		wait_until is_watching || { cat tool.err >&2 && false; }
		ticks=$(cpu_ticks "$tool")
	fi
	transactions=$(commits) start=${EPOCHREALTIME/./} server_ticks=$(cpu_ticks "$TARGET_PID")
	sleep "$LOAD_SECONDS"
	transactions=$(($(commits) - transactions))
	echo "tps=$(number %f "$transactions * 1e6 / (${EPOCHREALTIME/./} - $start)")"
	echo "server_us=$(number %f "($(cpu_ticks "$TARGET_PID") - $server_ticks) * $TICK_US / $transactions")"
	[[ $1 != true ]] || return 0
	echo "tool_percent=$(number %f "($(cpu_ticks "$tool") - $ticks) * $TICK_US / 1e4 / $LOAD_SECONDS")"
	if [[ $1 == bpftrace ]]; then
		stop_started # it would take minutes to name its stacks
		return
	fi
	kill -INT "$tool"
	wait "$tool"
	sed -n 's/.*BPF programs \([0-9.]*\)%.*/bpf_percent=\1/p' tool.err
}

# Its subshell must end only what it started itself.
measure() {
	STARTED=()
	measure_beside "$@"
}

commits() {
	sql "SHOW GLOBAL STATUS LIKE 'Com_commit'" | cut -f2
}

percent() {
	if [[ ${FIGURES[$1/$2]:-} ]]; then number '%.1f%%' "$(median "$1" "$2")"; else echo -; fi
}

contender none true
contender "stackpmp locks --watch" "$STACKPMP" locks --watch -p '{}'
contender "stackpmp locks --hold" "$STACKPMP" locks --hold -p '{}'
contender bpftrace bpftrace -B line -p '{}' holds.bt
LD_LIBRARY_PATH=$SCRATCH/libc start_sysbench_server
SYSBENCH[1]=oltp_write_only
start_load
sleep "$LOAD_SECONDS" # warms the server

alternate "$ROUNDS" measure
table "Locks of MariaDB under sysbench's write-only load, $CLIENTS clients, $LOAD_SECONDS s a run" \
	Tool Transactions/s "Throughput / none's" "Throughput / bpftrace's" \
	"Server's CPU a transaction" "BPF programs, of a core" "The tool itself, of a core"
for name in "${CONTENDERS[@]}"; do
	row "$name" "$(number %.0f "$(median "$name" tps)")" \
		"$(ratio "$(median "$name" tps)" "$(median none tps)")" \
		"$(ratio "$(median "$name" tps)" "$(median bpftrace tps)")" \
		"$(number '%.0f us' "$(median "$name" server_us)")" \
		"$(percent "$name" bpf_percent)" "$(percent "$name" tool_percent)"
done
