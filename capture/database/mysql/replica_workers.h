/* Tells a replica's parallel workers by the numbers that the server's own tables give them. */
#pragma once

#include "capture/database/mysql/server.h"

/* Sets their roles. */
void replica_workers_number(struct mysql_server *server);
