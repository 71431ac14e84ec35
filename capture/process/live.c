#include "capture/process/live.h"

#include "base/descriptors.h"
#include "capture/process/access.h"
#include "capture/process/read_ahead.h"

#define MAX_EXECS 3

/* It stays open between snapshots, since a thread that has not run need not be read again. */
struct live_process {
	struct observed_process observed;
	pid_t asked_pid; /* it may be a thread's id */
	struct process process;
	struct thread_reader reader;
	struct error refusal; /* of the last capture; empty if there was none */
	bool is_refused;      /* if no thread could be read, that is an error */
	bool warned_of_refusal;
};

struct live {
	struct inspection inspection; /* the processes of the last capture */
	struct map earlier_by_pid;    /* those of the one before, while a capture is under way */
	struct live_options options;
	struct profile *profile;
	struct unwinder *unwinder;
	struct stop_cost cost;
	bool warned_of_process;
};

static struct live_process *live_process_of(struct observed_process *observed)
{
	return CONTAINER_OF(observed, struct live_process, observed);
}

static void close_process(struct live_process *p)
{
	thread_reader_deinit(&p->reader);
	process_close(&p->process);
	VEC_FREE(&p->observed.threads);
	free(p);
}

/* Takes the process over from the last capture, or opens it. */
static int open_process(struct live *live, pid_t pid, struct live_process **out, struct error *err)
{
	const uint64_t *earlier = map_find(&live->earlier_by_pid, pid);

	if (earlier) {
		*out = (struct live_process *)(uintptr_t)*earlier;
		map_remove(&live->earlier_by_pid, pid);
		return 0;
	}

	struct live_process *p = must_alloc(1, sizeof(*p));
	int rc = process_open(&p->process, pid, live->profile, live->unwinder, err);

	if (rc < 0) {
		free(p);
		return rc;
	}
	p->asked_pid = pid;
	p->observed = (struct observed_process){ .pid = p->process.pid,
						 .space = &p->process.space,
						 .unwinder = live->unwinder,
						 .live = &p->process };
	p->reader = (struct thread_reader){ .process = &p->process,
					    .cost = &live->cost,
					    .use_perf = live->options.use_perf,
					    .scanner = live->options.scanner,
					    .inspectors = live->options.inspectors,
					    .observed = &p->observed };
	*out = p;
	return 0;
}

static stack_id add_unread_stack(struct live_process *p, const struct observed_thread *thread)
{
	const struct process *process = &p->process;
	bool was_refused = thread->error == -EPERM || thread->error == -EACCES;
	pid_t tracer = was_refused ? tracer_of(process->tasks_fd, thread->tid) : 0;
	AUTO_FREE char *traced = tracer ? must_format("traced by %d", tracer) : NULL;

	if (tracer)
		explain_traced(process->pid, tracer, &p->refusal);
	else if (was_refused)
		explain_refusal(process->tasks_fd, process->pid, thread->tid, &p->refusal);
	else if (unread_advice(thread->error))
		error_set(&p->refusal, EPERM, "process %d: %s", process->pid,
			  unread_advice(thread->error));
	p->is_refused |= was_refused || thread->error == -ENOSYS;
	return profile_add_unread_stack(process->space.profile,
					traced ? traced : unread_reason(thread->error));
}

static bool wants_tid(const struct live_options *options, pid_t tid)
{
	return !options->wants_tid || options->wants_tid(options->threads.context, tid);
}

struct selection {
	const struct live_options *options;
	const struct process *process;
};

static bool is_selected(void *context, const struct task_summary *summary)
{
	const struct selection *selection = context;

	return wants_tid(selection->options, summary->tid) &&
	       observe_wants(selection->process, &selection->options->threads, summary);
}

static size_t count_wanted(const struct live_options *options, const struct pids *threads)
{
	size_t wanted = 0;

	VEC_FOR_EACH (tid, &threads->list)
		wanted += wants_tid(options, *tid);
	return wanted;
}

/* Refreshes the process, and reads ahead if that pays. A scan also saves listing the threads. */
static int begin_capture(const struct live_options *options, struct live_process *p,
			 struct error *err)
{
	struct process *process = &p->process;
	struct selection selection = { .options = options, .process = process };
	bool may_scan = options->threads.stop_policy != STOP_ALWAYS &&
			task_scanner_may_work(options->scanner);
	size_t total = may_scan ? process_count_threads(process) : 0;

	if (!options->wants_tid && read_ahead_pays(&p->reader, total, total) &&
	    process_refresh_without_threads(process)) {
		unwinder_expect(process->unwinder, &process->space);
		return read_ahead(&p->reader, is_selected, &selection, &process->threads)
			       ? 0
			       : process_refresh(process, err);
	}

	int rc = process_refresh(process, err);

	if (rc < 0)
		return rc;
	unwinder_expect(process->unwinder, &process->space);
	if (may_scan &&
	    read_ahead_pays(&p->reader, count_wanted(options, &process->threads), total)) {
		struct pids unwanted = { 0 };

		read_ahead(&p->reader, is_selected, &selection, &unwanted);
		VEC_FREE(&unwanted.list);
	}
	return 0;
}

static void capture_thread(const struct live_options *options, struct live_process *p, pid_t tid)
{
	CLEANUP(task_files_close)
	struct task_files files = { .tasks_fd = p->process.tasks_fd, .tid = tid };
	struct observed_thread thread;

	if (!wants_tid(options, tid) ||
	    observe_thread(&p->reader, &files, &options->threads, NULL, &thread) != OBSERVED)
		return;
	if (thread.error)
		thread.sample.stack = add_unread_stack(p, &thread);
	VEC_PUSH(&p->observed.threads, thread);
}

static int capture_threads(struct live *live, struct live_process *p, struct error *err)
{
	int rc = begin_capture(&live->options, p, err);

	if (rc < 0)
		return rc;
	p->observed.threads.len = 0;
	p->refusal.message[0] = '\0';
	p->is_refused = false;
	INSPECT(live->options.inspectors, begin_process, &p->observed);
	VEC_RESERVE(&p->observed.threads, p->process.threads.list.len);
	VEC_FOR_EACH (tid, &p->process.threads.list)
		capture_thread(&live->options, p, *tid);
	thread_reader_end_snapshot(&p->reader);
	INSPECT(live->options.inspectors, end_process, &p->observed);
	return 0;
}

static bool has_any_stack(const struct live_process *p)
{
	VEC_FOR_EACH (thread, &p->observed.threads)
		if (!thread->error)
			return true;
	return false;
}

static int report_refusal(const struct live *live, struct live_process *p, struct error *err)
{
	if (!p->refusal.message[0])
		return 0;
	if (p->is_refused && !has_any_stack(p))
		return error_set(err, EPERM, "%s", p->refusal.message);
	if (!p->warned_of_refusal)
		notice_warn(live->options.notices, "%s", p->refusal.message);
	p->warned_of_refusal = true;
	return 0;
}

/* After an exec, the new program is read. After an exit, what was read before it stands. */
static int capture_program(struct live *live, struct live_process *p, struct error *err)
{
	int rc = capture_threads(live, p, err);

	for (int execs = 0; rc == 0 && process_has_left_program(&p->process); execs++) {
		if (execs == MAX_EXECS)
			return 0;
		rc = capture_threads(live, p, err);
		if (rc == -ESRCH && has_any_stack(p))
			return 0;
	}
	return rc < 0 ? rc : report_refusal(live, p, err);
}

static int add_process(struct live *live, pid_t pid, bool is_bystander, struct error *err)
{
	struct live_process *p;
	int rc = open_process(live, pid, &p, err);

	if (rc < 0)
		return rc;
	p->observed.is_bystander = is_bystander;
	if (live->inspection.processes.len &&
	    descriptor_is_scarce(p->process.tasks_fd, DESCRIPTOR_ESSENTIAL))
		rc = error_system(err, EMFILE, "cannot read process %d", pid);
	else
		rc = capture_program(live, p, err);
	if (live->inspection.processes.len &&
	    descriptor_is_scarce(p->process.memory_fd, DESCRIPTOR_CONVENIENT))
		process_close_memory(&p->process);
	if (rc < 0)
		close_process(p);
	else
		VEC_PUSH(&live->inspection.processes, &p->observed);
	return rc;
}

/* Among several processes an exit is routine, and any other failure is worth one warning. */
static void note_lost_process(struct live *live, int rc, const struct error *err)
{
	if (rc == -ESRCH || live->warned_of_process)
		return;
	live->warned_of_process = true;
	notice_warn(live->options.notices,
		    "%s; it is left out, as is any other process that cannot be read",
		    err->message);
}

static struct observed_process *read_bystander(struct inspection *inspection, pid_t pid)
{
	struct live *live = CONTAINER_OF(inspection, struct live, inspection);
	struct error err;
	int rc = add_process(live, pid, true, &err);

	if (rc < 0) {
		note_lost_process(live, rc, &err);
		return NULL;
	}

	struct observed_process *added = inspection->processes.items[inspection->processes.len - 1];

	observed_process_name_stacks(added);
	return added;
}

int live_capture(struct live *live, const struct pids *pids, struct error *err)
{
	struct map *earlier = &live->earlier_by_pid;
	int first_failure = error_set(err, ESRCH, "the processes have exited");

	VEC_FOR_EACH (observed, &live->inspection.processes) {
		struct live_process *p = live_process_of(*observed);
		uint64_t *slot = map_slot(earlier, p->asked_pid);

		if (*slot)
			close_process(p);
		else
			*slot = (uintptr_t)p;
	}
	live->inspection.processes.len = 0;
	VEC_FOR_EACH (pid, &pids->list) {
		struct error failure;
		int rc = add_process(live, *pid, false, &failure);

		if (rc < 0 && first_failure == -ESRCH) {
			first_failure = rc;
			*err = failure;
		}
	}
	for (size_t i = 0; i < earlier->slot_count; i++)
		if (earlier->slots[i].used)
			close_process((struct live_process *)(uintptr_t)earlier->slots[i].value);
	map_deinit(earlier);
	if (!live->inspection.processes.len)
		return first_failure;
	note_lost_process(live, first_failure, err);
	descriptors_report_scarcity(live->options.notices);
	return 0;
}

void live_emit(struct live *live, int64_t time_ns, struct sink *sink)
{
	VEC_FOR_EACH (observed, &live->inspection.processes)
		live->profile->origin.command = (*observed)->live->executable;
	live->inspection.time_ns = time_ns;
	inspection_emit(&live->inspection, live->options.inspectors, sink);
}

struct stop_cost live_take_cost(struct live *live)
{
	struct stop_cost cost = live->cost;

	live->cost = (struct stop_cost){ 0 };
	return cost;
}

struct live *live_create(struct profile *profile, struct unwinder *unwinder,
			 const struct live_options *options)
{
	struct live *live = must_alloc(1, sizeof(*live));

	*live = (struct live){ .inspection.read_process = read_bystander,
			       .options = *options,
			       .profile = profile,
			       .unwinder = unwinder };
	return live;
}

void live_destroy(struct live *live)
{
	if (!live)
		return;
	VEC_FOR_EACH (observed, &live->inspection.processes)
		close_process(live_process_of(*observed));
	VEC_FREE(&live->inspection.processes);
	free(live);
}
