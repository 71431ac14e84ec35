#!/usr/bin/env bats
# The program with the newest libdw and libelf, in place of those that it was built against.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

setup() {
	local folder

	common_setup
	folder=$("$ROOT/tests/scripts/install-servers" --where elfutils) || skip "needs micromamba"
	NEWEST=(env "LD_LIBRARY_PATH=$folder/alone")
	expect_status 0 "${NEWEST[@]}" ldd "$STACKPMP"
	assert_matches "$output" "$folder/alone/libdw.so.1"
	assert_matches "$output" "$folder/alone/libelf.so.1"
}

@test "a snapshot has the same lines and inlined calls with the newest elfutils" {
	local usual

	start_target stalled
	snapshot -q --no-cache --frames full
	usual=$(stacks)
	expect_status 0 "${NEWEST[@]}" "$STACKPMP" -q -p "$TARGET_PID" --no-cache --frames full
	assert_samples 12 'lock_ledger.*stalled.c:[0-9]+.*update_balance'
	assert_equal "$(stacks)" "$usual"
	assert_equal "$stderr" ""
}

@test "the newest elfutils reads every form of DWARF" {
	cd "$ROOT"
	expect_status 0 "${NEWEST[@]}" "${STACKPMP%/*}/tests/unit/symbolizer_test"
}
