/* An idle session's last statement, which MySQL's performance schema keeps. MariaDB's is off by
 * default. */
#pragma once

#include "capture/database/mysql/server.h"

/* Only for those in a transaction or in someone's way. It needs the first reading's waits. */
void last_statements_read(struct mysql_server *server);
