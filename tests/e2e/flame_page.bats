#!/usr/bin/env bats
# The flame graph's page in browsers. A browser is slow to start, so each test makes many checks;
# readers/flame_page.js and readers/flame_details.js have them by name.

load helpers/common
load helpers/mariadb
load helpers/reports

# usage: page_of SCENE...   Writes SCENE.html for each.
page_of() {
	local scene

	for scene; do
		made_up "$scene"
		expect_status 0 stackpmp "$scene.pmp" -o "$scene.html"
	done
}

# usage: check_pages CHECK FILE [CHECK FILE]...
check_pages() {
	node "$ROOT/tests/e2e/readers/flame_page.js" "$@"
}

@test "the graph, the chart and the table work by mouse and keys, and names stay text" {
	page_of recording names statements
	check_pages recording recording.html names names.html chart statements.html table statements.html
}

@test "the page follows its users' habits" {
	local check checks=(dump dump.html)

	page_of statements
	expect_status 0 stackpmp "$ROOT/tests/data/dumps/gdb-full.txt" -o dump.html
	for check in address copy brackets tip total cpu threads clock phone habits; do
		checks+=("$check" statements.html)
	done
	check_pages "${checks[@]}"
}

@test "the page works with 100,000 distinct stacks, and with an hour of 32 busy threads in 10 MB" {
	page_of many_stacks busy_hour
	(($(stat -c %s busy_hour.html) <= 10000000))
	check_pages many_stacks many_stacks.html busy_hour busy_hour.html
}

@test "the chart has the statements of a server's snapshots" {
	start_mariadb "$BATS_TEST_TMPDIR"
	stall_on_metadata_lock 3 2
	expect_status 0 stackpmp -p "$MARIADB_PID" --queries -i 3 -s 0.05 -o server.html
	check_pages server server.html
}

@test "the page works in Firefox" {
	page_of statements
	node "$ROOT/tests/e2e/readers/firefox.js" statements.html
}
