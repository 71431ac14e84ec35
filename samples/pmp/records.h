/* The numbers that the writer and the reader of .pmp records share. Append only. */
#pragma once

#include "base/compiler.h"

enum record_type {
	RECORD_STRING = 1,
	RECORD_MODULE = 2,
	RECORD_FRAME = 3,
	RECORD_STACK = 4,
	RECORD_THREAD = 5,
	RECORD_ORIGIN = 6,
	RECORD_SAMPLE = 7,
	RECORD_SNAPSHOT_END = 8,
	RECORD_EVENT = 9,
};

/* The types up to this one define something, which later records name by its number, from 1. */
#define LAST_DEFINITION RECORD_THREAD
#define MAX_DEFINITIONS (1U << 24) /* of one type in one run */
#define MAX_CHUNK_RECORDS (1U << 20)
#define MAX_EVENT_FIELDS 1000000
#define MAX_THREAD_DEFINITIONS (1U << 22)

/* The bits of a sample's mask. The seven that change most often fit into its first byte. */
enum sample_column {
	COLUMN_STACK,
	COLUMN_WEIGHT,
	COLUMN_STATE,
	COLUMN_CPU,
	COLUMN_DURATION,
	COLUMN_ASLEEP,
	COLUMN_SYSCALL,
	COLUMN_METHOD,
	COLUMN_FLAGS,
	COLUMN_QUERY,
	COLUMN_CONNECTION,
	COLUMN_WAIT_EVENT,
	COLUMN_COUNT
};

/* A sample stores only the columns that differ from its thread's last sample. */
struct sample_columns {
	uint64_t values[COLUMN_COUNT];
};

/* Keeps small negative numbers short: 0, -1, 1, -2 become 0, 1, 2, 3. */
static inline uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ -(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}
