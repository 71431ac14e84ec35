/*
 * From snapshots to named stacks, for every source that has registers and memory. Stacks are
 * walked one by one and then named together, so that each file is read once for all of them.
 */
#pragma once

#include "unwind/walk/walk.h"

struct unwinder_options {
	bool use_libunwind;
	bool no_runtimes; /* for the sources: they are to add no interpreter's frames */
	struct symbol_options symbols;
};

/* A walked stack that may have no names yet. Equal stacks get equal ids. */
typedef uint32_t raw_stack_id;

struct raw_stack {
	const struct raw_frame *frames; /* innermost first; never empty */
	size_t depth;
	enum stack_end end;
};

struct unwinder;

struct unwinder *unwinder_create(struct profile *p, const struct unwinder_options *options);
void unwinder_destroy(struct unwinder *u);

/*
 * The unwinder owns the binaries, which spaces share, and their root_fds. `key` is whatever
 * identifies a file to its source. Returns where the binary is kept, for the caller to fill while
 * that is NULL.
 */
struct binary **unwinder_binary_slot(struct unwinder *u, const void *key, size_t key_len);

struct symbolizer *unwinder_symbolizer(struct unwinder *u);

/* Starts on the symbols that nearly every stack needs: the program's and the C library's. */
void unwinder_expect(struct unwinder *u, struct space *space);

/* The result is valid until the next walk. */
const struct walk *unwinder_walk(struct unwinder *u, struct space *space,
				 const struct snapshot *snap);
/* Keeps the last walk, which was made in `space`, and queues its addresses for naming. */
raw_stack_id unwinder_keep_walk(struct unwinder *u, struct space *space);
/* A stack that was kept. Its frames last until unwinder_forget(). */
struct raw_stack unwinder_raw_stack(const struct unwinder *u, raw_stack_id raw);
/* Keeps a stack that was made of another and of interpreted frames. It replaces the last walk. */
raw_stack_id unwinder_keep_stack(struct unwinder *u, struct space *space, struct raw_stack stack);
/* The strings must not be temporary. */
struct raw_frame raw_frame_interpreted(string_id name, string_id file, uint32_t line);
/* The stack with names and inlined calls. First names all that is queued. */
stack_id unwinder_named_stack(struct unwinder *u, raw_stack_id raw);

size_t unwinder_stack_count(const struct unwinder *u);
/*
 * Frees all that was learnt of addresses, and all stacks but those in `kept`, whose ids it changes
 * in place. They are named anew, so the caller may drop the profile's frames and stacks.
 */
void unwinder_forget(struct unwinder *u, raw_stack_id *const *kept, size_t count);
