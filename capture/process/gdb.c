#include "capture/process/gdb.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "capture/process/gdb_run.h"

/* gdb's last words are the ones that tell why it failed. */
#define MAX_QUOTED_BYTES 500

/* These apply before gdb attaches. One that an old gdb does not know does no harm. */
static const char *const settings[] = {
	"set auto-load off",
	"set debuginfod enabled off",
	"set print frame-arguments none",
	"set print entry-values no",
	"set print thread-events off",
	"set backtrace past-main on",
	"set width 0",
	"set height 0",
};

struct strings {
	VEC(const char *) list;
};

static void strings_deinit(struct strings *s)
{
	VEC_FREE(&s->list);
}

static void add_option(struct strings *argv, const char *option, const char *value)
{
	VEC_PUSH(&argv->list, option);
	if (value)
		VEC_PUSH(&argv->list, value);
}

static void make_arguments(struct strings *argv, const char *pid, bool readnever)
{
	VEC_PUSH(&argv->list, "gdb");
	add_option(argv, "-nx", NULL);
	add_option(argv, "-batch", NULL);
	if (readnever)
		add_option(argv, "-readnever", NULL);
	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		add_option(argv, "-iex", settings[i]);
	add_option(argv, "-p", pid);
	/* -c goes on to the next thread after an error. */
	add_option(argv, "-ex", "thread apply all -ascending -c bt");
	VEC_PUSH(&argv->list, NULL);
}

static void make_environment(struct strings *environment)
{
	for (char **entry = environ; entry && *entry; entry++)
		if (!slice_starts_with(slice_of(*entry), "LC_ALL=") &&
		    !slice_starts_with(slice_of(*entry), "DEBUGINFOD_URLS="))
			VEC_PUSH(&environment->list, *entry);
	VEC_PUSH(&environment->list, "LC_ALL=C");
	VEC_PUSH(&environment->list, NULL);
}

/* The end of what gdb wrote to stderr, on one line. */
static void read_last_words(int fd, struct buf *words)
{
	char bytes[MAX_QUOTED_BYTES];
	off_t start = MAX(lseek(fd, 0, SEEK_END) - (off_t)sizeof(bytes), 0);
	ssize_t got = pread(fd, bytes, sizeof(bytes), start);
	struct slice text = { bytes, MAX(got, 0) };

	if (start && memchr(text.ptr, '\n', text.len - (text.len > 0)))
		slice_take_until(&text, '\n');
	while (text.len) {
		struct slice line = slice_trim(slice_take_until(&text, '\n'));

		if (line.len && words->len)
			buf_add_char(words, ' ');
		buf_add_printable(words, line);
	}
	if (!words->len)
		buf_add_text(words, "nothing");
}

static int explain_failure(const struct gdb_run *run, int status, struct error *err)
{
	static const struct {
		const char *sign, *cure;
		int code;
	} refusals[] = {
		{ "is already traced", "end the other tracer first", EBUSY },
		{ "is a zombie", "it has exited", ESRCH },
		{ "ptrace: No such process", "there is no such process", ESRCH },
		{ "ptrace: Operation not permitted",
		  "run as root, with CAP_SYS_PTRACE in a container", EPERM },
	};
	CLEANUP(buf_deinit) struct buf words = { 0 };

	read_last_words(run->stderr_fd, &words);
	if (WIFSIGNALED(status))
		return error_set(err, EIO, "gdb died (%s); try another dumper; gdb said: %s",
				 strsignal(WTERMSIG(status)), buf_text(&words));
	for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
		if (strstr(buf_text(&words), refusals[i].sign))
			return error_set(err, refusals[i].code,
					 "gdb cannot attach to process %d: %s; gdb said: %s",
					 run->target, refusals[i].cure, buf_text(&words));
	return error_set(err, EIO,
			 "gdb failed to print the stacks of process %d (exit status %d); "
			 "try another dumper; gdb said: %s",
			 run->target, WEXITSTATUS(status), buf_text(&words));
}

static int run_to_success(const struct gdb_run *run, bool readnever, struct error *err)
{
	struct gdb_outcome outcome = { 0 };
	int rc = gdb_run(run, &outcome, err);

	if (rc < 0)
		return rc;
	if (outcome.start_failure == ENOENT)
		return error_set(err, ENOENT,
				 "gdb is not installed, or not in PATH: install the package gdb, "
				 "or use -d native, which needs none");
	if (outcome.start_failure)
		return error_system(err, outcome.start_failure, "cannot start gdb");
	if (outcome.timed_out)
		return error_set(
			err, ETIMEDOUT,
			"gdb did not finish within its time limit of %s and was ended, which "
			"released process %d; %s is faster",
			duration_format(run->time_limit_ns).text, run->target,
			readnever ? "-d native" : "-d readnever or -d native");
	return outcome.status ? explain_failure(run, outcome.status, err) : 0;
}

struct collector {
	struct sink sink;
	VEC(struct sample) samples;
};

static void collector_deinit(struct collector *c)
{
	VEC_FREE(&c->samples);
}

static void collect(struct sink *sink, const struct sample *sample)
{
	VEC_PUSH(&CONTAINER_OF(sink, struct collector, sink)->samples, *sample);
}

static int read_stacks(const struct gdb_run *run, const struct import *import, struct collector *c,
		       struct error *err)
{
	struct import collecting = { .profile = import->profile,
				     .sink = &c->sink,
				     .notices = import->notices };
	struct origin origin = import->profile->origin;

	if (lseek(run->stdout_fd, 0, SEEK_SET) < 0)
		return error_system(err, errno, "cannot read gdb's output");

	int rc = import_fd(&collecting, run->stdout_fd, "gdb's output", err);

	import->profile->origin = origin;
	/* gdb exits with 0 when it could not attach. */
	return rc == -ENODATA ? explain_failure(run, 0, err) : rc;
}

static void pass_on(struct collector *c, pid_t pid, int64_t time_ns, const struct import *import)
{
	struct profile *p = import->profile;
	string_id process_name = 0;

	VEC_FOR_EACH (sample, &c->samples) {
		if (profile_thread(p, sample->thread)->tid == pid)
			process_name = profile_thread(p, sample->thread)->name;
	}
	VEC_FOR_EACH (sample, &c->samples) {
		struct thread thread = *profile_thread(p, sample->thread);

		thread.pid = pid;
		thread.process_name = process_name;
		sample->thread = profile_add_thread(p, &thread);
		sample->time_ns = time_ns;
		sample->method = CAPTURE_GDB;
		sink_add(import->sink, sample);
	}
}

int gdb_capture(pid_t pid, const struct gdb_options *options, const struct import *import,
		struct error *err)
{
	CLEANUP(collector_deinit) struct collector collector = { .sink = { .add = collect } };
	CLEANUP(strings_deinit) struct strings argv = { 0 };
	CLEANUP(strings_deinit) struct strings environment = { 0 };
	AUTO_CLOSE int stdout_fd = memfd_create("gdb-stdout", MFD_CLOEXEC);
	AUTO_CLOSE int stderr_fd = memfd_create("gdb-stderr", MFD_CLOEXEC);
	char pid_text[16];

	if (stdout_fd < 0 || stderr_fd < 0)
		return error_system(err, errno, "cannot make room for gdb's output");
	snprintf(pid_text, sizeof(pid_text), "%d", pid);
	make_arguments(&argv, pid_text, options->readnever);
	make_environment(&environment);

	struct gdb_run run = {
		.argv = (char *const *)argv.list.items,
		.environment = (char *const *)environment.list.items,
		.stdout_fd = stdout_fd,
		.stderr_fd = stderr_fd,
		.target = pid,
		.time_limit_ns = options->time_limit_ns,
		.is_cancelled = options->is_cancelled,
	};
	int64_t time_ns = wall_clock_ns();
	int rc = run_to_success(&run, options->readnever, err);

	if (rc == 0)
		rc = read_stacks(&run, import, &collector, err);
	if (rc == 0)
		pass_on(&collector, pid, time_ns, import);
	return rc;
}
