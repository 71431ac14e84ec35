# Making core files of a target.

# usage: dump_with_gcore PID FILE
dump_with_gcore() {
	gdb -nx -batch --readnever -iex 'set debuginfod enabled off' -p "$1" -ex "gcore $2" \
		>gcore.log 2>&1 || fail "$(cat gcore.log)"
}

require_kernel_cores() {
	[[ $(</proc/sys/kernel/core_pattern) == core && $(ulimit -Hc) == unlimited ]] ||
		skip "this kernel does not write cores into the working folder"
}

# usage: dump_with_kernel PID FILE   It ends the target, which must run in this folder.
dump_with_kernel() {
	kill -ABRT "$1"
	finish "$1" 2>/dev/null
	[[ ! -e core.$1 ]] || mv "core.$1" core
	[[ $2 == core ]] || mv core "$2"
}
