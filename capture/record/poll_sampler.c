#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/record/procfs.h"
#include "capture/record/sampler.h"

#define SHORTEST_STEP_NS (2 * NS_PER_MS)
#define LONGEST_STEP_NS (500 * NS_PER_MS)
#define SHORTEST_SLICE_NS (100 * NS_PER_US)
#define MAX_MISCOUNT_NS (50 * NS_PER_MS)
#define MAP_LIFETIME_NS NS_PER_S
#define CHILD_SEARCH_NS (250 * NS_PER_MS)

struct poll_sampler {
	struct sampler sampler;
	int64_t searched_ns;
};

static void remove_thread(struct thread_table *table, struct recorded_thread *thread,
			  int64_t time_ns)
{
	thread_table_remove(table, thread);
}

static void list_threads(struct thread_table *table, struct program *program, int64_t now_ns)
{
	struct process *process = &program->process;

	program_expire(program, MAP_LIFETIME_NS);
	program->is_stale |= program->awaits_exec || program->refresh_result ||
			     (program->is_open && process_has_left_program(process));
	program->awaits_exec = false;
	if (!program->is_stale)
		list_pids(process->tasks_fd, &process->threads);
	else if (program_keep_current(program) == 0)
		program_adopt_maps(program);
	procfs_sync_threads(table, program, now_ns, remove_thread);
}

/*
 * /proc does not tell a thread that runs from one that waits for a CPU, but its totals do. A wait
 * is added to them only when it ends, so while the thread does not sleep, its time on a CPU
 * decides.
 */
static double share_on_cpu(struct thread_table *table, struct recorded_thread *thread,
			   int64_t now_ns)
{
	struct sched_totals growth = thread_table_read_sched_totals(table, thread);
	int64_t total_ns = growth.on_cpu_ns + growth.run_delay_ns;
	int64_t elapsed_ns = MAX(now_ns - thread->polled_ns, 1);
	int64_t owed_ns = thread->unpolled_cpu_ns + growth.on_cpu_ns;
	double share = total_ns ? (double)growth.on_cpu_ns / (double)total_ns : 1;

	if (!thread->polled_ns || !thread->sched_totals.on_cpu_ns)
		return share;
	if (thread->was_polled_running)
		share = (double)MIN(MAX(owed_ns, 0), elapsed_ns) / (double)elapsed_ns;
	/* What the polls around a sleep count too much or too little is made up for later. */
	owed_ns -= (int64_t)(share * (double)elapsed_ns);
	thread->unpolled_cpu_ns = MIN(MAX(owed_ns, -MAX_MISCOUNT_NS), MAX_MISCOUNT_NS);
	return share;
}

static void step(struct sampler *sampler, int64_t now_ns)
{
	struct poll_sampler *self = CONTAINER_OF(sampler, struct poll_sampler, sampler);
	const struct recorder_options *options = sampler->options;
	struct thread_table *table = sampler->table;
	enum stop_policy policy = options->no_stop ? STOP_NEVER : STOP_WHEN_NEEDED;

	if (options->follow_children && now_ns - self->searched_ns > CHILD_SEARCH_NS) {
		self->searched_ns = now_ns;
		procfs_add_children(table, 0);
	}
	VEC_FOR_EACH (program, &table->programs)
		list_threads(table, *program, now_ns);
	thread_table_drop_empty_programs(table);
	VEC_FOR_EACH (each, &table->threads) {
		struct recorded_thread *thread = *each;
		struct stack_state seen;

		if (!procfs_read_thread(table, thread, policy, options->kernel_frames, &seen))
			continue;
		timeline_assume(&thread->timeline, now_ns, &seen,
				seen.state == STATE_RUNNING ? share_on_cpu(table, thread, now_ns)
							    : 0);
		thread->polled_ns = now_ns;
		thread->was_polled_running = seen.state == STATE_RUNNING;
	}
}

/*
 * A thread that wakes on a busy CPU usually runs only once the target has gone to sleep, and would
 * then see too many sleeps. From Linux 6.12, one that asks for a short slice runs at once, and
 * still gets no more than its share. Older kernels ignore the request.
 */
static void ask_for_short_slices(void)
{
	/* The first form of the kernel's struct sched_attr, which only newer C libraries declare.
	 */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} settings = { 0 };

	if (syscall(SYS_sched_getattr, 0, &settings, sizeof(settings), 0) < 0 ||
	    settings.policy != SCHED_OTHER)
		return;
	settings.slice_ns = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &settings, 0);
}

static int attach(struct sampler *sampler, struct error *err)
{
	struct thread_table *table = sampler->table;
	int64_t ns = table->rate.period_ns * table->rate.slowdown;

	ask_for_short_slices();
	sampler->step_ns = MIN(MAX(ns, SHORTEST_STEP_NS), LONGEST_STEP_NS);
	VEC_FOR_EACH (program, &table->programs) {
		(*program)->is_stale = true;
		if (!(*program)->awaits_exec)
			list_threads(table, *program, monotonic_ns());
	}
	return 0;
}

static void advance(struct sampler *sampler, int64_t now_ns)
{
}

static void destroy(struct sampler *sampler)
{
	free(CONTAINER_OF(sampler, struct poll_sampler, sampler));
}

struct sampler *poll_sampler_create(struct thread_table *table,
				    const struct recorder_options *options)
{
	struct poll_sampler *self = must_alloc(1, sizeof(*self));

	self->sampler = (struct sampler){ .attach = attach,
					  .step = step,
					  .advance = advance,
					  .remove = remove_thread,
					  .destroy = destroy,
					  .table = table,
					  .options = options };
	return &self->sampler;
}
