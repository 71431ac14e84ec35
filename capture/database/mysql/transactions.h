/*
 * Ties sessions to their InnoDB transactions. MariaDB exports nothing of InnoDB's, so these are
 * known by their shape: a transaction points back to its session.
 */
#pragma once

#include "capture/database/mysql/server.h"

#define INNODB_LOCKS "InnoDB's row and table locks"
#define MAX_TRANSACTION_SIZE 8192

/* Sets the transaction, and its age, of each session in which InnoDB now takes part. */
void transactions_find(struct mysql_server *server);
