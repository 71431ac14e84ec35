# Runs `stackpmp serve`, which saves in ./saved and logs to ./serve.log. Needs processes.bash.

# usage: launch_service ARG...   Sets SERVICE_PID. SERVICE_WRAPPER may hold a command to go before.
launch_service() {
	: >serve.log
	background "${SERVICE_WRAPPER[@]}" "$STACKPMP" serve --dir saved "$@" \
		2>>serve.log >/dev/null </dev/null
	SERVICE_PID=$!
}

# usage: start_service ARG...   For the target that was started last.
start_service() {
	launch_service -p "$TARGET_PID" "$@"
	await_log "recording process $TARGET_PID"
}

# Has the service run as nobody, with the capabilities of the systemd unit. Changes to a folder of
# that user's.
use_unit_privileges() {
	local capabilities

	capabilities=$(sed -n '/^AmbientCapabilities=/ { s/.*=//; s/CAP_/+/g; s/ /,/g; p }' \
		"$ROOT/packaging/stackpmp.service")
	publish "$STACKPMP"
	chown 65534 "$PUBLIC"
	cd "$PUBLIC" || return
	SERVICE_WRAPPER=("${AS_NOBODY[@]}" --no-new-privs --inh-caps="${capabilities,,}"
		--ambient-caps="${capabilities,,}")
	STACKPMP=$PUBLIC/stackpmp
}

# usage: logged EXTENDED_REGEX [LEAST_COUNT]
logged() {
	(($(grep -cE -- "$1" serve.log) >= ${2:-1}))
}

await_log() {
	wait_until logged "$@" || { cat serve.log >&2 && return 1; }
}

# usage: await_saved CAUSE [COUNT]   Sets SAVED to the newest such recording, without its ending.
# shellcheck disable=SC2034
await_saved() {
	await_log "saved .*-$1\\.pmp" "${2:-1}"
	SAVED=$(grep -oP "saved \\K.*-$1(?=\\.pmp)" serve.log | tail -n 1)
}

# Asks it to end, which must succeed.
stop_service() {
	kill -TERM "$SERVICE_PID"
	finish "$SERVICE_PID"
	# shellcheck disable=SC2154 # finish sets it
	((status == 0)) || { cat serve.log >&2 && return 1; }
}

require_http() {
	[[ ${HTTP:-1} == 1 ]] || skip "built with HTTP=0"
}

# usage: request STATUS PATH [CURL_OPTION...]
#
# Goes to the socket ./http, or to $ADDRESS if that is set. Leaves the files body and headers, and
# sets $output to the body if that is text.
request() {
	local to=(--unix-socket http "http://localhost$2") found

	[[ -z ${ADDRESS:-} ]] || to=("http://$ADDRESS$2")
	: >body
	found=$(curl --silent --globoff --noproxy '*' --max-time 50 --output body --dump-header headers \
		--write-out '%{http_code}' "${@:3}" "${to[@]}") || true
	output=$(tr -d '\0' <body)
	[[ $found == "$1" ]] || { echo "$2: expected $1, found $found: ${output:0:500}" >&2 && return 1; }
}

# usage: metric NAME_WITH_LABELS
metric() {
	request 200 /metrics && grep -F -- "$1 " body | awk '!/^#/ { print $NF }'
}

metric_is() {
	[[ $(metric "$1") == "$2" ]]
}

# Returns once the window holds a second more.
let_a_second_pass() {
	request 200 '/debug/pprof/wall?seconds=1'
}
