/*
 * Work that may be slow, or wait for a disk, runs in a forked process, so that sampling never
 * waits for it. It sees a copy of our memory, and none of our descriptors.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

#define MAX_JOB_OUTPUT (128 * MIB)

/* A zeroed one is idle. */
struct job {
	pid_t pid;
	bool has_ended;
	int status;	    /* once it has ended: its exit status, or 128 plus a signal */
	int out_fd, err_fd; /* files in memory, which get its stdout and stderr */
};

struct job_plan {
	int (*work)(void *context); /* returns the exit status */
	void *context;
	const int *kept_fd; /* NULL, or a descriptor that stays open */
	bool is_saving;	    /* it may write files of any size */
};

int job_start(struct job *job, const struct job_plan *plan, struct error *err);
/* Whether it was started and has ended. SIGCHLD tells when to ask. */
bool job_poll(struct job *job);
void job_wait(struct job *job);
/* Whether its stdout has reached MAX_JOB_OUTPUT. */
bool job_output_is_full(const struct job *job);
/* What it wrote. */
void job_read_output(const struct job *job, struct buf *out);
void job_read_messages(const struct job *job, struct buf *out);
/* Passes its messages on to our stderr. */
void job_relay_messages(const struct job *job);
/* Kills it, if it still runs. It ends soon after. */
void job_kill(const struct job *job);
/* Makes it idle. One that still runs is killed and waited for. */
void job_release(struct job *job);
