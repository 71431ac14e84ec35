# For every test file: `load helpers/common`. A file with a setup() or teardown() of its own
# calls common_setup and common_teardown from them.

bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
: "${STACKPMP:=$ROOT/build/stackpmp}" "${TARGETS:=$ROOT/build/targets}"

# shellcheck source=tests/e2e/helpers/processes.bash
source "$ROOT/tests/e2e/helpers/processes.bash"
# shellcheck source=tests/e2e/helpers/assertions.bash
source "$ROOT/tests/e2e/helpers/assertions.bash"

# On a line of its own in a test file. run-tests then gives the file a pid namespace, in which a
# search for processes, or a chain through pipes and sockets, can reach only the test's own.
needs_own_pids() {
	NEEDS_OWN_PIDS=1
}

common_setup() {
	[[ -z ${NEEDS_OWN_PIDS:-} || ${HAS_OWN_PIDS:-} ]] || skip "needs a pid namespace from run-tests"
	export HOME=$BATS_TEST_TMPDIR XDG_CACHE_HOME=$BATS_TEST_TMPDIR/cache LC_ALL=C
	unset DEBUGINFOD_URLS
	cd "$BATS_TEST_TMPDIR" || return
}

common_teardown() {
	stop_started
	[[ -z ${SHOWN_DEBUG_FILES:-} ]] || rm "$SHOWN_DEBUG_FILES"
	[[ -z ${PUBLIC:-} ]] || rm -rf "$PUBLIC"
}

setup() {
	common_setup
}

teardown() {
	common_teardown
}

# The program under test. A hang ends with status 137.
stackpmp() {
	timeout --foreground --signal=KILL 150 "$STACKPMP" "$@"
}

# usage: expect_status STATUS COMMAND ARG...   Sets $output, $lines and $stderr.
expect_status() {
	run "-$1" --separate-stderr "${@:2}"
}

# Runs stackpmp, which must succeed, on the target that was started last.
snapshot() {
	expect_status 0 stackpmp -p "$TARGET_PID" "$@"
}

# Tests run without libc's debug package, like users (tests/scripts/without-debug-packages). This
# brings it back until the test ends.
use_libc_debug_package() {
	local libc id

	if [[ ${DEBUG_PACKAGES:-} == */.hidden && ! -e /usr/lib/debug/.build-id ]]; then
		SHOWN_DEBUG_FILES=/usr/lib/debug/.build-id
		ln -s "$DEBUG_PACKAGES/.build-id" "$SHOWN_DEBUG_FILES"
	fi
	libc=$(ldd "$TARGETS/stalled" | awk '$1 == "libc.so.6" { print $3 }')
	id=$(readelf --notes "$libc" | sed -n 's/.*Build ID: //p')
	[[ -e /usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug ]] || skip "needs libc6-dbg"
}

require_root() {
	((EUID == 0)) || skip "needs root"
}

require_pid_namespace() {
	unshare --fork --pid --mount-proc true 2>/dev/null || skip "cannot make a pid namespace"
}

# For targets that, unlike those in tests/targets/, do not lift Yama's restriction themselves.
require_ptrace() {
	((EUID == 0)) || ! grep -qs '[1-9]' /proc/sys/kernel/yama/ptrace_scope || skip "needs root"
}

# Copies programs into the folder $PUBLIC, where every user can run them.
publish() {
	PUBLIC=$(mktemp -d)
	cp "$@" "$PUBLIC"
	chmod -R a+rX "$PUBLIC"
}

AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)

as_nobody() {
	"${AS_NOBODY[@]}" "$@"
}

# usage: log_prctl_calls ARG...   Runs stackpmp, whose helpers name themselves in the file calls.
# LeakSanitizer cannot work in a traced process.
log_prctl_calls() {
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 strace -f -o calls -e trace=prctl "$STACKPMP" "$@"
}
