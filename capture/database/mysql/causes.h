/* The reasons for a stall of MariaDB or MySQL that no session can be blamed for. */
#pragma once

#include "capture/database/mysql/server.h"

/*
 * A session that was killed, or whose client has gone, looks idle while it rolls back, and no KILL
 * frees its locks sooner. This corrects what is shown of it. Its stack must have its names.
 */
void mysql_rollbacks_mark(struct mysql_server *server);

/* It needs the threads' stacks to have their names. */
void mysql_causes_emit(const struct mysql_server *server, const struct fact_sink *to);
