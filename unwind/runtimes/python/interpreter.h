/* Finds CPython in an address space, by what even a stripped interpreter exports. */
#pragma once

#include "unwind/runtimes/python/layout.h"
#include "unwind/space.h"

#define MAX_EVALUATOR_PARTS 4

struct address_range {
	uint64_t start, end;
};

/* Its addresses are those of the process. */
struct python_interpreter {
	struct python_layout layout;
	uint64_t runtime, code_type;
	/* The function that runs bytecode, and then the parts that the compiler has moved away. */
	struct address_range evaluator[MAX_EVALUATOR_PARTS];
	const struct binary *binary;
	uint64_t bias;
	bool has_own_file; /* and is not linked into another program */
};

/* Returns -ENOENT, without a message, if there is none, and -ENOTSUP if it is not understood. */
int python_interpreter_find(struct python_interpreter *python, struct space *space,
			    struct error *err);
