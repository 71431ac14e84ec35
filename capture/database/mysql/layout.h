/* Learns where a session of MariaDB or MySQL keeps things, from the code of exported functions. */
#pragma once

#include "capture/database/mysql/server.h"

struct mysql_layouts {
	VEC(struct mysql_layout) list; /* by the index of the program's binary */
};

/*
 * Fills in a server's program and the way to its memory, from its `process`. Returns false if that
 * is no MariaDB or MySQL. Unless `layouts` is NULL it sets the layout too, which it keeps there.
 */
bool mysql_server_open(struct mysql_server *server, struct mysql_layouts *layouts);
/*
 * The place of the pointer that the storage engine of that name has in each session. Engines get
 * their slots when the server starts. MySQL tells only InnoDB's.
 */
struct place mysql_engine_data(const struct mysql_server *server, const char *engine);
/* Adds the fields that depend on InnoDB's slot. */
void mysql_layout_add_innodb(struct mysql_server *server);

/* How the server finds the open instances of a table that a flush waits for. */
struct table_users_layout {
	struct place first_table;  /* from the TABLE_SHARE; for MySQL, in the first of its caches */
	uint64_t user_at, next_at; /* in a TABLE */
	uint64_t context_at;	   /* of the MDL_context in a THD */
};

bool table_users_layout_derive(const struct server_program *program,
			       struct table_users_layout *layout);

/* Where a list of tickets begins in an MDL_context, and where it goes on in a ticket. */
bool ticket_list_derive(const struct server_program *program, size_t list, uint64_t *first_at,
			uint64_t *next_at);
