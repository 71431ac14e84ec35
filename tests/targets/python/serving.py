"""200 threads, of which 20 nap. The main one computes, and prints a line for each round."""

import time

import scene


def recurse(depth, seconds):
    if depth:
        recurse(depth - 1, seconds)
    while True:
        time.sleep(seconds)


for number in range(199):
    scene.start(f"worker-{number}", recurse, number % 20, 0.05 if number < 20 else 3600)
scene.announce_ready()
while True:
    scene.say(sum(number * number for number in range(50000)))
