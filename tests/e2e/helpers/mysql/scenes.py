"""usage: scenes.py FIRST_SEED COUNT [--core]
       scenes.py --dump FILE      writes a core of many stalls at once

Stages random stalls among dozens of innocent transactions, and judges `stackpmp why` by the server:
its lock views and its process list must agree, and the printed statements must end the stall.
The seed chooses the first stall of a scene in turn, so that any dozen seeds in a row have all.
"""
import os
import random
import subprocess
import sys
import time

from client import wait_until
from stage import Stage

TABLES = [f't{number}' for number in range(10)]


class Scene:
    """Each stall is a method that takes a table, and returns the connections or xids to blame."""

    def __init__(self, stage, seed):
        self.stage, self.random, self.seed = stage, random.Random(seed), seed
        self.connect, self.block = stage.connect, stage.block

    def some(self, most=4):
        return range(self.random.randint(1, most))

    def innocents(self, statement):
        """Open transactions. `statement` may have a {} for a row that nobody else wants."""
        for _ in self.some(8):
            self.connect('BEGIN', statement.format(self.free_rows.pop()))

    def alter_behind_transactions(self, table):
        holders = [self.connect(self.random.choice(['BEGIN', 'SET autocommit = 0']),
                                f'SELECT v FROM {table} WHERE id = 10') for _ in self.some(3)]
        self.block(self.random.choice([f'ALTER TABLE {table} ADD c INT', f'TRUNCATE {table}',
                                       f'LOCK TABLES {table} WRITE']))
        for _ in self.some():
            self.block(f'SELECT v FROM {table} WHERE id = 20')
        return holders

    def locked_table(self, table):
        mode = self.random.choice(['READ', 'WRITE'])
        if mode == 'READ':
            self.innocents(f'SELECT v FROM {table} WHERE id = {{}}')
        holder = self.connect(f'LOCK TABLES {table} {mode}')
        for _ in self.some():
            self.block(f'UPDATE {table} SET v = 1 WHERE id = 10')
        return [holder]

    def user_lock(self, table):
        self.connect(f"SELECT GET_LOCK('other {table}', 0)")
        holder = self.connect(f"SELECT GET_LOCK('secret {table}', 0)")
        for _ in self.some():
            self.block(f"SELECT GET_LOCK('secret {table}', 10000)")
        return [holder]

    def routine_in_use(self, table):
        self.stage.admin.run(f'CREATE FUNCTION f{table}() RETURNS INT NO SQL RETURN 1')
        holder = self.connect('BEGIN', f'SELECT f{table}()')
        self.block(f'DROP FUNCTION f{table}')
        return [holder]

    def chain_of_rows(self, table):
        self.innocents(f'UPDATE {table} SET v = 1 WHERE id = {{}}')
        holder = self.connect('BEGIN', f'UPDATE {table} SET v = 1 WHERE id = 10')
        for link in self.some(3):
            self.block(f'UPDATE {table} SET v = 2 WHERE id = {10 * link + 10}', 'BEGIN',
                       f'UPDATE {table} SET v = 2 WHERE id = {10 * link + 20}')
        for _ in self.some():
            self.block(f'DELETE FROM {table} WHERE id = 20')
        return [holder]

    def shared_row(self, table):
        read = f'SELECT v FROM {table} WHERE id = {{}} LOCK IN SHARE MODE'
        self.innocents(read)
        # MariaDB's views cannot tell apart transactions that have written nothing.
        holders = [self.connect('BEGIN', self.write_elsewhere(), read.format(10))
                   for _ in self.some(3)]
        self.block(f'UPDATE {table} SET v = 1 WHERE id = 10')
        if self.stage.version >= ((10, 6) if self.stage.is_mariadb else (8,)):
            self.block(read.format(10), 'BEGIN', self.write_elsewhere())
        return holders

    def gap(self, table):
        wanted = self.random.choice([15, 100000])
        self.connect('BEGIN', f'UPDATE {table} SET v = 1 WHERE id = 20')  # the row, not its gap
        holders = [self.connect('BEGIN', f'DELETE FROM {table} WHERE id = {wanted}')
                   for _ in self.some(2)]
        self.block(f'INSERT INTO {table} (id) VALUES ({wanted + 1})')
        return holders

    def fresh_row(self, table):
        holder = self.connect('BEGIN', f'INSERT INTO {table} (id) VALUES (15)')
        self.block(f'SELECT v FROM {table} WHERE id = 15 FOR UPDATE', 'BEGIN', self.write_elsewhere())
        return [holder]

    def orphan(self, table):
        name = self.random.choice([f"'{table}','b',7", f"X'ff27{table[1] * 2}','',1"])
        client = self.connect(f'XA START {name}', f'UPDATE {table} SET v = 1 WHERE id = 10',
                              f'XA END {name}', f'XA PREPARE {name}')
        client.close()
        wait_until('its client has gone', lambda: client.id not in self.stage.states())
        for _ in self.some(2):
            self.block(f'UPDATE {table} SET v = 2 WHERE id = 10')
        return [name]

    def alter_behind_orphan(self, table):
        name = f"'{table}','alter',3"
        client = self.connect(f'XA START {name}', f'UPDATE {table} SET v = 1 WHERE id = 10',
                              f'XA END {name}', f'XA PREPARE {name}')
        client.close()
        wait_until('its client has gone', lambda: client.id not in self.stage.states())
        self.block(f'LOCK TABLES {table} WRITE', 'SET autocommit = 0')
        return [name]

    def write_elsewhere(self):
        return f'UPDATE calm SET v = v + 1 WHERE id = {self.free_rows.pop()}'

    # The rest concern the whole server, and have a scene to themselves.

    def global_read_lock(self, table):
        committer = self.connect('BEGIN', f'UPDATE {table} SET v = 1 WHERE id = 50')
        holder = self.connect('FLUSH TABLES WITH READ LOCK')
        for _ in self.some():
            self.block(f'UPDATE {table} SET v = 1 WHERE id = 10')
        committer.send('COMMIT')
        wait_until('it waits', lambda: 'Waiting' in self.stage.states()[committer.id])
        return [holder]

    def backup_lock(self, table):
        holder = self.connect(*(['BACKUP STAGE START', 'BACKUP STAGE BLOCK_DDL']
                                if self.stage.is_mariadb else ['LOCK INSTANCE FOR BACKUP']))
        self.block(f'ALTER TABLE {table} ADD c INT')
        return [holder]

    def table_flush(self, table):
        # It has the table's lock, but does not have the table open.
        if not self.stage.is_mariadb:
            self.innocents(f'SELECT v FROM {table} WHERE id = {{}}')
        holder = self.connect().send(f'SELECT SLEEP(10000) FROM {table} LIMIT 1')
        wait_until('it sleeps', lambda: self.stage.states()[holder.id] == 'User sleep')
        self.block(f'FLUSH TABLES {table}')
        for _ in self.some():
            self.block(f'SELECT v FROM {table} WHERE id = 10')
        return [holder]

    def build(self, has_all=False):
        local = [self.alter_behind_transactions, self.locked_table, self.user_lock,
                 self.routine_in_use, self.chain_of_rows, self.shared_row, self.gap,
                 self.fresh_row]
        whole = [self.global_read_lock, self.table_flush]
        if self.stage.is_mariadb or self.stage.version >= (8,):
            local += [self.orphan, self.alter_behind_orphan]
            whole += [self.backup_lock]
        stalls = [(local + whole)[self.seed % len(local + whole)]]
        if stalls[0] in local:
            stalls += self.random.sample(local, self.random.randint(0, 2))
        stalls = local if has_all else stalls
        self.free_rows = self.random.sample(range(1000, 3000, 10), 200)
        self.stage.admin.run('DROP DATABASE shop', 'CREATE DATABASE shop', 'USE shop')
        for table in TABLES[:len(stalls)] + ['calm']:
            rows = ','.join(f'({row}, 0)' for row in range(10, 3000, 10))
            self.stage.admin.run(f'CREATE TABLE {table} (id INT PRIMARY KEY, v INT)',
                                 f'INSERT INTO {table} VALUES {rows}')
        culprits = []
        for stall, table in zip(stalls, TABLES):
            for _ in range(self.random.randint(24, 36) // len(stalls)):
                self.connect('BEGIN', self.random.choice([self.write_elsewhere(),
                                                          'SELECT COUNT(*) FROM calm']))
            culprits += stall(table)
        for _ in self.some():
            self.connect('BEGIN', 'SELECT COUNT(*) FROM calm')
        print(f'seed {self.seed}:', ', '.join(stall.__name__ for stall in stalls), flush=True)
        return {getattr(culprit, 'id', culprit) for culprit in culprits}


def name_of(party):
    return party.get('connection_id') or party['xid']


def edges_of(report, *kinds):
    return {(wait['waiter']['connection_id'], blocker.get('connection_id', 0),
             not blocker.get('queued'))
            for wait in report['waits'] if wait['kind'] in kinds
            for blocker in wait.get('blockers', [])}


def judge_waits(stage, report, culprits):
    blamed = {name_of(party) for party in report['blockers']}
    assert blamed == culprits, f'blamed {blamed}, not {culprits}'
    stalled = {each.id for each in stage.connections if each.pending} - culprits
    waiting = {wait['waiter'].get('connection_id') for wait in report['waits'] if wait.get('blockers')}
    assert waiting - {None} == stalled, f'{waiting} wait, not {stalled}'

    seen, listed = edges_of(report, 'row lock', 'table lock'), stage.innodb_edges()
    assert seen <= listed, f'InnoDB has none of {seen - listed}'
    assert {edge for edge in listed if edge[2]} <= seen, f'missed some of {listed - seen}'

    assert not any('InnoDB' in subject for subject in report['not_looked_at']), report['not_looked_at']

    locks = stage.metadata_locks()
    for waiter, blocker, holds in edges_of(report, 'metadata lock', 'user lock', 'backup lock',
                                           'global read lock'):
        wanted, = {name for owner, name, is_held in locks if owner == waiter and not is_held}
        assert (blocker, wanted, holds) in locks, f'{blocker} has no such lock on {wanted}'
    for wait in report['waits']:
        if wait['kind'] in ('row lock', 'table lock') or 'table' in wait.get('object', 'function'):
            assert wait['object'] in [f'shop.{table}' for table in TABLES], wait


def judge_sessions(stage, report, listed, is_live):
    sessions = {each.get('connection_id'): each for each in report['sessions']}
    knows_accounts = stage.is_mariadb or stage.version >= (8,)
    for number, user, host, database, command, _, state, text in (row[:8] for row in listed):
        if int(number) == stage.admin.id or user != 'root':
            continue
        session = sessions[int(number)]
        assert session['active'] == (command != 'Sleep'), session
        assert session.get('state', '') == (state or ''), (session, state)
        assert ('statement' in session) == bool(text), session
        if knows_accounts:
            assert (session['user'], session['host'], session['database']) == (user, host, database)
        assert ('statement_age' in session) == (session['active'] and is_live), session


def dump_core(stage, path):
    subprocess.run(['prlimit', f'--fsize={2 << 30}', 'gdb', '-nx', '-batch', '-readnever', '-p',
                    stage.pid, '-ex', f'gcore {path}'], capture_output=True, check=True)
    return path


def settled_process_list(stage):
    """A session is still active for a moment after it has answered."""
    rows = stage.admin.run('SHOW PROCESSLIST')
    idle = {str(each.id) for each in stage.connections if not each.pending}
    return all(row[4] == 'Sleep' for row in rows if row[0] in idle) and rows


def play(stage, seed, uses_core):
    culprits = Scene(stage, seed).build()
    listed = wait_until('only the stalled are active', lambda: settled_process_list(stage))
    core = uses_core and dump_core(stage, os.environ['MARIADB_DIR'] + '/core')
    report = stage.why('--sysroot', f'/proc/{stage.pid}/root', core) if core else stage.why()
    try:
        judge_waits(stage, report, culprits)
        judge_sessions(stage, report, listed, not core)
        assert 'secret' not in str(report)
    except AssertionError:
        print(stage.stackpmp('why', *([core] if core else ['-p', stage.pid])))
        raise
    if core:
        os.remove(core)
    time.sleep(0.05)
    assert not any(each.pending and each.has_answer() for each in stage.connections), 'it has ended'
    for blocker in report['blockers']:
        stage.release(blocker['release'])
    stage.finish_pending()
    assert not stage.why()['blockers'], 'innocent transactions were blamed'
    stage.clear()


def main():
    stage = Stage()
    if sys.argv[1] == '--dump':
        Scene(stage, 0).build(has_all=True)
        dump_core(stage, sys.argv[2])
        return
    first, count = int(sys.argv[1]), int(sys.argv[2])
    for seed in range(first, first + count):
        play(stage, seed, '--core' in sys.argv)
    print(f'{count} scenes agree with {stage.admin.version}')


if __name__ == '__main__':
    main()
