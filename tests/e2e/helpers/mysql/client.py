"""As much of the MySQL protocol as the tests need: root without a password, on a socket.

A statement can be sent without waiting for its result, which is how a stall is staged.
"""
import select
import socket
import struct
import time


class ServerError(Exception):
    pass


def take_number(data):
    """Returns a length-encoded number, or None for NULL, and the rest of the data."""
    if data[0] <= 251:
        return (None if data[0] == 251 else data[0]), data[1:]
    size = {252: 2, 253: 3, 254: 8}[data[0]]
    return int.from_bytes(data[1:1 + size], 'little'), data[1 + size:]


class Connection:
    def __init__(self, path, user='root'):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(120)
        self.socket.connect(path)
        self.pending = None
        greeting = self.receive()
        end = greeting.index(b'\0')
        self.version = greeting[1:end].decode().removeprefix('5.5.5-')
        self.id, = struct.unpack_from('<I', greeting, end + 1)
        protocol_41, secure_login, plugins, several_results = 0x200, 0x8000, 0x80000, 0x20000
        flags = 1 | protocol_41 | secure_login | plugins | several_results
        plugin = greeting.rstrip(b'\0').rsplit(b'\0', 1)[1]
        self.transmit(1, struct.pack('<IIB23x', flags, 1 << 24, 33) + user.encode() + b'\0\0' +
                      plugin + b'\0')
        if self.receive()[0] == 254:  # the account has another plugin
            self.transmit(3, b'')
            self.receive()

    def transmit(self, sequence, payload):
        self.socket.sendall(len(payload).to_bytes(3, 'little') + bytes([sequence]) + payload)

    def receive_exactly(self, size):
        data = b''
        while len(data) < size:
            more = self.socket.recv(size - len(data))
            if not more:
                raise ServerError('the connection was closed')
            data += more
        return data

    def receive(self):
        payload = self.receive_exactly(int.from_bytes(self.receive_exactly(4)[:3], 'little'))
        if payload[0] == 255:
            raise ServerError(f'{self.pending}: {payload[3:].decode(errors="replace")}')
        return payload

    def send(self, statement):
        self.pending = statement
        self.transmit(0, b'\3' + statement.encode())
        return self

    def has_answer(self):
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(poller.poll(0))

    def answer(self):
        """The rows of the pending statement, as tuples of strings."""
        rows = []
        if self.receive()[0] != 0:
            while self.receive()[0] != 254:
                pass
            while (data := self.receive())[0] != 254 or len(data) > 8:
                row = []
                while data:
                    size, data = take_number(data)
                    row.append(None if size is None else data[:size].decode(errors='replace'))
                    data = data[size or 0:]
                rows.append(tuple(row))
        self.pending = None
        return rows

    def run(self, *statements):
        """Returns the rows of the last one."""
        return [self.send(statement).answer() for statement in statements][-1]

    def run_prepared(self, statement, number):
        """In the binary protocol, with one parameter. The statement must give no rows."""
        self.pending = statement
        self.transmit(0, b'\x16' + statement.encode())
        statement_id = self.receive()[1:5]
        while self.receive()[0] != 254:
            pass
        long_long = 8
        self.transmit(0, b'\x17' + statement_id + struct.pack('<BIBBHq', 0, 1, 0, 1, long_long, number))
        self.receive()

    def close(self):
        self.socket.close()


def wait_until(what, condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f'gave up waiting until {what}'
        time.sleep(0.01)
    return result
