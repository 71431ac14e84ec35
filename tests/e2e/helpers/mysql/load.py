"""usage: load.py RUNS

Runs `stackpmp why` again and again under sysbench, with connections that come and go. Only the user
`writer` takes locks that anyone wants, so no other session may ever be named as a blocker.
"""
import os
import subprocess
import sys
import threading
import time

from client import Connection, wait_until
from stage import Stage

CHURN = os.path.join(os.path.dirname(__file__), 'churn.lua')

stage = Stage()


def sysbench(user, test, *options):
    return ['sysbench', test, '--db-driver=mysql', f'--mysql-socket={stage.path}', f'--mysql-user={user}',
            f'--mysql-db={user}', '--mysql-ignore-errors=all', '--time=0', *options]


def alter_again_and_again():
    connection = Connection(stage.path, 'writer')
    while True:
        connection.run('LOCK TABLES writer.sbtest1 WRITE', 'DO SLEEP(0.02)', 'UNLOCK TABLES', 'DO SLEEP(0.1)')


def main(runs):
    for user in ('writer', 'reader'):
        stage.admin.run(f'CREATE DATABASE {user}', f'CREATE USER {user}', f'GRANT ALL ON {user}.* TO {user}')
        subprocess.run(sysbench(user, 'oltp_common', '--table-size=20', 'prepare'), check=True, stdout=subprocess.DEVNULL)
    for row in range(1, 21):
        stage.connect('BEGIN', f'UPDATE reader.sbtest1 SET k = 0 WHERE id = {row}')
    loads = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in (
        sysbench('writer', CHURN, '--threads=8', '--writes=on', 'run'),
        sysbench('reader', CHURN, '--threads=3', 'run'))]
    threading.Thread(target=alter_again_and_again, daemon=True).start()
    edges = unread = 0
    gaps = set()
    try:
        wait_until('the load runs', lambda: len(stage.states()) >= 28)
        first_id, began = stage.connect().id, time.monotonic()
        for _ in range(runs):
            report = stage.why()
            users = {each.get('connection_id'): each.get('user') for each in report['sessions']}
            unread += bool(report['not_looked_at'])
            gaps.update(map(str, report['not_looked_at']))
            assert report['not_looked_at'] or {each.id for each in stage.connections} <= set(users)
            for wait in report['waits']:
                if wait['kind'] not in ('row lock', 'table lock', 'metadata lock'):
                    continue
                for blocker in wait.get('blockers', []):
                    edges += 1
                    assert users[blocker['connection_id']] in ('writer', None), (wait, users)
                    assert blocker['connection_id'] != wait['waiter']['connection_id'], wait
                    assert blocker['connection_id'] not in {each.id for each in stage.connections}, wait
        assert all(load.poll() is None for load in loads), 'sysbench has ended'
    finally:
        for load in loads:
            load.kill()
    print(f'{runs} runs in {time.monotonic() - began:.0f} s: {edges} edges, {unread} runs with a gap, '
          f'{stage.connect().id - first_id} connections came and went')
    assert edges >= runs / 10, 'the load made too few waits'
    assert unread <= runs / 20, gaps


main(int(sys.argv[1]))
