#include "cmd/serve/job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/process/find.h"
#include "cmd/messages.h"

/* A copy of a perf event or a client's socket would keep it open after we have closed it. */
static void close_inherited(const int *kept_fd)
{
	int dir_fd = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct pids fds = { 0 };

	list_pids(dir_fd, &fds);
	VEC_FOR_EACH (fd, &fds.list)
		if (*fd > STDERR_FILENO && (!kept_fd || *fd != *kept_fd))
			close(*fd);
	VEC_FREE(&fds.list);
}

static _Noreturn void run(const struct job *job, const struct job_plan *plan, pid_t parent)
{
	if (dup2(job->out_fd, STDOUT_FILENO) < 0 || dup2(job->err_fd, STDERR_FILENO) < 0)
		_exit(EXIT_FAILED);
	close_inherited(plan->kept_fd);
	/* So that a search for a process by name does not find several. */
	prctl(PR_SET_NAME, "stackpmp-job");
	/* These come to the whole group. The parent decides what is to be finished. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_FAILED);
	if (!plan->is_saving)
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MAX_JOB_OUTPUT, MAX_JOB_OUTPUT });
	_exit(plan->work(plan->context));
}

static void close_files(struct job *job)
{
	close_indirect(&job->out_fd);
	close_indirect(&job->err_fd);
	*job = (struct job){ 0 };
}

int job_start(struct job *job, const struct job_plan *plan, struct error *err)
{
	pid_t parent = getpid();

	*job = (struct job){ .out_fd = memfd_create("stdout", MFD_CLOEXEC),
			     .err_fd = memfd_create("stderr", MFD_CLOEXEC) };
	job->pid = job->out_fd < 0 || job->err_fd < 0 ? -1 : fork();
	if (job->pid == 0)
		run(job, plan, parent);
	if (job->pid > 0)
		return 0;

	int rc = error_system(err, errno, "cannot start a process");

	close_files(job);
	return rc;
}

static void reap(struct job *job, int options)
{
	int status;

	if (!job->pid || job->has_ended || waitpid(job->pid, &status, options) != job->pid)
		return;
	job->has_ended = true;
	job->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool job_poll(struct job *job)
{
	reap(job, WNOHANG);
	return job->has_ended;
}

void job_wait(struct job *job)
{
	reap(job, 0);
}

bool job_output_is_full(const struct job *job)
{
	return lseek(job->out_fd, 0, SEEK_END) >= (off_t)MAX_JOB_OUTPUT;
}

static void read_from_start(int fd, struct buf *out)
{
	lseek(fd, 0, SEEK_SET);
	buf_read_fd(out, fd, MAX_JOB_OUTPUT);
}

void job_read_output(const struct job *job, struct buf *out)
{
	read_from_start(job->out_fd, out);
}

void job_read_messages(const struct job *job, struct buf *out)
{
	read_from_start(job->err_fd, out);
	if (job->status > 128)
		buf_format(out, "stackpmp: a helper process ended by signal %d\n",
			   job->status - 128);
}

void job_relay_messages(const struct job *job)
{
	CLEANUP(buf_deinit) struct buf messages = { 0 };

	job_read_messages(job, &messages);
	for (struct slice rest = buf_slice(&messages); rest.len;) {
		struct slice line = slice_take_until(&rest, '\n');

		say_plainly("%.*s", SLICE_ARGS(line));
	}
}

void job_kill(const struct job *job)
{
	if (job->pid && !job->has_ended)
		kill(job->pid, SIGKILL);
}

void job_release(struct job *job)
{
	if (!job->pid)
		return;
	job_kill(job);
	job_wait(job);
	close_files(job);
}
