#include "cmd/serve/forked_work.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cmd/messages.h"

static int run(void *context, int no_socket)
{
	const struct forked_work_plan *plan = context;

	/* `systemctl kill` sends it to every process of the service. */
	signal(SIGUSR1, SIG_IGN);
	if (!plan->is_saving)
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ .rlim_cur = MAX_FORKED_OUTPUT,
							  .rlim_max = MAX_FORKED_OUTPUT });
	return plan->run(plan->context);
}

static void close_files(struct forked_work *work)
{
	close_indirect(&work->out_fd);
	close_indirect(&work->err_fd);
	*work = (struct forked_work){ 0 };
}

int forked_work_start(struct forked_work *work, const struct forked_work_plan *plan,
		      struct error *err)
{
	const int fds[] = { memfd_create("stdout", MFD_CLOEXEC),
			    memfd_create("stderr", MFD_CLOEXEC) };
	const struct helper_plan process = { .name = "stackpmp-job",
					     .run = run,
					     .context = (void *)plan,
					     .output_fds = fds,
					     .kept_fds = plan->kept_fd,
					     .kept_count = plan->kept_fd != NULL };

	*work = (struct forked_work){ .out_fd = fds[0], .err_fd = fds[1] };

	int rc = fds[0] < 0 || fds[1] < 0 ? error_system(err, errno, "cannot start a process")
					  : helper_start(&work->process, &process, err);

	if (rc < 0)
		close_files(work);
	return rc;
}

bool forked_work_poll(struct forked_work *work)
{
	if (!work->process.pid || !helper_wait(&work->process, 0))
		return false;

	int status = work->process.status;

	work->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return true;
}

bool forked_work_output_is_full(const struct forked_work *work)
{
	return lseek(work->out_fd, 0, SEEK_END) >= (off_t)MAX_FORKED_OUTPUT;
}

void forked_work_read_output(const struct forked_work *work, struct buf *out)
{
	lseek(work->out_fd, 0, SEEK_SET);
	buf_read_fd(out, work->out_fd, MAX_FORKED_OUTPUT);
}

void forked_work_read_messages(const struct forked_work *work, struct buf *out)
{
	lseek(work->err_fd, 0, SEEK_SET);
	buf_read_fd(out, work->err_fd, MAX_FORKED_OUTPUT);
	if (work->status > 128)
		buf_format(out, "stackpmp: a helper process ended by signal %d\n",
			   work->status - 128);
}

void forked_work_relay_messages(const struct forked_work *work)
{
	CLEANUP(buf_deinit) struct buf messages = { 0 };

	forked_work_read_messages(work, &messages);
	for (struct slice rest = buf_slice(&messages); rest.len;) {
		struct slice line = slice_take_until(&rest, '\n');

		say_plainly("%.*s", SLICE_ARGS(line));
	}
}

void forked_work_release(struct forked_work *work)
{
	if (!work->process.pid)
		return;
	helper_end(&work->process);
	close_files(work);
}

void forked_work_collect(struct forked_work *work)
{
	if (!forked_work_poll(work))
		return;
	forked_work_relay_messages(work);
	forked_work_release(work);
}
