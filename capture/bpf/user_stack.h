/*
 * Walks the stacks that capture/bpf/user_stack.bpf.h copied, of any number of processes. A
 * process's memory map is read at its first record, and again after it has loaded a library or
 * called exec; so read the ring often. The stacks of a process that was gone by then have no names.
 */
#pragma once

#include "base/map.h"
#include "capture/record/program.h"

struct followed_program {
	struct program *program;
	uint64_t code_version; /* of its last record */
};

/* Set the first two fields, which are borrowed, and zero the rest. */
struct user_stacks {
	struct profile *profile;
	struct unwinder *unwinder;
	struct map index_by_pid; /* plus one */
	VEC(struct followed_program) programs;
	VEC(struct program *) open; /* those that hold descriptors */
	size_t next_check;
};

void user_stacks_deinit(struct user_stacks *stacks);
/* Checks a few processes in turn, and frees the descriptors of those that have gone. Call it often.
 */
void user_stacks_close_exited(struct user_stacks *stacks);

#define stack_after(bytes, header) slice_between((const char *)((header) + 1), slice_end(bytes))

/* `out` points into the record. False if there is no stack in it. */
bool user_stack_load(struct slice record, struct snapshot *out);
/* The same for the record of a further stack, which has no registers. */
bool user_stack_add_copies(struct slice record, struct snapshot *snap);

/*
 * `record` is what stack_after() leaves of a ring-buffer record, and `pid` is as our /proc shows
 * it. False if there is no stack in it. unwinder_named_stack() names the result, which can take
 * seconds at first: call that for many stacks together, and not while the ring is being read.
 */
bool user_stacks_walk(struct user_stacks *stacks, pid_t pid, struct slice record,
		      raw_stack_id *out);

struct return_slot {
	uint32_t offset; /* from sp */
	uint64_t word;
};

struct return_slots {
	VEC(struct return_slot) list;
};

/* Appends where a record that was just walked keeps its return addresses, innermost first. */
void user_stacks_find_returns(struct user_stacks *stacks, pid_t pid, struct slice record,
			      struct return_slots *out);

/* Returns the process, whose memory map is read if it is new. Never NULL; it lasts until
 * user_stacks_deinit(). */
struct program *user_stacks_program(struct user_stacks *stacks, pid_t pid);
