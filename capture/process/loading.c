#include "capture/process/loading.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "base/cursor.h"
#include "base/kernel.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)

long loading_seize(pid_t pid)
{
	return ptrace(PTRACE_SEIZE, pid, NULL,
		      PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
}

static bool runs_env(pid_t pid)
{
	CLEANUP(buf_deinit) struct buf name = { 0 };
	AUTO_FREE char *comm = must_format("/proc/%d/comm", pid);
	AUTO_FREE char *link = must_format("/proc/%d/exe", pid);
	char path[PATH_MAX];
	ssize_t len = readlink(link, path, sizeof(path));

	/* A script gives its own name to the process, and env may be a link to a larger program. */
	buf_read_file(&name, AT_FDCWD, comm, KIB);
	return slice_ends_with((struct slice){ path, MAX(len, 0) }, "/env") ||
	       slice_is(buf_slice(&name), "env\n");
}

static bool has_dynamic_loader(pid_t pid)
{
	CLEANUP(buf_deinit) struct buf vector = { 0 };
	AUTO_FREE char *path = must_format("/proc/%d/auxv", pid);

	buf_read_file(&vector, AT_FDCWD, path, MIB);
	for (struct cursor c = cursor_over(vector.data, vector.len); cursor_left(&c);) {
		uint64_t type = cursor_uint(&c, 8), value = cursor_uint(&c, 8);

		if (type == AT_BASE)
			return value;
	}
	return false;
}

/* The loader maps all libraries, relocates them, and makes what it relocated read-only. */
static bool has_begun_relocating(pid_t pid)
{
	struct __ptrace_syscall_info call;

	return ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) < 0 ||
	       (call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_mprotect &&
		call.entry.args[2] == PROT_READ);
}

bool loading_run(pid_t pid)
{
	bool is_loading = false;

	for (;;) {
		siginfo_t stop = { 0 };

		if (waitid(P_PID, pid, &stop, WEXITED | WSTOPPED | WNOWAIT) < 0 && errno == EINTR)
			continue;
		if (stop.si_code != CLD_TRAPPED)
			return false;
		waitid(P_PID, pid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG);
		if (stop.si_status == EXEC_STOP) {
			is_loading = !runs_env(pid);
			if (is_loading && !has_dynamic_loader(pid))
				return true;
		}
		if (stop.si_status == SYSCALL_STOP && has_begun_relocating(pid))
			return true;
		ptrace(is_loading ? PTRACE_SYSCALL : PTRACE_CONT, pid, NULL,
		       (long)(stop.si_status < NSIG ? stop.si_status : 0));
	}
}
