/* Lists a Go program's goroutines, and copies those that are on no thread, while it runs on. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "unwind/runtimes/go/runtime.h"

#define GO_MAX_REASON_LEN 47

/* Set the first two fields, which are borrowed, and zero the rest. */
struct goroutines {
	struct space *space;
	const struct go_runtime *go;

	/* Set by goroutines_locate(): the runtime's allgs, waitReasonStrings and semtable. */
	uint64_t list, reasons, semaphores;
	/* Set by goroutines_list() */
	VEC(uint64_t) addrs;
	struct map waiter_by_goroutine; /* those that are queued for a semaphore */

	struct buf stack, second_stack;
	char reason_texts[UINT8_MAX + 1][GO_MAX_REASON_LEN + 1];
};

struct goroutine {
	uint64_t id;
	bool is_runnable;
	const char *state;  /* in the words of runtime.Stack(), such as "chan receive" */
	uint64_t channel;   /* of a single send or receive, or 0 */
	uint64_t semaphore; /* in whose queue it is, or 0 */
	struct snapshot snap;
};

void goroutines_deinit(struct goroutines *all);

/* False if a variable is not found, as before the runtime has started. */
bool goroutines_locate(struct goroutines *all);
/* Call it once. False if the list cannot be read. */
bool goroutines_list(struct goroutines *all);
/*
 * All of `out` is of one instant, and lasts until the next call. Returns -ESRCH for a goroutine
 * that has ended or is on a thread, and -EBUSY, with only the id, for one that ran during each
 * attempt.
 */
int goroutine_read(struct goroutines *all, uint64_t addr, struct goroutine *out);
