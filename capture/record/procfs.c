#include "capture/record/procfs.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "capture/process/observe.h"
#include "capture/record/runtimes.h"
#include "capture/record/statements.h"

static bool read_stack_state(struct thread_table *table, struct recorded_thread *thread,
			     enum stop_policy policy, bool kernel_frames, struct stack_state *out)
{
	const struct observe_options options = { .stop_policy = policy,
						 .thread_details = true,
						 .kernel_frames = kernel_frames };
	struct program *program = thread->program;
	struct observed_thread seen = { .error = program_keep_current(program) };
	const struct sample *sample = &seen.sample;

	if (!seen.error) {
		statements_turn_to(table, program);
		runtimes_turn_to(table, program);
	}
	if (!seen.error && observe_thread(&program->reader, thread_table_files(thread), &options,
					  &thread->progress, &seen) == OBSERVE_UNCHANGED) {
		*out = thread->last_seen;
		return true;
	}
	if (seen.error == -EFAULT && process_has_left_program(&program->process)) {
		program->is_stale = true;
		return false;
	}
	if (seen.error == -ESRCH)
		return false;
	*out = (struct stack_state){
		.unread = seen.error ? unread_reason(seen.error) : NULL,
		.stack = seen.raw_stack,
		.kernel_stack_plus_one = seen.error ? 0 : seen.kernel_stack_plus_one,
		.syscall = sample->syscall,
		.state = sample->state ? sample->state : STATE_SLEEPING,
		.method = seen.error ? CAPTURE_NO_STOP : sample->method,
		.statement = statement_state_of(sample),
	};
	if (unread_advice(seen.error))
		table->advice = unread_advice(seen.error);
	if (seen.error == -EBUSY)
		return true;
	thread->last_seen = *out;
	if (sample->cpu_plus_one) {
		thread->name = profile_thread(table->profile, sample->thread)->name;
		if (!thread->timeline.cpu_plus_one || policy != STOP_NEVER)
			thread->timeline.cpu_plus_one = sample->cpu_plus_one;
	}
	/* A thread that has run is likely to be sampled. */
	if (thread->timeline.sched_state == SCHED_STATE_ASLEEP && !seen.error &&
	    !thread->stack_is_mapped_in) {
		thread->stack_is_mapped_in = true;
		program_map_in_stack(program, seen.syscall.sp);
	}
	return true;
}

bool procfs_read_thread(struct thread_table *table, struct recorded_thread *thread,
			enum stop_policy policy, bool kernel_frames, struct stack_state *out)
{
	bool is_there = read_stack_state(table, thread, policy, kernel_frames, out);

	thread_table_return_files(table, thread);
	return is_there;
}

static void add_thread(struct thread_table *table, struct program *program, pid_t tid,
		       int64_t time_ns)
{
	struct task_stat stat = { 0 };

	if (task_read_stat(program->process.tasks_fd, tid, &stat) == -ESRCH ||
	    task_has_exited(&stat))
		return;

	struct recorded_thread *thread =
		thread_table_add(table, program, tid,
				 profile_add_temporary_string(table->profile, slice_of(stat.name)),
				 time_ns, SCHED_STATE_UNKNOWN);

	thread->timeline.cpu_plus_one = stat.cpu + 1;
	thread_table_read_sched_totals(table, thread);
}

void procfs_sync_threads(struct thread_table *table, struct program *program, int64_t time_ns,
			 void (*remove)(struct thread_table *table, struct recorded_thread *thread,
					int64_t time_ns))
{
	CLEANUP(map_deinit) struct map listed = { 0 };
	static const struct pids none;
	const struct pids *tids =
		program->refresh_result == -ESRCH ? &none : &program->process.threads;
	size_t found = 0;

	if (program->refresh_result != -ESRCH &&
	    (!program->is_open || is_shortage(program->refresh_result)))
		return;
	VEC_FOR_EACH (tid, &tids->list) {
		if (!thread_table_find(table, *tid))
			add_thread(table, program, *tid, time_ns);
		found += thread_table_find(table, *tid) != NULL;
	}
	if (found == program->thread_count)
		return;
	VEC_FOR_EACH (tid, &tids->list)
		map_slot(&listed, *tid);
	for (size_t i = table->threads.len; i-- > 0;) {
		struct recorded_thread *thread = table->threads.items[i];

		if (thread->program == program && !map_find(&listed, thread->tid))
			remove(table, thread, time_ns);
	}
}

void procfs_add_children(struct thread_table *table, size_t first)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(map_deinit) struct map parents = { 0 };
	struct pids all = { 0 };
	struct task_stat stat;

	for (size_t i = first; i < table->programs.len; i++)
		map_slot(&parents, table->programs.items[i]->pid);
	/* Ascending ids put nearly every parent before its children. The next call finds the rest.
	 */
	list_pids(proc_fd, &all);
	VEC_FOR_EACH (pid, &all.list) {
		if (*pid == getpid() || thread_table_find_program(table, *pid) ||
		    task_read_stat(proc_fd, *pid, &stat) < 0 || task_has_exited(&stat) ||
		    !map_find(&parents, stat.parent))
			continue;
		map_slot(&parents, *pid);
		thread_table_add_program(table, thread_table_create_program(table, *pid));
	}
	VEC_FREE(&all.list);
}
