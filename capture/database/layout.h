/*
 * Where a database server keeps a session's state. The code of its exported functions tells that
 * in microseconds. Only where it does not, as in a debug build, is its DWARF read.
 */
#pragma once

#include "samples/sql_mask.h"
#include "unwind/binary.h"
#include "unwind/code/getter.h"
#include "unwind/symbols/debug_file.h"

/* Those after SESSION_TEXT_LEN may be unknown. */
enum session_field {
	SESSION_ID,
	SESSION_TEXT,
	SESSION_TEXT_LEN, /* unknown where a NUL ends the text */
	SESSION_STAMP,	  /* with the next, differs from one statement to another */
	SESSION_STAMP_REST,
	SESSION_VTABLE,
	SESSION_CLIENT, /* 0 in a process that serves none */
	SESSION_IN_TRANSACTION,
	SESSION_FIELD_COUNT,
};

struct layout {
	enum sql_dialect dialect;
	/* The offset of the session's address from the thread pointer; 0 if a process has one
	 * session. */
	int64_t session_slot;
	/* From the session's address, or else from the program's. */
	struct place fields[SESSION_FIELD_COUNT];
	struct place thread_handling;	   /* MariaDB's setting */
	uint64_t vtable_start, vtable_end; /* elf_addrs */
};

/* The message of a failure says what is missing. */
int layout_derive(const struct binary *program, const struct debug_dirs *dirs,
		  struct layout *layout, struct error *err);
