# Starting, watching and ending processes. Needs no bats, so the benchmarks use it too.

STARTED=()
IN_NETWORK=()

# Repeats a command until it succeeds, for at most 60 seconds.
wait_until() {
	local deadline=$((SECONDS + 60))

	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "gave up waiting until: $*" >&2
			return 1
		fi
		sleep 0.005
	done
}

# Starts a command that stop_started will end. Its pid is in $!.
background() {
	# The shell would make it ignore SIGINT, and bats waits for whoever holds descriptor 3.
	env --default-signal=INT,QUIT "${IN_NETWORK[@]}" "$@" <&0 3>&- &
	STARTED+=("$!")
}

# What is started from now on shares a loopback interface that nothing else can reach. Needs root.
use_private_network() {
	background unshare --net sh -c 'ip link set lo up && exec sleep infinity'
	wait_until grep -qx sleep "/proc/$!/comm"
	IN_NETWORK=(nsenter --net="/proc/$!/ns/net")
}

stop_started() {
	IN_NETWORK=()
	((${#STARTED[@]})) || return 0
	{
		kill -KILL "${STARTED[@]}" || true
		wait "${STARTED[@]}" || true
	} 2>/dev/null
	STARTED=()
}

# usage: start_target [--awake N] COMMAND ARG...
#
# Starts a program, by default from tests/targets/, and waits until it has announced "ready" and
# all but N of its threads sleep. Sets TARGET_PID, and TARGET_LOG to the file of its output.
start_target() {
	local awake=0

	if [[ $1 == --awake ]]; then
		awake=$2
		shift 2
	fi
	TARGET_LOG=$PWD/target-${#STARTED[@]}.log
	: >"$TARGET_LOG"
	PATH=$TARGETS:$PATH background "$@" >>"$TARGET_LOG" </dev/null
	TARGET_PID=$!
	wait_until announced ready
	wait_until at_most_awake "$TARGET_PID" "$awake"
}

# Whether the target has printed a line that matches the pattern.
announced() {
	grep -qxE "$1" "$TARGET_LOG"
}

# One letter a line, as in ps: R, S, D, T, t or Z.
thread_states() {
	sed -n 's/^State:\t\(.\).*/\1/p' "/proc/$1"/task/*/status 2>/dev/null || true
}

at_most_awake() {
	(($(thread_states "$1" | grep -c R) <= $2))
}

# usage: all_threads_in PID STATE_LETTERS
all_threads_in() {
	local states

	states=$(thread_states "$1")
	[[ $states && ${states//[$2$'\n']/} == "" ]]
}

# usage: tids_named PID NAME
tids_named() {
	grep -lxF "$2" "/proc/$1"/task/*/comm | cut -d/ -f5 | sort -n
}

# Prints the pid of whoever traces any of the threads, and fails if nobody does.
tracer_of() {
	grep -shoP '^TracerPid:\t\K[1-9]\d*' "/proc/$1"/task/*/status | awk 'NR == 1; END { exit !NR }'
}

# Whether the process lives, and none of its threads is traced or stopped.
released() {
	! tracer_of "$1" >/dev/null && all_threads_in "$1" RSDZX
}

# How often each thread has been given a CPU.
run_counts() {
	cut -d' ' -f3 "/proc/$1"/task/*/schedstat
}

has_ended() {
	[[ ! -e /proc/$1 ]] || all_threads_in "$1" Z
}

# Waits for a background command to end, and sets $status.
# shellcheck disable=SC2034
finish() {
	wait_until has_ended "$1"
	status=0
	wait "$1" || status=$?
}
