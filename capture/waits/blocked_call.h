/* What a sleeping thread's system call waits for, as far as its arguments tell. */
#pragma once

#include "capture/process/inspector.h"

enum call_purpose {
	CALL_OTHER,
	CALL_READ,
	CALL_WRITE,
	CALL_FLUSH,
	CALL_USE_FILE,
	CALL_OPEN,
	CALL_USE_PATH,
	CALL_FLOCK,
	CALL_LOCK_RANGE,
	CALL_AWAIT_CHILD,
};

struct blocked_call {
	enum call_purpose purpose;
	int fd; /* with a path, the folder that it may be relative to */
	uint64_t path_addr;
};

/* A poll() for one descriptor counts as a read or a write. */
struct blocked_call blocked_call_of(struct space *space, const struct task_syscall *syscall);
/* Replaces `path` by the one that the call was given, made absolute. Returns whether it could. */
bool blocked_call_path(const struct blocked_call *call, struct space *space, pid_t tid,
		       struct buf *path);
