#include "capture/process/hold.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/process/seccomp.h"
#include "capture/process/syscalls.h"

/* Waking from a blocking wait can take longer than all the rest of a stop. */
#define SPIN_NS (150 * NS_PER_US)

#define INTERRUPT_STOP (SIGTRAP | PTRACE_EVENT_STOP << 8)

/*
 * WNOWAIT leaves the stop on record. Were it consumed, and the stop a signal's delivery, the
 * signal would be lost if we died before the detach.
 */
static int await_stop(siginfo_t *stop, int64_t *since)
{
	const int options = WSTOPPED | WEXITED | WNOWAIT | __WALL;

	stop->si_pid = 0;
	while (!stop->si_pid && monotonic_ns() - *since < SPIN_NS)
		if (waitid(P_ALL, 0, stop, options | WNOHANG) < 0)
			return -ESRCH;
	if (stop->si_pid)
		return 0;
	/* It waits for a CPU or is busy in the kernel, and is not held back by us yet. */
	if (waitid(P_ALL, 0, stop, options) < 0)
		return -ESRCH;
	*since = monotonic_ns();
	return 0;
}

/*
 * A thread seen running can enter epoll_wait() or the like just before the stop lands, and the
 * call then fails with EINTR. On x86-64 the kernel decides about restarts after the stop, so the
 * failure can be taken back; a real signal with a handler still causes it. In the same way a call
 * is kept from going on as restart_syscall(), unless the thread's filter is known to allow that.
 */
static void repeat_broken_call(const struct hold_request *request, int stop_status,
			       const uint64_t *words, struct hold_result *result)
{
#ifdef __x86_64__
	enum { RESTART_UNLESS_HANDLED = -514, RESTART_BY_CALL = -516, CODE_SEGMENT_64 = 0x33 };
	bool is_job_stop = stop_status >> 8 && stop_status != INTERRUPT_STOP;
	struct user_regs_struct regs;

	memcpy(&regs, words, sizeof(regs));
	if (regs.cs != CODE_SEGMENT_64 || is_job_stop || (int64_t)regs.orig_rax < 0)
		return;
	if ((int64_t)regs.rax == RESTART_BY_CALL && request->has_filter &&
	    regs.orig_rax != SYS_restart_syscall) {
		enum filter_verdict verdict = seccomp_judge_restart(request->tid);

		result->was_kept_from_restart =
			verdict == FILTER_REFUSES ||
			(verdict == FILTER_UNKNOWN && request->repeat_broken_call);
	}
	if (result->was_kept_from_restart ||
	    ((int64_t)regs.rax == -EINTR && request->repeat_broken_call &&
	     stop_status == INTERRUPT_STOP && syscall_may_be_repeated((long)regs.orig_rax)))
		ptrace(PTRACE_POKEUSER, request->tid, offsetof(struct user_regs_struct, rax),
		       (long)RESTART_UNLESS_HANDLED);
#endif
}

static int copy_stopped(const struct process *process, const struct hold_request *request,
			int stop_status, uint8_t *buffer, struct hold_result *result)
{
	struct snapshot *snap = &result->snap;
	const struct arch *arch = process->space.arch;
	uint64_t words[MAX_PRSTATUS_WORDS];
	struct iovec registers = { .iov_base = words,
				   .iov_len = arch->prstatus_words * sizeof(words[0]) };

	if (ptrace(PTRACE_GETREGSET, request->tid, (long)NT_PRSTATUS, &registers) < 0 ||
	    registers.iov_len != arch->prstatus_words * sizeof(words[0]))
		return -ESRCH;
	repeat_broken_call(request, stop_status, words, result);
	arch->load_prstatus(&snap->regs, words);
	return copy_stacks(process, &request->plan, buffer, snap) ? 0 : -EFAULT;
}

void hold_thread(const struct process *process, const struct hold_request *request, uint8_t *buffer,
		 struct hold_result *result)
{
	pid_t tid = request->tid;
	siginfo_t stop;

	*result = (struct hold_result){ .error = -ESRCH };
	/* Signal 0 only checks that the id has not passed to another process. */
	if (syscall(SYS_tgkill, process->pid, tid, 0) < 0 && errno == ESRCH)
		return;
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0) {
		result->error = -errno;
		return;
	}
	result->still_traced = true;

	int64_t since = monotonic_ns();

	/* A thread that calls exec takes its leader's id. */
	if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0 || await_stop(&stop, &since) < 0 ||
	    stop.si_code != CLD_TRAPPED || stop.si_pid != tid)
		return;
	result->error = copy_stopped(process, request, stop.si_status, buffer, result);
	if (!result->error)
		INSPECT(request->inspectors, copy, process);

	/* A stop with no event is a signal on its way to the thread, and must be handed back. */
	long signal = stop.si_status >> 8 ? 0 : stop.si_status;

	result->still_traced = ptrace(PTRACE_DETACH, tid, NULL, signal) < 0;
	result->held_ns = monotonic_ns() - since;
}
