#include "base/clock.h"
#include "base/descriptors.h"
#include "capture/record/first_sample.h"
#include "capture/record/procfs.h"
#include "capture/record/sampler.h"

#define SHORTEST_STEP_NS (2 * NS_PER_MS)
#define LONGEST_STEP_NS (100 * NS_PER_MS)
/* A new thread's stack is not in the map yet. That costs only a larger copy, so there is no hurry.
 */
#define MAP_AGE_FOR_NEW_THREAD_NS (250 * NS_PER_MS)
#define MAX_LISTINGS 3
#define RANDOM_READS_A_STEP 6
#define LASTING_READS_A_STEP 16
#define LASTING_SLEEP_NS (200 * NS_PER_MS)
#define FEWEST_CHANGES_PUT_OFF 4
#define MOST_CHANGES_PUT_OFF 1024
#define LONGEST_PUT_OFF_NS (250 * NS_PER_MS)

struct perf_sampler {
	struct sampler sampler;
	struct perf_stream *stream;
	struct first_samples first_samples;
	bool was_attached;
	unsigned seed;
};

static struct perf_sampler *perf_sampler_of(struct sampler *sampler)
{
	return CONTAINER_OF(sampler, struct perf_sampler, sampler);
}

static void replay(struct thread_table *table, struct recorded_thread *thread)
{
	if (thread->timeline.changes.len)
		timeline_replay(&thread->timeline,
				thread_table_read_sched_totals(table, thread).run_delay_ns);
}

static void remove_thread(struct thread_table *table, struct recorded_thread *thread,
			  int64_t time_ns)
{
	replay(table, thread);
	timeline_finish(&thread->timeline, time_ns);
	thread_table_remove(table, thread);
}

static void take_sample(struct thread_table *table, struct recorded_thread *thread,
			struct perf_news *news)
{
	const struct sampling_rate *rate = &table->rate;
	struct stack_state seen = { .state = STATE_RUNNING, .method = CAPTURE_PERF };
	struct snapshot snap;

	/* Two events that cover one thread tick together. */
	if (news->time_ns - thread->walked_ns < MIN(rate->period_ns / 8, 100 * NS_PER_US))
		return;
	thread->walked_ns = news->time_ns;

	seen.is_earlier = thread->awaits_first_sample;
	thread->awaits_first_sample = false;

	int rc = perf_read_snapshot(&news->sample, &snap);

	if (rc == 0)
		seen.stack = program_walk(thread->program, &snap, news->time_ns);
	else
		seen.unread = rc == -ENOEXEC ? "32-bit program" : REASON_KERNEL_ONLY;
	timeline_add_sample(&thread->timeline, news->time_ns, news->cpu, &seen);
}

static void take_fork(struct sampler *sampler, const struct perf_news *news)
{
	struct thread_table *table = sampler->table;
	const struct recorded_thread *parent = thread_table_find(table, news->parent.tid);
	struct program *program = parent ? parent->program : NULL;

	if (!parent || thread_table_find(table, news->tid))
		return;
	if (news->pid == program->pid) {
		program_expire(program, MAP_AGE_FOR_NEW_THREAD_NS);
	} else if (sampler->options->follow_children) {
		program = thread_table_create_program(table, news->pid);
		program_inherit(program, parent->program);
		thread_table_add_program(table, program);
	} else {
		return;
	}
	thread_table_add(table, program, news->tid, parent->name, news->time_ns,
			 SCHED_STATE_PREEMPTED);
}

/* Whichever thread called it, it now has the process's id, and is the only one. */
static void take_exec(struct thread_table *table, struct program *program,
		      const struct perf_news *news)
{
	string_id name = profile_add_string(table->profile, news->text);

	for (size_t i = table->threads.len; program->thread_count && i-- > 0;)
		if (table->threads.items[i]->program == program)
			remove_thread(table, table->threads.items[i], news->time_ns);
	program_exec(program, name);
	program->awaits_exec = false;

	struct recorded_thread *thread = thread_table_add(table, program, news->tid, name,
							  news->time_ns, SCHED_STATE_ON_CPU);

	thread->timeline.cpu_plus_one = news->cpu + 1;
	thread_table_read_sched_totals(table, thread);
}

static void take_news_of_thread(struct thread_table *table, struct recorded_thread *thread,
				struct perf_news *news)
{
	static const enum sched_state sched_states[] = { [NEWS_SWITCH_IN] = SCHED_STATE_ON_CPU,
							 [NEWS_PREEMPTED] = SCHED_STATE_PREEMPTED,
							 [NEWS_FELL_ASLEEP] = SCHED_STATE_ASLEEP };

	thread_table_activate(table, thread);
	switch (news->kind) {
	case NEWS_SAMPLE:
		take_sample(table, thread, news);
		break;
	case NEWS_EXIT:
		timeline_add_switch(&thread->timeline, news->time_ns, news->cpu,
				    SCHED_STATE_ASLEEP);
		remove_thread(table, thread, news->time_ns);
		break;
	case NEWS_RENAME:
		thread->name = profile_add_temporary_string(table->profile, news->text);
		if (thread->tid == thread->program->pid)
			thread->program->name = thread->name;
		break;
	case NEWS_CODE_MAPPED:
		program_map_code(thread->program, &news->mapping, news->text);
		break;
	default:
		timeline_add_switch(&thread->timeline, news->time_ns, news->cpu,
				    sched_states[news->kind]);
	}
}

static void take_news(void *context, struct perf_news *news)
{
	struct sampler *sampler = context;
	struct thread_table *table = sampler->table;
	struct program *program;
	struct recorded_thread *thread;

	if (news->kind == NEWS_LOSS)
		sampler->lost += news->lost;
	else if (news->kind == NEWS_FORK)
		take_fork(sampler, news);
	else if (news->kind == NEWS_EXEC && (program = thread_table_find_program(table, news->pid)))
		take_exec(table, program, news);
	else if (news->kind != NEWS_EXEC && (thread = thread_table_find(table, news->tid)))
		take_news_of_thread(table, thread, news);
}

static void read_sleeper(struct perf_sampler *self, struct recorded_thread *thread, int64_t now_ns)
{
	struct sampler *sampler = &self->sampler;
	struct stack_state seen;

	replay(sampler->table, thread);
	if (!procfs_read_thread(sampler->table, thread, STOP_NEVER, sampler->options->kernel_frames,
				&seen))
		return;
	if (seen.state == STATE_RUNNING) {
		timeline_saw_running(&thread->timeline);
		first_samples_request(&self->first_samples, self->stream, thread, now_ns);
	} else {
		timeline_saw_sleep(&thread->timeline, monotonic_ns(), &seen);
	}
}

/*
 * A replay reads the thread's run delay, which costs more than a hundred switches do. Among many
 * brief sleeps it is shared out by estimate in any case, so their replay may wait.
 */
static bool may_put_off_replay(const struct recorded_thread *thread, int64_t now_ns)
{
	size_t count = thread->timeline.changes.len;

	return thread->walked_ns && count >= FEWEST_CHANGES_PUT_OFF &&
	       count <= MOST_CHANGES_PUT_OFF &&
	       now_ns - thread->timeline.changes.items[0].time_ns < LONGEST_PUT_OFF_NS;
}

/* Returns how many threads are in a sleep whose stack is not known. */
static size_t replay_active(struct perf_sampler *self, int64_t now_ns)
{
	struct sampler *sampler = &self->sampler;
	struct thread_table *table = sampler->table;
	bool wants_sleeps = sampler->options->mode != RECORD_CPU;
	size_t kept = 0, sleepers = 0;

	VEC_FOR_EACH (tid, &table->active) {
		struct recorded_thread *thread = thread_table_find(table, *tid);

		if (!thread || !thread->is_active)
			continue;
		if (!wants_sleeps)
			timeline_replay(&thread->timeline, 0);
		else if (!may_put_off_replay(thread, now_ns))
			replay(table, thread);

		bool wants_stack = wants_sleeps && timeline_wants_sleep_stack(&thread->timeline);

		sleepers += wants_stack;
		thread->is_active = wants_stack || thread->timeline.changes.len;
		if (thread->timeline.sched_state != SCHED_STATE_ASLEEP &&
		    thread->timeline.sched_state != SCHED_STATE_UNKNOWN)
			first_samples_request(&self->first_samples, self->stream, thread, now_ns);
		if (thread->is_active)
			table->active.items[kept++] = *tid;
	}
	table->active.len = kept;
	return sleepers;
}

/*
 * A busy server's threads are all in a new sleep at every step, and mostly in the same few. To
 * bound the cost, a sleep is read for certain only once it has lasted a while, which is longer the
 * more of them there are. Of the others a few are read at random, and stand in for the rest.
 */
static void read_sleepers(struct perf_sampler *self, size_t count, int64_t now_ns)
{
	struct thread_table *table = self->sampler.table;
	int64_t lasting_ns = MIN(self->sampler.step_ns * (int64_t)count / LASTING_READS_A_STEP,
				 LASTING_SLEEP_NS);

	VEC_FOR_EACH (tid, &table->active) {
		struct recorded_thread *thread = thread_table_find(table, *tid);
		const struct timeline *timeline = &thread->timeline;

		if (timeline_wants_sleep_stack(timeline) &&
		    (rand_r(&self->seed) % count < RANDOM_READS_A_STEP ||
		     !thread->last_seen.state ||
		     now_ns - timeline_last_change_ns(timeline) > lasting_ns))
			read_sleeper(self, thread, now_ns);
	}
}

static void step(struct sampler *sampler, int64_t now_ns)
{
	struct perf_sampler *self = perf_sampler_of(sampler);
	struct error err;
	int new_cpus = perf_stream_take_new_cpus(self->stream, &err);

	if (new_cpus < 0)
		notice_warn(sampler->options->notices, "%s", err.message);
	sampler->has_new_cpus |= new_cpus != 0;
	perf_stream_read(self->stream, now_ns, take_news, sampler);
	first_samples_retire(&self->first_samples, sampler->table, now_ns);

	size_t sleepers = replay_active(self, now_ns);

	if (sleepers)
		read_sleepers(self, sleepers, now_ns);
	thread_table_drop_empty_programs(sampler->table);
}

static void advance(struct sampler *sampler, int64_t now_ns)
{
	VEC_FOR_EACH (thread, &sampler->table->threads) {
		replay(sampler->table, *thread);
		timeline_advance(&(*thread)->timeline, now_ns);
	}
}

/*
 * A thread that starts meanwhile inherits events only if its parent has them already, and nothing
 * tells which. So the threads are listed again, and a few may be covered twice.
 */
static int cover_threads(struct perf_sampler *self, struct program *program, struct error *err)
{
	const struct sampling_rate *rate = &self->sampler.table->rate;
	struct pids *tids = &program->process.threads;
	CLEANUP(map_deinit) struct map covered = { 0 };

	for (int listings = 1;; listings++) {
		size_t before = covered.len;

		VEC_FOR_EACH (tid, &tids->list) {
			int rc = map_find(&covered, *tid)
					 ? 0
					 : perf_stream_add(self->stream, *tid,
							   rate->period_ns * rate->slowdown, err);

			if (rc < 0 && rc != -ESRCH)
				return rc;
			map_slot(&covered, *tid);
		}
		if (covered.len == before || listings == MAX_LISTINGS)
			return 0;
		list_pids(program->process.tasks_fd, tids);
	}
}

/*
 * A process that is forked before its parent has events inherits none, and leaves no record. So the
 * children of those that were just covered are looked for, until there are no new ones.
 */
static int cover_programs(struct perf_sampler *self, struct error *err)
{
	struct thread_table *table = self->sampler.table;

	for (size_t first = 0, end, searches = 0; first < table->programs.len; first = end) {
		for (end = first; end < table->programs.len; end++) {
			struct program *program = table->programs.items[end];
			int rc = program_refresh(program, err);

			if (rc == 0)
				rc = cover_threads(self, program, err);
			else if (!is_shortage(rc))
				rc = 0;
			if (rc < 0)
				return rc;
		}
		if (self->sampler.options->follow_children && !self->sampler.options->from_exec &&
		    searches++ < MAX_LISTINGS)
			procfs_add_children(table, first);
	}
	return 0;
}

static int64_t choose_step(const struct perf_sampler *self)
{
	const struct sampling_rate *rate = &self->sampler.table->rate;
	int64_t ns = rate->period_ns * rate->slowdown;
	int64_t ring_ns = ns * (int64_t)perf_stream_capacity(self->stream);

	/* With no sleepers to catch, only the rings set the pace. */
	if (self->sampler.options->mode == RECORD_CPU)
		ns *= 2;
	return MIN(MAX(MIN(ns, LONGEST_STEP_NS), SHORTEST_STEP_NS), ring_ns / 4);
}

static void enrol_threads(struct thread_table *table, struct program *program, int64_t now_ns)
{
	if (program->awaits_exec)
		return;
	/* Once more, since code that was mapped before the events were there left no record. */
	program->is_stale = true;
	if (program_keep_current(program) == 0)
		program_adopt_maps(program);
	procfs_sync_threads(table, program, now_ns, remove_thread);
}

static int attach(struct sampler *sampler, struct error *err)
{
	struct perf_sampler *self = perf_sampler_of(sampler);
	struct thread_table *table = sampler->table;

	perf_stream_remove_all(self->stream);
	if (self->was_attached)
		step(sampler, monotonic_ns());
	self->was_attached = true;
	sampler->has_new_cpus = false;

	int rc = cover_programs(self, err);

	if (rc < 0)
		return rc;

	int64_t now = monotonic_ns();

	VEC_FOR_EACH (thread, &table->threads) {
		replay(table, *thread);
		timeline_lose_track(&(*thread)->timeline, now);
	}
	VEC_FOR_EACH (program, &table->programs)
		enrol_threads(table, *program, now);
	VEC_FOR_EACH (thread, &table->threads)
		thread_table_activate(table, *thread);
	sampler->step_ns = choose_step(self);
	return 0;
}

static void destroy(struct sampler *sampler)
{
	first_samples_deinit(&perf_sampler_of(sampler)->first_samples);
	perf_stream_destroy(perf_sampler_of(sampler)->stream);
	free(perf_sampler_of(sampler));
}

int perf_sampler_create(struct thread_table *table, const struct recorder_options *options,
			struct sampler **out, struct error *err)
{
	struct perf_stream *stream;
	int rc = perf_stream_create(options->hz, options->follow_children, &stream, err);

	if (rc < 0)
		return rc;

	struct perf_sampler *self = must_alloc(1, sizeof(*self));

	self->sampler = (struct sampler){ .attach = attach,
					  .step = step,
					  .advance = advance,
					  .remove = remove_thread,
					  .destroy = destroy,
					  .table = table,
					  .options = options };
	self->stream = stream;
	table->rate.kernel_is_unsampled = !perf_stream_samples_kernel(stream);
	*out = &self->sampler;
	return 0;
}
