/*
 * The tools that print thread dumps, for thread_dump.c. A function that reads a line returns
 * whether the line was its tool's.
 */
#pragma once

#include "samples/import/backtraces.h"
#include "samples/import/dumped_locks.h"
#include "samples/import/gdb_frame.h"
#include "samples/import/trace_forms.h"

/* The text that a draft was made of, and the draft that came after it last time. */
struct known_frame {
	char *text; /* the head, and then the location */
	size_t head_len, location_len;
	draft_id next_plus_one;
};

/* gdb, and what imitates it: gstack, pt-pmp's pteu, quickstack and stackpmp. */
struct gdb_reader {
	struct backtraces *backtraces;
	bool ours; /* stackpmp wrote this part */
	struct buf memo_key;
	VEC(struct known_frame) known; /* by draft, plus one; 0 is the start of a stack */
	size_t last_known;

	/* A frame that the next line may continue. */
	struct buf wrapped;
	enum gdb_frame_shape shape;
	draft_id draft; /* of the frame as it stands, or NOT_INTERNED */
	uint64_t number, line_number;
	size_t quote_count;
	unsigned line_count; /* 0 if there is no such frame */
};

void gdb_reader_deinit(struct gdb_reader *g);
bool gdb_recognizes(struct slice line);
/* `text` is what follows "#N". */
void gdb_read_frame(struct gdb_reader *g, uint64_t number, struct slice text);
/* To be given each line first while line_count is not 0, and an empty one at the end. */
bool gdb_read_wrapped_line(struct gdb_reader *g, struct slice line);
bool gdb_read_line(struct gdb_reader *g, struct slice line);

/* "#N 0xADDRESS NAME ...", of eu-stack, systemd-coredump and MySQL 8.4. `text` follows "#N". */
bool is_plain_frame(struct slice text);
void plain_read_frame(struct backtraces *b, uint64_t number, struct slice text);
bool eu_stack_read_line(struct backtraces *b, struct slice line);
bool coredump_read_line(struct backtraces *b, struct slice line);

/* The pstack that does not run gdb. */
bool pstack_recognizes(struct slice line);
void pstack_read_frame(struct backtraces *b, uint64_t number, struct slice text);
bool pstack_read_line(struct backtraces *b, struct slice line);

struct lldb_reader {
	bool shows_one_thread; /* what follows is not from `bt all` */
};

bool lldb_recognizes(struct slice line);
bool lldb_read_line(struct lldb_reader *lldb, struct backtraces *b, struct slice line);

/* The frames without numbers that MySQL, MariaDB and glibc write to a log. */
bool error_log_recognizes(struct slice line);
bool error_log_read_line(struct backtraces *b, struct slice line);
/* Counts as unreadable a frame whose end did not come. */
void error_log_end_frame(struct backtraces *b);

/* The tools of trace_forms.c. Set `backtraces` and zero the rest. */
struct trace_reader {
	struct backtraces *backtraces;
	const struct trace_tool *tool; /* whose lines are being read, or NULL */
	uint64_t last_line, next_number;
	bool was_outermost; /* the last frame was the kernel's entry */

	/* From the last heading. */
	VEC(thread_id) threads;
	int32_t tid;
	uint64_t weight;

	struct dumped_locks locks;
};

void trace_reader_deinit(struct trace_reader *t);
bool trace_recognizes(struct slice line);
bool trace_read_line(struct trace_reader *t, struct slice line);
/* Ends the backtrace that it is reading, if any. Call it before another tool begins one. */
void trace_reader_end(struct trace_reader *t);

bool mongodb_recognizes(struct slice line);
bool mongodb_read_line(struct backtraces *b, struct slice line);
/* If it is a record of gdb's machine interface that may hold frames, adds gdb's usual text for it.
 */
bool gdb_mi_unwrap(struct slice line, struct buf *out);
