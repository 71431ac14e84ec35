/* Follows a function's control flow from its entry, to learn the shape of its frame at one place.
 */
#pragma once

#include "unwind/binary.h"
#include "unwind/walk/rule.h"

/* Distances below the CFA, in bytes. 0 means that there is no such thing, or that it varies. */
struct frame_shape {
	int32_t sp;
	int32_t fp;	  /* where rbp points, once it is a frame pointer */
	int32_t saved_fp; /* where the caller's rbp was pushed */
	bool fp_is_callers;
};

/*
 * The shape before the instruction that holds `elf_addr`, which lies in `function` or in its cold
 * part. `cold` may be empty. False if no path from the entry leads there.
 */
bool x86_64_frame_shape(const struct binary *binary, struct code_range function,
			struct code_range cold, uint64_t elf_addr, struct frame_shape *shape);
