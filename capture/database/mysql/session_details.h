/* Fills in what is shown of each session: who it is, what it runs, since when, and how to end it.
 */
#pragma once

#include "capture/database/mysql/server.h"

/* By the connection ids of the process's samples. */
void sessions_find_threads(struct mysql_server *server);
/* Finds the threads too, and copies the texts that the fields point to. */
void session_texts_read(struct mysql_server *server);
/* After the second reading, which tells whether those texts were whole. */
void session_details_finish(struct mysql_server *server);
