"""usage: mongo_command.py SOCKET JSON [stay]

Sends a command to the admin database, unless it names another as "$db", and fails unless the
answer is ok. With "stay", the connection is then left open.
"""
import json
import signal
import socket
import struct
import sys

OP_MSG = 2013


def element(name, value):
    key = name.encode() + b"\0"
    if isinstance(value, bool):
        return b"\x08" + key + bytes([value])
    if isinstance(value, int):
        return b"\x10" + key + struct.pack("<i", value)
    if isinstance(value, str):
        return b"\x02" + key + struct.pack("<i", len(value) + 1) + value.encode() + b"\0"
    if isinstance(value, list):
        return b"\x04" + key + document({str(i): item for i, item in enumerate(value)})
    return b"\x03" + key + document(value)


def document(fields):
    body = b"".join(element(*field) for field in fields.items())
    return struct.pack("<i", len(body) + 5) + body + b"\0"


command = json.loads(sys.argv[2])
command.setdefault("$db", "admin")
message = struct.pack("<iiiIB", 1, 0, OP_MSG, 0, 0) + document(command)
with socket.socket(socket.AF_UNIX) as server:
    server.connect(sys.argv[1])
    server.sendall(struct.pack("<i", len(message) + 4) + message)
    replies = server.makefile("rb")
    answer = replies.read(struct.unpack("<i", replies.read(4))[0] - 4)
    if b"\x01ok\0" + struct.pack("<d", 1) not in answer:
        sys.exit(answer)
    if sys.argv[3:]:
        print("ready", flush=True)
        signal.pause()
