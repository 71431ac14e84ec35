"""The standard library's pools, without work. With an argument, one task of each is stalled."""

import asyncio
import concurrent.futures
import multiprocessing
import socketserver
import sys
import time

import scene


def hold():
    time.sleep(3600)


def serve():
    socketserver.UnixStreamServer("pools.sock", socketserver.BaseRequestHandler).serve_forever(3600)


processes = multiprocessing.get_context("fork").Pool(3)
processes.map(abs, range(30), chunksize=1)
threads = concurrent.futures.ThreadPoolExecutor(3)
list(threads.map(time.sleep, [0.05] * 3))
scene.start("server", serve)
if sys.argv[1:]:
    processes.apply_async(hold)
    threads.submit(hold)
scene.announce_ready()
asyncio.new_event_loop().run_forever()
