#!/usr/bin/env bats
# `stackpmp why` on MariaDB and MySQL. tests/systems/mysql_servers.bats has all servers and more seeds.
# shellcheck disable=SC2034 # the helpers use DISKS

load helpers/common
load helpers/mariadb
load helpers/mysql
load helpers/mysql_stage

needs_own_pids

setup() {
	require_ptrace
	common_setup
	DISKS=()
}

teardown() {
	end_stage
}

@test "MariaDB: random stalls agree with its lock views, and the printed statements end them" {
	check_scenes mariadb 0 13
}

@test "MySQL: random stalls agree with its lock views, and the printed statements end them" {
	check_scenes 8.4 0 13
}

@test "MariaDB: of two servers, the one in which to kill is named" {
	local calm

	mkdir calm stalled
	start_mariadb "$PWD/calm"
	calm=$MARIADB_PID
	open_connections 1 BEGIN
	start_mariadb "$PWD/stalled"
	stall_on_metadata_lock 2 1
	COLUMNS=200 expect_status 0 stackpmp why -p "$calm,$MARIADB_PID"
	assert_matches "${lines[0]}" "^2 servers: 2 of .* behind connection [0-9]+ of server $MARIADB_PID\.$"
	assert_matches "$output" "To release them: in the server whose process id is $MARIADB_PID, KILL [0-9]+"
	expect_status 0 stackpmp why -p "$MARIADB_PID"
	assert_matches "$output" 'behind connection [0-9]+\..*To release them: KILL'
}

@test "MariaDB: a core has the same chains" {
	check_scenes mariadb 26 1 --core
}

@test "MariaDB: ages, workers' numbers, a hot row, a rollback and max_connections" {
	check_incident mariadb details names rollback hot_row replica_workers max_connections
}

@test "MySQL: ages, last statements, workers' numbers, a backup that waits and max_connections" {
	check_incident 8.4 details names pending_read_lock replica_workers max_connections
}

@test "MariaDB: semi-sync" {
	check_incident mariadb semi_sync
}

@test "MySQL: a group commit's delay" {
	check_incident 8.4 commit_delay
}

@test "MariaDB: a full disk" {
	check_incident mariadb full_disk
}

@test "MariaDB: a slow flush" {
	check_incident mariadb slow_flush
}

@test "MariaDB: no free pages" {
	check_incident mariadb no_free_pages
}

@test "MariaDB: redo log space" {
	check_incident mariadb redo_log_space
}

@test "MariaDB: a saturated thread pool, and its idle sessions" {
	check_incident mariadb thread_pool
}

@test "MariaDB: under load, no session is blamed that holds nothing" {
	start_server mariadb
	run_script load 60
}
