/* Finds a cheaper place for a probe than a return instruction. */
#pragma once

#include "unwind/probe_places/code_exit.h"
#include "unwind/probe_places/parts.h"

#define MAX_EARLY_EXITS 8

/*
 * Instructions that the kernel emulates, of which every way to the return `ret` passes one just
 * before it. Returns how many there are, or 0 if the return itself must be probed.
 */
size_t find_early_exits(const struct parts *parts, const struct part *part,
			const struct operation *ret, struct code_exit out[MAX_EARLY_EXITS]);
