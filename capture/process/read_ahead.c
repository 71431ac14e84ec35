#include "capture/process/read_ahead.h"

/* As many threads as /proc gives in the time that it takes to load the scanner, or to start it. */
#define THREADS_WORTH_LOADING 150
#define THREADS_WORTH_SCANNING 8
/* As many threads as two scans pass in the time that /proc takes for one. */
#define SCANNED_PER_WANTED 10
/* For the red zone below the innermost frame, and a few words of the outermost. */
#define COPY_MARGIN 192

struct scan {
	struct thread_reader *reader;
	bool (*wants)(void *context, const struct task_summary *summary);
	void *context;
	struct pids *threads;
	bool met_unmapped_stack;
	uint64_t above_frames; /* bytes, in the last stack; 0 if that is not known */
};

bool read_ahead_pays(const struct thread_reader *reader, size_t wanted, size_t total)
{
	const struct task_scanner *scanner = reader->scanner;

	return task_scanner_may_work(scanner) && wanted * SCANNED_PER_WANTED >= total &&
	       wanted >= (scanner->state == SCANNER_READY ? THREADS_WORTH_SCANNING
							  : THREADS_WORTH_LOADING);
}

static enum stack_end walk_copy(struct thread_reader *reader, const struct scanned_task *task,
				size_t limit, uint64_t *last_sp)
{
	struct process *process = reader->process;
	struct snapshot snap = { .regs = task->regs };

	if (!copy_stacks(process, &(struct copy_plan){ .limit = limit },
			 (uint8_t *)buf_reserve(&reader->stack, limit), &snap))
		return STACK_PAST_COPY;

	const struct walk *walk = unwinder_walk(process->unwinder, &process->space, &snap);

	*last_sp = walk->last_sp;
	return walk->end;
}

/*
 * Above its outermost frame, a stack's mapping holds the thread's own variables, which take more
 * than a page. They are as large in one thread as in the next, so a first copy leaves them out.
 */
static enum stack_end walk_frames(struct scan *scan, const struct scanned_task *task,
				  const struct region *stack)
{
	uint64_t used = stack->end - task->syscall.sp, last_sp;
	enum stack_end end = STACK_PAST_COPY;

	if (scan->above_frames && used > scan->above_frames && used < FIRST_COPY_LIMIT)
		end = walk_copy(scan->reader, task, used - scan->above_frames + COPY_MARGIN,
				&last_sp);
	if (end != STACK_COMPLETE)
		end = walk_copy(scan->reader, task, FIRST_COPY_LIMIT, &last_sp);
	scan->above_frames =
		end == STACK_COMPLETE && last_sp < stack->end ? stack->end - last_sp : 0;
	return end;
}

/* False if the thread needs more than one copy of the usual size. */
static bool copy_and_walk(struct scan *scan, const struct scanned_task *task,
			  const struct region *stack, struct thread_reading *out)
{
	struct process *process = scan->reader->process;
	enum stack_end end = walk_frames(scan, task, stack);

	if (end == STACK_PAST_COPY || end == STACK_BAD_ADDRESS)
		return false;
	*out = (struct thread_reading){
		.stack = unwinder_keep_walk(process->unwinder, &process->space),
		.end = end,
		.method = CAPTURE_NO_STOP,
		.copy_is_current = true,
		.syscall = task->syscall,
	};
	return true;
}

static void take_from_first_scan(void *context, const struct scanned_task *task)
{
	struct scan *scan = context;
	const struct region *stack =
		space_region_at(&scan->reader->process->space, task->syscall.sp);

	VEC_PUSH(&scan->threads->list, task->summary.tid);
	scan->met_unmapped_stack |= task->regs.pc && !stack;
	if (!scanned_task_is_still(task) || !stack)
		return;

	struct remembered_thread *known = thread_reader_entry(scan->reader, task->summary.tid);
	uint64_t progress = known->reading.progress;

	known->switches = task->switches_before;
	known->stage = AHEAD_SEEN;
	known->reading.progress = 0;
	if ((progress && progress == task->summary.progress) ||
	    (scan->wants(scan->context, &task->summary) &&
	     copy_and_walk(scan, task, stack, &known->reading)))
		known->stage = AHEAD_COPIED;
}

static void take_from_second_scan(void *reader, const struct scanned_task *task)
{
	struct remembered_thread *known = thread_reader_find(reader, task->summary.tid);

	if (!known || (known->stage != AHEAD_SEEN && known->stage != AHEAD_COPIED) ||
	    !scanned_task_has_stayed(known->switches, task))
		return;
	if (known->stage == AHEAD_COPIED) {
		known->reading.progress = task->summary.progress;
		known->reading.was_running = task->summary.state == 'R';
	}
	known->summary = task->summary;
	known->stage = AHEAD_PROVED;
}

bool read_ahead(struct thread_reader *reader,
		bool (*wants)(void *context, const struct task_summary *summary), void *context,
		struct pids *threads)
{
	struct scan scan = {
		.reader = reader, .wants = wants, .context = context, .threads = threads
	};
	struct task_scanner *scanner = reader->scanner;
	pid_t pid = reader->process->pid;
	size_t count = process_count_threads(reader->process);

	threads->list.len = 0;
	if (!task_scanner_works(scanner))
		return false;
	VEC_RESERVE(&reader->known, count);
	map_reserve(&reader->known_by_tid, count);
	scanner->scan(scanner, SCAN_PROCESS, pid, take_from_first_scan, &scan);

	/* A scan ends early if the thread that it has reached exits. */
	bool has_all = threads->list.len >= MAX(count, process_count_threads(reader->process));

	scanner->scan(scanner, SCAN_PROCESS, pid, take_from_second_scan, reader);
	return has_all && !scan.met_unmapped_stack;
}

const struct remembered_thread *read_ahead_result(struct thread_reader *reader, pid_t tid)
{
	const struct remembered_thread *known = thread_reader_find(reader, tid);

	return known && known->stage == AHEAD_PROVED ? known : NULL;
}
