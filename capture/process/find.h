/* Finds processes by name. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/vec.h"

#define POSTGRESQL_NAME "postgres"

struct pids {
	VEC(pid_t) list;
};

/* Replaces `out` by the numeric entries of a directory of /proc. Returns 0 or a negative errno. */
int list_pids(int dir_fd, struct pids *out);
/*
 * The live processes, other than ourselves, whose name or whose executable's name is `name`; if
 * that holds a slash, whose executable it is. Ascending.
 */
void find_processes(const char *name, struct pids *out);
/* PostgreSQL's main processes: those named postgres whose parent is not. Ascending. */
void find_postmasters(struct pids *out);
bool is_postmaster(pid_t pid);
/* The process that a thread belongs to, or `tid` itself if that cannot be read. */
pid_t process_of_thread(pid_t tid);
/* Adds the start of the process's command line. */
void describe_process(pid_t pid, struct buf *out);
