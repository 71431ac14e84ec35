/* Copies the session that a thread serves. Nothing here allocates. */
#pragma once

#include <sys/types.h>

#include "capture/database/layout.h"
#include "unwind/space.h"

#define MAX_STATEMENT_LEN 4096

/* A thread of a server. */
struct session_source {
	const struct layout *layout;
	pid_t tid;
	uint64_t bias;		 /* of the program */
	uint64_t thread_pointer; /* if layout->session_slot needs it */
	/* Of /proc/PID/mem; 0 for a faster way whose waits no signal can end */
	int memory_fd_plus_one;
	struct space *core; /* if set, it is read instead of a live thread */
};

struct session {
	uint64_t base; /* that the fields are found from */
	uint64_t fields[SESSION_FIELD_COUNT];
	size_t text_len;
	bool is_cut;
	bool is_torn; /* the text does not end where its length says */
	char text[MAX_STATEMENT_LEN + 1];
};

/*
 * The C library registers a list that lies in the thread's descriptor with the kernel. The first
 * function measures how far that is from the thread pointer; both return 0 if they cannot tell.
 */
uint64_t thread_pointer_distance(pid_t tid);
uint64_t thread_pointer_of(pid_t tid, uint64_t distance);

/*
 * Returns -ENOENT if the thread has no session, and -EINVAL if what it has is not one. The copy may
 * be torn, unless the thread is stopped or session_is_unchanged() holds afterwards.
 */
int session_read(const struct session_source *source, struct session *session);
bool session_is_unchanged(const struct session_source *source, const struct session *session);
