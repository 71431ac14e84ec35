/* One frame as gdb prints it, after "#N": [0xADDR in ]NAME (ARGUMENTS)[ at FILE:LINE][ from LIB] */
#pragma once

#include "base/buf.h"
#include "samples/profile.h"

struct gdb_frame_text {
	struct slice head;	/* the address and the name */
	struct slice arguments; /* without the parentheses */
	struct slice location;	/* from " at " or " from " on */
};

/* gdb wraps long frames, so the shape tells what a further line may add. */
enum gdb_frame_shape {
	GDB_FRAME_WHOLE,
	GDB_FRAME_NO_LOCATION,
	GDB_FRAME_OPEN_ARGUMENTS,
	GDB_FRAME_NO_ARGUMENTS, /* not a frame as it stands */
};

enum gdb_frame_shape gdb_frame_split(struct slice text, struct gdb_frame_text *parts);

/*
 * Returns a draft for the stack builder. `ours` says that stackpmp wrote the text
 * (samples/text_fields.h).
 */
struct frame gdb_frame_parse(struct profile *p, const struct gdb_frame_text *parts, bool ours);

/* Text as it stands or, if stackpmp wrote it, with its escapes undone. */
string_id gdb_add_string(struct profile *p, struct slice text, bool ours);
