/* From the records of sampling.bpf.c to news. */
#pragma once

#include "base/map.h"
#include "capture/bpf/sampling/stays.h"

struct known_thread {
	struct stay_account account;
	/* While this is not 0, the thread may have switched without sending its account. */
	unsigned requests_left;
};

/* A zeroed one is empty. */
struct ring_reader {
	const struct news_reader *news_reader; /* set by the caller before records are taken */
	const struct statement_source *statement_source; /* set by the caller, or NULL */
	struct map threads_by_tid;
	VEC(pid_t) lively; /* threads with requests left; some may have gone */
	struct buf path;
	VEC(struct buf) goroutine_by_cpu; /* the last struct user_stack of one */
};

void ring_reader_deinit(struct ring_reader *reader);
/* Forgets the threads whose next switch is certain to send an account. */
void ring_reader_drop_quiet(struct ring_reader *reader);
/* Tells the news of one record, and returns its time. */
int64_t ring_reader_take(struct ring_reader *reader, struct slice record);
/* Calls `request` with the key of each account that may have changed since it was sent. */
void ring_reader_request_accounts(struct ring_reader *reader,
				  void (*request)(void *context, uint32_t key), void *context);
