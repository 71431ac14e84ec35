/*
 * Times function calls and USDT probes in live processes, and turns them into events. The caller
 * drives it, from one thread:
 *
 *     probes_add()..., span_tracer_open(),
 *     until done: wait for span_tracer_fd() or SPAN_TRACER_DRAIN_INTERVAL_NS, span_tracer_drain()
 *     span_tracer_stop(), span_tracer_close()
 *
 * Times are by the wall clock (TIME_EPOCH), like the recorder's.
 */
#pragma once

#include "base/buf.h"
#include "base/clock.h"
#include "capture/bpf/probes/probe.h"
#include "capture/process/find.h"
#include "samples/sample.h"
#include "unwind/unwinder.h"

/* Waking us would cost the target more than a probe does, so only a filling buffer does that. */
#define SPAN_TRACER_DRAIN_INTERVAL_NS (50 * NS_PER_MS)

struct span_tracer_options {
	const struct probes *probes;
	const char *const *modules; /* paths of libraries that the targets may load later */
	size_t module_count;
	int64_t slower_than_ns; /* shorter spans never leave the kernel */
	bool stacks;
	bool sched;
	bool follow_children;
	/* Probes the executable in every process, so that a new child is seen from its start. */
	bool is_whole_family;
	struct unwinder_options unwinder;
	const struct notices *notices;
};

struct span_tracer_stats {
	uint64_t spans, instants, lost;
	size_t probes; /* functions and USDT probes that were found */
};

struct span_tracer;

/*
 * Finds the probes and attaches them. Borrows the options' pointers and the profile, whose origin
 * it completes. On failure *out is NULL.
 */
int span_tracer_open(const struct pids *pids, const struct span_tracer_options *options,
		     struct profile *profile, struct span_tracer **out, struct error *err);
/* Accepts NULL. */
void span_tracer_close(struct span_tracer *tracer);

/* Readable when a drain is urgent. */
int span_tracer_fd(const struct span_tracer *tracer);
/* Adds the events that have come to `sink`. Never waits for more. */
void span_tracer_drain(struct span_tracer *tracer, struct sink *sink);
/* Removes the probes, drains, and adds the spans that have not ended, as EVENT_OPEN_END. */
void span_tracer_stop(struct span_tracer *tracer, struct sink *sink);

/* Appends a line for all that `options->probes` match. It needs no BPF, and attaches nothing. */
int span_tracer_list(const struct pids *pids, const struct span_tracer_options *options,
		     struct buf *out, struct error *err);

struct span_tracer_stats span_tracer_stats(const struct span_tracer *tracer);
