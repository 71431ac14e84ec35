/*
 * Takes records in any order and gives them back by their start, which may be any key; then the
 * longer first; then as they came. Memory is bounded: sorted batches wait in a nameless file in
 * $TMPDIR or /tmp, and are merged. Where that file cannot be written, they stay in memory. A zeroed
 * queue is empty.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

struct queue_batch {
	uint64_t file_off, file_end; /* what is still unread */
	struct buf bytes;
	size_t pos;
};

struct time_queue {
	struct buf fresh;
	VEC(size_t) offsets;
	VEC(struct queue_batch) batches;
	int fd_plus_one;
	uint64_t file_len;
};

void time_queue_deinit(struct time_queue *q);
void time_queue_add(struct time_queue *q, int64_t start_ns, int64_t duration_ns,
		    struct slice record);
/* Empties the queue. A record is aligned to 8 bytes, and borrowed for the call. */
int time_queue_drain(struct time_queue *q, void (*visit)(void *context, const void *record),
		     void *context, struct error *err);
