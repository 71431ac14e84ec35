/* The reasons for a stall of MariaDB or MySQL that no session can be blamed for. */
#pragma once

#include "capture/database/mysql/server.h"

/* It needs the threads' stacks to have their names. */
void mysql_causes_emit(const struct mysql_server *server, const struct fact_sink *to);
