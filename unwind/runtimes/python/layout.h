/* Where one version of CPython keeps what the readers need, on 64-bit Linux. */
#pragma once

#include "base/slice.h"

#define OLDEST_PYTHON_MINOR 9
#define NEWEST_PYTHON_MINOR 14
/* From this version on, the interpreter's state begins with a table of offsets for debuggers. */
#define FIRST_MINOR_WITH_TABLE 13

/* These are the same in every version. */
enum {
	OBJECT_TYPE = 8,
	OBJECT_SIZE = 16, /* also the length of a string */
	BYTES_DATA = 32,
	TYPE_NAME = 24,
	TYPE_FLAGS = 168,
};

/* All but the first are offsets or sizes in bytes. One that a version lacks is 0. */
struct python_layout {
	uint32_t minor;
	struct {
		uint32_t interpreters, gil;
	} runtime;
	struct {
		uint32_t next, threads, gil_pointer;
	} interpreter;
	struct {
		uint32_t next, interpreter, pthread, tid;
		uint32_t frame; /* in 3.11 and 3.12 it points to a `call`, which has the frame */
	} thread;
	struct {
		uint32_t frame, previous;
	} call;
	struct {
		uint32_t previous, code, instruction, locals;
		uint32_t state; /* up to 3.10 whether it executes, and later who owns it */
	} frame;
	struct {
		uint32_t file, name, lines, first_line, instructions;
	} code;
	uint32_t ascii_size, compact_size; /* the headers of the two kinds of string */
	uint32_t type_shared_keys;
};

/*
 * `minor` is from the oldest to the newest. `table` is the start of _PyRuntime, and is read only if
 * the version has one. Returns NULL, or else what the interpreter is, as in "a free-threaded
 * build".
 */
const char *python_layout_init(struct python_layout *layout, uint32_t minor, struct slice table);
