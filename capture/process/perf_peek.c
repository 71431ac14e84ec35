#include "capture/process/perf_peek.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "capture/process/perf_ring.h"

/* After this much time on a CPU, the first tick in its own code is no fair sample of the thread. */
#define MAX_UNSAMPLED_NS (500 * NS_PER_US)

static bool take_sample(struct perf_ring *ring, struct buf *storage)
{
	CLEANUP(buf_deinit) struct buf scratch = { 0 };
	struct perf_event_header header;
	int64_t time_ns;

	for (perf_ring_sync(ring); perf_ring_peek(ring, &time_ns);) {
		struct cursor record = perf_ring_take(ring, &header, &scratch);

		if (header.type == PERF_RECORD_SAMPLE) {
			buf_clear(storage);
			buf_add(storage, record.data, record.len);
			return true;
		}
	}
	return false;
}

/* The event counts time in the kernel even where it may not sample there. */
static bool has_run_unsampled(int fd)
{
	int64_t cpu_ns;

	return read(fd, &cpu_ns, sizeof(cpu_ns)) == sizeof(cpu_ns) && cpu_ns > MAX_UNSAMPLED_NS;
}

static int wait_for_sample(struct task_files *files, int fd, bool samples_kernel,
			   int64_t patience_ns, struct perf_ring *ring, struct buf *storage)
{
	struct task_syscall syscall;

	for (int64_t end = monotonic_ns() + patience_ns; monotonic_ns() < end;) {
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1);
		if (!samples_kernel && has_run_unsampled(fd))
			return -EINPROGRESS;
		if (take_sample(ring, storage))
			return 0;

		int rc = task_read_open_syscall(task_file(files, TASK_SYSCALL), &syscall);

		if (rc != -EBUSY && rc != -ENOSYS)
			return rc == 0 ? -EAGAIN : rc;
	}
	return -EBUSY;
}

int perf_peek(struct task_files *files, int64_t patience_ns, struct buf *storage,
	      struct snapshot *snap)
{
	struct perf_event_attr attr = perf_sampling_attr(PERF_AT_ONCE_NS);

	attr.disabled = true;
	attr.wakeup_events = 1;

	AUTO_CLOSE int fd = perf_open(&attr, files->tid, -1);
	CLEANUP(perf_ring_unmap) struct perf_ring ring = { 0 };

	/* REFRESH enables the event for one sample only. */
	if (fd < 0 || perf_ring_map(&ring, fd, 2 * PERF_SAMPLE_SIZE) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) < 0)
		return fd == -ESRCH ? fd : -ENOTSUP;

	int rc = wait_for_sample(files, fd, !attr.exclude_kernel, patience_ns, &ring, storage);
	struct cursor sample = cursor_over(storage->data, storage->len);

	cursor_take(&sample, 2 * sizeof(uint64_t)); /* pid, tid and time */
	return rc < 0 ? rc : perf_read_snapshot(&sample, snap);
}
