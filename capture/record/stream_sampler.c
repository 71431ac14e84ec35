#include "base/clock.h"
#include "base/descriptors.h"
#include "capture/process/kernel_symbols.h"
#include "capture/record/first_sample.h"
#include "capture/record/procfs.h"
#include "capture/record/runtimes.h"
#include "capture/record/sampler.h"
#include "capture/record/statements.h"

#define SHORTEST_STEP_NS (2 * NS_PER_MS)
#define LONGEST_STEP_NS (100 * NS_PER_MS)
/* A new thread's stack is not in the map yet. That costs only a larger copy, so there is no hurry.
 */
#define MAP_AGE_FOR_NEW_THREAD_NS (250 * NS_PER_MS)
#define MAX_CHILD_SEARCHES 3
#define RANDOM_READS_A_STEP 6
#define LASTING_READS_A_STEP 16
#define LASTING_SLEEP_NS (200 * NS_PER_MS)
#define FEWEST_CHANGES_PUT_OFF 4
#define MOST_CHANGES_PUT_OFF 1024
#define LONGEST_PUT_OFF_NS (250 * NS_PER_MS)

struct stream_sampler {
	struct sampler sampler;
	struct news_stream *stream;
	struct first_samples first_samples;
	struct kernel_symbols kernel_symbols;
	/* The server whose statements come with the samples, if `executable` is not 0. */
	struct {
		string_id executable;
		uint64_t code_start;
		struct statement_layout layout;
		struct statement_source source;
	} server;
	bool was_attached;
	unsigned seed;
};

static struct stream_sampler *stream_sampler_of(struct sampler *sampler)
{
	return CONTAINER_OF(sampler, struct stream_sampler, sampler);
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

/* The first server that is met has the stream's attention, together with its forks. */
static void offer_server(struct stream_sampler *self, struct program *program)
{
	if (self->server.executable || !self->stream->copy_statements ||
	    !statements_find_source(self->sampler.table, program, &self->server.source))
		return;
	self->server.executable = program->executable;
	self->server.code_start = program_code_start(program);
	self->server.layout = *self->server.source.layout;
	self->server.source.layout = &self->server.layout;
	self->stream->copy_statements(self->stream, &self->server.source);
}

static void offer_go_program(struct stream_sampler *self, struct program *program)
{
	struct go_runtime go;
	struct error ignored;

	if (!self->stream->copy_goroutines || !program->executable || program->was_offered_as_go)
		return;
	program->was_offered_as_go = true;
	if (go_runtime_find(&go, &program->sampled, &ignored) == 0)
		self->stream->copy_goroutines(self->stream, program->pid, &go);
}

static bool gets_statements(const struct stream_sampler *self, const struct program *program)
{
	return self->server.executable && self->server.executable == program->executable &&
	       self->server.code_start == program_code_start(program);
}

static void add_statement(struct stream_sampler *self, struct recorded_thread *thread,
			  const struct news *news, struct stack_state *seen)
{
	const struct sample_news *sample = &news->sample;
	struct thread_table *table = self->sampler.table;

	if (sample->statement && gets_statements(self, thread->program)) {
		seen->statement =
			statement_state_of_copy(table, thread, &self->server.layout,
						sample->statement_result, sample->statement);
		return;
	}
	offer_server(self, thread->program);
	statements_tie_sample(table, thread, news->time_ns, seen);
}

static void take_sample(struct stream_sampler *self, struct recorded_thread *thread,
			const struct news *news)
{
	struct thread_table *table = self->sampler.table;
	const struct sample_news *sample = &news->sample;
	struct stack_state seen = { .state = STATE_RUNNING, .method = self->stream->method };

	/* Two events that cover one thread tick together. */
	if (!self->stream->has_shared_clocks &&
	    news->time_ns - thread->walked_ns < MIN(table->rate.period_ns / 8, 100 * NS_PER_US))
		return;
	thread->walked_ns = news->time_ns;

	seen.is_earlier = thread->awaits_first_sample || sample->is_extra;
	thread->awaits_first_sample = false;
	thread->program->may_miss_code = self->stream->may_miss_code;
	if (sample->error)
		seen.unread = sample->error == -ENOEXEC ? "32-bit program" : REASON_KERNEL_ONLY;
	else
		seen.stack = program_walk(thread->program, sample->snapshot, news->time_ns);
	offer_go_program(self, thread->program);
	runtimes_note_sample(table, thread->program, news->time_ns);
	if (sample->kernel_depth && !sample->error)
		seen.kernel_stack_plus_one =
			kernel_symbols_name_stack(&self->kernel_symbols, table->profile,
						  sample->kernel_addrs, sample->kernel_depth) +
			1;
	if (table->query_mode)
		add_statement(self, thread, news, &seen);
	timeline_add_sample(&thread->timeline, news->time_ns, news->cpu, &seen);
}

static void take_fork(struct sampler *sampler, const struct news *news)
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
static void take_exec(struct thread_table *table, struct program *program, const struct news *news)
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

static void take_news_of_thread(struct stream_sampler *self, struct recorded_thread *thread,
				const struct news *news)
{
	static const enum sched_state sched_states[] = { [NEWS_SWITCH_IN] = SCHED_STATE_ON_CPU,
							 [NEWS_PREEMPTED] = SCHED_STATE_PREEMPTED,
							 [NEWS_FELL_ASLEEP] = SCHED_STATE_ASLEEP };
	struct thread_table *table = self->sampler.table;

	thread_table_activate(table, thread);
	switch (news->kind) {
	case NEWS_SAMPLE:
		take_sample(self, thread, news);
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
		timeline_add_change(
			&thread->timeline,
			&(struct change){ .time_ns = news->time_ns,
					  .cpu = news->cpu,
					  .sched_state = sched_states[news->kind],
					  .sleep_rank_plus_one = news->sleep_rank_plus_one });
	}
}

static void take_news(void *context, const struct news *news)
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
		take_news_of_thread(stream_sampler_of(sampler), thread, news);
}

static void read_sleeper(struct stream_sampler *self, struct recorded_thread *thread,
			 int64_t now_ns)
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

/* A sample's own statement is right for the time on a CPU, and a sleep's is read with its stack. */
static bool wants_running_statement(const struct stream_sampler *self,
				    const struct recorded_thread *thread)
{
	enum sched_state state = timeline_last_state(&thread->timeline);

	if (state == SCHED_STATE_PREEMPTED && self->sampler.options->mode != RECORD_CPU)
		return true;
	return state != SCHED_STATE_ASLEEP && !gets_statements(self, thread->program);
}

/* Returns how many threads are in a sleep whose stack is not known. */
static size_t replay_active(struct stream_sampler *self, int64_t now_ns)
{
	struct sampler *sampler = &self->sampler;
	struct thread_table *table = sampler->table;
	bool wants_sleeps = sampler->options->mode != RECORD_CPU;
	size_t kept = 0, sleepers = 0;

	VEC_FOR_EACH (tid, &table->active) {
		struct recorded_thread *thread = thread_table_find(table, *tid);

		if (!thread || !thread->is_active)
			continue;

		bool reads_statement = table->query_mode && wants_running_statement(self, thread);

		if (!wants_sleeps)
			timeline_replay(&thread->timeline, 0);
		else if (reads_statement || !may_put_off_replay(thread, now_ns))
			replay(table, thread);
		if (reads_statement)
			statements_read_running(table, thread);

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
static void read_sleepers(struct stream_sampler *self, size_t count, int64_t now_ns)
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
	struct stream_sampler *self = stream_sampler_of(sampler);
	struct error err;
	int gaps = self->stream->check_coverage(self->stream, &err);

	if (gaps < 0)
		notice_warn(sampler->options->notices, "%s", err.message);
	sampler->needs_attach |= gaps != 0;
	self->stream->read(self->stream, &(struct news_reader){ .until_ns = now_ns,
								.end_ns = sampler->end_ns,
								.handle = take_news,
								.context = sampler });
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
 * A process that is forked before its parent is followed leaves no news. So the
 * children of those that were just covered are looked for, until there are no new ones.
 */
static int cover_programs(struct stream_sampler *self, struct error *err)
{
	struct thread_table *table = self->sampler.table;
	int64_t tick_ns = table->rate.period_ns * table->rate.slowdown;

	for (size_t first = 0, end, searches = 0; first < table->programs.len; first = end) {
		for (end = first; end < table->programs.len; end++) {
			struct program *program = table->programs.items[end];
			int rc = program_refresh(program, err);

			if (rc == 0)
				rc = self->stream->follow(self->stream, program->pid,
							  program->process.tasks_fd,
							  &program->process.threads, tick_ns, err);
			else if (!is_shortage(rc))
				rc = 0;
			if (rc < 0)
				return rc;
		}
		if (self->sampler.options->follow_children && !self->sampler.options->from_exec &&
		    searches++ < MAX_CHILD_SEARCHES)
			procfs_add_children(table, first);
	}
	return 0;
}

static int64_t choose_step(const struct stream_sampler *self)
{
	const struct sampling_rate *rate = &self->sampler.table->rate;
	int64_t ns = rate->period_ns * rate->slowdown;
	int64_t ring_ns = ns * (int64_t)self->stream->capacity;

	/* With no sleepers to catch, only the rings set the pace. */
	if (self->sampler.options->mode == RECORD_CPU)
		ns *= 2;
	return MIN(MAX(MIN(ns, LONGEST_STEP_NS), SHORTEST_STEP_NS), ring_ns / 4);
}

static void enrol_threads(struct thread_table *table, struct program *program, int64_t now_ns)
{
	if (program->awaits_exec)
		return;
	/* Once more, since code that was mapped before it was followed left no news. */
	program->is_stale = true;
	if (program_keep_current(program) == 0)
		program_adopt_maps(program);
	procfs_sync_threads(table, program, now_ns, remove_thread);
}

static int attach(struct sampler *sampler, struct error *err)
{
	struct stream_sampler *self = stream_sampler_of(sampler);
	struct thread_table *table = sampler->table;

	self->stream->leave_all(self->stream);
	if (self->was_attached)
		step(sampler, monotonic_ns());
	self->was_attached = true;
	sampler->needs_attach = false;

	int rc = cover_programs(self, err);

	if (rc < 0)
		return rc;

	int64_t now = monotonic_ns();

	VEC_FOR_EACH (thread, &table->threads) {
		replay(table, *thread);
		timeline_lose_track(&(*thread)->timeline, now);
	}
	VEC_FOR_EACH (program, &table->programs) {
		enrol_threads(table, *program, now);
		if ((*program)->awaits_exec)
			continue;
		offer_server(self, *program);
		(*program)->was_offered_as_go = false;
		offer_go_program(self, *program);
	}
	VEC_FOR_EACH (thread, &table->threads)
		thread_table_activate(table, *thread);
	sampler->step_ns = choose_step(self);
	return 0;
}

static void destroy(struct sampler *sampler)
{
	struct stream_sampler *self = stream_sampler_of(sampler);

	first_samples_deinit(&self->first_samples);
	kernel_symbols_deinit(&self->kernel_symbols);
	self->stream->destroy(self->stream);
	free(self);
}

struct sampler *stream_sampler_create(struct thread_table *table,
				      const struct recorder_options *options,
				      struct news_stream *stream)
{
	struct stream_sampler *self = must_alloc(1, sizeof(*self));
	struct error err;

	self->sampler = (struct sampler){ .attach = attach,
					  .step = step,
					  .advance = advance,
					  .remove = remove_thread,
					  .destroy = destroy,
					  .table = table,
					  .options = options,
					  .end_ns = INT64_MAX };
	self->stream = stream;
	table->rate.kernel_is_unsampled = stream->kernel_is_unsampled;
	table->rate.has_shared_clocks = stream->has_shared_clocks;
	table->rate.method = stream->method;
	if (options->kernel_frames && stream->has_kernel_frames &&
	    kernel_symbols_read(&self->kernel_symbols, &err) < 0)
		notice_warn(options->notices, "running threads' kernel frames have no names: %s",
			    err.message);
	return &self->sampler;
}
