/* A .pmp file is a series of chunks: a header, then records in a zstd frame. See stackpmp(5). */
#pragma once

#include "base/buf.h"

#define PMP_VERSION 1
#define CHUNK_HEADER_SIZE 44
#define MAX_CHUNK_SIZE (64 * MIB) /* packed or not */

enum chunk_flag { CHUNK_ENDS_RUN = 1 };

struct chunk {
	uint16_t version;
	uint16_t flags;
	uint32_t index; /* within its run */
	uint64_t run;	/* chunks that share definitions; random, so that writers can interleave */
	uint32_t packed_size, plain_size;
};

/* Adds a whole chunk. The sizes in `chunk` are ignored. */
void chunk_add(struct buf *out, const struct chunk *chunk, struct slice records);
/* False unless `bytes` begin with a whole, undamaged header. */
bool chunk_parse_header(struct slice bytes, struct chunk *chunk);
/* Whether `bytes` begin as a header does, as far as they go. */
bool chunk_has_signature(struct slice bytes);
/* Whether they begin with a whole signature of which one byte is wrong. */
bool chunk_has_damaged_signature(struct slice bytes);
/* The offset of the first whole signature, or bytes.len. */
size_t chunk_find_signature(struct slice bytes);
