"""Judges the Go frames in `-f json --frames line`, which is on stdin.

check_go.py same FILE       as runtime.Stack has them in that file, goroutine by goroutine
check_go.py possible FILE   only calls that the lines of that source make; prints the counts of
                            samples, of truncated ones, and of those that cross to the system stack
"""

import json
import os
import re
import sys

SWITCHES = ("runtime.systemstack", "runtime.asmcgocall", "runtime.nanotime1", "time.now")


def main_frames(stack):
    """Each as (function, line), without the wrappers that the compiler makes for `go` and for C."""
    found = [re.fullmatch(r"main\.(.*)\(.*\.go:(\d+)\)", label) for label in stack["frames"]]
    return [(match[1], int(match[2])) for match in found if match and not match[1].startswith("_C")]


def stated_goroutines(text):
    """By id: the state, and each frame as "function(file:line)"."""
    goroutines = {}
    for block in text.strip().split("\n\n"):
        head = re.match(r"goroutine (\d+) \[([^],]*)", block)
        calls = re.findall(r"^(?!created by)(\S+)\(.*\)\n\t(\S+):(\d+)", block, re.M)
        frames = [f"{name}({os.path.basename(path)}:{line})" for name, path, line in calls]
        goroutines[int(head[1])] = (head[2], frames)
    return goroutines


def check_same(report, file):
    found = {thread["goroutine"]: thread for thread in report["threads"] if "goroutine" in thread}
    stated = stated_goroutines(file.read())
    assert len(stated) > 5, stated
    for number, (state, frames) in stated.items():
        stack = report["stacks"][found[number]["stack"]]
        assert found[number]["name"] == state, (found[number], state)
        assert stack["end"] == "complete", stack
        # Go's own dump leaves out wrappers and most of the runtime.
        rest = iter(stack["frames"])
        assert frames and all(frame in rest for frame in frames), (frames, stack)
        extra = [frame for frame in stack["frames"] if frame not in frames]
        assert all(re.match(r"runtime\.|.*\.(gowrap|func)\d|.*-fm", frame) for frame in extra), extra


def check_calls(lines, frames):
    for (callee, _), (caller, line) in zip(frames, frames[1:]):
        assert re.search(rf"\b{callee.split('.')[0]}\(", lines[line - 1]), (callee, caller, line)


def check_switch(lines, stack, frames):
    """The innermost line of the source must be one that leads to this switch."""
    names = [label.split("(")[0] for label in stack["frames"]]
    line = lines[frames[0][1] - 1]
    if "time.now" in names:
        assert "time.Now" in line
    for name in names:
        assert not name.endswith("_in_c") or name.removeprefix("main._Cfunc_") in line or "_cgo_" in name


def check_possible(report, source):
    lines = source.readlines()
    truncated = crossing = 0
    for stack in report["stacks"]:
        frames = main_frames(stack)
        try:
            check_calls(lines, frames)
            if frames:
                check_switch(lines, stack, frames)
            if frames and stack["end"] == "complete":
                assert stack["frames"][-1].startswith("runtime.goexit")
                assert re.match(r"main|sleeper", frames[-1][0])
        except AssertionError:
            print("impossible:", stack, file=sys.stderr)
            raise
        if stack["end"] != "complete":
            truncated += stack["weight"]
        elif frames and any(label.startswith(SWITCHES) for label in stack["frames"]):
            crossing += stack["weight"]
    print(int(report["total"]), int(truncated), int(crossing))


with open(sys.argv[2], encoding="utf-8") as given:
    {"same": check_same, "possible": check_possible}[sys.argv[1]](json.load(sys.stdin.buffer), given)
