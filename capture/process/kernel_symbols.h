/* Names the addresses of a running thread's kernel stack, from /proc/kallsyms. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"
#include "samples/profile.h"

struct kernel_symbol {
	uint64_t addr;
	size_t name_offset; /* in `names`, where its module follows it on the same line */
};

/* A zeroed one knows no names. */
struct kernel_symbols {
	VEC(struct kernel_symbol) functions; /* ascending */
	struct buf names;
};

void kernel_symbols_deinit(struct kernel_symbols *symbols);
/* Fails if the kernel hides its addresses. A module that is loaded later is not known. */
int kernel_symbols_read(struct kernel_symbols *symbols, struct error *err);
/* The first address is where the thread was interrupted, and the others are return addresses. */
stack_id kernel_symbols_name_stack(const struct kernel_symbols *symbols, struct profile *p,
				   const uint64_t *addrs, size_t depth);
