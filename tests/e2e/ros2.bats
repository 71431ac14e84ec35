#!/usr/bin/env bats
# ROS 2's traces, as text and as CTF folders.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/reports

LOGS=$ROOT/tests/data/logs/ros2
PUBLIC_TRACE=$ROOT/../shared/data/public/ros2
VIEWER='Viewer::Viewer::{lambda#1} on /image in /robot/viewer'

# usage: trace_nodes 'CHANNEL OPTIONS' ROUNDS   Leaves the folder "session" and the file "truth".
trace_nodes() {
	local lttng alone=(unshare --fork --kill-child --pid --mount-proc --net --ipc)

	((EUID == 0)) || alone+=(--map-root-user)
	"${alone[@]}" true 2>/dev/null || skip "cannot make namespaces"
	lttng=$("$ROOT/tests/scripts/install-servers" --where lttng)
	timeout --signal=KILL 60 "${alone[@]}" bash "$ROOT/tests/e2e/helpers/lttng_session.bash" \
		"$lttng" "$1" "$TARGETS/ros_nodes" "$2" >truth 3>&- || fail "$(cat lttng.log)"
}

# The sum of the counts in the table of spans.
count_spans() {
	awk '!NF { exit } { sum += $1 } END { print sum }' <<<"$output"
}

# usage: hand_over EVENT...   Each is "TID NAME FIELDS", a microsecond after the last.
hand_over() {
	local event tid name fields time=1000

	head -n 10 "$LOGS/queue.txt" | sed 's/^\[[^]]*\]/[1.000000000]/'
	for event; do
		read -r tid name fields <<<"$event"
		echo "[1.00$((++time))000] box ros2:$name: { vpid = 50, vtid = $tid }, { $fields }"
	done
}

@test "a message goes from publish through the ring to its callback, across midnight" {
	timeline_of "$LOGS/queue.txt"
	assert_line "slice cam/cam 0.32+0.08 $VIEWER"' {"message":"0xf2","latency_ns":220000,"publisher":"/robot/viewer"}'
	assert_line 'arrow cam/cam 0.1 /image -> cam/cam 0.11 /image'
	assert_line 'arrow cam/cam 0.11 /image -> cam/cam 0.3 /image'
	assert_line 'arrow cam/cam 0.3 /image -> cam/cam 0.32 /image'
	assert_line 'instant cam/cam 0.21 /image {"step":"overwritten","number":1,"message":"0xf1","dropped":true}'
	assert_line 'instant cam/cam 0.21 /image {"step":"cleared","number":3,"message":"0xf3","dropped":true}'
	assert_equal "$(grep -oP '^counter .* queue 0xb0 on /image .*"value":\K\d' <<<"$output" | xargs)" '1 2 2 1 0'
	# A publisher's history is no queue.
	refute_matches "$output" 0xb1
}

@test "the report has each topic's latency, depth and losses, and keeps processes apart" {
	expect_status 0 stackpmp "$LOGS/queue.txt"
	assert_equal "$stderr" ''
	assert_line "       1   80.0 us   80.0 us   80.0 us   80.0 us  $VIEWER"
	assert_line '       1   30.0 us   30.0 us   30.0 us   30.0 us  Clock::* on timer 2.5 ms'
	assert_line '       1  lifecycle from a "}, b to active'
	assert_line '       1    220 us    220 us    220 us          2         2  /image'
}

@test "a dequeue may follow a clear" {
	{ cat "$LOGS/queue.txt" && grep dequeue "$LOGS/queue.txt" | sed 's/^[^ ]*/[00:00:01.0]/; s/x = 1/x = 0/'; } >log
	expect_status 0 stackpmp log
	assert_line '       1    220 us    220 us    220 us          2         1  /image'
	assert_line '       1  dequeues without a callback'
}

@test "a callback that is missing from the trace does not shift the later messages" {
	local events=() i

	for i in 1 2 3 4; do
		events+=("50 rclcpp_intra_publish publisher_handle = 0x20, message = 0x$i"
			"50 rclcpp_ring_buffer_enqueue buffer = 0xB0, index = 0, size = 1, overwritten = 0"
			"51 rclcpp_ring_buffer_dequeue buffer = 0xB0, index = 0, size = 0")
		((i == 1)) || events+=("51 callback_start callback = 0xC0" "51 callback_end callback = 0xC0")
	done
	hand_over "${events[@]}" >log
	expect_status 0 stackpmp log
	assert_equal "$(grep -oP 'message=\K.*' <<<"$output" | xargs)" '0x2 0x3 0x4'
	assert_line '       1  dequeues without a callback'
}

@test "the first names of the events, without the setup, and without times" {
	TZ=UTC expect_status 0 stackpmp "$LOGS/early.txt"
	assert_line ' 10.0 us  callback 0xc0, at 2024-01-02T10:00:00.000050, thread 5'
	assert_line '       1   50.0 us   50.0 us   50.0 us          1         1  [unknown topic]'
	sed 's/.*) //' "$LOGS/early.txt" >timeless.txt
	expect_status 0 stackpmp timeless.txt
	assert_equal "$(count_spans)" 1
	assert_matches "$stderr" 'no times'
	expect_status 1 stackpmp timeless.txt -f perfetto
}

@test "a cut line, an unknown event and an end alone are counted" {
	{
		grep -v 'vtid = 60.*is_intra' "$LOGS/queue.txt"
		echo '[00:00:01.000000000] box dds:write: { writer = 0x1 }'
		tail -n 2 "$LOGS/queue.txt" | head -n 1 | head -c -5
	} >log
	expect_status 0 stackpmp log
	assert_equal "$(count_spans)" 1
	assert_line '       1  cut last lines'
	assert_line '       1  ends without a beginning'
	assert_matches "$stderr" 'unknown events: 1, first on line 30 \(dds:write\)'
}

@test "through LTTng, every message of two publishers and two subscribers is linked rightly" {
	trace_nodes --subbuf-size=1M 20
	assert_equal "$(grep -c ^lost truth)" 120
	expect_status 0 stackpmp session
	assert_equal "$stderr" ''
	assert_matches "$output" $'\n +280 [^\n]* +120  /scan$'
	timeline_of session
	# Three hops for each of 280 deliveries, and one for each loss.
	assert_equal "$(grep -c ^arrow <<<"$output")" 960
	assert_equal "$(grep -oP '"overwritten".*"message":"\K\w+' <<<"$output")" \
		"$(sed -n 's/^lost //p' truth)"
	assert_equal "$(
		sed -nE 's/.*"tid":([0-9]+),.* in \/(\w+)","cat":"callback".*"message":"(\w+)".*"publisher":"\/(\w+)".*/got \2 \1 \3 \4/p' \
			out.perfetto.json | sort -s -k 3,3
	)" "$(grep ^got truth | sort -s -k 3,3)"
}

@test "what LTTng discarded is counted" {
	local discarded

	trace_nodes '--subbuf-size=4096 --num-subbuf=2 --read-timer=1000000' 100
	discarded=$(grep -m 1 -oP '\d+(?= events were discarded)' lttng.log)
	expect_status 0 stackpmp session
	assert_matches "$output" " $discarded  events that the tracer discarded"
}

@test "a folder that cannot be read says why" {
	mkdir -p plain broken/ust
	expect_status 1 stackpmp plain
	assert_matches "$stderr" 'plain is a directory, and holds no CTF trace'
	echo '/* CTF 1.8 */ nonsense' >broken/ust/metadata
	expect_status 1 stackpmp broken
	assert_matches "$stderr" '^stackpmp: broken: babeltrace2 failed: [A-Z]'
	expect_status 1 env PATH=/nowhere "$STACKPMP" broken
	assert_matches "$stderr" 'needs babeltrace2'
}

@test "a public trace gives its 6,065 callbacks, and its text agrees in every form" {
	local form

	[[ -d $PUBLIC_TRACE ]] || skip "no public trace"
	expect_status 0 stackpmp "$PUBLIC_TRACE/ctf"
	assert_equal "$(count_spans)" 6065
	assert_matches "$output" ' 2031 [^A-Z]* SourceNode::\* on timer 5 ms in /source'
	timeline_of "$PUBLIC_TRACE/ctf"
	assert_equal "$(grep -c ^slice <<<"$output")" 6065
	for form in clock-date clock-seconds no-delta; do
		stackpmp "$PUBLIC_TRACE/babeltrace2-$form-first300.txt" | sed '/^Slowest/q' >"$form"
	done
	grep -q /parameter_events no-delta
	cmp clock-date no-delta
	cmp clock-seconds no-delta
}
