#include "capture/waits/blocked_call.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/waits/descriptors.h"

static struct blocked_call call_of_poll(struct space *space, const uint64_t *args)
{
	struct pollfd polled;

	if (args[1] != 1 ||
	    space->read(space, args[0], &polled, sizeof(polled)) != sizeof(polled) ||
	    !(polled.events & (POLLIN | POLLOUT)))
		return (struct blocked_call){ .purpose = CALL_OTHER };
	return (struct blocked_call){ .purpose = polled.events & POLLOUT ? CALL_WRITE : CALL_READ,
				      .fd = polled.fd };
}

static enum call_purpose purpose_of(const struct task_syscall *syscall)
{
	switch (syscall->number) {
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_preadv:
	case SYS_preadv2:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_getdents64:
		return CALL_READ;
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_pwritev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_fallocate:
	case SYS_ftruncate:
		return CALL_WRITE;
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_sync_file_range:
	case SYS_syncfs:
		return CALL_FLUSH;
	case SYS_fstat:
	case SYS_fstatfs:
		return CALL_USE_FILE;
	case SYS_openat:
		return CALL_OPEN;
	case SYS_newfstatat:
	case SYS_statx:
	case SYS_unlinkat:
	case SYS_mkdirat:
	case SYS_renameat2:
	case SYS_faccessat:
		return CALL_USE_PATH;
	case SYS_flock:
		return CALL_FLOCK;
	case SYS_fcntl:
		return (int)syscall->args[1] == F_SETLKW || (int)syscall->args[1] == F_OFD_SETLKW
			       ? CALL_LOCK_RANGE
			       : CALL_OTHER;
	case SYS_wait4:
	case SYS_waitid:
		return CALL_AWAIT_CHILD;
	default:
		return CALL_OTHER;
	}
}

struct blocked_call blocked_call_of(struct space *space, const struct task_syscall *syscall)
{
	const uint64_t *args = syscall->args;

	switch (syscall->number) {
#ifdef SYS_poll /* newer architectures have none of these */
	case SYS_open:
		return (struct blocked_call){ .purpose = CALL_OPEN,
					      .fd = AT_FDCWD,
					      .path_addr = args[0] };
	case SYS_stat:
	case SYS_lstat:
	case SYS_access:
	case SYS_unlink:
	case SYS_rename:
	case SYS_mkdir:
		return (struct blocked_call){ .purpose = CALL_USE_PATH,
					      .fd = AT_FDCWD,
					      .path_addr = args[0] };
	case SYS_poll:
	/* After a stop. Of the calls that go on so, poll() alone has a 1 as its second argument. */
	case SYS_restart_syscall:
#endif
	case SYS_ppoll:
		return call_of_poll(space, args);
	default:
		return (struct blocked_call){ .purpose = purpose_of(syscall),
					      .fd = (int)args[0],
					      .path_addr = args[1] };
	}
}

bool blocked_call_path(const struct blocked_call *call, struct space *space, pid_t tid,
		       struct buf *path)
{
	char given[PATH_MAX];
	size_t len = space->read(space, call->path_addr, given, sizeof(given));

	if (!memchr(given, '\0', len))
		return false;
	buf_clear(path);
	if (given[0] != '/' && call->fd == AT_FDCWD) {
		AUTO_FREE char *link = must_format("/proc/%d/cwd", tid);
		ssize_t cwd_len = readlink(link, buf_reserve(path, PATH_MAX), PATH_MAX);

		buf_commit(path, MAX(cwd_len, 0));
	} else if (given[0] != '/') {
		descriptor_name((struct descriptor){ .pid = tid, .fd = call->fd }, path);
	}
	if (path->len > 1 && given[0])
		buf_add_char(path, '/');
	buf_add_text(path, given);
	return path->len;
}
