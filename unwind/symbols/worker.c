#include "unwind/symbols/worker.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/kernel.h"
#include "unwind/symbols/dwarf_reader.h"
#include "unwind/symbols/lazy_section.h"
#include "unwind/symbols/section.h"
#include "unwind/symbols/section_cache.h"

/* The worker's only descriptors. Not 2, where the C library reports a corrupted heap. */
#define WORKER_SOCKET 0
#define WORKER_ROOT 1
#define SAVING_TIME_MS 3000

struct loaded_file {
	const struct binary *binary; /* or NULL */
	struct dwarf_image image;
	bool was_inflated;
};

static void close_from(int first)
{
	if (syscall(SYS_close_range, first, ~0U, 0) == 0)
		return;
	/* Before Linux 5.9. */
	for (long fd = MIN(sysconf(_SC_OPEN_MAX), 65536) - 1; fd >= first; fd--)
		close((int)fd);
}

/* When its process group is told to end, the parent still needs names for its last report. */
static void reset_signals(void)
{
	for (int number = 1; number < NSIG; number++) {
		bool asks_to_end = number == SIGINT || number == SIGTERM || number == SIGHUP;

		signal(number, asks_to_end ? SIG_IGN : SIG_DFL);
	}
	signal(SIGXFSZ, SIG_IGN);
}

static void detach_from_parent(pid_t parent, int socket, int root_fd)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    dup2(socket, WORKER_SOCKET) < 0 || (root_fd >= 0 && dup2(root_fd, WORKER_ROOT) < 0))
		_exit(EXIT_FAILURE);
	close_from(root_fd >= 0 ? WORKER_ROOT + 1 : WORKER_ROOT);
	reset_signals();
	/* A core file would hold the target's stacks. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	/* So that a search for a process by name does not find several. */
	prctl(PR_SET_NAME, "stackpmp-dwarf");
}

static void receive_or_exit(void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t count = read(WORKER_SOCKET, (char *)bytes + done, len - done);

		if (count == 0 || (count < 0 && errno != EINTR))
			_exit(EXIT_SUCCESS);
		done += MAX(count, 0);
	}
}

static void send_or_exit(const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t count = write(WORKER_SOCKET, (const char *)bytes + done, len - done);

		if (count < 0 && errno != EINTR)
			_exit(EXIT_FAILURE);
		done += MAX(count, 0);
	}
}

static void send_reply(const struct buf *reply)
{
	uint64_t len = reply->len;

	send_or_exit(&len, sizeof(len));
	send_or_exit(reply->data, reply->len);
}

/* It interrupts a read of a section, which is never inside the allocator. */
static void fail_of_damage(const char *section)
{
	struct buf reply = { 0 };

	buf_format(&reply, "%c%s is damaged", REPLY_FAILURE, section);
	send_reply(&reply);
	/* The request may still be on its way, and its sender would take an exit for a crash. */
	for (char byte;;)
		receive_or_exit(&byte, 1);
}

/* `failure` is why the file could not be opened, or NULL. */
static void serve_request(struct dwarf_reader *reader, const char *failure)
{
	CLEANUP(buf_deinit) struct buf reply = { 0 };
	uint64_t len;

	receive_or_exit(&len, sizeof(len));

	AUTO_FREE uint64_t *elf_addrs = must_alloc(len, 1);

	receive_or_exit(elf_addrs, len);
	buf_add_char(&reply, REPLY_RECORDS);
	if (!failure &&
	    !dwarf_reader_describe(reader, (struct batch){ elf_addrs, len / sizeof(*elf_addrs) },
				   &reply))
		failure = "it gives no line for any address";
	if (reader->met_skeleton)
		reply.data[0] |= REPLY_USED_SPLIT_FILES;
	if (reader->met_unreadable_unit)
		reply.data[0] |= REPLY_INCOMPLETE;
	if (failure) {
		buf_clear(&reply);
		buf_format(&reply, "%c%s", REPLY_FAILURE, failure);
	}
	lazy_sections_verify();
	send_reply(&reply);
}

static int load_file(const struct worker *w, struct loaded_file *f, struct error *err)
{
	f->was_inflated = debug_section_is_packed(f->binary, ".debug_info") ||
			  debug_section_is_packed(f->binary, ".debug_str");

	AUTO_CLOSE int cache_fd = w->uses_cache && f->was_inflated ? cache_open() : -1;

	if (!section_cache_map(cache_fd, f->binary, &f->image))
		return dwarf_image_load(&f->image, f->binary, "", 1, err);
	f->was_inflated = false;
	return 0;
}

static void save_file(const struct loaded_file *f)
{
	AUTO_CLOSE int cache_fd = f->was_inflated ? cache_open() : -1;

	if (cache_fd >= 0)
		section_cache_save(cache_fd, f->binary, f->image.sections);
}

static int open_dwarf(const struct worker *w, struct dwarf_file *dwarf, struct loaded_file *file,
		      struct loaded_file *alt, struct error *err)
{
	dwarf->code_start = dwarf_code_start(file->binary);

	int rc = load_file(w, file, err);

	if (rc < 0)
		return rc;
	if (alt->binary && (rc = load_file(w, alt, err)) < 0)
		return error_prefix(err, rc, "%s", alt->binary->path);
	return dwarf_file_open(dwarf, &file->image, alt->binary ? &alt->image : NULL, err);
}

static _Noreturn void serve(const struct worker *w)
{
	struct binary binary = *w->binary;
	struct dwarf_reader reader = { .split = { &binary, w->file, w->dirs } };
	struct loaded_file file = { w->file }, alt = { w->alt };
	struct error err;

	if (!w->saves_sections)
		lazy_sections_allow(fail_of_damage);

	const char *failure = open_dwarf(w, &reader.file, &file, &alt, &err) ? err.message : NULL;

	if (binary.root_fd >= 0)
		binary.root_fd = WORKER_ROOT;
	serve_request(&reader, failure);
	if (w->saves_sections && !failure) {
		save_file(&file);
		save_file(&alt);
	}
	for (;;)
		serve_request(&reader, failure);
}

int worker_start(struct worker *w, struct error *err)
{
	pid_t parent = getpid();
	sigset_t all, before;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(err, errno, "cannot start a reader");
	/* The parent's handlers must never run in the child. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);

	pid_t pid = fork();
	int fork_errno = errno;

	if (pid == 0)
		detach_from_parent(parent, ends[1], w->binary->root_fd);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (pid == 0)
		serve(w);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return error_system(err, fork_errno, "cannot start a reader");
	}
	w->pid = pid;
	w->socket = ends[0];
	return 0;
}

void worker_stop(struct worker *w)
{
	if (!w->pid)
		return;
	/* If something else has reaped the child, its pid may be another process's by now. */
	if (waitpid(w->pid, NULL, WNOHANG) == 0) {
		kill(w->pid, SIGKILL);
		while (waitpid(w->pid, NULL, 0) < 0 && errno == EINTR)
			;
	}
	close(w->socket);
	w->pid = 0;
}

void worker_finish(struct worker *w)
{
	/* The worker exits when it next reads, and that closes its end. */
	if (w->pid && w->saves_sections && shutdown(w->socket, SHUT_WR) == 0)
		poll(&(struct pollfd){ .fd = w->socket, .events = POLLIN }, 1, SAVING_TIME_MS);
	worker_stop(w);
}
