"""A server under test: its connections, its own views of its locks, and what `why` says of it."""
import json
import os
import subprocess
import time

from client import Connection, ServerError, wait_until


class Stage:
    """Takes the server from $MARIADB_DIR/socket and $TARGET_PID, and the program from $STACKPMP."""

    def __init__(self):
        self.pid = os.environ['TARGET_PID']
        self.path = os.environ['MARIADB_DIR'] + '/socket'
        self.admin = Connection(self.path)
        self.is_mariadb = 'MariaDB' in self.admin.version
        self.version = tuple(map(int, self.admin.version.split('-')[0].split('.')))
        self.connections = []
        self.admin.run('SET GLOBAL innodb_lock_wait_timeout = 100000',
                       'CREATE DATABASE IF NOT EXISTS shop', 'USE shop')

    def connect(self, *statements):
        connection = Connection(self.path)
        connection.run('USE shop', *statements)
        self.connections.append(connection)
        return connection

    def value(self, query):
        return self.admin.run(query)[0][-1]

    def states(self):
        return {int(row[0]): row[6] or '' for row in self.admin.run('SHOW PROCESSLIST')}

    def waits_in_innodb(self, connection):
        # Unlike the table of transactions, this is never out of date.
        return any('LOCK WAIT' in text and f'thread id {connection.id},' in text
                   for text in self.value('SHOW ENGINE INNODB STATUS').split('---TRANSACTION')[1:])

    def block(self, statement, *before):
        """Returns a new connection, once the server says that its statement waits."""
        connection = self.connect(*before).send(statement)

        def waits():
            assert not connection.has_answer(), f'{statement} gave {connection.answer()}'
            state = self.states()[connection.id]
            return state.startswith(('Waiting for', 'User lock')) or self.waits_in_innodb(connection)

        wait_until(f'{statement} waits', waits)
        return connection

    def innodb_edges(self):
        """(waiter, blocker, whether that holds the lock); a blocker of 0 has no connection."""
        if self.is_mariadb or self.version < (8,):
            time.sleep(0.15)  # for so long, the server keeps what it last showed
            rows = self.admin.run('''
                SELECT w.trx_mysql_thread_id, b.trx_mysql_thread_id,
                    NOT b.trx_requested_lock_id <=> blocking_lock_id
                FROM information_schema.innodb_lock_waits
                JOIN information_schema.innodb_trx w ON w.trx_id = requesting_trx_id
                JOIN information_schema.innodb_trx b ON b.trx_id = blocking_trx_id''')
        else:
            time.sleep(0.15)
            rows = self.admin.run('''
                SELECT w.trx_mysql_thread_id, b.trx_mysql_thread_id, lock_status = 'GRANTED'
                FROM performance_schema.data_lock_waits
                JOIN performance_schema.data_locks ON engine_lock_id = blocking_engine_lock_id
                JOIN information_schema.innodb_trx w ON w.trx_id = requesting_engine_transaction_id
                JOIN information_schema.innodb_trx b ON b.trx_id = blocking_engine_transaction_id''')
        return {(int(waiter), int(blocker), holds == '1') for waiter, blocker, holds in rows}

    def metadata_locks(self):
        """(connection, object, whether it is held); a connection of 0 is unknown or gone."""
        rows = self.admin.run('''
            SELECT processlist_id, object_type, object_schema, object_name, lock_status
            FROM performance_schema.metadata_locks
            LEFT JOIN performance_schema.threads ON thread_id = owner_thread_id''')
        return {(int(row[0] or 0), row[1:4], row[4] == 'GRANTED') for row in rows}

    def stackpmp(self, *arguments):
        result = subprocess.run([os.environ['STACKPMP'], *arguments], capture_output=True,
                                text=True, timeout=120, check=False)
        assert result.returncode in (0, 3), result.stderr
        return result.stdout

    def why(self, *arguments):
        return json.loads(self.stackpmp('why', '-f', 'json', *(arguments or ('-p', self.pid))))

    def finish_pending(self):
        """Each client commits once its statement is done, as an application would."""
        def are_done():
            for connection in self.connections:
                if connection.pending and connection.has_answer():
                    connection.answer()
                    connection.run('COMMIT', 'UNLOCK TABLES')
                    connection.close()
            return not any(connection.pending for connection in self.connections)

        wait_until('the stall has ended', are_done)

    def release(self, statement):
        self.admin.run(statement)
        for connection in self.connections:
            if statement == f'KILL {connection.id}':
                connection.pending = None

    def clear(self):
        """The waiters end first, so that none of them gets to commit."""
        waiters = {connection.id for connection in self.connections if connection.pending}
        for number in waiters:
            try:
                self.admin.run(f'KILL {number}')
            except ServerError:
                pass  # it has just ended
        wait_until('the waiters have ended', lambda: not waiters & set(self.states()))
        ids = {connection.id for connection in self.connections}
        for connection in self.connections:
            connection.close()
        self.connections = []
        wait_until('the connections have closed', lambda: not ids & set(self.states()))
