/* perf events that sample a thread's registers and stack, and the ring that they write to. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "unwind/snapshot.h"

/* Each sample takes this much of a ring, however little of the stack there is to copy. */
#define PERF_SAMPLE_SIZE (64 * KIB)
/* The period of an event that is to sample at once. */
#define PERF_AT_ONCE_NS 20000

/* An event that samples after every `period_ns` that its thread has spent on a CPU. */
struct perf_event_attr perf_sampling_attr(int64_t period_ns);
/*
 * `cpu` may be -1 for all. Sets attr->exclude_kernel if nothing more is allowed; ticks that land
 * in the kernel then give no sample. Returns the descriptor or a negative errno.
 */
int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu);

struct perf_ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	uint64_t head, tail;
};

/* `size` is a power of two. -EPERM if that is more memory than we may lock. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
/* Accepts a zeroed one. */
void perf_ring_unmap(struct perf_ring *ring);
/* Gives the kernel the room of the records that were skipped, and learns of new ones. */
void perf_ring_sync(struct perf_ring *ring);
/* The oldest record's time, by the monotonic clock. False if there is none. */
bool perf_ring_peek(const struct perf_ring *ring, int64_t *time_ns);
/*
 * Takes the record that perf_ring_peek() saw, and returns what follows its header. That lasts
 * until the next sync, or, if the record wraps around, until `scratch` is used again.
 */
struct cursor perf_ring_take(struct perf_ring *ring, struct perf_event_header *header,
			     struct buf *scratch);

/*
 * Reads a sample from after its pid, tid and time. -ENODATA if the thread has no user side,
 * -ENOEXEC if it runs 32-bit code.
 */
int perf_read_snapshot(struct cursor *sample, struct snapshot *snap);
