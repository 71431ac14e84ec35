#include "capture/process/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <time.h>

#include "capture/process/access.h"
#include "capture/process/find.h"

#ifdef __x86_64__
#define HOST_AUDIT_ARCH AUDIT_ARCH_X86_64
#else
#define HOST_AUDIT_ARCH AUDIT_ARCH_AARCH64
#endif

bool seccomp_has_filter(int tasks_fd, pid_t tid)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };
	int rc = task_read_status(tasks_fd, tid, &status);

	return rc < 0 ? rc != -ESRCH : status_number(&status, "Seccomp") == SECCOMP_MODE_FILTER;
}

bool seccomp_any_has_filter(pid_t pid)
{
	AUTO_FREE char *path = must_format("/proc/%d/task", pid);
	AUTO_CLOSE int tasks_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct pids tids = { 0 };
	bool found = false;

	list_pids(tasks_fd, &tids);
	VEC_FOR_EACH (tid, &tids.list)
		found = found || seccomp_has_filter(tasks_fd, *tid);
	VEC_FREE(&tids.list);
	return found;
}

bool seccomp_may_read_filters(void)
{
	return has_capability(CAP_SYS_ADMIN) && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED;
}

enum filter_verdict seccomp_run_filter(const struct sock_filter *filter, size_t len)
{
	uint32_t value = 0;

	for (size_t at = 0; at < len; at++) {
		const struct sock_filter *op = &filter[at];

		switch (op->code) {
		case BPF_LD | BPF_W | BPF_ABS:
			if (op->k > offsetof(struct seccomp_data, arch))
				return FILTER_UNKNOWN;
			value = op->k ? HOST_AUDIT_ARCH : SYS_restart_syscall;
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			value &= op->k;
			break;
		case BPF_JMP | BPF_JA:
			at += op->k;
			break;
		case BPF_JMP | BPF_JEQ | BPF_K:
			at += value == op->k ? op->jt : op->jf;
			break;
		case BPF_JMP | BPF_JGT | BPF_K:
			at += value > op->k ? op->jt : op->jf;
			break;
		case BPF_JMP | BPF_JGE | BPF_K:
			at += value >= op->k ? op->jt : op->jf;
			break;
		case BPF_JMP | BPF_JSET | BPF_K:
			at += value & op->k ? op->jt : op->jf;
			break;
		case BPF_RET | BPF_K:
			value = op->k & SECCOMP_RET_ACTION_FULL;
			return value == SECCOMP_RET_ALLOW || value == SECCOMP_RET_LOG
				       ? FILTER_ALLOWS
				       : FILTER_REFUSES;
		default:
			return FILTER_UNKNOWN;
		}
	}
	return FILTER_UNKNOWN;
}

enum filter_verdict seccomp_judge_restart(pid_t tid)
{
	static struct sock_filter filter[BPF_MAXINSNS];
	enum filter_verdict verdict = FILTER_ALLOWS;

	for (long index = 0; verdict == FILTER_ALLOWS; index++) {
		long len = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter);

		if (len < 0)
			return index && errno == ENOENT ? FILTER_ALLOWS : FILTER_UNKNOWN;
		verdict = seccomp_run_filter(filter, len);
	}
	return verdict;
}

enum call_resumption resumption_of(const struct task_syscall *call)
{
	switch (call->number) {
#ifdef SYS_poll
	case SYS_poll:
		return (int)call->args[2] < 0 ? RESUMES_BY_RESTART : RESUMES_BY_RESTART_ONLY;
#endif
	case SYS_nanosleep:
		return RESUMES_BY_RESTART_ONLY;
	case SYS_clock_nanosleep:
		return call->args[1] & TIMER_ABSTIME ? RESUMES_AS_ITSELF : RESUMES_BY_RESTART_ONLY;
	case SYS_futex:
		if (!call->args[3])
			return RESUMES_AS_ITSELF;
		/* The other operations take a deadline. */
		return ((int)call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ? RESUMES_BY_RESTART_ONLY
									   : RESUMES_BY_RESTART;
	default:
		return RESUMES_AS_ITSELF;
	}
}
