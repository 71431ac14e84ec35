"""What all Python targets share: threads that state their ids, and the word that they are ready."""

import ctypes
import faulthandler
import os
import signal
import threading
import time

PR_SET_PTRACER = 0x59616D61


def say(text):
    os.write(1, f"{text}\n".encode())


def start(name, target, *args):
    thread = threading.Thread(name=name, target=target, args=args, daemon=True)
    thread.start()
    return thread


def progress_of_others():
    """Each other thread's count of runs, or None unless all of them sleep."""
    counts = []
    for thread in threading.enumerate():
        if thread is threading.current_thread():
            continue
        with open(f"/proc/self/task/{thread.native_id}/stat", "rb") as stat:
            if stat.read().rpartition(b") ")[2][:1] != b"S":
                return None
        with open(f"/proc/self/task/{thread.native_id}/schedstat") as schedstat:
            counts.append(schedstat.read())
    return counts


def settle():
    """A thread that only waits for the GIL sleeps too, but runs once this one lets go of it."""
    while True:
        before = progress_of_others()
        time.sleep(0.02)
        if before is not None and before == progress_of_others():
            return


def announce_ready():
    """From now on SIGUSR1 has faulthandler print every thread's stack."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
    faulthandler.register(signal.SIGUSR1, file=1, all_threads=True)
    for thread in threading.enumerate():
        if thread.native_id:
            say(f"thread {thread.ident:#018x} {thread.native_id} {thread.name}")
    say("ready")
