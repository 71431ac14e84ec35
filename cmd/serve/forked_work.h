/*
 * Work that may be slow, or wait for a disk, runs in a forked process, so that sampling never
 * waits for it. It sees a copy of our memory, and none of our descriptors.
 */
#pragma once

#include "base/buf.h"
#include "base/helper.h"

#define MAX_FORKED_OUTPUT (128 * MIB)

/* A zeroed one is idle. */
struct forked_work {
	struct helper process;
	int status;	    /* once it has ended: its exit status, or 128 plus a signal */
	int out_fd, err_fd; /* files in memory, which get its stdout and stderr */
};

struct forked_work_plan {
	int (*run)(void *context); /* returns the exit status */
	void *context;
	const int *kept_fd; /* NULL, or a descriptor that stays open */
	bool is_saving;	    /* it may write files of any size */
};

int forked_work_start(struct forked_work *work, const struct forked_work_plan *plan,
		      struct error *err);
/* Whether it was started and has ended. SIGCHLD tells when to ask. */
bool forked_work_poll(struct forked_work *work);
/* Whether its stdout has reached MAX_FORKED_OUTPUT. */
bool forked_work_output_is_full(const struct forked_work *work);
/* What it wrote. */
void forked_work_read_output(const struct forked_work *work, struct buf *out);
void forked_work_read_messages(const struct forked_work *work, struct buf *out);
/* Passes its messages on to our stderr. */
void forked_work_relay_messages(const struct forked_work *work);
/* Makes it idle. One that still runs is killed and waited for. */
void forked_work_release(struct forked_work *work);
/* If it has ended, relays its messages and makes it idle. */
void forked_work_collect(struct forked_work *work);
