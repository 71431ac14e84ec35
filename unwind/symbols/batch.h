/*
 * The addresses that are wanted of one file. Every table is read once for the whole batch: each
 * of its entries asks which of the addresses it covers.
 */
#pragma once

#include "base/compiler.h"

struct batch {
	const uint64_t *elf_addrs; /* ascending and distinct */
	size_t len;
};

/* The index of the first address that is not below `elf_addr`; b.len if there is none. */
static inline size_t batch_lower_bound(struct batch b, uint64_t elf_addr)
{
	size_t low = 0, high = b.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (b.elf_addrs[middle] < elf_addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Runs over the indexes of the addresses in [start, end). */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define BATCH_FOR_RANGE(i, batch, start, end)                                                      \
	for (size_t i = batch_lower_bound(batch, start);                                           \
	     i < (batch).len && (batch).elf_addrs[i] < (end); i++)
/* NOLINTEND(bugprone-macro-parentheses) */
