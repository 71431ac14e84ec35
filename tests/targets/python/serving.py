"""200 threads, of which 20 nap. The main one computes, and prints a line for each round.

With an argument, all of them sleep.
"""

import sys
import time

import scene


def recurse(depth, seconds):
    if depth:
        recurse(depth - 1, seconds)
    while True:
        time.sleep(seconds)


is_busy = not sys.argv[1:]
for number in range(199):
    scene.start(f"worker-{number}", recurse, number % 20, 0.05 if is_busy and number < 20 else 3600)
scene.announce_ready()
while is_busy:
    scene.say(sum(number * number for number in range(50000)))
time.sleep(3600)
