#!/usr/bin/env bats
# Processes as they are found on real hosts: confined, half upgraded, huge, or somebody else's.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

WITH_LINES=',old_work\(plugin.c:[0-9]+\),plugin_run\(plugin.c:[0-9]+\),main\(plugin_host.c:.*,_start$'
WITHOUT_LINES=',old_work\(plugin.so\),plugin_run\(plugin.so\),main\(plugin_host.c:.*,_start$'

# Root may open a mapping itself. Without these, as in most containers, it must go by the path.
NO_MAP_FILES=(setpriv '--bounding-set=-sys_admin,-checkpoint_restore')

snapshot_by_path() {
	expect_status 0 timeout -s KILL 60 "${NO_MAP_FILES[@]}" "$STACKPMP" -p "$TARGET_PID" "$@"
}

start_plugin_host() {
	cp "$TARGETS/plugin-old.so" plugin.so
	start_target plugin_host "$PWD/plugin.so"
}

# Fills ./image with a root file system whose program and library are in /srv.
make_image() {
	require_root
	require_pid_namespace
	mkdir -p image/srv image/old root
	cp "$TARGETS/plugin_host" image/srv
	cp "$TARGETS/plugin-old.so" image/srv/plugin.so
	ldd image/srv/plugin_host | grep -o '/[^ ]*' | xargs cp --parents -t image
}

# The container's files are in a tmpfs that nobody outside sees.
start_container() {
	start_target unshare --mount --pid --fork --kill-child sh -ec '
		mount -t tmpfs tmpfs root
		cp -a image/. root
		cd root
		/usr/sbin/pivot_root . old
		exec /srv/plugin_host /srv/plugin.so'
	TARGET_PID=$(pgrep -P "$TARGET_PID")
	wait_until at_most_awake "$TARGET_PID" 0
}

# usage: move_debug_information FOLDER   Prints the path that the library's build id gives it.
move_debug_information() {
	local id

	id=$(readelf -n image/srv/plugin.so | sed -n 's/.*Build ID: //p')
	mkdir -p "$1" "image/usr/lib/debug/.build-id/${id:0:2}"
	objcopy --only-keep-debug image/srv/plugin.so "$1/plugin.debug"
	strip image/srv/plugin.so
	echo "image/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
}

@test "a container's files exist only inside it, and libc's debug file only outside" {
	use_libc_debug_package
	make_image
	ln -s /srv/symbols/plugin.debug "$(move_debug_information image/srv/symbols)"
	start_container
	snapshot
	assert_samples 1 "sigtimedwait.c:[0-9]+.*$WITH_LINES"
	snapshot_by_path -d ptrace --show-tids
	assert_samples 1 "$WITH_LINES"
	assert_matches "${lines[-1]}" "\b$TARGET_PID\b"
}

@test "a link is never followed out of a container" {
	local link way_out

	make_image
	link=$(move_debug_information outside)
	for way_out in "" ../../../../../../../../../../../..; do
		ln -sf "$way_out$PWD/outside/plugin.debug" "$link"
		[[ -f $link ]]
		start_container
		snapshot
		assert_samples 1 "$WITHOUT_LINES"
	done
}

@test "a library that an upgrade deleted or replaced keeps its own names" {
	require_root
	start_plugin_host
	rm plugin.so
	snapshot_by_path
	assert_samples 1 "$WITHOUT_LINES"
	cp "$TARGETS/plugin-new.so" plugin.so
	snapshot_by_path
	assert_samples 1 "$WITHOUT_LINES"
	if head -c 1 "/proc/$$"/map_files/* >/dev/null; then
		snapshot
		assert_samples 1 "$WITH_LINES"
	fi
}

@test "after an upgrade of the program and of libc, their user still gets whole stacks" {
	require_root
	use_libc_debug_package
	publish "$STACKPMP" "$TARGETS/stalled" "$(ldd "$TARGETS/stalled" | grep -o '/[^ ]*/libc\.so\.6')"
	start_target --awake 1 "${AS_NOBODY[@]}" env LD_LIBRARY_PATH="$PUBLIC" "$PUBLIC/stalled" busy
	rm "$PUBLIC/stalled" "$PUBLIC/libc.so.6"
	expect_status 0 as_nobody "$PUBLIC/stackpmp" -p "$TARGET_PID"
	assert_samples 12 'pthread_mutex_lock.c:.*,update_balance\(stalled.c'
	assert_whole_stacks
}

@test "a FIFO in the place of a library, or of its debug file, is not opened" {
	require_root
	objcopy --only-keep-debug "$TARGETS/plugin-old.so" plugin.debug
	objcopy --strip-debug --add-gnu-debuglink=plugin.debug "$TARGETS/plugin-old.so" plugin.so
	start_target plugin_host "$PWD/plugin.so"
	rm plugin.so plugin.debug
	mkfifo plugin.so plugin.debug 'plugin.so (deleted)'
	snapshot
	assert_samples 1 "$WITHOUT_LINES"
	snapshot_by_path
	assert_samples 1 "$WITHOUT_LINES"
}

@test "a library whose section table is damaged costs only its own names" {
	local section_table

	cp "$TARGETS/plugin-old.so" plugin.so
	section_table=$(readelf -h plugin.so | awk '/Start of section headers/ { print $5 }')
	head -c 4096 /dev/zero | tr '\0' '\377' |
		dd of=plugin.so bs=1 seek="$section_table" conv=notrunc status=none
	start_target plugin_host "$PWD/plugin.so"
	snapshot
	assert_samples 1 ',wait_inside\(plugin_host.c:[0-9]+\)(,[^,]*\(plugin.so[^,]*){2},main\(.*,_start$'
}

@test "paths with spaces" {
	require_root
	mkdir 'my  tools '
	cp "$TARGETS/plugin_host" 'my  tools /the host'
	cp "$TARGETS/plugin-old.so" 'my  tools /a plugin.so'
	start_target './my  tools /the host' "$PWD/my  tools /a plugin.so"
	snapshot_by_path
	assert_samples 1 "$WITH_LINES"
	snapshot -d pteu
	assert_samples 1 ',old_work\(a plugin.so\),plugin_run\(a plugin.so\),main,'
}

@test "control characters in a symbol or a path reach the terminal in no format" {
	local library=$'\e[2J\a\xc2\x9b.so' format

	objcopy --strip-debug "$TARGETS/plugin-old.so" plugin.so
	sed 's/wait_inside/\x1b]0;\a\n#0 x\x7f/g' \
		"$TARGETS/plugin_host" >host
	chmod +x host
	cp plugin.so "$library"
	start_target ./host "$PWD/$library"
	snapshot
	assert_samples 1 ',\\x1b]0;.*,old_work\(\\x1b\[2J.*,_start$'
	for format in $(stackpmp -f '?' 2>&1 | grep -oP '(?<=among |, )[a-z]+'); do
		# One is binary, and the others need events or statements.
		[[ $format != pprof && $format != spans && $format != statements ]] || continue
		stackpmp -p "$TARGET_PID" -f "$format" --frames full >"$format.out" 2>&1
		assert_equal "$format: $(grep -caP '[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' "$format.out")" "$format: 0"
	done
	[[ -s threads.out ]]
}

@test "a library that is unloaded, overwritten and loaded again between snapshots" {
	start_plugin_host
	background "$STACKPMP" -p "$TARGET_PID" -i 100000 -s 0.02 -k samples.txt >summary.txt
	local profiler=$!
	wait_until grep -qs old_work samples.txt
	kill -USR1 "$TARGET_PID"
	wait_until grep -q wait_outside samples.txt
	cp "$TARGETS/plugin-new.so" plugin.so
	kill -USR1 "$TARGET_PID"
	wait_until grep -q new_work samples.txt
	kill -INT "$profiler"
	finish "$profiler"
	assert_equal "$status" 0
	output=$(<summary.txt)
	assert_matches "$output" ',wait_inside[^,]*,new_work\(plugin.c:[0-9]+\),plugin_run[^,]*,main'
	assert_samples 0 'wait_inside.*\[truncated\]'
}

@test "a thread in an uninterruptible sleep has a whole stack" {
	start_target slow_to_stop vfork
	wait_until grep -qs '^State:.D' "/proc/$(tids_named "$TARGET_PID" slow)/status"
	snapshot --state disk
	assert_samples 1
	assert_samples 1 "clone[^,]*,wait_for_child\(slow_to_stop.c:[0-9]+\),$THREAD_START$"
}

@test "10,000 threads, under the usual limit on open files" {
	start_target oversized threads 10000
	ulimit -n 1024
	snapshot -i 2 -s 0
	assert_samples 20000 ",stand_in_crowd\(oversized.c:[0-9]+\),$THREAD_START"
	assert_whole_stacks
}

@test "recursion 10,000 deep" {
	start_target --awake 1 oversized depth 10000
	stackpmp -p "$TARGET_PID" --frames function >summary.txt
	assert_equal "$(grep -E "descend,dive,$THREAD_START" summary.txt | awk '{ print gsub(/descend,/, "") }' | xargs)" \
		'10000 10000'
}

@test "a 32-bit process is refused by name, and gdb takes over if asked" {
	require_ptrace
	[[ $(uname -m) == x86_64 ]] || skip "needs x86-64"
	# shellcheck disable=SC2016 # the assembler's dollar signs
	echo '.globl _start; _start: mov $29, %eax; int $0x80; jmp _start' | as --32 -o pause.o
	ld -m elf_i386 -o pause pause.o
	run timeout 0.01 ./pause
	((status == 124)) || skip "the kernel runs no 32-bit programs"
	background ./pause
	local pid=$!
	wait_until [ "/proc/$pid/exe" -ef pause ]
	expect_status 1 stackpmp -p "$pid"
	assert_matches "$stderr" '32-bit.*-d gdb'
	expect_status 0 stackpmp -p "$pid" -d native,gdb
	assert_samples 1 _start
}

# usage: with_capabilities LIST ARG...
with_capabilities() {
	as_nobody --inh-caps="$1" --ambient-caps="$1" "$PUBLIC/stackpmp" -p "$TARGET_PID" "${@:2}"
}

@test "a user with two capabilities reads root's process, and is told which one is missing" {
	require_root
	publish "$STACKPMP"
	start_target --awake 1 stalled busy
	expect_status 0 with_capabilities +sys_ptrace,+dac_read_search
	assert_samples 12 'update_balance\(stalled.c'
	assert_samples 1 ' compute_interest'
	assert_whole_stacks
	expect_status 1 with_capabilities +sys_ptrace
	assert_matches "$stderr" 'CAP_DAC_READ_SEARCH is missing'
	refute_matches "$stderr" gdb
}
