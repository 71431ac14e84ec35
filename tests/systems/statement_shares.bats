#!/usr/bin/env bats
# record --queries against each server's own accounting. record_queries.bats has the short version.
# shellcheck disable=SC2034 # the helpers read them

load ../e2e/helpers/common
load ../e2e/helpers/mariadb
load ../e2e/helpers/mysql
load ../e2e/helpers/postgresql
load ../e2e/helpers/row_waits
load ../e2e/helpers/statement_shares

: "${LOAD_SECONDS:=30}" "${SAMPLERS:=bpf perf polling}" "${STATEMENTS:=1000000}"
POINTS=3 SHOW_SHARES=1

teardown() {
	stop_postgresql
	common_teardown
}

with_each_sampler() {
	local sampler
	local -A before=([bpf]='' [perf]=without_bpf [polling]=without_perf)

	for sampler in $SAMPLERS; do
		echo "# $sampler" >&3
		WITHOUT=${before[$sampler]} "$@"
	done
}

check_mysql() {
	start_mysql "$1" "$PWD" --performance-schema=ON
	TARGET_PID=$MYSQL_PID
	with_each_sampler check_mysql_shares
}

resident_kb() {
	awk '$1 == "VmHWM:" { print $2 }' "/proc/$RECORDER/status"
}

# Nearly every sample on a CPU has a statement of its own.
await_statements() {
	while (($(awk '{ print int($1 / 1e9 * 10000) }' "/proc/$TARGET_PID/schedstat") < $1)); do
		sleep 1
	done
}

@test "memory stays flat through a million distinct statements" {
	local early late

	start_target --awake 1 false_server busy
	start_recorder --queries --hz 10000
	await_statements $((STATEMENTS / 5))
	early=$(resident_kb)
	await_statements $((STATEMENTS * 6 / 5))
	late=$(resident_kb)
	stop_recorder
	echo "# $early kB, then $late kB" >&3
	((late <= early + 4096))
	(($(stackpmp -q saved.pmp --group-by query -f folded | wc -l) >= STATEMENTS))
}

@test "MariaDB" {
	start_mariadb "$PWD" --performance-schema=ON
	TARGET_PID=$MARIADB_PID
	with_each_sampler check_mysql_shares
}

@test "MySQL 5.7" {
	check_mysql 5.7
}

@test "MySQL 8.4" {
	check_mysql 8.4
}

@test "waits for rows in each stripped MySQL" {
	local version

	for version in 5.7 8.0 9; do
		mkdir "$version"
		start_stripped_mysql "$version" "$PWD/$version"
		TARGET_PID=$MYSQL_PID
		check_row_waits
		stop_started
	done
}

@test "the system's PostgreSQL" {
	start_postgresql "${POSTGRESQL_ACCOUNTING[@]}"
	TARGET_PID=$POSTGRESQL_PID
	with_each_sampler check_postgresql_shares
}

@test "PostgreSQL 18" {
	start_postgresql_version 18 "${POSTGRESQL_ACCOUNTING[@]}"
	TARGET_PID=$POSTGRESQL_PID
	with_each_sampler check_postgresql_shares
}
