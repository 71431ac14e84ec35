# stackpmp with a cache that its earlier runs have filled. Needs common.bash.

# usage: alternate ROUNDS warm MEASURE [ARG...]
warm() {
	XDG_CACHE_HOME=$SCRATCH/kept-cache "$@"
}

# The peers, and stackpmp both with its cache and without.
warm_contenders() {
	snapshot_contenders
	contender "stackpmp --no-cache" "$STACKPMP" --no-cache -p '{}'
}

# usage: time_ratio CONTENDER OTHER
time_ratio() {
	ratio "$(median "$1" wall_ms)" "$(median "$2" wall_ms)"
}

# usage: time_table TITLE [COLUMN...]
time_table() {
	table "$1" Tool Time "Time / stackpmp's" "Time / eu-stack -q's" "Peak memory" "${@:2}"
}

# usage: time_row CONTENDER [CELL...]
time_row() {
	time_and_memory "$1"
	row "$1" "${CELLS[@]:0:2}" "$(time_ratio "$1" "eu-stack -q (no names)")" "${CELLS[2]}" "${@:2}"
}
