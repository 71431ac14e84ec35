#!/usr/bin/env bats
# Debian's servers, alone and with a replica: only a thread that waits for a lock counts as waiting.

load helpers/common
load helpers/healthy_servers
load helpers/mariadb
load helpers/mysql
load helpers/postgresql

setup() {
	require_root
	common_setup
}

teardown() {
	stop_postgresql
	common_teardown
}

@test "MariaDB" {
	check_mysql_pair start_mariadb
}

@test "PostgreSQL" {
	check_postgresql_pair start_postgresql
}
