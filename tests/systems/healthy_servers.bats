#!/usr/bin/env bats
# The checks of tests/e2e/healthy_servers.bats on other releases, from conda-forge and stripped.

load ../e2e/helpers/common
load ../e2e/helpers/healthy_servers
load ../e2e/helpers/mariadb
load ../e2e/helpers/mysql
load ../e2e/helpers/postgresql

setup() {
	require_root
	common_setup
}

teardown() {
	stop_postgresql
	common_teardown
}

@test "MySQL 5.7" {
	check_mysql_pair start_stripped_mysql 5.7
}

@test "MySQL 8.0" {
	check_mysql_pair start_stripped_mysql 8.0
}

@test "MySQL 8.4" {
	check_mysql_pair start_stripped_mysql 8.4
}

@test "MySQL 8.4, with its symbols" {
	check_mysql_pair start_mysql 8.4
}

@test "MySQL 9" {
	check_mysql_pair start_stripped_mysql 9
}

@test "PostgreSQL 13" {
	check_postgresql_pair start_postgresql_version 13
}

@test "PostgreSQL 18" {
	check_postgresql_pair start_postgresql_version 18
}
