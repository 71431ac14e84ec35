#include "capture/process/access.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "capture/process/task.h"

#define CURE "run as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"

bool has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static int yama_scope(void)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	buf_read_file(&text, AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", KIB);
	return text.len ? buf_text(&text)[0] - '0' : 0;
}

/* The real, effective and saved ids must all be ours. Returns the first that is not, or `ours`. */
static uint64_t foreign_id(struct slice ids, uint64_t ours)
{
	for (int i = 0; i < 3; i++) {
		struct slice word = slice_take_word(&ids);
		uint64_t id;

		if (slice_take_decimal(&word, &id) && id != ours)
			return id;
	}
	return ours;
}

/* The files of a process that is not dumpable belong to root. */
static bool is_dumpable(int tasks_fd, pid_t tid)
{
	AUTO_FREE char *path = must_format("%d/mem", tid);
	struct stat status;

	return fstatat(tasks_fd, path, &status, 0) < 0 || status.st_uid == geteuid();
}

static int find_cause(int tasks_fd, pid_t tid, struct error *err)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };
	bool may_trace = has_capability(CAP_SYS_PTRACE);
	int scope = yama_scope();

	task_read_status(tasks_fd, tid, &status);

	uid_t owner = foreign_id(status_field(&status, "Uid"), geteuid());

	if (scope >= 3)
		return error_set(
			err, EPERM,
			"Yama forbids all tracing (kernel.yama.ptrace_scope is 3), which only a reboot undoes");
	if (may_trace && !has_capability(CAP_DAC_READ_SEARCH) && !has_capability(CAP_DAC_OVERRIDE))
		return error_set(
			err, EPERM,
			"the capability CAP_DAC_READ_SEARCH is missing, which /proc needs beside CAP_SYS_PTRACE");
	if (may_trace)
		return error_set(
			err, EPERM,
			"a security module (SELinux, AppArmor), a seccomp filter or a user namespace forbids it; run stackpmp on the host, unconfined");
	if (geteuid() == 0)
		return error_set(
			err, EPERM,
			"the capability CAP_SYS_PTRACE is missing; give it to the container (--cap-add SYS_PTRACE), or run stackpmp on the host");
	if (owner != geteuid())
		return error_set(err, EPERM, "it belongs to another user (uid %u); " CURE, owner);
	if (foreign_id(status_field(&status, "Gid"), getegid()) != getegid())
		return error_set(err, EPERM, "it runs under another group; " CURE);
	if (!is_dumpable(tasks_fd, tid))
		return error_set(err, EPERM,
				 "it is not dumpable, as after a change of user; " CURE);
	if (scope > 0)
		return error_set(
			err, EPERM,
			"Yama forbids it (kernel.yama.ptrace_scope is %d); set that to 0, or " CURE,
			scope);
	return error_set(
		err, EPERM,
		"it has capabilities that you lack, or a security module forbids it; " CURE);
}

int explain_refusal(int tasks_fd, pid_t pid, pid_t tid, struct error *err)
{
	return error_prefix(err, find_cause(tasks_fd, tid, err), "not permitted to read process %d",
			    pid);
}

pid_t tracer_of(int tasks_fd, pid_t tid)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };

	task_read_status(tasks_fd, tid, &status);
	return (pid_t)status_number(&status, "TracerPid");
}

int explain_traced(pid_t pid, pid_t tracer, struct error *err)
{
	CLEANUP(buf_deinit) struct buf name = { 0 };
	AUTO_FREE char *path = must_format("/proc/%d/comm", tracer);

	buf_read_file(&name, AT_FDCWD, path, KIB);
	return error_set(
		err, EBUSY,
		"process %d is already traced by %d (%.*s); until that detaches, only its sleeping threads can be read, by -d native",
		pid, tracer, SLICE_ARGS(slice_trim(buf_slice(&name))));
}
