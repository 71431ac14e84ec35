#include "capture/bpf/uprobe.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buf.h"

/* Linux 6.6 attaches many probes with one call. Older headers and libbpf do not know of it. */
#define ATTACH_UPROBE_MULTI 48

struct multi_link_request {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, semaphore_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

#define PERF_UPROBE_TYPE "/sys/bus/event_source/devices/uprobe/type"
#define PERF_SEMAPHORE_SHIFT 32
#define KERNEL_ENOTSUPP 524
#define DETACHING_THREADS 16

static int create_link(struct multi_link_request *request)
{
	request->attach_type = ATTACH_UPROBE_MULTI;

	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));

	return fd < 0 ? -errno : fd;
}

/* The first kernels with such links took the pid for one thread. Their fix refuses a pid of -1. */
static bool test_multi_links(void)
{
	AUTO_CLOSE int fd = bpf_loader_idle_program(ATTACH_UPROBE_MULTI);
	uint64_t offset = 0;
	struct multi_link_request request = {
		.program_fd = fd, .path = (uintptr_t) "/", .offsets = (uintptr_t)&offset, .count = 1
	};

	if (fd < 0 || create_link(&request) != -EBADF)
		return false;
	request.pid = UINT32_MAX;
	return create_link(&request) == -EINVAL;
}

void uprobe_prepare(struct bpf_program *program)
{
	if (!getenv("STACKPMP_OLD_UPROBES") && test_multi_links())
		bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

static int attach_together(struct uprobes *probes, int program_fd, const char *path, pid_t pid,
			   const struct uprobe_site *sites, size_t count)
{
	AUTO_FREE uint64_t *columns = must_alloc(count, 3 * sizeof(uint64_t));
	struct multi_link_request request = { .program_fd = program_fd,
					      .path = (uintptr_t)path,
					      .offsets = (uintptr_t)columns,
					      .semaphore_offsets = (uintptr_t)(columns + count),
					      .cookies = (uintptr_t)(columns + 2 * count),
					      .count = count,
					      .pid = pid };

	for (size_t i = 0; i < count; i++) {
		columns[i] = sites[i].file_off;
		columns[count + i] = sites[i].semaphore_off;
		columns[2 * count + i] = sites[i].cookie;
	}

	int fd = create_link(&request);

	if (fd >= 0)
		VEC_PUSH(&probes->fds, fd);
	return MIN(fd, 0);
}

static void *probe_an_empty_file(void *unused)
{
	AUTO_CLOSE int program = bpf_loader_idle_program(ATTACH_UPROBE_MULTI);
	AUTO_CLOSE int file = memfd_create("empty", MFD_CLOEXEC);
	char path[32];
	uint64_t offset = 0;
	struct multi_link_request request = { .program_fd = program,
					      .path = (uintptr_t)path,
					      .offsets = (uintptr_t)&offset,
					      .count = 1 };

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);

	int link = create_link(&request);

	close_indirect(&link);
	return NULL;
}

/*
 * Attaching takes a lock of the kernel's, dup_mmap_sem, whose writer waits for an RCU grace period
 * unless another has just done so.
 */
void uprobe_warm_up(void)
{
	sigset_t all, previous;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	if (pthread_create(&thread, NULL, probe_an_empty_file, NULL) == 0)
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static int attach_one_by_one(struct uprobes *probes, int program_fd, const char *path, pid_t pid,
			     const struct uprobe_site *sites, size_t count)
{
	CLEANUP(buf_deinit) struct buf type = { 0 };

	if (buf_read_file(&type, AT_FDCWD, PERF_UPROBE_TYPE, KIB) < 0)
		return -ENODEV;
	for (const struct uprobe_site *site = sites; site < sites + count; site++) {
		struct perf_event_attr attr = { .size = sizeof(attr),
						.type = strtoul(buf_text(&type), NULL, 10),
						.config = site->semaphore_off
							  << PERF_SEMAPHORE_SHIFT,
						.uprobe_path = (uintptr_t)path,
						.probe_offset = site->file_off };
		LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = site->cookie);
		/* The program runs on every CPU, whichever the event names. */
		AUTO_CLOSE int event = (int)syscall(SYS_perf_event_open, &attr, pid ? pid : -1,
						    pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);
		int link = event < 0 ? -errno
				     : bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);

		if (link < 0)
			return link;
		VEC_PUSH(&probes->fds, link);
	}
	return 0;
}

int uprobes_attach(struct uprobes *probes, const struct bpf_program *program,
		   const struct binary *binary, pid_t pid, const struct uprobe_site *sites,
		   size_t count, struct error *err)
{
	if (!count)
		return 0;
	if (binary->fd < 0)
		return error_set(err, ENOENT, "cannot probe %s: its file cannot be opened",
				 binary->path);

	/* This is the very file that was decoded, also if it was deleted or is in a container. */
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", binary->fd);
	AUTO_FREE char *what = must_format("probe %s", binary->path);
	int rc = (bpf_program__expected_attach_type(program) == ATTACH_UPROBE_MULTI
			  ? attach_together
			  : attach_one_by_one)(probes, bpf_program__fd(program), path, pid, sites,
					       count);

	if (rc == -ESRCH)
		return error_set(err, ESRCH, "process %d has exited", pid);
	if (rc == -ENODEV)
		return error_set(err, ENOTSUP, "cannot %s: this kernel has no uprobes (%s)", what,
				 PERF_UPROBE_TYPE);
	if (rc == -KERNEL_ENOTSUPP || rc == -EOPNOTSUPP)
		return error_set(err, ENOTSUP, "cannot %s: the kernel refuses an instruction there",
				 what);
	return rc < 0 ? bpf_loader_explain(-rc, what, err) : 0;
}

struct detaching {
	const struct uprobes *probes;
	size_t next;
};

static void *close_some(void *context)
{
	struct detaching *work = context;

	for (size_t i;
	     (i = __atomic_fetch_add(&work->next, 1, __ATOMIC_RELAXED)) < work->probes->fds.len;)
		close(work->probes->fds.items[i]);
	return NULL;
}

/* Each close waits for an RCU grace period, tens of milliseconds, which several can share. */
void uprobes_detach(struct uprobes *probes)
{
	struct detaching work = { .probes = probes };
	pthread_t threads[DETACHING_THREADS];
	size_t started = 0;

	while (started < ARRAY_LEN(threads) && started + 1 < probes->fds.len &&
	       pthread_create(&threads[started], NULL, close_some, &work) == 0)
		started++;
	close_some(&work);
	while (started)
		pthread_join(threads[--started], NULL);
	VEC_FREE(&probes->fds);
}
