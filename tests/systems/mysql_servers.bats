#!/usr/bin/env bats
# All stalls of tests/e2e/why_mysql.bats on each server, with more seeds, and a long run under load.
# shellcheck disable=SC2034 # the helpers use DISKS and TARGET_PID

load ../e2e/helpers/common
load ../e2e/helpers/mariadb
load ../e2e/helpers/mysql
load ../e2e/helpers/mysql_stage
load ../e2e/helpers/queries
load ../e2e/helpers/stalls

needs_own_pids

setup_file() {
	"$ROOT/tests/scripts/install-servers" mysql-5.7 mysql-8.0 mysql-8.4 mysql-9
}

setup() {
	require_root
	common_setup
	DISKS=()
}

teardown() {
	end_stage
}

# usage: on_fresh_server COMMAND ARG...
on_fresh_server() {
	echo "$*"
	cd "$(mktemp -d "$BATS_TEST_TMPDIR/XXX")" || return
	"$@"
	end_stage
	DISKS=()
	rm -rf "$PWD/data"
}

check_stalls() {
	on_fresh_server check_scenes "$1" 100 "${SCENES:-39}"
	on_fresh_server check_scenes "$1" 4 2 --core
}

check_verdicts() {
	local incident

	on_fresh_server check_incident "$1" details names rollback crowd hot_row replica_workers max_connections
	for incident in semi_sync commit_delay full_disk slow_flush no_free_pages redo_log_space "${@:2}"; do
		on_fresh_server check_incident "$1" "$incident"
	done
}

check_load() {
	start_server "$@"
	run_script load "${RUNS:-2000}" >verdict
	echo "# $(<verdict)" >&3
}

@test "MariaDB 10.11: random stalls, live and in cores" {
	check_stalls mariadb
}

@test "MariaDB 10.11: verdicts" {
	check_verdicts mariadb thread_pool
}

@test "MariaDB 11.8: random stalls, live and in cores" {
	check_stalls mariadb-11.8
}

@test "MariaDB 11.8: verdicts" {
	check_verdicts mariadb-11.8 thread_pool
}

@test "MySQL 8.0: random stalls, live and in cores" {
	check_stalls 8.0
}

@test "MySQL 8.0: verdicts" {
	check_verdicts 8.0
}

@test "MySQL 8.4: random stalls, live and in cores" {
	check_stalls 8.4
}

@test "MySQL 8.4: verdicts" {
	check_verdicts 8.4
}

@test "MySQL 9: random stalls, live and in cores" {
	check_stalls 9
}

@test "MySQL 9: verdicts" {
	check_verdicts 9
}

@test "MariaDB 10.11: under load" {
	check_load mariadb
}

@test "MySQL 8.4: under load" {
	check_load 8.4
}

@test "MySQL 5.7: statements" {
	start_server 5.7
	create_shop
	stall_on_two_rows
	assert_equals_processlist
	COLUMNS=120 snapshot -f brief --queries
	assert_equal "$(connections_in_transaction)" "$BLOCKER"
}

@test "MySQL 5.7: random stalls" {
	check_scenes 5.7 100 20
}
