"""stalled.py SCENE: threads that are held up, or busy, in one way."""

import ctypes
import os
import sys
import threading
import time

import scene

accounts, ledger = threading.RLock(), threading.RLock()
both = threading.Barrier(2)


def debit():
    with accounts:
        both.wait()
        with ledger:
            pass


def credit():
    with ledger:
        both.wait()
        with accounts:
            pass


def audit():
    with accounts:
        both.wait()
        time.sleep(3600)


def report():
    both.wait()
    with accounts:
        pass


def tick():
    while True:
        time.sleep(0.001)


def hog():
    go.wait()
    # PyDLL keeps the GIL during a call.
    ctypes.PyDLL(None).pause()


def spin():
    while True:
        pass


def draw():
    size = 16 << 20
    while len(os.getrandom(size)) == size:
        pass
    scene.say("cut short")


SCENES = {
    "deadlock": [debit, credit],
    "rlock": [audit, report],
    "gil": [hog, tick],
    "spin": [spin],
    "kernel": [draw],
}
go = threading.Event()
for function in SCENES[sys.argv[1]]:
    scene.start(function.__name__, function)
if sys.argv[1] in ("deadlock", "rlock"):
    scene.settle()
scene.announce_ready()
go.set()
time.sleep(3600)
