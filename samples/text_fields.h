/*
 * What stackpmp adds to gdb's text, for its writer and its reader: escapes and KEY=VALUE fields.
 *
 *   Process pid=50 name=mill host=db1 command=/opt/mill
 *   Module path=/opt/mill build-id=8c1f start=0x401000 end=0x402000 offset=0x1000 executable=1
 *
 *   Thread 1 (LWP 51 "mill"): state=sleeping syscall=futex capture=no-stop
 *   #0  0x00007f0000000010 in ?? (start=0x10) from /lib/libdemo.so.1
 *   #1  0x0000000000401020 in Gate::wait (signature="Gate::wait(int)", column=3) at /src/gate.cc:8
 *   #2  pump () at /src/pump.cc:20
 *   Backtrace stopped: no unwind information
 *
 *   Thread 2 (LWP 52 "mill"): state=running
 *   [no stack: REASON]
 *
 *   TS 000000500.1700000000 2023-11-14 22:13:20
 *
 * From a Process line to the next TS line, escapes are undone and a frame's arguments are fields.
 * Readers skip keys and lines that they do not know, so more may be added; none may change.
 */
#pragma once

#include "base/buf.h"

#define PROCESS_LINE "Process pid="
#define MODULE_LINE "Module path="
#define STOPPED_LINE "Backtrace stopped: "

/*
 * Adds users' text with \xNN for whatever a terminal would obey, or a reader would take for the
 * end of a name, a path or a quoted value.
 */
void text_add_escaped(struct buf *out, struct slice text);
/* Replaces the content of `out` by `text` with its escapes undone, and returns that. */
struct slice text_unescape(struct buf *out, struct slice text);

/* Adds `key`, which ends in '=', and the value, in quotes if it needs them. */
void text_add_field(struct buf *out, const char *key, struct slice value);

struct text_field {
	struct slice key;
	struct slice value; /* without its quotes, but still escaped */
};

/* Takes the next of the fields that blanks or commas separate. False if there is no more. */
bool text_take_field(struct slice *text, struct text_field *field);
/* The value as a decimal or 0x number; 0 if it is none. */
uint64_t text_field_number(const struct text_field *field);
