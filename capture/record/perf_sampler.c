#include "base/clock.h"
#include "capture/record/look.h"
#include "capture/record/prompts.h"
#include "capture/record/sampler.h"

#define SHORTEST_STEP_NS (2 * NS_PER_MS)
#define LONGEST_STEP_NS (100 * NS_PER_MS)
/* A new thread's stack is not in the map yet. That costs only a larger copy, so there is no hurry.
 */
#define MAP_AGE_FOR_NEW_THREAD_NS (250 * NS_PER_MS)
#define MAX_LISTINGS 3
#define RANDOM_LOOKS_A_STEP 6
#define LASTING_LOOKS_A_STEP 16
#define LASTING_SLEEP_NS (200 * NS_PER_MS)
#define FEWEST_CHANGES_PUT_OFF 4
#define MOST_CHANGES_PUT_OFF 1024
#define LONGEST_PUT_OFF_NS (250 * NS_PER_MS)

struct perf_sampler {
	struct sampler sampler;
	struct perf_stream *stream;
	struct prompts prompts;
	bool was_attached;
	unsigned seed;
};

static struct perf_sampler *perf_sampler_of(struct sampler *sampler)
{
	return CONTAINER_OF(sampler, struct perf_sampler, sampler);
}

static void replay(struct roster *roster, struct member *member)
{
	if (member->timeline.changes.len)
		timeline_replay(&member->timeline,
				roster_read_schedule(roster, member).run_delay_ns);
}

static void remove_thread(struct roster *roster, struct member *member, int64_t time_ns)
{
	replay(roster, member);
	timeline_finish(&member->timeline, time_ns);
	roster_remove(roster, member);
}

static void take_sample(struct roster *roster, struct member *member, struct perf_news *news)
{
	const struct cadence *cadence = &roster->cadence;
	struct sighting sighting = { .state = STATE_RUNNING, .method = CAPTURE_PERF };
	struct snapshot snap;

	/* Two events that cover one thread tick together. */
	if (news->time_ns - member->walked_ns < MIN(cadence->period_ns / 8, 100 * NS_PER_US))
		return;
	member->walked_ns = news->time_ns;

	sighting.is_earlier = member->is_prompted;
	member->is_prompted = false;

	int rc = perf_read_snapshot(&news->sample, &snap);

	if (rc == 0)
		sighting.stack = program_walk(member->program, &snap);
	else
		sighting.unread = rc == -ENOEXEC ? "32-bit program" : "runs in the kernel only";
	timeline_add_sample(&member->timeline, news->time_ns, news->cpu, &sighting);
}

static void take_fork(struct sampler *sampler, const struct perf_news *news)
{
	struct roster *roster = sampler->roster;
	const struct member *parent = roster_member(roster, news->parent.tid);
	struct program *program = parent ? parent->program : NULL;

	if (!parent || roster_member(roster, news->tid))
		return;
	if (news->pid == program->pid) {
		program->is_stale |=
			news->time_ns - program->refreshed_ns > MAP_AGE_FOR_NEW_THREAD_NS;
	} else if (sampler->options->follow_children) {
		program = program_create(news->pid, roster->profile, roster->unwinder);
		program_inherit(program, parent->program);
		roster_add_program(roster, program);
	} else {
		return;
	}
	roster_add(roster, program, news->tid, parent->name, news->time_ns, ACTIVITY_PREEMPTED);
}

/* Whichever thread called it, it now has the process's id, and is the only one. */
static void take_exec(struct roster *roster, struct program *program, const struct perf_news *news)
{
	string_id name = profile_add_string(roster->profile, news->text);

	for (size_t i = roster->members.len; program->thread_count && i-- > 0;)
		if (roster->members.items[i]->program == program)
			remove_thread(roster, roster->members.items[i], news->time_ns);
	program_exec(program, name);
	program->awaits_exec = false;

	struct member *member =
		roster_add(roster, program, news->tid, name, news->time_ns, ACTIVITY_ON_CPU);

	member->timeline.cpu_plus_one = news->cpu + 1;
	roster_read_schedule(roster, member);
}

static void take_news_of_thread(struct roster *roster, struct member *member,
				struct perf_news *news)
{
	static const enum activity activities[] = { [NEWS_SWITCH_IN] = ACTIVITY_ON_CPU,
						    [NEWS_PREEMPTED] = ACTIVITY_PREEMPTED,
						    [NEWS_FELL_ASLEEP] = ACTIVITY_ASLEEP };

	roster_activate(roster, member);
	switch (news->kind) {
	case NEWS_SAMPLE:
		take_sample(roster, member, news);
		break;
	case NEWS_EXIT:
		timeline_add_switch(&member->timeline, news->time_ns, news->cpu, ACTIVITY_ASLEEP);
		remove_thread(roster, member, news->time_ns);
		break;
	case NEWS_RENAME:
		member->name = profile_add_string(roster->profile, news->text);
		if (member->tid == member->program->pid)
			member->program->name = member->name;
		break;
	case NEWS_CODE_MAPPED:
		program_map_code(member->program, &news->mapping, news->text);
		break;
	default:
		timeline_add_switch(&member->timeline, news->time_ns, news->cpu,
				    activities[news->kind]);
	}
}

static void take_news(void *context, struct perf_news *news)
{
	struct sampler *sampler = context;
	struct roster *roster = sampler->roster;
	struct program *program;
	struct member *member;

	if (news->kind == NEWS_LOSS)
		sampler->lost += news->lost;
	else if (news->kind == NEWS_FORK)
		take_fork(sampler, news);
	else if (news->kind == NEWS_EXEC && (program = roster_program(roster, news->pid)))
		take_exec(roster, program, news);
	else if (news->kind != NEWS_EXEC && (member = roster_member(roster, news->tid)))
		take_news_of_thread(roster, member, news);
}

static void look_at_sleeper(struct perf_sampler *self, struct member *member, int64_t now_ns)
{
	struct sampler *sampler = &self->sampler;
	struct sighting sighting;

	replay(sampler->roster, member);
	if (!look_at(sampler->roster, member, STOP_NEVER, sampler->options->kernel_frames,
		     &sighting))
		return;
	if (sighting.state == STATE_RUNNING) {
		timeline_saw_running(&member->timeline);
		prompts_offer(&self->prompts, self->stream, member, now_ns);
	} else {
		timeline_saw_sleep(&member->timeline, monotonic_ns(), &sighting);
	}
}

/*
 * A replay reads the thread's run delay, which costs more than a hundred switches do. Among many
 * brief sleeps it is shared out by estimate in any case, so their replay may wait.
 */
static bool may_put_off_replay(const struct member *member, int64_t now_ns)
{
	size_t count = member->timeline.changes.len;

	return member->walked_ns && count >= FEWEST_CHANGES_PUT_OFF &&
	       count <= MOST_CHANGES_PUT_OFF &&
	       now_ns - member->timeline.changes.items[0].time_ns < LONGEST_PUT_OFF_NS;
}

/* Returns how many threads are in a sleep whose stack is not known. */
static size_t replay_active(struct perf_sampler *self, int64_t now_ns)
{
	struct sampler *sampler = &self->sampler;
	struct roster *roster = sampler->roster;
	bool wants_sleeps = sampler->options->mode != RECORD_CPU;
	size_t kept = 0, sleepers = 0;

	VEC_FOR_EACH (tid, &roster->active) {
		struct member *member = roster_member(roster, *tid);

		if (!member || !member->is_active)
			continue;
		if (!wants_sleeps)
			timeline_replay(&member->timeline, 0);
		else if (!may_put_off_replay(member, now_ns))
			replay(roster, member);

		bool wants_look = wants_sleeps && timeline_wants_sighting(&member->timeline);

		sleepers += wants_look;
		member->is_active = wants_look || member->timeline.changes.len;
		if (member->timeline.activity != ACTIVITY_ASLEEP &&
		    member->timeline.activity != ACTIVITY_UNSURE)
			prompts_offer(&self->prompts, self->stream, member, now_ns);
		if (member->is_active)
			roster->active.items[kept++] = *tid;
	}
	roster->active.len = kept;
	return sleepers;
}

/*
 * A busy server's threads are all in a new sleep at every step, and mostly in the same few. To
 * bound the cost, a sleep is read for certain only once it has lasted a while, which is longer the
 * more of them there are. Of the others a few are read at random, and stand in for the rest.
 */
static void look_at_sleepers(struct perf_sampler *self, size_t count, int64_t now_ns)
{
	struct roster *roster = self->sampler.roster;
	int64_t lasting_ns = MIN(self->sampler.step_ns * (int64_t)count / LASTING_LOOKS_A_STEP,
				 LASTING_SLEEP_NS);

	VEC_FOR_EACH (tid, &roster->active) {
		struct member *member = roster_member(roster, *tid);
		const struct timeline *timeline = &member->timeline;

		if (timeline_wants_sighting(timeline) &&
		    (rand_r(&self->seed) % count < RANDOM_LOOKS_A_STEP ||
		     !member->last_seen.state ||
		     now_ns - timeline_last_change_ns(timeline) > lasting_ns))
			look_at_sleeper(self, member, now_ns);
	}
}

static void step(struct sampler *sampler, int64_t now_ns)
{
	struct perf_sampler *self = perf_sampler_of(sampler);

	perf_stream_read(self->stream, now_ns, take_news, sampler);
	prompts_retire(&self->prompts, sampler->roster, now_ns);

	size_t sleepers = replay_active(self, now_ns);

	if (sleepers)
		look_at_sleepers(self, sleepers, now_ns);
	roster_drop_empty_programs(sampler->roster);
}

static void advance(struct sampler *sampler, int64_t now_ns)
{
	VEC_FOR_EACH (member, &sampler->roster->members) {
		replay(sampler->roster, *member);
		timeline_advance(&(*member)->timeline, now_ns);
	}
}

/*
 * A thread that starts meanwhile inherits events only if its parent has them already, and nothing
 * tells which. So the threads are listed again, and a few may be covered twice.
 */
static int cover_threads(struct perf_sampler *self, struct program *program, struct error *err)
{
	const struct cadence *cadence = &self->sampler.roster->cadence;
	struct pids *tids = &program->process.threads;
	CLEANUP(map_deinit) struct map covered = { 0 };

	for (int listings = 1;; listings++) {
		size_t before = covered.len;

		VEC_FOR_EACH (tid, &tids->list) {
			int rc = map_find(&covered, *tid)
					 ? 0
					 : perf_stream_add(self->stream, *tid,
							   cadence->period_ns * cadence->slowdown,
							   err);

			if (rc < 0 && rc != -ESRCH)
				return rc;
			map_slot(&covered, *tid);
		}
		if (covered.len == before || listings == MAX_LISTINGS)
			return 0;
		list_pids(program->process.tasks_fd, tids);
	}
}

static int64_t choose_step(const struct perf_sampler *self)
{
	const struct cadence *cadence = &self->sampler.roster->cadence;
	int64_t ns = cadence->period_ns * cadence->slowdown;
	int64_t ring_ns = ns * (int64_t)perf_stream_capacity(self->stream);

	/* With no sleepers to catch, only the rings set the pace. */
	if (self->sampler.options->mode == RECORD_CPU)
		ns *= 2;
	return MIN(MAX(MIN(ns, LONGEST_STEP_NS), SHORTEST_STEP_NS), ring_ns / 4);
}

static void enrol_threads(struct roster *roster, struct program *program, int64_t now_ns)
{
	static const struct pids none;

	if (program->awaits_exec)
		return;
	/* Once more, since code that was mapped before the events were there left no record. */
	program->is_stale = true;
	if (program_keep_current(program) == 0)
		program_adopt_maps(program);
	look_over_threads(roster, program,
			  program->refresh_result ? &none : &program->process.threads, now_ns,
			  remove_thread);
}

static int attach(struct sampler *sampler, struct error *err)
{
	struct perf_sampler *self = perf_sampler_of(sampler);
	struct roster *roster = sampler->roster;
	struct error ignored;

	perf_stream_remove_all(self->stream);
	if (self->was_attached) {
		step(sampler, monotonic_ns());
		if (sampler->options->follow_children)
			look_for_children(roster);
	}
	self->was_attached = true;
	VEC_FOR_EACH (program, &roster->programs) {
		int rc = program_refresh(*program, &ignored) ? 0
							     : cover_threads(self, *program, err);

		if (rc < 0)
			return rc;
	}

	int64_t now = monotonic_ns();

	VEC_FOR_EACH (member, &roster->members) {
		replay(roster, *member);
		timeline_lose_track(&(*member)->timeline, now);
	}
	VEC_FOR_EACH (program, &roster->programs)
		enrol_threads(roster, *program, now);
	VEC_FOR_EACH (member, &roster->members)
		roster_activate(roster, *member);
	sampler->step_ns = choose_step(self);
	return 0;
}

static void destroy(struct sampler *sampler)
{
	prompts_deinit(&perf_sampler_of(sampler)->prompts);
	perf_stream_destroy(perf_sampler_of(sampler)->stream);
	free(perf_sampler_of(sampler));
}

int perf_sampler_create(struct roster *roster, const struct recorder_options *options,
			struct sampler **out, struct error *err)
{
	struct perf_stream *stream;
	int rc = perf_stream_create(options->hz, options->follow_children, &stream, err);

	if (rc < 0)
		return rc;

	struct perf_sampler *self = must_alloc(1, sizeof(*self));

	self->sampler =
		(struct sampler){ attach, step, advance, remove_thread, destroy, roster, options };
	self->stream = stream;
	roster->cadence.kernel_is_unsampled = !perf_stream_samples_kernel(stream);
	*out = &self->sampler;
	return 0;
}
