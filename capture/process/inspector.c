#include "capture/process/inspector.h"

#include "capture/process/kernel_stack.h"

void inspectors_add(struct inspector **list, struct inspector *inspector)
{
	while (*list)
		list = &(*list)->next;
	*list = inspector;
}

void inspectors_destroy(struct inspector *list)
{
	for (struct inspector *next; list; list = next) {
		next = list->next;
		list->destroy(list);
	}
}

struct observed_process *inspection_process(struct inspection *inspection, pid_t pid)
{
	VEC_FOR_EACH (process, &inspection->processes)
		if ((*process)->pid == pid)
			return *process;
	return inspection->read_process ? inspection->read_process(inspection, pid) : NULL;
}

const char *unread_reason(int error)
{
	switch (-error) {
	case ESRCH:
		return "exited";
	case EBUSY:
		return "running";
	case EPERM:
	case EACCES:
		return "not permitted";
	case ETIMEDOUT:
		return "did not stop";
	case ENODATA:
		return REASON_KERNEL_ONLY;
	case EINPROGRESS:
		return "in the kernel";
	case ENOSYS:
		return "no /proc/TID/syscall";
	case ENOTRECOVERABLE:
		return "running under seccomp";
	case EMFILE:
	case ENFILE:
		return "too many open files";
	case ENOEXEC:
		return "32-bit program";
	case EFAULT:
		return "unreadable memory";
	default:
		return strerror(-error);
	}
}

const char *unread_advice(int error)
{
	switch (-error) {
	case EINPROGRESS:
		return "a thread that is busy in the kernel has no stack, since a stop could cut its call short; run as root to see it, or use -d ptrace";
	case ENOSYS:
		return "this kernel has no /proc/TID/syscall, as under gVisor, so a sleeping thread cannot be read without a stop; take snapshots with -d ptrace";
	case ENOTRECOVERABLE:
		return "running threads have no stack, since their seccomp filter may not bear a stop; allow perf, or use -d ptrace";
	case EMFILE:
	case ENFILE:
		return "some threads have no stack, for want of file descriptors; raise ulimit -n";
	default:
		return NULL;
	}
}

void observed_process_name_stacks(struct observed_process *process)
{
	VEC_FOR_EACH (thread, &process->threads) {
		struct sample *sample = &thread->sample;

		if (!thread->error)
			sample->stack = unwinder_named_stack(process->unwinder, thread->raw_stack);
		if (thread->kernel_stack_plus_one)
			sample->stack =
				kernel_stack_join(process->space->profile,
						  thread->kernel_stack_plus_one - 1, sample->stack);
	}
}

void inspection_emit(struct inspection *inspection, struct inspector *inspectors, struct sink *sink)
{
	VEC_FOR_EACH (process, &inspection->processes)
		observed_process_name_stacks(*process);
	INSPECT(inspectors, complete, inspection);
	VEC_FOR_EACH (process, &inspection->processes)
		VEC_FOR_EACH (thread, &(*process)->threads) {
			thread->sample.time_ns = inspection->time_ns;
			thread->sample.flags |= (*process)->is_bystander ? SAMPLE_ON_CHAIN : 0;
			sink_add(sink, &thread->sample);
		}
	INSPECT(inspectors, emit, inspection, sink);
}
