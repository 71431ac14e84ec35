#!/bin/bash
# Symbols at their heaviest: ceph-mon, whose debug files inflate to over 500 MB.
# shellcheck source=tests/bench/helpers/common.bash
source "$(dirname "$0")/helpers/common.bash"
# shellcheck source=tests/bench/helpers/ceph.bash
source "$ROOT/tests/bench/helpers/ceph.bash"

PEER="eu-stack -i -s"
KEPT_CACHE=$SCRATCH/kept-cache
COMPARE_NAMES=$ROOT/build/tests/bench/compare_names
SLOW_ROUNDS=$((ROUNDS < 5 ? ROUNDS : 5)) # the peer takes seconds

cached_names() {
	cat "$KEPT_CACHE"/stackpmp/*.names | cksum
}

# A run counts as busy only if it met addresses that were not in the cache.
measure() {
	local before figures tries

	if [[ $2 == env && ${BUSY:-} ]]; then
		for ((tries = 0; tries < 500; tries++)); do
			before=$(cached_names)
			figures=$("$@")
			[[ $(cached_names) != "$before" ]] || continue
			echo "$figures"
			return 0
		done
		echo "bench: the busy monitor showed no new address" >&2
		return 1
	fi
	"$@"
}

# usage: compare TITLE [env VARIABLE=VALUE]
compare() {
	local ours peer

	CONTENDERS=()
	forget_figures
	contender stackpmp "${@:2}" "$STACKPMP" -p '{}'
	contender "$PEER" eu-stack -i -s -p '{}'
	alternate 1 measure measure_memory # also warms the page cache
	alternate "$SLOW_ROUNDS" measure measure_time
	time_and_memory stackpmp
	ours=("${CELLS[@]}")
	time_and_memory "$PEER"
	peer=("${CELLS[@]}")
	row "$1" "${ours[0]}" "${peer[0]}" "${peer[1]}" "${ours[2]}" "${peer[2]}"
}

# The inflated sections are kept by the first run that has to inflate them again.
fill_section_cache() {
	local tries

	for ((tries = 0; tries < 30; tries++)); do
		quietly env XDG_CACHE_HOME="$KEPT_CACHE" "$STACKPMP" -p "$TARGET_PID"
	done
}

compare_with_llvm() {
	local binary

	binary=$(command -v ceph-mon)
	"$COMPARE_NAMES" pick "$binary" 10000 >addresses
	llvm-symbolizer --addresses --no-demangle --obj "$binary" <addresses >answers
	"$COMPARE_NAMES" check "$binary" <answers >verdicts 2>"$ROOT/build/tests/bench/ceph-differences.txt"
	table "10,000 random code addresses of ceph-mon, beside llvm-symbolizer" Result Addresses
	count "The same names, inlined calls, files and lines" same
	count "The same, but for scopes that only stackpmp adds, or a lambda's number" scopes
	count "Two equal functions were folded: stackpmp names the one that the lines are of" folded
	count "Other differences (see build/tests/bench/ceph-differences.txt)" 'name|line|inlining|unnamed'
}

count() {
	row "$1" "$(grep -cxE "$2" verdicts || true)"
}

contender ceph-mon ceph-mon
contender llvm-symbolizer llvm-symbolizer
start_ceph_mon "$SCRATCH"
TARGET_PID=$CEPH_PID

table "ceph-mon $(ceph-mon --version | cut -d' ' -f3) with its debug packages" \
	Cache stackpmp "$PEER" "Its time / stackpmp's" "stackpmp's memory" "Its memory"
compare Cold
# An empty file in its place keeps ISA-L from being loaded.
touch "$SCRATCH/libisal.so.2"
compare "Cold, with every section inflated whole" env LD_LIBRARY_PATH="$SCRATCH"
quietly env XDG_CACHE_HOME="$KEPT_CACHE" "$STACKPMP" -p "$TARGET_PID"
compare Warm env XDG_CACHE_HOME="$KEPT_CACHE"
keep_ceph_busy
fill_section_cache
BUSY=1 compare "Warm, with new addresses" env XDG_CACHE_HOME="$KEPT_CACHE"
stop_started
compare_with_llvm
