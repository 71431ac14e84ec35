/*
 * Waits for InnoDB's row and table locks. Whoever has a lock on a row has one on its table too, so
 * the table's queue leads to all transactions that may be in the way, even to those that have no
 * session. Their locks are then compared with the one that waits, by InnoDB's rules.
 */
#pragma once

#include "capture/database/mysql/server.h"

/* Adds the waits. It needs transactions_find(). */
void innodb_waits_find(struct mysql_server *server);
