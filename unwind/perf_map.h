/*
 * The names that a JIT compiler gives its code, in lines of START SIZE NAME. The file is its
 * process's to write, so nothing in it is trusted. Where entries overlap, the last one counts.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

/* Of a longer file only the end is kept. */
#define MAX_PERF_MAP_SIZE (64 * MIB)

struct perf_map_entry {
	uint64_t start, end;
	uint64_t furthest_end; /* of this and all sorted entries before it */
	uint32_t name_at, name_len;
};

struct perf_map_function {
	uint64_t start, end;
	struct slice name;
};

/* A zeroed one is empty. */
struct perf_map {
	bool is_open;
	int fd;
	int64_t next_try_ns;
	uint64_t file_off; /* of the end of `text` */
	struct buf text;
	size_t parsed_len;
	bool in_cut_line;
	VEC(struct perf_map_entry) entries;
	size_t sorted_count; /* the rest are newer, and in the file's order */
};

void perf_map_deinit(struct perf_map *map);
/* Reads what was added to the file. False if it has none and it is time to look for one. */
bool perf_map_refresh(struct perf_map *map);
/* Takes over `fd`, and reads it. A negative one means that there is no file yet. */
void perf_map_attach(struct perf_map *map, int fd);
/* The name is empty if no entry holds `addr`, and is valid until the next refresh. */
struct perf_map_function perf_map_find(const struct perf_map *map, uint64_t addr);
