/*
 * Times function calls and USDT probes in live processes, and turns them into events. The caller
 * drives it, from one thread:
 *
 *     probes_add()..., prober_open(),
 *     until done: wait for prober_fd() or PROBER_DRAIN_INTERVAL_NS, prober_drain()
 *     prober_stop(), prober_close()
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
#define PROBER_DRAIN_INTERVAL_NS (50 * NS_PER_MS)

struct prober_options {
	const struct probes *probes;
	const char *const *modules; /* paths of libraries that the targets may load later */
	size_t module_count;
	int64_t slower_than_ns; /* shorter spans never leave the kernel */
	bool stacks;
	bool sched;
	bool follow_children;
	/* Its executable is probed in every process, so that a new child is seen from its start. */
	bool is_whole_family;
	struct unwinder_options unwinder;
	const struct notices *notices;
};

struct prober_stats {
	uint64_t spans, instants, lost;
	size_t probes; /* functions and USDT probes that were found */
};

struct prober;

/*
 * Finds the probes and attaches them. Borrows the options' pointers and the profile, whose origin
 * it completes. On failure *out is NULL.
 */
int prober_open(const struct pids *pids, const struct prober_options *options,
		struct profile *profile, struct prober **out, struct error *err);
/* Accepts NULL. */
void prober_close(struct prober *prober);

/* Readable when a drain is urgent. */
int prober_fd(const struct prober *prober);
/* Adds the events that have come to `sink`. Never waits for more. */
void prober_drain(struct prober *prober, struct sink *sink);
/* Removes the probes, drains, and adds the spans that have not ended, as EVENT_OPEN_END. */
void prober_stop(struct prober *prober, struct sink *sink);

/* Appends a line for all that `options->probes` match. It needs no BPF, and attaches nothing. */
int prober_list(const struct pids *pids, const struct prober_options *options, struct buf *out,
		struct error *err);

struct prober_stats prober_stats(const struct prober *prober);
