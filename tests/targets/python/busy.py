"""Threads that recurse, nap and exit. Each line names the one function that it can lead to."""

import random
import threading
import time

import scene


def step(depth):
    choice = random.random()
    if depth <= 0:
        rest(choice)
    elif choice < 0.3:
        step(depth - 1)
    elif choice < 0.5:
        list(map(mapped, [depth]))
    elif choice < 0.7:
        list(generate(depth))
    elif choice < 0.8:
        Built(depth)  # __init__
    elif choice < 0.9:
        catch(depth)
    else:
        eval(compile("step(depth - 1)", "brief.py", "eval"))  # <module>


def rest(choice):
    if choice < 0.2:
        time.sleep(choice / 100)


def mapped(depth):
    step(depth - 1)


def generate(depth):
    yield step(depth - 1)
    yield rest(1)


class Built:
    def __init__(self, depth):
        step(depth - 1)


def catch(depth):
    try:
        fail(depth)
    except KeyError:
        rest(1)


def fail(depth):
    step(depth - 1)
    raise KeyError


def work(rounds):
    for _ in range(rounds):
        step(random.randrange(30))


def respawn():
    while True:
        thread = threading.Thread(target=work, args=[30])
        thread.start()
        thread.join()


for number in range(2):
    scene.start(f"lasting-{number}", work, 10**15)
    scene.start(f"parent-{number}", respawn)
scene.announce_ready()
time.sleep(3600)
