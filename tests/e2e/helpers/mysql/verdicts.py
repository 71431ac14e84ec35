"""usage: verdicts.py INCIDENT...

Stages one incident and its near miss on a server that was started for it, and checks that
`stackpmp why` names the first and not the second. The disks are those of mysql_stage.bash.
"""
import ctypes
import os
import re
import signal
import subprocess
import sys
import threading
import time

from client import Connection, ServerError, wait_until
from stage import Stage

VERDICTS = ['semi-sync', 'full disk|is full, and', 'slow flush', "group commit's delay", 'no free pages',
            'redo log space', 'saturated thread pool', 'max_connections allows', 'hot row']
DISK = os.environ['MARIADB_DIR'] + '/disk'

stage = Stage()
admin = stage.admin


def screen():
    return re.sub(r'\s+', ' ', stage.stackpmp('why', '-p', stage.pid))


def verdicts_in(text):
    return [verdict for verdict in VERDICTS if re.search(verdict, text, re.IGNORECASE)]


def expect(verdict, pattern='', followers=0):
    """Waits for the incident to set in. Returns the report."""
    report = None

    def is_named():
        nonlocal report
        report = stage.why()
        behind = [wait for wait in report['waits'] if wait['kind'] == 'group commit' and wait.get('blockers')]
        return re.search(verdict + '.*' + pattern, report['cause'], re.IGNORECASE) and len(behind) >= followers

    try:
        wait_until(f'the cause is {verdict}', is_named, 30)
    finally:
        print(stage.stackpmp('why', '-p', stage.pid))
    assert len(verdicts_in(report['cause'])) == 1, report['cause']
    return report


def expect_none():
    text = screen()
    assert not verdicts_in(text), text
    return text


def commit_together(count):
    """One begins alone, so that the others gather in groups behind it."""
    for row in range(count):
        stage.connect().send(f'UPDATE t SET v = v + 1 WHERE id = {row}')
        time.sleep(0.2 if row == 0 else 0)


def release(report):
    statements = {blocker.get('release') for blocker in report['blockers']}
    assert len(statements) == 1 and statements != {None}, report['blockers']
    admin.run(*statements)
    stage.finish_pending()


def stall_on_row(waiters):
    """A stall that is none of these incidents."""
    holder = stage.connect('BEGIN', 'UPDATE t SET v = v + 1 WHERE id = 99')
    for _ in range(waiters):
        stage.block('UPDATE t SET v = v + 1 WHERE id = 99')
    time.sleep(0.6)
    assert f'KILL {holder.id}' in expect_none()
    stage.clear()


def semi_sync():
    prefix = 'rpl_semi_sync_master' if stage.is_mariadb else 'rpl_semi_sync_source'
    if not stage.is_mariadb:
        admin.run("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
    admin.run(f'SET GLOBAL {prefix}_timeout = 1000000', f'SET GLOBAL {prefix}_enabled = ON')
    if stage.is_mariadb:
        admin.run(f'SET GLOBAL {prefix}_wait_point = AFTER_SYNC')
    stall_on_row(2)
    commit_together(10)
    report = expect('semi-sync', followers=1)
    assert '10 of' in report['cause'] and 'KILL' not in report['cause'], report['cause']
    release(report)


def commit_delay():
    longest_us = 1000000
    settings = ([f'binlog_commit_wait_usec = {3 * longest_us}', 'binlog_commit_wait_count = 100']
                if stage.is_mariadb else [f'binlog_group_commit_sync_delay = {longest_us}'])
    admin.run(*(f'SET GLOBAL {setting}' for setting in settings))
    stall_on_row(2)
    with Load(6, lambda number: [f'UPDATE t SET v = v + 1 WHERE id = {number}']):
        report = expect("group commit's delay", followers=2)
        admin.run(report['blockers'][0]['release'])
        wait_until('the delay is over', lambda: not verdicts_in(screen()))


def full_disk():
    with open(DISK + '/filler', 'wb', buffering=0) as filler:
        filler.write(bytes(os.statvfs(DISK).f_bavail * os.statvfs(DISK).f_bsize - (2 << 20)))
        stall_on_row(2)
        try:
            while filler.write(bytes(4096)):
                pass
        except OSError:
            pass  # it is full
    stage.connect().send("UPDATE t SET p = REPEAT('x', 250) WHERE id > 20")
    time.sleep(0.3)
    commit_together(8)
    report = expect('full disk', DISK, followers=1)
    assert 'KILL' not in report['cause'] and 'sync_binlog' not in report['cause'], report['cause']


def freeze(folder):
    subprocess.run(['fsfreeze', '--freeze', folder], check=True)


def slow_flush():
    admin.run('SET GLOBAL sync_binlog = 1', 'UPDATE t SET v = 1')
    stall_on_row(2)
    freeze(os.environ['MARIADB_DIR'] + '/below')
    commit_together(8)
    report = expect('slow flush', DISK + '/binlog', followers=1)
    assert 'KILL' not in report['cause'], report['cause']


def fill_big_table(rows):
    admin.run(f"CREATE TABLE big (id INT PRIMARY KEY, v INT, p CHAR(250)) CHARSET latin1 DATA DIRECTORY = '{DISK}'")
    for first in range(0, rows, 10000):
        admin.run(f"INSERT INTO big SELECT {first} + a.id * 100 + b.id, 0, '' FROM t a, t b")
    stall_on_row(2)


def no_free_pages():
    fill_big_table(60000)
    freeze(DISK)
    # In MySQL, one alone may get stuck early, on a page that is queued behind the frozen ones.
    step = 60000 if stage.is_mariadb else 2000
    for first in range(0, 60000, step):
        stage.connect().send(f'UPDATE big SET v = v + 1 WHERE id BETWEEN {first} AND {first + step - 100}')
        time.sleep(0.03)
    expect('no free pages')


def stop_page_cleaner():
    """It stays stopped until this script ends."""
    seize, interrupt = 0x4206, 0x4207
    ptrace = ctypes.CDLL(None).ptrace
    for tid in os.listdir(f'/proc/{stage.pid}/task'):
        with open(f'/proc/{stage.pid}/task/{tid}/comm', encoding='ascii') as name:
            if name.read().startswith('ib_pg_flush_co'):
                assert ptrace(seize, int(tid), 0, 0) == 0 and ptrace(interrupt, int(tid), 0, 0) == 0


def redo_log_space():
    fill_big_table(40000)
    if stage.is_mariadb:
        freeze(DISK)
    else:
        stop_page_cleaner()
    stage.connect().send("UPDATE big SET p = REPEAT('x', 250)")
    expect('redo log space')


def thread_pool():
    idle = stage.connect('BEGIN', 'SELECT v FROM t WHERE id = 1')
    sleepers = [stage.connect() for _ in range(4)]
    admin.run('SET GLOBAL thread_pool_max_threads = 4')
    for sleeper in sleepers[:2]:
        sleeper.send('SELECT SLEEP(1000)')
    wait_until('they sleep', lambda: list(stage.states().values()).count('User sleep') == 2)
    time.sleep(0.6)
    expect_none()
    session, = [each for each in stage.why()['sessions'] if each.get('connection_id') == idle.id]
    assert session['in_transaction'] and session['user'] == 'root' and 'tid' not in session, session
    for sleeper in sleepers[2:] + [admin]:
        sleeper.send('SELECT SLEEP(1000)')
    expect('saturated thread pool')
    assert not idle.send('SELECT 1').has_answer()
    time.sleep(0.3)
    assert not idle.has_answer()


def max_connections():
    admin.run('CREATE USER app', 'SET GLOBAL max_connections = 12')
    clients = [Connection(stage.path, 'app') for _ in range(10)]
    expect_none()
    clients.append(Connection(stage.path, 'app'))
    try:
        Connection(stage.path, 'app')
        assert False, 'the server took another client'
    except ServerError:
        pass
    expect('max_connections allows', r'11 by app@localhost \(11 idle\)')


class Load:
    """Connections that each repeat the statements for their number, until the block ends."""

    def __init__(self, count, statements):
        self.stops = False
        self.threads = [threading.Thread(target=self.repeat, args=(stage.connect(), statements(number)), daemon=True)
                        for number in range(count)]

    def repeat(self, connection, statements):
        while not self.stops:
            connection.run(*statements)

    def __enter__(self):
        for thread in self.threads:
            thread.start()

    def __exit__(self, *failure):
        self.stops = True
        for thread in self.threads:
            thread.join()


def hot_row():
    stall_on_row(10)
    change = 'UPDATE t SET v = v + 1 WHERE id = {}'
    with Load(16, lambda number: ['BEGIN', change.format(number), 'DO SLEEP(0.05)', 'COMMIT']):
        expect_none()
    with Load(16, lambda number: ['BEGIN', change.format(1), 'DO SLEEP(0.05)', 'COMMIT']):
        assert 'KILL' not in expect('hot row')['cause']
    stage.clear()


def details():
    """What only some servers keep, and ages that a sleep's length does not tell."""
    holder = stage.connect('BEGIN', "UPDATE t SET p = 'secret' WHERE id = 1")
    began = time.time()
    waiter = stage.block('UPDATE t SET v = 2 WHERE id = 1')
    unstarted = stage.connect('BEGIN', 'SELECT v FROM t WHERE id = 2', 'COMMIT')
    time.sleep(2.2)
    unstarted.run('BEGIN', 'SELECT v FROM t LIMIT 0')
    sessions = {each.get('connection_id'): each for each in stage.why()['sessions']}
    elapsed = time.time() - began
    assert 2.2 <= sessions[waiter.id]['statement_age'] <= elapsed, sessions[waiter.id]
    assert 2.2 <= sessions[holder.id]['transaction_age'] <= elapsed + 3, sessions[holder.id]
    assert sessions[unstarted.id].get('transaction_age', 0) < 2.2, sessions[unstarted.id]
    last = None if stage.is_mariadb else 'UPDATE t SET p = ? WHERE id = ?'
    assert sessions[holder.id].get('last_statement') == last, sessions[holder.id]
    assert '.'.join(map(str, stage.version)) in screen()
    stage.clear()

    # MyISAM's own locks are not read, and the screen says so.
    admin.run('CREATE TABLE old (id INT) ENGINE MyISAM', 'INSERT INTO old VALUES (1), (2)')
    reader = stage.connect().send('SELECT SLEEP(1000) FROM old')
    wait_until('it reads', lambda: stage.states()[reader.id] == 'User sleep')
    stage.block('UPDATE old SET id = 2')
    assert 'table-level lock' in screen() and not stage.why()['blockers'], screen()
    stage.clear()

    # Its locks are too many to be searched.
    admin.run('CREATE TABLE wide (id INT PRIMARY KEY, p VARBINARY(7000))',
              "INSERT INTO wide SELECT a.id * 100 + b.id, REPEAT('x', 7000) FROM t a, t b WHERE a.id < 45")
    holder = stage.connect('BEGIN', 'SELECT MAX(LENGTH(p)) FROM wide FOR UPDATE')
    stage.block('DELETE FROM wide WHERE id = 4499')
    assert [each['connection_id'] for each in stage.why()['blockers']] == [holder.id], screen()
    stage.clear()


def rollback():
    """The holder is killed, as the screen says, and the screen is asked for again."""
    admin.run('CREATE TABLE undone (id INT PRIMARY KEY)')

    def is_named():
        """The server runs in short steps, or the rollback would be over before it is seen."""
        holder = stage.connect('BEGIN', 'UPDATE t SET v = 1 WHERE id = 1',
                               'INSERT INTO undone SELECT a.id * 100 + b.id FROM t a, t b')
        waiter = stage.block('UPDATE t SET v = 2 WHERE id = 1')
        assert f'KILL {holder.id}' in screen() and 'rollback' not in screen(), screen()
        admin.send(f'KILL {holder.id}')
        seen = False
        while not seen and not waiter.has_answer():
            time.sleep(0.002)
            os.kill(int(stage.pid), signal.SIGSTOP)
            text = screen()
            os.kill(int(stage.pid), signal.SIGCONT)
            seen = 'A rollback keeps its locks' in text and f'behind connection {holder.id}' in text
        admin.answer()
        stage.finish_pending()
        stage.clear()
        assert not seen or ('rolling back' in text and f'KILL {holder.id}' not in text), text
        return seen

    wait_until('a rollback is seen', is_named)


def names():
    """InnoDB has them as its files do."""
    admin.run('CREATE TABLE `my-注文` (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2')
    stage.connect('BEGIN', 'INSERT INTO `my-注文` VALUES (1)')
    stage.block('INSERT INTO `my-注文` VALUES (1)')
    assert 'row lock on shop.my-注文, partition p1 ' in screen(), screen()
    stage.clear()


def pending_read_lock():
    """MySQL's backup waits for a long query, and all writers wait for the backup."""
    reader = stage.connect().send('SELECT SLEEP(1000) FROM t')
    wait_until('it reads', lambda: stage.states()[reader.id] == 'User sleep')
    backup = stage.block('FLUSH TABLES WITH READ LOCK')
    assert f'KILL {backup.id}' not in screen(), screen()
    stage.block('UPDATE t SET v = 1 WHERE id = 1')
    for statement in re.findall(r'KILL \d+', stage.why()['cause']):
        stage.release(statement)
    stage.finish_pending()
    stage.clear()


def crowd():
    """So many that MySQL moves its arrays of sessions."""
    holder = stage.connect('BEGIN', 'DELETE FROM t WHERE id = 1')
    others = [stage.connect() for _ in range(600)]
    stage.block('DELETE FROM t WHERE id = 1')
    report = stage.why()
    assert {each.id for each in others} <= {each.get('connection_id') for each in report['sessions']}
    assert [each['connection_id'] for each in report['blockers']] == [holder.id], report['cause']
    stage.clear()


def replica_workers():
    """They start with the applier, which needs no source for that."""
    if stage.is_mariadb:
        admin.run('SET GLOBAL slave_parallel_threads = 3', "CHANGE MASTER TO MASTER_HOST = 'localhost'",
                  'START SLAVE SQL_THREAD')
        listed = lambda: [row[0] for row in admin.run('SHOW PROCESSLIST') if row[4] == 'Slave_worker']
    else:
        admin.run('SET GLOBAL replica_parallel_workers = 3',
                  "CHANGE REPLICATION SOURCE TO SOURCE_HOST = 'localhost'", 'START REPLICA SQL_THREAD')
        listed = lambda: [row[0] for row in admin.run('''
            SELECT processlist_id FROM performance_schema.replication_applier_status_by_worker
            JOIN performance_schema.threads USING (thread_id) ORDER BY worker_id''')]
    wait_until('the workers run', lambda: len(listed()) == 3)
    roles = {str(each.get('connection_id')): each.get('role') for each in stage.why()['sessions']}
    found, wanted = [roles[number] for number in listed()], [f'replica worker {n}' for n in (1, 2, 3)]
    assert (sorted(found) if stage.is_mariadb else found) == wanted, roles
    assert not stage.why()['blockers']


admin.run('DROP TABLE IF EXISTS t', 'CREATE TABLE t (id INT PRIMARY KEY, v INT, p VARCHAR(250))',
          'INSERT INTO t (id, v) VALUES ' + ','.join(f'({row}, 0)' for row in range(100)))
for incident in sys.argv[1:]:
    globals()[incident]()
