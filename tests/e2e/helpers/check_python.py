"""Judges the Python frames in `-f json --frames line`, which is on stdin.

check_python.py same LOG        as faulthandler has them in the target's log, thread by thread
check_python.py possible FILE   only calls that the lines of busy.py make; prints the counts of
                                samples and of distinct stacks with Python frames
"""

import json
import os
import re
import sys


def python_frames(stack):
    """Each as (function, file, line). An instruction of the compiler's own has no line."""
    found = [re.fullmatch(r"(.*)\((.*\.py|<.*>):(\d+)\)", label) for label in stack["frames"]]
    return [(match[1], match[2], int(match[3])) for match in found if match]


def stated_threads(log):
    """By native id: the name, and faulthandler's frames."""
    by_ident, threads = {}, {}
    for line in log:
        if match := re.fullmatch(r"thread (\w+) (\d+) (.*)\n", line):
            by_ident[match[1]] = threads[int(match[2])] = (match[3], [])
        elif match := re.match(r"(?:Current t|T)hread (0x\w+)", line):
            frames = by_ident[match[1]][1]
        elif match := re.fullmatch(r'  File "(.*)", line (\d+) in (.*)\n', line):
            name = match[3].encode().decode("unicode_escape")
            frames.append((name, os.path.basename(match[1]), int(match[2])))
    return threads


def check_same(report, log):
    threads = stated_threads(log)
    found = sorted(report["threads"], key=lambda thread: thread["tid"])
    assert len(found) == len(threads) > 1, (found, threads)
    # In a pid namespace the ids differ, but not their order.
    for thread, tid in zip(found, sorted(threads)):
        name, frames = threads[tid]
        stack = report["stacks"][thread["stack"]]
        assert stack["end"] == "complete", stack
        ours = python_frames(stack)
        # In 3.14, faulthandler gives up at the frame that the interpreter puts around __init__.
        if frames and frames[-1][0] == "__init__":
            assert ours[len(frames)][0] == "construct", stack
            ours = ours[: len(frames)]
        assert ours == frames != [], (name, frames, stack)
        assert name == "MainThread" or thread["name"] == name, (thread, name)


def check_call(lines, callee, caller):
    name, file, line = caller
    if file == "brief.py":
        assert callee[0] == "step"
    elif file == "busy.py" and callee[1] in ("busy.py", "brief.py"):
        # The collector runs callbacks anywhere, but none of these files.
        assert callee[0] in lines[line - 1]


def check_line(lines, frame):
    name, file, line = frame
    if file == "busy.py" and name != "<module>":
        heads = [text for text in lines[:line] if re.match(r" *def ", text)]
        assert f"def {name}(" in heads[-1]


def check_possible(report, source):
    lines = source.readlines()
    weight = distinct = 0
    for stack in report["stacks"]:
        frames = python_frames(stack)
        if not frames:
            continue
        try:
            for frame in frames:
                check_line(lines, frame)
            for callee, caller in zip(frames, frames[1:]):
                check_call(lines, callee, caller)
                assert callee[0] not in ("work", "respawn") or caller[:2] == ("run", "threading.py")
                assert caller[1] != "threading.py" or callee[1] != "busy.py" or callee[0] in ("work", "respawn")
            assert frames[-1][:2] in (("_bootstrap", "threading.py"), ("<module>", "busy.py"))
        except AssertionError:
            print("impossible:", stack, file=sys.stderr)
            raise
        weight += stack["weight"]
        distinct += 1
    print(weight, distinct)


with open(sys.argv[2], encoding="utf-8") as file:
    {"same": check_same, "possible": check_possible}[sys.argv[1]](json.load(sys.stdin.buffer), file)
