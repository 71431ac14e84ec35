/* Finds all sessions in the server's own list, which has those without a thread too. */
#pragma once

#include "capture/database/mysql/server.h"

/* Adds the sessions, with their fields. Returns NULL, or a clause that says why it could not. */
const char *session_list_read(struct mysql_server *server);
/* Reads their fields again, and marks those that have ended or moved on. */
void session_list_reread(struct mysql_server *server);
