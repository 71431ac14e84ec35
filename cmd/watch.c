#include "cmd/watch.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/kernel.h"
#include "capture/process/task.h"
#include "cmd/interrupt.h"
#include "cmd/messages.h"

/* Bounds the delay after an interrupt that came just before a wait, or an exit with no pidfd. */
#define LONGEST_WAIT_NS (200 * NS_PER_MS)

static const struct option_spec specs[] = {
	{ "duration", 0, "TIME", set_positive_duration,
	  offsetof(struct watch_settings, duration_ns),
	  "end after TIME, such as 500ms, 30s or 5m (default: at Ctrl-C or the target's exit)" },
	{ "exit-status", 0, NULL, set_flag, offsetof(struct watch_settings, passes_exit_status),
	  "exit as COMMAND did, if it failed" },
	{ 0 },
};

const struct option_group duration_option_group = { .title = NULL, .specs = specs };

int watch_check(const struct watch_settings *settings, const struct arguments *arguments,
		struct error *err)
{
	if (arguments->after_dashes && target_is_given(&settings->target))
		return error_set(err, EINVAL,
				 "give either a process (-p, -b) or -- COMMAND, not both");
	if (settings->passes_exit_status && !arguments->after_dashes)
		return error_set(err, EINVAL, "--exit-status needs -- COMMAND");
	return 0;
}

static int start_command(struct watch *watch, const struct arguments *arguments)
{
	struct error err;

	if (child_start_held(&watch->child, arguments->command, &err) < 0)
		return fail(&err);
	VEC_PUSH(&watch->pids.list, watch->child.process.pid);
	return EXIT_DONE;
}

int watch_open(struct watch *watch, const struct watch_settings *settings,
	       const struct arguments *arguments)
{
	*watch = (struct watch){ .duration_ns = settings->duration_ns, .exit_fd = -1 };

	/* In this order, so that COMMAND inherits our parent's limits and ignored signals. */
	int status = arguments && arguments->after_dashes
			     ? start_command(watch, arguments)
			     : target_resolve(&settings->target, &watch->pids);

	descriptors_raise_limit();
	interrupt_catch();
	return status;
}

static bool has_exited(pid_t pid)
{
	AUTO_FREE char *path = must_format("/proc/%d/task", pid);
	AUTO_CLOSE int tasks_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct pids threads = { 0 };
	struct task_stat stat;
	bool exited = true;
	int rc = tasks_fd < 0 ? -errno : task_read_stat(tasks_fd, pid, &stat);

	if (rc < 0)
		return !is_shortage(rc);
	if (!task_has_exited(&stat))
		return false;
	/* The main thread can end before the others. */
	if (list_pids(tasks_fd, &threads) == 0)
		exited = threads.list.len <= 1;
	VEC_FREE(&threads.list);
	return exited;
}

/* All must exit, so it is enough to wait for one at a time. */
static void skip_exited_targets(struct watch *watch)
{
	for (; !watch->outlasts_target && watch->exited < watch->pids.list.len; watch->exited++) {
		pid_t pid = watch->pids.list.items[watch->exited];

		if (watch->exit_fd < 0)
			watch->exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
		if (watch->exit_fd < 0
			    ? !has_exited(pid)
			    : poll(&(struct pollfd){ .fd = watch->exit_fd, .events = POLLIN }, 1,
				   0) <= 0)
			return;
		close_indirect(&watch->exit_fd);
		watch->exit_fd = -1;
	}
}

int watch_load_command(struct watch *watch)
{
	struct error err;

	return watch->child.process.pid && child_load(&watch->child, &err) < 0 ? fail(&err)
									       : EXIT_DONE;
}

int watch_start(struct watch *watch, struct error *err)
{
	int rc = watch->child.process.pid ? child_release(&watch->child, err) : 0;

	watch->start_ns = monotonic_ns();
	watch->end_ns = watch->duration_ns && watch->duration_ns < NO_DEADLINE - watch->start_ns
				? watch->start_ns + watch->duration_ns
				: NO_DEADLINE;
	skip_exited_targets(watch);
	return rc;
}

static bool goes_on(struct watch *watch, int64_t now_ns)
{
	if (interrupt_arrived())
		watch->end = WATCH_INTERRUPTED;
	else if (!watch->outlasts_target && watch->exited == watch->pids.list.len)
		watch->end = WATCH_TARGET_EXITED;
	else if (now_ns >= watch->end_ns)
		watch->end = WATCH_FINISHED;
	return watch->end == WATCH_GOES_ON;
}

bool watch_wait(struct watch *watch, struct pollfd *fds, size_t fd_count, int64_t deadline_ns)
{
	int64_t now = monotonic_ns();
	int64_t until = MIN(MIN(deadline_ns, watch->end_ns), now + LONGEST_WAIT_NS);
	struct timespec timeout = timespec_from_ns(MAX(until, now) - now);

	if (!goes_on(watch, now))
		return false;
	fds[fd_count] = (struct pollfd){ .fd = watch->exit_fd, .events = POLLIN };
	ppoll(fds, fd_count + 1, &timeout, NULL);
	if (watch->exit_fd < 0 || fds[fd_count].revents)
		skip_exited_targets(watch);
	return goes_on(watch, monotonic_ns());
}

int64_t watch_elapsed_ns(const struct watch *watch)
{
	return MAX(MIN(monotonic_ns(), watch->end_ns) - watch->start_ns, 1);
}

void watch_close(struct watch *watch)
{
	child_end(&watch->child);
	close_indirect(&watch->exit_fd);
	VEC_FREE(&watch->pids.list);
}
