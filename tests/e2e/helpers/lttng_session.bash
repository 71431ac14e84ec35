# usage: bash lttng_session.bash LTTNG_ROOT 'CHANNEL OPTIONS' COMMAND ARG...
#
# Traces the command's ros2 events into ./session. Root's daemon uses /run and /dev/shm whatever
# LTTNG_HOME says, so this must be the first process of new pid, mount, network and IPC namespaces.
# The daemons end with it.
set -euo pipefail

(($$ == 1)) || exit 1
mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
export LTTNG_HOME=$PWD PATH=$1/usr/bin:$PATH LTTNG_UST_REGISTER_TIMEOUT=-1
consumer=("$1"/usr/lib/*/lttng/libexec/lttng-consumerd)
read -ra channel_options <<<"$2"

control() {
	lttng --no-sessiond "$@" >>lttng.log
}

lttng-sessiond --background --no-kernel --consumerd64-path="${consumer[0]}" >lttng.log 2>&1
control create test --output="$PWD/session"
control enable-channel --userspace "${channel_options[@]}" ros2
control enable-event --userspace --channel=ros2 'ros2:*'
control add-context --userspace --channel=ros2 --type=vpid --type=vtid --type=procname
control start
"${@:3}"
control stop 2>>lttng.log
control destroy 2>>lttng.log
