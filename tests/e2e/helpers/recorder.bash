# A recording of the target that runs in the background, into saved.pmp.
# shellcheck disable=SC2154 # finish sets $status

has_samples() {
	stackpmp saved.pmp "$@" >/dev/null 2>&1
}

# usage: start_recorder ARG...   WITHOUT may name a program of tests/targets to go before.
start_recorder() {
	rm -f saved.pmp
	background ${WITHOUT:+"$TARGETS/$WITHOUT"} "$STACKPMP" record -p "$TARGET_PID" -k saved.pmp "$@" \
		>/dev/null 2>messages
	RECORDER=$!
	wait_until has_samples
}

stop_recorder() {
	kill -INT "$RECORDER"
	finish "$RECORDER"
	assert_equal "$status" 0
}
