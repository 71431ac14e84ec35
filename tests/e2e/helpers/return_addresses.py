# For gdb: prints "addresses TID ADDRESS..." for each thread, with only the frames that are on
# the stack. Inlined calls and the tail calls that gdb infers are left out.
import gdb

gdb.execute("set backtrace past-main on")
for thread in gdb.selected_inferior().threads():
    thread.switch()
    addresses = []
    frame = gdb.newest_frame()
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            addresses.append("%x" % frame.pc())
        frame = frame.older()
    print("addresses", thread.ptid[1], *addresses)
