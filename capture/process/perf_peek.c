#include "capture/process/perf_peek.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "capture/process/perf_ring.h"
#include "capture/process/task.h"

#define PATIENCE_NS (500 * NS_PER_MS)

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

static int wait_for_sample(const struct process *process, pid_t tid, int fd, struct perf_ring *ring,
			   struct buf *storage)
{
	struct task_syscall syscall;

	for (int64_t end = monotonic_ns() + PATIENCE_NS; monotonic_ns() < end;) {
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1);
		if (take_sample(ring, storage))
			return 0;

		int rc = task_read_syscall(process->tasks_fd, tid, &syscall);

		if (rc != -EBUSY)
			return rc == 0 ? -EAGAIN : rc;
	}
	return -EBUSY;
}

int perf_peek(const struct process *process, pid_t tid, struct buf *storage, struct snapshot *snap)
{
	struct perf_event_attr attr = perf_sampling_attr(PERF_AT_ONCE_NS);

	attr.disabled = true;
	attr.wakeup_events = 1;

	AUTO_CLOSE int fd = perf_open(&attr, tid, -1);
	CLEANUP(perf_ring_unmap) struct perf_ring ring = { 0 };

	/* REFRESH enables the event for one sample only. */
	if (fd < 0 || perf_ring_map(&ring, fd, 2 * PERF_SAMPLE_SIZE) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) < 0)
		return fd == -ESRCH ? fd : -EBUSY;

	int rc = wait_for_sample(process, tid, fd, &ring, storage);
	struct cursor sample = cursor_over(storage->data, storage->len);

	cursor_take(&sample, 2 * sizeof(uint64_t)); /* pid, tid and time */
	return rc < 0 ? rc : perf_read_snapshot(&sample, snap);
}
