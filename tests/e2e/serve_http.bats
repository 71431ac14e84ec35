#!/usr/bin/env bats
# stackpmp serve --listen, with real clients, on a private socket or on loopback.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/mariadb
load helpers/serve

TOKEN=0123456789abcdef-secret

setup_file() {
	# Newer releases of Go build pprof at its first use, in this cache.
	GOCACHE=$(go env GOCACHE)
	export GOCACHE
}

setup() {
	common_setup
	require_http
	unset http_proxy HTTP_PROXY
}

start_on_socket() {
	start_target stalled
	start_service --listen unix:http "$@"
}

# Sets ADDRESS.
start_on_loopback() {
	(umask 077 && echo "$TOKEN" >token)
	start_service --listen 127.0.0.1:0 --token-file token "$@"
	ADDRESS=$(grep -oP 'listening on \K.*' serve.log)
}

# usage: refused STATUS REGEX PATH [CURL_OPTION...]
refused() {
	request "$1" "${@:3}"
	assert_matches "$output" "$2"
}

@test "snapshots and the window come in any format, and filtered" {
	start_on_socket
	assert_equal "$(stat -c %a http)" 600
	request 200 /snapshot
	assert_samples 19
	assert_samples 12 'update_balance\(stalled.c'
	request 200 '/snapshot?thread-name=work%7Cflush&exclude=replica&lines=2&frames=function&show-tids'
	assert_samples 12
	assert_matches "$output" "$(tids_named "$TARGET_PID" worker | head -n 1)"
	request 200 '/snapshot?format=locks'
	assert_matches "$output" '12 threads wait for .*ledger'
	refused 422 'no thread matches the filters' '/snapshot?match=nothing_like_this'

	let_a_second_pass
	request 200 /window
	assert_matches "$(<headers)" 'Content-Type: text/html'
	assert_matches "$output" 'update_balance'
	request 200 '/window?format=json&seconds=1&match=update_balance'
	assert_matches "$(<headers)" 'Content-Type: application/json'
	assert_equal "$(jq .total body)" $((12 * 19))
	refute_matches "$(<"$TARGET_LOG")" interrupted
	stop_service
	[[ ! -e http ]]
}

@test "no request chooses a process, a path, a probe or a dumper" {
	local name route

	start_on_socket
	for name in pid=1 binary=init all output=out save-samples=out rules=out debug-dir=. \
		dumper=gdb readnever query=main queries=raw iterations=9; do
		for route in snapshot window; do
			refused 400 "unknown parameter '${name%=*}'" "/$route?$name"
		done
	done
	refused 400 "unknown parameter 'query'" '/recording?type=perquery&query=main' -X POST
	[[ ! -e out ]]
	refused 404 'there are /snapshot /why /window' /../serve.log --path-as-is
	refused 405 'use GET' /snapshot -X DELETE
	refused 400 "unknown format '.x1b'" '/window?format=%1b'
	refused 400 'holds a NUL' '/snapshot?match=a%00b'
	refused 400 "match: bad pattern '\\('" '/snapshot?match=('
	refused 400 'lines: needs a value' '/snapshot?lines'
}

@test "TCP needs the token" {
	local wrong

	start_target stalled
	start_on_loopback
	refused 401 'no token' /metrics
	assert_matches "$(<headers)" 'WWW-Authenticate: Bearer'
	for wrong in "${TOKEN%t}" "${TOKEN%t}T" "$TOKEN$TOKEN" ''; do
		refused 401 'wrong token' /metrics -H "Authorization: Bearer $wrong"
		refused 401 'wrong token' '/recording?type=disable' -X POST --user "$TOKEN:$wrong"
	done
	request 200 /recording -H "Authorization: Bearer $TOKEN"
	assert_matches "$output" 'type=window'
	request 200 /metrics --user "anyone:$TOKEN"
	refused 403 'web pages' '/recording?type=disable' -X POST --user ":$TOKEN" \
		-H 'Origin: http://localhost'

	local command=(stackpmp serve -p "$TARGET_PID" --dir other --token-file token)

	expect_status 1 "${command[@]}" --listen "$ADDRESS"
	assert_matches "$stderr" "cannot listen on $ADDRESS: Address already in use"
	echo short >token
	expect_status 1 "${command[@]}" --listen 127.0.0.1:0
	assert_matches "$stderr" 'one word of 16'
	chmod 644 token
	expect_status 1 "${command[@]}" --listen 127.0.0.1:0
	assert_matches "$stderr" 'open to every user'
}

@test "a dead socket is replaced, but not a live one or a file" {
	start_on_socket
	expect_status 1 stackpmp serve -p "$TARGET_PID" --dir other --listen unix:http
	assert_matches "$stderr" 'Address already in use'
	expect_status 1 stackpmp serve -p "$TARGET_PID" --dir other --listen unix:serve.log
	[[ -s serve.log ]]
	request 200 /metrics
	kill -KILL "$SERVICE_PID"
	finish "$SERVICE_PID"
	start_service --listen unix:http
	request 200 /metrics
}

@test "go tool pprof fetches profiles" {
	start_target --awake 1 stalled busy
	start_on_loopback --hz 99
	background go tool pprof -raw "http://user:$TOKEN@$ADDRESS/debug/pprof/profile?seconds=2" >cpu

	local fetcher=$!

	expect_status 0 go tool pprof -top -seconds 1 "http://user:$TOKEN@$ADDRESS/debug/pprof/wall"
	assert_matches "$output" ' 1188 +60.00% +update_balance'
	expect_status 1 go tool pprof -top "http://user:$TOKEN@$ADDRESS/debug/pprof/wall?seconds=301"
	assert_matches "$stderr" 'seconds must be from 1 to 300'
	wait "$fetcher"
	assert_matches "$(<cpu)" 'PeriodType: cpu nanoseconds.*compute_interest'
	refute_matches "$(<cpu)" update_balance
}

# usage: prometheus_has QUERY VALUE
prometheus_has() {
	[[ $(curl --silent --noproxy '*' --get --data-urlencode "query=$1" \
		"http://$PROMETHEUS/api/v1/query" | jq -r '.data.result[0].value[1]') == "$2" ]]
}

@test "Prometheus scrapes with the configuration in the manual, and an idle profile is empty" {
	local tools

	tools=$("$ROOT/tests/scripts/install-servers" --where prometheus)/usr/bin
	start_target stalled
	start_on_loopback --trigger '12:update_\w+|"'
	{
		echo 'global: { scrape_interval: 1s }'
		sed -n '/^    # prometheus.yml/,/^$/ s/^    //p' "$ROOT/docs/serve.md" |
			sed "s|/etc/prometheus/stackpmp-token|$PWD/token|; s|targets: .*|targets: ['$ADDRESS']|"
	} >prometheus.yml
	background "$tools/prometheus" --config.file=prometheus.yml --storage.tsdb.path=data \
		--web.listen-address=127.0.0.1:0 2>prometheus.log

	# Prometheus takes five seconds to begin. Meanwhile: no CPU time is a profile, not an error.
	request 200 '/debug/pprof/profile?seconds=1' --user ":$TOKEN"
	expect_status 0 go tool pprof -raw body
	assert_matches "$output" 'PeriodType: cpu nanoseconds'
	refute_matches "$output" stalled

	wait_until grep -q 'Listening on' prometheus.log
	PROMETHEUS=$(grep -m 1 -oP 'Listening on.* address=\K\S+' prometheus.log)
	wait_until prometheus_has 'stackpmp_threads{state="sleeping"}' 19
	# shellcheck disable=SC2016 # PromQL's raw quotes
	wait_until prometheus_has 'stackpmp_triggers_fired_total{trigger=`12:update_\w+|"`}' 1
	prometheus_has 'up{job="stackpmp"}' 1
	prometheus_has stackpmp_samples_lost_total 0
	prometheus_has 'process_cpu_seconds_total > bool 0' 1
	request 200 /metrics --user ":$TOKEN"
	"$tools/promtool" check metrics <body
}

# usage: count_descriptors KIND   Of the service.
count_descriptors() {
	find "/proc/$SERVICE_PID/fd" -lname "*$1*" | wc -l
}

# usage: descriptors_are KIND COUNT
descriptors_are() {
	[[ $(count_descriptors "$1") == "$2" ]]
}

@test "/recording turns sampling off, and saves adjoining intervals" {
	local file

	start_on_socket --keep 90
	request 200 '/recording?type=disable' -X POST
	assert_equal "$output" $'type=disable\ndump_interval=60'
	descriptors_are perf_event 0
	assert_equal "$(metric stackpmp_sampling_hertz)" 0
	refused 503 'nothing is being recorded' /debug/pprof/wall
	request 200 /snapshot

	request 200 '/recording?dump_interval=1' -X POST
	request 200 '/recording?type=periodic' -X POST
	assert_equal "$output" $'type=periodic\ndump_interval=1'
	await_saved periodic 3
	request 200 '/recording?type=window' -X POST
	stop_service
	for file in $(find saved -name '*-periodic.pmp' | sort | sed -n 2,3p); do
		expect_status 0 stackpmp "$file"
		assert_samples $((12 * 19)) update_balance
	done
	# Each begins where the last one ended.
	cat saved/*.txt | awk '$1 == "From" { if (end && $2 != end) exit 1; end = $4 }'
}

@test "/recording saves a file for each slow query" {
	local query=(--query 'dispatch_command query=arg2:str')

	if [[ ${BPF:-1} == 0 ]]; then
		expect_status 1 stackpmp serve -p $$ --dir saved --listen unix:http "${query[@]}"
		assert_matches "$stderr" 'built with BPF=0'
		return
	fi
	require_root
	start_mariadb "$PWD"
	TARGET_PID=$MARIADB_PID start_service --listen unix:http "${query[@]}" --slower-than 900ms
	local of_sampler
	of_sampler=$(count_descriptors bpf)
	request 200 '/recording?type=perquery' -X POST
	(($(count_descriptors bpf) > of_sampler))
	sql 'SELECT 1'
	sql 'SELECT SLEEP(1)' &
	sql 'DO SLEEP(1)'
	wait $!
	await_saved query 2
	request 200 '/recording?type=window' -X POST
	descriptors_are bpf "$of_sampler"
	stop_service

	SAVED=$(grep -lF 'SELECT SLEEP(1)' saved/*.txt)
	assert_matches "$(<"$SAVED")" '^dispatch_command took [0-9.]+ s in thread.*waiting .*sleep'
	expect_status 0 stackpmp "${SAVED%.txt}.pmp" -f spans
	assert_matches "$output" 'SELECT SLEEP\(1\)'
	refute_matches "$output" 'DO SLEEP'
	expect_status 0 stackpmp "${SAVED%.txt}.pmp" -f summary
	(($(count_samples Item_func_sleep) >= 15)) || fail "$output"
	assert_equal "$(grep -lF 'DO SLEEP(1)' saved/*.txt | wc -l)" 1

	TARGET_PID=$MARIADB_PID start_service --listen unix:http --query no_such_function
	refused 409 no_such_function '/recording?type=perquery' -X POST
	assert_equal "$(metric 'stackpmp_recording{type="window"}')" 1
}

@test "/recording refuses what it cannot do, and changes nothing then" {
	start_on_socket --keep 90
	refused 400 'type must be' '/recording?type=always' -X POST
	refused 400 'dump_interval must be from 1 to 90' '/recording?type=periodic&dump_interval=0' -X POST
	refused 400 'dump_interval must be from 1 to 90' '/recording?dump_interval=91' -X POST
	refused 400 'give type or dump_interval' /recording -X POST
	refused 400 'only POST' '/recording?type=disable'
	refused 409 '--query' '/recording?type=perquery' -X POST
	request 200 /recording
	assert_equal "$output" $'type=window\ndump_interval=60'
}

@test "the size of a request, seconds and the work of a pattern are limited" {
	start_on_socket --keep 1h
	refused 414 'longer than 2048 bytes' "/snapshot?match=$(printf %03000d 0)"
	request 414 "/snapshot?match=$(printf %030000d 0)"
	request 431 /snapshot -H "X-Filler: $(printf %030000d 0)"
	refused 413 'has no body' /recording --data type=disable
	refused 413 'has no body' /recording --data type=disable -H 'Transfer-Encoding: chunked'
	refused 400 'more than 32 parameters' "/snapshot?$(printf 'lines=1&%.0s' {1..33})"
	refused 400 'seconds must be from 1 to 300' '/debug/pprof/profile?seconds=301'
	refused 400 'seconds must be from 1 to 300' '/debug/pprof/wall?seconds=-1'
	refused 400 'seconds must be from 1 to 3600' '/window?seconds=3601'
	refused 400 'a pattern needs more than 100000 steps' /snapshot \
		--get --data-urlencode 'match=^(.*.*)*[!@]'
	request 200 /snapshot --get --data-urlencode 'match=^(up.*|down.*)_bal\w+'
	assert_samples 12
}

@test "connections are limited, and those of clients that have gone are freed" {
	local clients

	start_on_socket
	background curl --silent --no-buffer --parallel --parallel-immediate --unix-socket http \
		'http://localhost/debug/pprof/wall?seconds=300&lines=[1-40]' >clients.log
	clients=$!
	wait_until grep -q 'more than 32 connections' clients.log
	wait_until refused 503 'more than 32 connections' /metrics
	kill "$clients"
	wait_until request 200 /metrics
	background curl --silent --unix-socket http 'http://localhost/debug/pprof/wall?seconds=300'
	let_a_second_pass
	stop_service
}

# For a service that is started next: once it samples no more, its clock can be set.
# shellcheck disable=SC2034 # start_service reads it
use_still_clock() {
	SERVICE_WRAPPER=(env LD_PRELOAD="$TARGETS/still_clock")
}

# usage: set_clock SECONDS   Returns once the service has acted on the time.
set_clock() {
	touch --date="@$((1000000000 + $1))" next-clock
	mv next-clock clock
	request 200 /recording --user ":$TOKEN"
	request 200 /recording --user ":$TOKEN"
}

stop_sampling_and_clock() {
	request 200 '/recording?type=disable' -X POST --user ":$TOKEN"
	set_clock 0
}

@test "a client that does not finish its request is cut off after 5 s" {
	local silent

	start_target stalled
	use_still_clock
	start_on_loopback
	stop_sampling_and_clock
	exec {silent}<>"/dev/tcp/${ADDRESS/://}"
	printf 'GET /metrics HTT' >&"$silent"
	request 200 /snapshot --user ":$TOKEN"
	set_clock 4
	printf P >&"$silent"
	run ! read -r -t 0 -u "$silent"
	set_clock 5
	expect_status 0 timeout 30 cat <&"$silent"
	assert_equal "$output" ""
}

# usage: jobs_read_rules COUNT
jobs_read_rules() {
	[[ $(pgrep --parent "$SERVICE_PID" | xargs -I @ find /proc/@/fd -lname '*/my.rules*' | wc -l) == "$1" ]]
}

# usage: ask_in_background FILE PATH
ask_in_background() {
	background curl --silent --unix-socket http --output "$1" --write-out '%{http_code}' \
		"http://localhost$2" >"$1.status"
}

@test "two reports are made at a time, for at most 30 s" {
	local name writer clients=()

	touch my.rules
	use_still_clock
	start_on_socket --rules my.rules
	stop_sampling_and_clock
	# A report now waits for its rules for ever.
	rm my.rules
	mkfifo my.rules
	exec {writer}<>my.rules
	for name in first second; do
		ask_in_background "$name" '/snapshot?format=brief'
		clients+=("$!")
	done
	wait_until jobs_read_rules 2
	rm my.rules
	touch my.rules
	ask_in_background third '/snapshot?format=brief'
	clients+=("$!")
	wait_until descriptors_are socket 4
	set_clock 29
	jobs_read_rules 2
	assert_equal "$(cat ./*.status)" ""
	set_clock 30
	wait "${clients[@]}"
	assert_equal "$(cat ./*.status)" 503503200
	assert_matches "$(<first)" 'the report took more than 30 s'
	assert_matches "$(<third)" update_balance
	exec {writer}>&-
}

@test "a report is at most 128 MiB, and its client has 60 s to read it" {
	local unread

	start_target long_winded 65
	use_still_clock
	start_service --listen unix:http
	stop_sampling_and_clock
	refused 422 'more than 128 MiB' '/snapshot?format=threads'
	mkfifo answer
	exec {unread}<>answer
	ask_in_background answer "/snapshot?format=threads&tids=$(tids_named "$TARGET_PID" talker | head -n 1)"
	wait_until read -r -t 0 -u "$unread"
	set_clock 59
	descriptors_are memfd:stdout 1
	set_clock 60
	wait_until descriptors_are memfd:stdout 0
}

@test "a client that does not read delays no sampling" {
	local unread

	start_target oversized threads 1500
	start_service --listen unix:http
	mkfifo answer
	exec {unread}<>answer
	background curl --silent --unix-socket http --output answer \
		'http://localhost/snapshot?format=threads&frames=full'
	wait_until read -r -t 0 -u "$unread"
	let_a_second_pass
	request 200 '/window?seconds=1&format=summary'
	assert_samples $((1501 * 19))
	# Its answer is still on the way.
	descriptors_are memfd:stdout 1
}
