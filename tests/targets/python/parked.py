"""Threads that sleep below each kind of Python frame."""

import asyncio
import concurrent.futures
import ctypes
import socketserver
import sys
import threading
import time

import scene

never = threading.Event()


def recurse(depth):
    if depth:
        return recurse(depth - 1)
    never.wait()


def compare(left, right):
    never.wait()


def sort_in_c():
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, comparison(compare))


def inner_generator():
    try:
        yield
    except KeyError:
        never.wait()


def outer_generator():
    yield from inner_generator()


def throw_through():
    generator = outer_generator()
    next(generator)
    generator.throw(KeyError())


def comprehend():
    return sum(
        [
            (lambda: never.wait())()
            for _ in range(1)
        ][0]
        for _ in range(1)
    )


class Account:
    def __init__(self, blocks):
        if blocks:
            self.balance

    @property
    def balance(self):
        never.wait()


def construct():
    # After many rounds the interpreter calls __init__ in a way of its own.
    for count in range(200, -1, -1):
        Account(count == 0)


async def inner_coroutine():
    time.sleep(3600)


async def outer_coroutine():
    await inner_coroutine()


def größe_計算():
    never.wait()


def far_line():
    source = "def distant():\n    x = 1\n" + "\n" * 70000 + "    never.wait()\ndistant()"
    exec(compile(source, "far.py", "exec"))


scene.start("recursing", recurse, 60)
scene.start("callback", sort_in_c)
# Before 3.11 the two stacks do not pair up in such a throw, and the thread gets only native frames.
scene.start("thrower", throw_through if sys.version_info >= (3, 11) else construct)
scene.start("comprehension", comprehend)
scene.start("constructor", construct)
scene.start("coroutine", asyncio.run, outer_coroutine())
scene.start("a name of more than 15 bytes, größer", größe_計算)
vars(scene.start("with a dictionary", far_line))

scene.start("idle loop", asyncio.new_event_loop().run_forever)
server = socketserver.UnixStreamServer("", socketserver.BaseRequestHandler)
scene.start("idle server", server.serve_forever, 3600)
pool = concurrent.futures.ThreadPoolExecutor(thread_name_prefix="idle pool")
pool.submit(int).result()

scene.settle()
scene.announce_ready()
time.sleep(3600)
