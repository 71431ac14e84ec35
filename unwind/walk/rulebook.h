/*
 * Finds the rule for an address, once. Rules are kept by binary and elf_addr, so they hold for
 * every process that maps the binary and nothing ever invalidates them.
 */
#pragma once

#include "unwind/symbols/symbolizer.h"
#include "unwind/walk/code_reader.h"
#include "unwind/walk/generated.h"
#include "unwind/walk/go_table.h"

/* Set `symbolizer` and `notices`, and zero the rest. The binaries must outlive it. */
struct rulebook {
	struct symbolizer
		*symbolizer; /* for debug files and function extents, where CFI is missing */
	const struct notices *notices;
	VEC(struct binary_rules *) by_binary;
	struct generated_places generated;
};

void rulebook_deinit(struct rulebook *book);

/* Never NULL. `region` holds the frame's lookup address, and has a binary. */
struct rule *rulebook_find(struct rulebook *book, struct space *space, const struct region *region,
			   uint64_t addr, bool interrupted);
/* The binary's Go function table, or NULL. */
const struct go_table *rulebook_go_table(struct rulebook *book, struct binary *binary);
/* The rule's `size`, which is filled on the first call. */
const struct frame_size *rulebook_frame_size(struct rulebook *book, const struct arch *arch,
					     struct binary *binary, uint64_t elf_addr,
					     struct rule *rule);
