/*
 * Where a database server keeps the statement that a thread runs. These are plain offsets, so
 * whatever can read the thread's memory can follow them.
 */
#pragma once

#include "capture/database/remote.h"
#include "capture/database/server_program.h"
#include "samples/sql_mask.h"
#include "unwind/symbols/debug_file.h"

#define POOL_OF_THREADS 2

/* Those after STATEMENT_TEXT_LEN may be unknown. */
enum statement_field {
	STATEMENT_CONNECTION_ID,
	STATEMENT_TEXT,
	STATEMENT_TEXT_LEN, /* unknown where a NUL ends the text */
	STATEMENT_STAMP,    /* with the next, differs from one statement to another */
	STATEMENT_STAMP_REST,
	STATEMENT_VTABLE,
	STATEMENT_CLIENT, /* 0 in a process that serves none */
	STATEMENT_IN_TRANSACTION,
	STATEMENT_WAIT_EVENT, /* what server_kind.name_wait_event() takes; 0 for none */
	STATEMENT_FIELD_COUNT,
};

struct statement_layout {
	enum sql_dialect dialect;
	/*
	 * The offset from the thread pointer of the word that points to the thread's session. It is
	 * 0 if a process has one session.
	 */
	int64_t session_slot;
	/* If it is known, that word is the value of this key of pthread_getspecific() instead. */
	struct place session_key;
	/* A variable that equals POOL_OF_THREADS if a thread has a session only while it works. */
	struct place thread_handling;
	uint16_t machine;
	/* From the session's address, or else from the program's. */
	struct place fields[STATEMENT_FIELD_COUNT];
	uint64_t vtable_start, vtable_end; /* elf_addrs */
};

/* One family of servers. capture/inspectors.c lists them. */
struct server_kind {
	const char *telltale; /* a symbol that they export, and other programs do not */
	/* Fills a zeroed layout. The message of a failure says what is missing. */
	int (*derive)(const struct server_program *program, const struct debug_dirs *dirs,
		      struct statement_layout *layout, struct error *err);
	/* An unknown place if the program does not reveal it. */
	struct place (*find_wait_event)(const struct server_program *program);
	/* Returns 0 if the value has no name. One that has keeps it while the server runs. */
	string_id (*name_wait_event)(const struct server_program *program, struct space *space,
				     const struct remote *memory, uint64_t value);
};
