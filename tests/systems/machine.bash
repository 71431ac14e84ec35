# Runs commands in an emulated x86-64 machine that has one of install-kernels' kernels and no
# network. It sees the host's files, and can write only to bats's temporary folders, so a test runs
# a command there and checks the result here. Needs common.bash.
#
# The machine has two CPUs online, of eight possible ones, and no debug packages.

MACHINE=$BATS_FILE_TMPDIR/machine

make_initramfs() {
	local tree=$MACHINE/initramfs

	mkdir -p "$tree"/{bin,host}
	cp "$(command -v busybox)" "$tree/bin"
	cp -r "$1/modules" "$tree"
	cat >"$tree/init" <<-END
		#!/bin/busybox sh
		set -e
		/bin/busybox --install -s /bin
		for module in /modules/*; do insmod \$module; done
		options=trans=virtio,version=9p2000.L,msize=512000
		mount -t 9p -o \$options,ro,cache=loose host /host
		mount -t 9p -o \$options scratch '/host$BATS_RUN_TMPDIR'
		mount -t proc proc /host/proc
		mount -t sysfs sys /host/sys
		mount -t tracefs trace /host/sys/kernel/tracing
		mount -t devtmpfs dev /host/dev
		mount -t tmpfs run /host/run
		[ ! -d /host/usr/lib/debug ] || mount -t tmpfs empty /host/usr/lib/debug
		ln -s /proc/self/fd /host/dev/fd
		ip link set lo up
		exec switch_root /host /bin/bash '$ROOT/tests/systems/machine-init' '$MACHINE' '$STACKPMP' '$TARGETS'
	END
	chmod +x "$tree/init"
	(cd "$tree" && find . | busybox cpio -o -H newc 2>/dev/null) >"$tree.cpio"
}

# usage: boot_machine KERNEL_FOLDER   For setup_file().
boot_machine() {
	local share=local,security_model=none,multidevs=remap

	make_initramfs "$1"
	mkfifo "$MACHINE"/line.{in,out}
	# With a thread for each CPU, qemu can run a breakpoint that the kernel has just removed from its
	# own code, and the kernel panics.
	timeout --foreground 900 qemu-system-x86_64 -accel tcg,thread=single -cpu qemu64 \
		-smp 2,maxcpus=8 -m 1G -nodefaults -display none -nic none -no-reboot \
		-serial "file:$MACHINE/console" -serial "pipe:$MACHINE/line" \
		-virtfs "$share,path=/,mount_tag=host,readonly=on" \
		-virtfs "$share,path=$BATS_RUN_TMPDIR,mount_tag=scratch" \
		-kernel "$1/vmlinuz" -initrd "$MACHINE/initramfs.cpio" \
		-append 'console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check' \
		</dev/null >"$MACHINE/qemu.log" 2>&1 3>&- &
	export MACHINE_PID=$!
	await_machine
}

# For teardown_file().
halt_machine() {
	[[ -z ${MACHINE_PID:-} ]] || has_ended "$MACHINE_PID" || kill "$MACHINE_PID"
}

# A line from machine-init only says when to look, since a read that times out may swallow one.
await_machine() {
	until [[ -s $MACHINE/status ]]; do
		read -r -t 1 _ <>"$MACHINE/line.out" || true
		has_ended "$MACHINE_PID" || continue
		[[ -e $MACHINE/reported ]] || tail -n 80 "$MACHINE"/{qemu.log,console} >&2
		touch "$MACHINE/reported"
		fail "the machine has stopped" || return
	done
}

# usage: in_machine COMMAND ARG...
#
# Runs a program, or a function of tests/e2e/helpers/ or machine-init, in the current folder. One
# shell runs them all, so variables and background processes last from one call to the next.
in_machine() {
	printf 'cd %q && %s\n' "$PWD" "${*@Q}" >"$MACHINE/command"
	: >"$MACHINE/status"
	echo 1<>"$MACHINE/line.in"
	await_machine || return
	cat "$MACHINE/stdout"
	cat "$MACHINE/stderr" >&2
	return "$(<"$MACHINE/status")"
}

machine_variable() {
	in_machine eval "echo \$$1"
}

# These replace the functions of common.bash, so that the helpers that call them use the machine.
stackpmp() {
	in_machine "$STACKPMP" "$@"
}

# shellcheck disable=SC2034
start_target() {
	in_machine start_target "$@"
	TARGET_PID=$(machine_variable TARGET_PID)
}

stop_started() {
	[[ -z ${MACHINE_PID:-} ]] || in_machine stop_started
}
