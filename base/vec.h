/* Growable arrays. A zeroed one is empty. Growing moves the items. */
#pragma once

#include "base/alloc.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items; /* NOLINT(bugprone-macro-parentheses) */                              \
		size_t len, cap;                                                                   \
	}

/* Returns storage for at least `wanted` items, and updates *cap. */
__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t *cap, size_t wanted,
						size_t item_size);
/* The same, and raises *len to `wanted`, with the new items zeroed. */
__attribute__((returns_nonnull)) void *vec_extend(void *items, size_t *len, size_t *cap,
						  size_t wanted, size_t item_size);
void vec_sort(void *items, size_t len, size_t item_size,
	      int (*compare)(const void *, const void *));

#define VEC_RESERVE(v, wanted)                                                                     \
	((v)->items && (wanted) <= (v)->cap                                                        \
		 ? (void)0                                                                         \
		 : (void)((v)->items =                                                             \
				  vec_grow((v)->items, &(v)->cap, wanted, sizeof(*(v)->items))))

#define VEC_PUSH(v, ...)                                                                           \
	do {                                                                                       \
		__typeof__(*(v)->items) pushed_item = __VA_ARGS__;                                 \
		VEC_RESERVE(v, (v)->len + 1);                                                      \
		(v)->items[(v)->len++] = pushed_item;                                              \
	} while (0)

/* The address of item `index`, after zero-extending the array to hold it: a table by dense id. */
#define VEC_SLOT(v, index)                                                                         \
	((size_t)(index) < (v)->len                                                                \
		 ? (void)0                                                                         \
		 : (void)((v)->items = vec_extend((v)->items, &(v)->len, &(v)->cap,                \
						  (size_t)(index) + 1, sizeof(*(v)->items))),      \
	 &(v)->items[index])

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define VEC_FOR_EACH(item, v)                                                                      \
	for (__typeof__(*(v)->items) *item = (v)->items; item && item < (v)->items + (v)->len;     \
	     item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define VEC_SORT(v, compare) vec_sort((v)->items, (v)->len, sizeof(*(v)->items), compare)
#define VEC_FREE(v) (free((v)->items), (v)->items = NULL, (void)((v)->len = (v)->cap = 0))

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
