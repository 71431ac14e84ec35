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
		return "runs in the kernel only";
	case ENOEXEC:
		return "32-bit program";
	case EFAULT:
		return "unreadable memory";
	default:
		return strerror(-error);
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
