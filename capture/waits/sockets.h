/* The two ends of TCP and Unix sockets, from the kernel's tables, as ss(8) reads them. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/intern.h"
#include "base/map.h"

/* A zeroed one is yet unread. Each network namespace is read when it is first asked for. */
struct socket_table {
	struct map is_read_by_namespace;
	struct map index_by_inode, index_by_addresses;
	VEC(struct socket_entry) entries;
	struct interner names;
};

void socket_table_deinit(struct socket_table *table);

enum socket_peer { PEER_UNKNOWN, PEER_NONE, PEER_ELSEWHERE, PEER_NOT_ACCEPTED, PEER_LOCAL };

/*
 * Says where the other end of one of the process's sockets is. Adds words for the socket to `name`,
 * such as "to 10.0.3.7:3306", if there are any. Sets `peer_inode` with PEER_LOCAL.
 */
enum socket_peer socket_table_find(struct socket_table *table, pid_t pid, uint64_t inode,
				   struct buf *name, uint64_t *peer_inode);
