/*
 * Waits for metadata locks of every kind, and for table flushes. A session has a ticket for each
 * lock that it holds or wants. The holders are found through the sessions, because MySQL keeps most
 * tickets off the lock's own list.
 */
#pragma once

#include "capture/database/mysql/server.h"

/* Adds the waits, by the sessions' fields as they were last read. */
void metadata_waits_find(struct mysql_server *server);
