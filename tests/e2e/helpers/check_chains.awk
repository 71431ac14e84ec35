# Compares a summary with --show-tids to the chains that a target expects, and prints what differs.
# Only the C library's frames may stand before and after the expected ones.
#
# Input: "/proc/PID/task/TID/comm:NAME" lines, the summary, and "expect NAME FRAMES" lines.

/^\/proc\// {
	split($0, part, /[\/:]/)
	name_of[part[5]] = part[7]
	next
}

/^expect / {
	checked++
	check($2, substr($0, length("expect " $2 " ") + 1))
	next
}

/^ *[0-9]+ [^0-9]/ {
	stack = $0
	sub(/^ *[0-9]+ /, "", stack)
	next
}

/^[ \t]/ {
	for (i = split($0, tids, /[^0-9]+/); i > 0; i--)
		stack_of[name_of[tids[i]]] = stack
}

function check(name, frames,    found, at, before, after) {
	found = stack_of[name]
	at = index(found, frames)
	before = substr(found, 1, at - 1)
	after = substr(found, at + length(frames))
	if (at && (name ~ /running$/ ? before == "" : before ~ /^([^,]*(cancel|libc\.so)[^,]*,)*([^,]*poll[^,]*,)+$/) &&
	    after ~ /^(,start_thread[^,]*,_*clone3?(\([^,]*\))?|,\?\?\(libc\.so[^,]*,\?\?\(libc\.so[^,]*)$/)
		return
	print "thread " name
	print "expected: ..." substr(frames, 1, 1000) "..."
	print "   found: " substr(found, 1, 1000)
	failed = 1
}

END {
	exit failed || !checked
}
