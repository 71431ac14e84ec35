# For every part of `make bench`. Times differ between machines and days, so a part runs its
# contenders in turn, round after round, and prints medians and their ratios.

set -euo pipefail
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
: "${STACKPMP:=$ROOT/build/stackpmp}" "${TARGETS:=$ROOT/build/targets}" "${ROUNDS:=7}"
PEAK_MEMORY=$ROOT/build/tests/bench/peak_memory

# shellcheck source=tests/e2e/helpers/processes.bash
source "$ROOT/tests/e2e/helpers/processes.bash"

SCRATCH=$(mktemp -d)
trap 'stop_started; rm -rf "$SCRATCH"' EXIT
cd "$SCRATCH"
export HOME=$SCRATCH XDG_CACHE_HOME=$SCRATCH/cache LC_ALL=C
unset DEBUGINFOD_URLS

CONTENDERS=()
declare -A COMMAND_OF FIGURES

# usage: contender NAME COMMAND ARG...   An argument {} stands for the target's pid.
contender() {
	command -v "$2" >/dev/null || {
		echo "bench: $2 is missing; run make deps-bench" >&2
		exit 1
	}
	CONTENDERS+=("$1")
	COMMAND_OF[$1]=$(printf '%s\n' "${@:2}")
}

# usage: alternate ROUNDS MEASURE [ARG...]
#
# Calls `MEASURE ARG... COMMAND...` for each contender in turn, with an empty cache, and keeps
# every KEY=NUMBER that it prints. {} becomes $TARGET_PID, if that is set.
alternate() {
	local round name command figures figure

	for ((round = 0; round < $1; round++)); do
		for name in "${CONTENDERS[@]}"; do
			mapfile -t command <<<"${COMMAND_OF[$name]}"
			[[ -z ${TARGET_PID:-} ]] || command=("${command[@]/#\{\}/$TARGET_PID}")
			rm -rf "$XDG_CACHE_HOME"
			figures=$("${@:2}" "${command[@]}")
			for figure in $figures; do
				FIGURES[$name/${figure%=*}]+="${figure#*=}"$'\n'
			done
		done
	done
}

# Drops the figures, before another table.
forget_figures() {
	FIGURES=()
}

# Runs a command with its output in the files stdout and stderr. A failed run is no measurement.
quietly() {
	local status=0

	"$@" >stdout 2>stderr || status=$?
	# eu-stack's status is 1 when it did its work but could not finish some stack.
	if ((status == 0)) || { ((status == 1)) && grep -q '^TID [0-9]*:$' stdout; }; then
		return 0
	fi
	echo "bench: failed: $*" >&2
	tail -n 5 stderr >&2
	return 1
}

measure_time() {
	local start=${EPOCHREALTIME/./}

	quietly "$@"
	echo "wall_ms=$((${EPOCHREALTIME/./} - start))e-3"
}

measure_memory() {
	quietly "$PEAK_MEMORY" "$@"
	grep -o 'peak_kb=[0-9]*' stderr
}

# usage: median CONTENDER KEY
median() {
	printf %s "${FIGURES[$1/$2]}" | sort -g |
		awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

# usage: number FORMAT AWK_EXPRESSION
number() {
	awk "BEGIN { printf \"$1\", ($2) }"
}

# usage: ratio NUMERATOR DENOMINATOR
ratio() {
	awk -v a="$1" -v b="$2" 'BEGIN { if (b > 0) printf "%.2fx", a / b; else printf "-" }'
}

row() {
	printf '| %s ' "$@"
	echo '|'
}

# usage: table TITLE COLUMN...
table() {
	local columns=("${@:2}")

	printf '\n### %s\n\n' "$1"
	row "${columns[@]}"
	row "${columns[@]/*/---}"
}

# usage: time_and_memory CONTENDER   Sets CELLS: time, its ratio to the first contender's, memory.
# shellcheck disable=SC2034
time_and_memory() {
	local wall_ms

	wall_ms=$(median "$1" wall_ms)
	CELLS=("$(number '%.1f ms' "$wall_ms")"
		"$(ratio "$wall_ms" "$(median "${CONTENDERS[0]}" wall_ms)")"
		"$(number '%.0f MB' "$(median "$1" peak_kb) * 1024 / 1e6")")
}

snapshot_contenders() {
	contender stackpmp "$STACKPMP" -p '{}'
	contender "eu-stack -s -m" eu-stack -s -m -p '{}'
	contender "eu-stack -q (no names)" eu-stack -q -p '{}'
	contender gdb gdb -nx -batch -iex 'set debuginfod enabled off' -p '{}' -ex 'thread apply all bt'
}

# The cache is emptied before each call, so the first run is not timed. It needs RUNS.
measure_warm_time() {
	local i start

	quietly "$@"
	start=${EPOCHREALTIME/./}
	for ((i = 0; i < RUNS; i++)); do
		quietly "$@"
	done
	echo "wall_ms=$(((${EPOCHREALTIME/./} - start) / RUNS))e-3"
}
