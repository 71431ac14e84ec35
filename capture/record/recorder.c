#include "capture/record/recorder.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "capture/database/queries.h"
#include "capture/process/kernel_stack.h"
#include "capture/record/forget.h"
#include "capture/record/perf_stream.h"
#include "capture/record/procfs.h"
#include "capture/record/sampler.h"
#include "capture/record/statements.h"
#include "samples/generation.h"

#define FLUSH_INTERVAL_NS NS_PER_S
/* Shares of a core, in percent, that sampling takes. */
#define TOO_BUSY 50
#define AT_EASE 10
#define CALM_FLUSHES_TO_SPEED_UP 30
/* New stacks and threads. Forgetting more often would mean naming the common ones more often. */
#define GROWTH_IN_A_WHILE 1024
#define WHILE_NS (30 * NS_PER_S)
#define GROWTH_AT_MOST 8192

struct recorder {
	struct recorder_options options;
	struct profile *profile;
	struct sink *sink;
	struct thread_table table;
	struct pids paused;	 /* the processes to take up again */
	struct sampler *sampler; /* NULL while paused */
	const char *given_advice;
	struct error why_no_bpf;
	bool is_polling, has_warned_of_perf;

	int64_t epoch_offset_ns; /* from the monotonic clock */
	int64_t end_ns, stepped_ns, next_step_ns, next_flush_ns;
	int64_t flushed_ns, flushed_cpu_ns;
	int64_t forgot_ns;
	size_t kept_size; /* at that time */
	unsigned calm_flushes, jitter_seed;
	bool has_lost_track; /* since the last flush */
	uint64_t unreported_loss;
	struct thread_intervals emitting;
	struct recorder_stats stats;
};

static int attach_by_polling(struct recorder *r, struct error *err)
{
	const struct recorder_options *options = &r->options;

	if (options->no_stop && options->mode == RECORD_CPU)
		return error_prefix(err, -EPERM, "running threads cannot be read without a stop");
	if (!r->is_polling)
		notice_warn(options->notices, "%s; %s; %s", r->why_no_bpf.message, err->message,
			    options->no_stop ? "running threads will have no stack"
					     : "falling back on brief stops of running threads");
	r->is_polling = true;
	r->sampler = poll_sampler_create(&r->table, options);
	return r->sampler->attach(r->sampler, err);
}

static void remove_threads(struct recorder *r)
{
	while (r->table.threads.len)
		r->sampler->remove(&r->table, r->table.threads.items[0], r->stepped_ns);
}

static void end_sampler(struct recorder *r)
{
	remove_threads(r);
	r->sampler->destroy(r->sampler);
	r->sampler = NULL;
}

static size_t count_threads(const struct recorder *r)
{
	size_t count = 0;

	VEC_FOR_EACH (program, &r->table.programs)
		count += (*program)->process.threads.list.len;
	return count;
}

/* A sampler that fails is ended. */
static int attach_sampler(struct recorder *r, struct error *err)
{
	int rc = r->sampler->attach(r->sampler, err);

	if (rc < 0)
		end_sampler(r);
	return rc;
}

static int attach_stream(struct recorder *r, struct news_stream *stream, struct error *err)
{
	r->sampler = stream_sampler_create(&r->table, &r->options, stream);
	return attach_sampler(r, err);
}

static int attach_by_bpf(struct recorder *r)
{
	struct error *err = &r->why_no_bpf;
	struct news_stream *stream;

	if (!r->options.create_bpf_stream)
		return error_set(err, ENOTSUP, "this stackpmp was built with BPF=0");

	int rc = r->options.create_bpf_stream(&r->options, count_threads(r), &stream, err);

	return rc < 0 ? rc : attach_stream(r, stream, err);
}

static int attach_by_perf(struct recorder *r, struct error *err)
{
	const struct notices *notices = r->options.notices;
	struct news_stream *stream;
	int rc = perf_stream_create(&r->options, &stream, err);

	if (rc == 0)
		rc = attach_stream(r, stream, err);
	if (rc < 0 || r->has_warned_of_perf)
		return rc;
	r->has_warned_of_perf = true;
	notice_warn(notices,
		    "%s; sampling with perf, which slows each context switch of the target%s%s",
		    r->why_no_bpf.message,
		    r->options.queries ? ", leaves brief statements without stacks" : "",
		    r->options.kernel_frames ? ", and gives running threads no kernel frames" : "");
	if (r->table.rate.kernel_is_unsampled)
		notice_warn(notices,
			    "time spent in the kernel will have no stack; run as root to see it");
	return 0;
}

/* Takes the best sampler that works. If it fails, the recorder is paused. */
static int attach(struct recorder *r, struct error *err)
{
	if (r->sampler && attach_sampler(r, err) == 0)
		return 0;
	if (attach_by_bpf(r) == 0 || attach_by_perf(r, err) == 0)
		return 0;
	return attach_by_polling(r, err);
}

static void reattach(struct recorder *r)
{
	struct error err;

	if (attach(r, &err) < 0)
		notice_warn(r->options.notices, "%s", err.message);
}

/* Steps come at uneven times, so that they cannot fall in with a rhythm of the target's. */
static void sample(struct recorder *r)
{
	int64_t now = monotonic_ns(), step_ns = r->sampler->step_ns;

	r->stepped_ns = MIN(now, r->end_ns);
	r->sampler->end_ns = r->end_ns;
	r->sampler->step(r->sampler, r->stepped_ns);
	r->next_step_ns = now + step_ns / 2 + step_ns * (rand_r(&r->jitter_seed) % 1024) / 1024;
	if (r->stepped_ns == r->end_ns)
		r->next_step_ns = INT64_MAX;
}

/* Called while names are looked up. */
static int sample_meanwhile(void *recorder)
{
	struct recorder *r = recorder;

	if (r->sampler && monotonic_ns() >= r->next_step_ns)
		sample(r);
	if (!r->sampler)
		return 1000;
	return (int)MIN(MAX((r->next_step_ns - monotonic_ns()) / NS_PER_MS + 1, 0), 1000);
}

static bool is_wanted(enum record_mode mode, enum thread_state state)
{
	return mode == RECORD_WALL || (mode == RECORD_CPU) == (state == STATE_RUNNING);
}

static stack_id stack_of(struct recorder *r, const struct stack_state *seen)
{
	if (seen->unread)
		return profile_add_unread_stack(r->profile, seen->unread);

	stack_id stack = unwinder_named_stack(r->table.unwinder, seen->stack);

	/* A sleep's kernel frames say nothing of the wait for a CPU that follows it. */
	if (!seen->kernel_stack_plus_one || seen->state == STATE_RUNNABLE)
		return stack;
	return kernel_stack_join(r->profile, seen->kernel_stack_plus_one - 1, stack);
}

static void emit(struct recorder *r, thread_id thread, const struct interval *interval)
{
	const struct stack_state *seen = &interval->seen;
	struct sample sample = {
		.time_ns = interval->start_ns + r->epoch_offset_ns,
		.weight = interval->periods,
		.stack = stack_of(r, seen),
		.thread = thread,
		.state = seen->state,
		.method = seen->method,
		.syscall = seen->syscall,
		.cpu_plus_one = interval->cpu_plus_one,
		.flags = (seen->is_earlier ? SAMPLE_EARLIER_STACK : 0) |
			 (seen->statement.is_in_transaction ? SAMPLE_IN_TRANSACTION : 0),
		.query = seen->statement.query,
		.wait_event = seen->statement.wait_event,
		.connection_id = seen->statement.connection_id,
		.duration_ns = (int64_t)interval->periods * r->table.rate.period_ns,
	};
	enum stack_end end = profile_stack(r->profile, sample.stack).end;

	r->stats.weight += sample.weight;
	r->stats.truncated += stack_end_is_truncation(end) ? sample.weight : 0;
	r->stats.unread += end == STACK_UNREAD ? sample.weight : 0;
	sink_add(r->sink, &sample);
}

static void emit_loss(struct recorder *r)
{
	struct event loss = { .kind = EVENT_LOSS,
			      .name = profile_add_text(r->profile, "perf records"),
			      .at.time_ns = r->stepped_ns + r->epoch_offset_ns,
			      .value = (int64_t)r->unreported_loss };

	if (r->unreported_loss)
		sink_add_event(r->sink, &loss);
	r->unreported_loss = 0;
}

/* Naming lets sampling go on, which collects more intervals, so these are set aside first. */
static void emit_collected(struct recorder *r)
{
	struct thread_intervals spare = r->emitting;

	r->emitting = r->table.collected;
	r->table.collected = spare;
	VEC_FOR_EACH (each, &r->emitting.list)
		if (is_wanted(r->options.mode, each->interval.seen.state))
			emit(r, each->thread, &each->interval);
	r->emitting.list.len = 0;
	emit_loss(r);
	sink_flush(r->sink);
}

static void note_loss(struct recorder *r)
{
	r->stats.lost += r->sampler->lost;
	r->unreported_loss += r->sampler->lost;
	r->sampler->lost = 0;
	if (r->table.advice != r->given_advice)
		notice_warn(r->options.notices, "%s", r->table.advice);
	r->given_advice = r->table.advice;
	descriptors_report_scarcity(r->options.notices);
}

static void name_command(struct recorder *r)
{
	if (!r->profile->origin.command && r->table.programs.len)
		r->profile->origin.command = r->table.programs.items[0]->executable;
}

void recorder_flush(struct recorder *r)
{
	if (!r->sampler)
		return;
	r->sampler->advance(r->sampler, r->stepped_ns);
	VEC_FOR_EACH (thread, &r->table.threads)
		thread_table_collect(&r->table, *thread);
	emit_collected(r);
	r->flushed_ns = monotonic_ns();
	/* From now, since a file ignores a flush that comes within a second of its last write. */
	r->next_flush_ns = r->flushed_ns + FLUSH_INTERVAL_NS;
	r->flushed_cpu_ns = thread_cpu_ns();
}

static void set_slowdown(struct recorder *r, uint32_t slowdown)
{
	notice_warn(r->options.notices,
		    "%s; sampling at %.4g Hz from now on, with the same weights",
		    slowdown > r->table.rate.slowdown ? "cannot keep up" : "caught up",
		    (double)r->options.hz / slowdown);
	r->table.rate.slowdown = slowdown;
	r->calm_flushes = 0;
	reattach(r);
}

/* The time for naming and reporting is left out: a lower rate would hardly shorten it. */
static void adjust_rate(struct recorder *r)
{
	uint32_t slowdown = r->table.rate.slowdown;
	int64_t busy = 100 * (thread_cpu_ns() - r->flushed_cpu_ns) /
		       MAX(monotonic_ns() - r->flushed_ns, FLUSH_INTERVAL_NS / 2);

	r->calm_flushes = busy < AT_EASE && !r->has_lost_track ? r->calm_flushes + 1 : 0;
	if ((busy > TOO_BUSY || r->has_lost_track) && 2 * slowdown <= r->options.hz)
		set_slowdown(r, 2 * slowdown);
	else if (slowdown > 1 && r->calm_flushes >= CALM_FLUSHES_TO_SPEED_UP)
		set_slowdown(r, slowdown / 2);
	else if (r->has_lost_track)
		reattach(r);
	r->has_lost_track = false;
}

static size_t size_of(const struct recorder *r)
{
	return unwinder_stack_count(r->table.unwinder) + generation_size(r->profile);
}

/* Living threads and their names come back at the next flush, so they are no growth. */
static void forget_if_grown(struct recorder *r)
{
	size_t growth =
		r->stepped_ns - r->forgot_ns < WHILE_NS ? GROWTH_AT_MOST : GROWTH_IN_A_WHILE;

	if (size_of(r) <= 2 * (r->kept_size + r->table.threads.len) + growth ||
	    !sink_can_forget_ids(r->sink))
		return;
	forget_unused(&r->table, r->sink);
	r->forgot_ns = r->stepped_ns;
	r->kept_size = size_of(r);
	r->next_flush_ns = monotonic_ns() + FLUSH_INTERVAL_NS;
}

void recorder_step(struct recorder *r)
{
	if (!r->sampler || monotonic_ns() < r->next_step_ns)
		return;
	sample(r);
	name_command(r);
	/* What was lost may have been an exit, a new library or the start of a long sleep. */
	r->has_lost_track = r->sampler->lost;
	note_loss(r);
	if (r->sampler->needs_attach && r->stepped_ns < r->end_ns)
		reattach(r);
	if (!r->sampler || r->stepped_ns == r->end_ns ||
	    (!r->has_lost_track && r->stepped_ns < r->next_flush_ns))
		return;
	adjust_rate(r);
	recorder_flush(r);
	forget_if_grown(r);
}

int64_t recorder_deadline(const struct recorder *r)
{
	return r->sampler ? r->next_step_ns : INT64_MAX;
}

void recorder_set_end(struct recorder *r, int64_t end_ns)
{
	r->end_ns = end_ns;
}

/* Among several processes, one that can be read is enough. */
static int open_programs(struct recorder *r, struct error *err)
{
	struct thread_table *table = &r->table;
	int failure = error_set(err, ESRCH, "the processes have exited");

	VEC_FOR_EACH (pid, &r->paused.list) {
		struct program *program = thread_table_create_program(table, *pid);
		struct error why;
		int rc = program_refresh(program, &why);

		if (rc < 0 && failure == -ESRCH) {
			failure = rc;
			*err = why;
		}
		program->awaits_exec = r->options.from_exec;
		/* Learning a server's layout takes a while, which should not hold up a step. */
		if (rc == 0 && !program->awaits_exec)
			statements_turn_to(table, program);
		if (rc == 0 && !thread_table_find_program(table, program->pid))
			thread_table_add_program(table, program);
		else
			program_destroy(program);
	}
	if (table->programs.len && failure != -ESRCH)
		notice_warn(r->options.notices, "%s; it is left out", err->message);
	return table->programs.len ? 0 : failure;
}

static void close_programs(struct recorder *r)
{
	VEC_FOR_EACH (program, &r->table.programs)
		(*program)->awaits_exec = false;
	thread_table_drop_empty_programs(&r->table);
}

int recorder_resume(struct recorder *r, struct error *err)
{
	if (r->sampler)
		return 0;
	close_programs(r);

	int rc = open_programs(r, err);

	if (rc == 0)
		rc = attach(r, err);
	if (rc < 0)
		return rc;
	name_command(r);
	r->options.from_exec = false;
	r->stepped_ns = r->next_step_ns = r->flushed_ns = monotonic_ns();
	r->stats.resumed_ns = r->stepped_ns;
	VEC_FOR_EACH (thread, &r->table.threads)
		timeline_start_at(&(*thread)->timeline, r->stepped_ns);
	r->flushed_cpu_ns = thread_cpu_ns();
	r->next_flush_ns = r->stepped_ns + FLUSH_INTERVAL_NS;
	r->epoch_offset_ns = wall_clock_ns() - monotonic_ns();
	return 0;
}

void recorder_pause(struct recorder *r)
{
	if (r->sampler) {
		if (r->stepped_ns < r->end_ns)
			sample(r);
		note_loss(r);
		name_command(r);
		r->paused.list.len = 0;
		VEC_FOR_EACH (program, &r->table.programs)
			VEC_PUSH(&r->paused.list, (*program)->pid);
		end_sampler(r);
	}
	close_programs(r);
	emit_collected(r);
}

struct recorder *recorder_create(const struct pids *pids, const struct recorder_options *options,
				 struct profile *profile, struct sink *sink)
{
	struct recorder *r = must_alloc(1, sizeof(*r));

	*r = (struct recorder){ .options = *options,
				.profile = profile,
				.sink = sink,
				.end_ns = INT64_MAX,
				.forgot_ns = monotonic_ns() };
	r->options.unwinder.symbols.meanwhile = sample_meanwhile;
	r->options.unwinder.symbols.context = r;
	r->table =
		(struct thread_table){ .profile = profile,
				       .unwinder = unwinder_create(profile, &r->options.unwinder),
				       .rate = { .period_ns = NS_PER_S / options->hz,
						 .slowdown = 1 } };
	if (options->create_scanner)
		r->table.scanner = options->create_scanner(options->notices);
	if (options->queries) {
		r->table.query_mode = options->queries;
		r->table.queries_inspector = queries_inspector_create(
			profile, options->queries, options->server_kinds,
			&options->unwinder.symbols.debug_dirs, options->notices);
		queries_add_wait_events(r->table.queries_inspector);
		inspectors_add(&r->table.inspectors, r->table.queries_inspector);
		inspectors_add(&r->table.inspectors, options->create_wait_inspector(profile));
	}
	VEC_FOR_EACH (pid, &pids->list)
		VEC_PUSH(&r->paused.list, *pid);
	r->table.runtimes.are_wanted = !options->unwinder.no_runtimes;
	r->table.runtimes.notices = options->notices;
	profile->origin =
		(struct origin){ .unit = UNIT_SAMPLES, .period_ns = NS_PER_S / options->hz };
	profile_set_live_origin(profile);
	return r;
}

void recorder_destroy(struct recorder *r)
{
	if (!r)
		return;
	if (r->sampler)
		end_sampler(r);
	thread_table_deinit(&r->table);
	if (r->table.scanner)
		r->table.scanner->destroy(r->table.scanner);
	unwinder_destroy(r->table.unwinder);
	VEC_FREE(&r->paused.list);
	VEC_FREE(&r->emitting.list);
	free(r);
}

struct recorder_stats recorder_stats(const struct recorder *r)
{
	struct recorder_stats stats = r->stats;

	stats.stops = r->table.stops.stopped;
	stats.longest_stop_ns = r->table.stops.longest_ns;
	stats.threads = r->table.threads.len;
	stats.slowdown = r->table.rate.slowdown;
	return stats;
}
