/*
 * A copy of the tables in PostgreSQL's shared memory that describe its processes: the array of
 * PGPROC, and the array behind pg_stat_activity. Their sizes and most offsets differ between
 * builds, so each is found by a shape that proves itself.
 */
#pragma once

#include <sys/socket.h>

#include "base/buf.h"
#include "capture/database/postgresql/variables.h"

/* The top byte of a wait event. Extensions depend on these numbers. */
enum wait_event_class {
	WAIT_CLASS_LWLOCK = 0x01,
	WAIT_CLASS_LOCK = 0x03,
	WAIT_CLASS_CLIENT = 0x06,
};

#define WAIT_EVENT_CLASS(event) ((event) >> 24)
#define WAIT_EVENT_CLIENT_READ ((uint32_t)WAIT_CLASS_CLIENT << 24)

/* How PgBackendStatus begins. Times are microseconds since the year 2000. */
struct backend_status {
	int32_t change_count; /* odd while the rest is being changed */
	int32_t pid;
	int32_t type;
	int64_t process_start, transaction_start, statement_start, state_start;
	uint32_t database, user;
	struct sockaddr_storage client;
	uint32_t client_len;
	uint64_t host_name, has_ssl, ssl, has_gss, gss, state, application;
	uint64_t statement; /* the address of its text */
};

struct backend {
	uint64_t addr; /* of its PGPROC */
	int32_t pid;   /* as the server sees it; 0 if the slot is free */
	uint32_t wait_event;
	bool has_status;
	size_t status_index;
	struct backend_status status;

	/* Set by the caller, where the process's own memory can be read. */
	pid_t host_pid;
	struct remote memory;
};

struct cluster {
	const struct server_program *program;
	struct remote memory; /* of the backend through which shared memory is read */

	uint64_t procs_addr, statuses_addr;
	size_t proc_size, status_size, status_count;
	size_t pid_offset, wait_event_offset; /* in a PGPROC */
	size_t statement_size;
	struct buf procs;
	VEC(struct backend) backends; /* by the number of their PGPROC */
};

/*
 * `memory` is that of any process with a PGPROC. Borrows the program. A failure's message is a
 * clause that says what was not found. Call cluster_deinit() in any case.
 */
int cluster_open(struct cluster *cluster, const struct server_program *program,
		 struct remote memory, struct error *err);
void cluster_deinit(struct cluster *cluster);
/* Copies both tables again. A slot that another process has taken loses its `host_pid`. */
void cluster_reread(struct cluster *cluster);

/* The backend whose PGPROC is at that address, or NULL. */
struct backend *cluster_backend_at(const struct cluster *cluster, uint64_t addr);
/* A field of the last copy of a PGPROC, or 0 if it lies outside. */
uint64_t backend_field(const struct cluster *cluster, const struct backend *backend, size_t offset,
		       size_t size);
