"""usage: list_events.py TIMELINE MILLISECONDS   See events() in trace.bash."""
import collections
import json
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    events = [e for e in json.load(file)["traceEvents"] if e["ph"] in "Xi"]
ends_by_thread = collections.defaultdict(list)
for event in sorted(events, key=lambda e: (e["ts"], -e.get("dur", 0))):
    start, duration = round(event["ts"] * 1000), round(event.get("dur", 0) * 1000)
    ends = ends_by_thread[event["pid"], event["tid"]]
    while ends and ends[-1] <= start:
        ends.pop()
    words = [">" * len(ends) + event["name"]]
    if duration >= float(sys.argv[2]) * 1e6:
        words.append("long")
    words += [f"{name}={json.dumps(value)}" for name, value in event.get("args", {}).items()]
    print(*words)
    ends.append(start + duration)
