#!/usr/bin/env bats
# PostgreSQL as a target: real clusters, in a pid namespace that holds no other server.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

# Runs stackpmp with the arguments, and keeps its status and both outputs under the name.
keep_run() {
	"$STACKPMP" "${@:2}" >"$1.out" 2>"$1.err" </dev/null && echo 0 >"$1.status" || echo $? >"$1.status"
}

run_among_clusters() {
	local first folders

	# shellcheck source=tests/e2e/helpers/processes.bash
	source "$ROOT/tests/e2e/helpers/processes.bash"
	# shellcheck source=tests/e2e/helpers/postgresql.bash
	source "$ROOT/tests/e2e/helpers/postgresql.bash"
	start_postgresql
	first=$POSTGRESQL_PID folders=("$POSTGRESQL_DIR")
	echo "$first" >postmasters
	keep_run default -f json
	keep_run record record --duration 0.2 -f json
	keep_run named why -b postgres -f json
	keep_run alone -p "$first" -f json
	start_postgresql
	folders+=("$POSTGRESQL_DIR")
	echo "$POSTGRESQL_PID" >>postmasters
	keep_run two why
	keep_run chosen why -p "$first" -f json
	stop_postgresql
	POSTGRESQL_PID=$first POSTGRESQL_DIR=${folders[0]} stop_postgresql
}

@test "PostgreSQL is found by default, with its children, and two clusters are listed as two" {
	local name

	require_pid_namespace
	export ROOT TARGETS STACKPMP
	export -f run_among_clusters keep_run
	unshare --fork --pid --mount-proc --kill-child bash -ec run_among_clusters 3>&-
	for name in default record named chosen; do
		assert_equal "$name $(<$name.status)" "$name 0"
		(($(jq '[.threads[].pid] | unique | length' $name.out) > 3)) || fail "$name: no children"
		refute_matches "$(<$name.err)" 'hint: .*postmaster'
	done
	assert_equal "$(jq --argjson other "$(tail -n 1 postmasters)" \
		'[.threads[] | select(.pid >= $other)] | length' chosen.out)" 0
	assert_equal "$(jq '.threads | length' alone.out)" 1
	assert_matches "$(<alone.err)" 'postmaster; --all'
	assert_equal "$(<two.status)" 1
	assert_matches "$(head -n 1 two.err)" '2 PostgreSQL clusters'
	assert_equal "$(awk 'NR > 1 { print $1 }' two.err)" "$(<postmasters)"
}
