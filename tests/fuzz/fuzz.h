/* What every fuzz target has. tests/fuzz/fuzz.mk builds and runs them. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/slice.h"

/* libFuzzer calls it with each input. It returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What must hold for any input. */
#define FUZZ_CHECK(condition)                                                                      \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition);     \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

static inline struct slice fuzz_bytes(const uint8_t *data, size_t size)
{
	return (struct slice){ size ? (const char *)data : "", size };
}
