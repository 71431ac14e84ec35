/*
 * Allocation that ends the program, with exit status 1, when memory runs out. Sizes that come
 * from a file must be bounded before they get here.
 */
#pragma once

#include <stdlib.h>

#include "base/compiler.h"

_Noreturn void out_of_memory(void);

/* Zeroed memory for `count` items. */
__attribute__((returns_nonnull)) void *must_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *must_realloc(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) char *must_strdup(const char *text);
__attribute__((returns_nonnull)) char *must_strndup(const char *text, size_t len);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *must_format(const char *format, ...);

void free_indirect(void *pointer_to_pointer);
void close_indirect(const int *fd);

/* Frees a pointer, or closes a descriptor unless it is negative, at the end of its scope. */
#define AUTO_FREE CLEANUP(free_indirect)
#define AUTO_CLOSE CLEANUP(close_indirect)
