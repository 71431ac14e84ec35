/* Sessions that wait while another one, their group's leader, writes their commits to the binary
 * log. */
#pragma once

#include "capture/database/mysql/server.h"

/* Adds a wait for each follower. */
void group_commit_waits_find(struct mysql_server *server);
