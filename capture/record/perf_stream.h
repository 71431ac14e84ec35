/*
 * What perf tells of some threads and of all that they start, merged into time order. Each thread
 * has an event on each online CPU, since only events of one CPU can share a ring, and only those
 * are inherited. Other processes are not touched.
 */
#pragma once

#include "base/error.h"
#include "capture/process/perf_ring.h"

enum perf_news_kind {
	NEWS_SAMPLE,
	NEWS_SWITCH_IN,
	NEWS_PREEMPTED,
	NEWS_FELL_ASLEEP,
	NEWS_FORK, /* of a thread or a process */
	NEWS_EXIT,
	NEWS_RENAME,
	NEWS_EXEC,
	NEWS_CODE_MAPPED,
	NEWS_LOSS,
};

struct code_mapping {
	uint64_t start, len, file_off, device, inode;
};

/* A thread that two events cover gives everything twice. */
struct perf_news {
	enum perf_news_kind kind;
	int64_t time_ns; /* monotonic */
	pid_t pid, tid;
	uint32_t cpu;
	union {
		struct cursor sample; /* for perf_read_snapshot() */
		struct {
			pid_t pid, tid;
		} parent;
		struct code_mapping mapping;
		uint64_t lost;
	};
	struct slice text; /* the new name, or the mapped file's path */
};

struct perf_stream;

/* `hz` sizes the rings. The message of a failure says what would allow perf. */
int perf_stream_create(uint32_t hz, bool follow_processes, struct perf_stream **out,
		       struct error *err);
/* Accepts NULL. */
void perf_stream_destroy(struct perf_stream *stream);

/* Returns how many CPUs have come online. Only threads that are added afterwards are seen there. */
int perf_stream_take_new_cpus(struct perf_stream *stream, struct error *err);
/* -ESRCH if the thread has exited. */
int perf_stream_add(struct perf_stream *stream, pid_t tid, int64_t period_ns, struct error *err);
/*
 * Has the thread sampled once, as soon as it runs on that CPU. Returns a descriptor for the caller
 * to close, or a negative errno.
 */
int perf_stream_sample_once(struct perf_stream *stream, pid_t tid, uint32_t cpu);
/* Leaves all threads, also those that inherited events. What is in the rings stays there. */
void perf_stream_remove_all(struct perf_stream *stream);

/* False if the time that threads spend in the kernel gives no samples. */
bool perf_stream_samples_kernel(const struct perf_stream *stream);
/* How many samples of one CPU fit between two reads. */
size_t perf_stream_capacity(const struct perf_stream *stream);

/* Calls `handle` for all that happened up to `until_ns`, which must be past. */
void perf_stream_read(struct perf_stream *stream, int64_t until_ns,
		      void (*handle)(void *context, struct perf_news *news), void *context);
