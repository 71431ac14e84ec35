#include "base/clock.h"
#include "capture/record/look.h"
#include "capture/record/sampler.h"

#define SHORTEST_STEP_NS (2 * NS_PER_MS)
#define LONGEST_STEP_NS (500 * NS_PER_MS)
#define MAP_LIFETIME_NS NS_PER_S
#define CHILD_SEARCH_NS (250 * NS_PER_MS)

struct poll_sampler {
	struct sampler sampler;
	int64_t searched_ns;
};

static void remove_thread(struct roster *roster, struct member *member, int64_t time_ns)
{
	roster_remove(roster, member);
}

static void list_threads(struct roster *roster, struct program *program, int64_t now_ns)
{
	static const struct pids none;
	struct process *process = &program->process;

	program->is_stale |= program->awaits_exec || program->refresh_result ||
			     now_ns - program->refreshed_ns > MAP_LIFETIME_NS ||
			     (program->is_open && process_has_left_program(process));
	program->awaits_exec = false;
	if (!program->is_stale)
		list_pids(process->tasks_fd, &process->threads);
	else if (program_keep_current(program) == 0)
		program_adopt_maps(program);
	look_over_threads(roster, program, program->refresh_result ? &none : &process->threads,
			  now_ns, remove_thread);
}

/* /proc does not tell a thread that runs from one that waits for a CPU, but its totals do. */
static double share_on_cpu(struct roster *roster, struct member *member)
{
	struct schedule growth = roster_read_schedule(roster, member);
	int64_t total_ns = growth.on_cpu_ns + growth.run_delay_ns;

	return total_ns ? (double)growth.on_cpu_ns / (double)total_ns : 1;
}

static void step(struct sampler *sampler, int64_t now_ns)
{
	struct poll_sampler *self = CONTAINER_OF(sampler, struct poll_sampler, sampler);
	const struct recorder_options *options = sampler->options;
	struct roster *roster = sampler->roster;
	enum stop_policy policy = options->no_stop ? STOP_NEVER : STOP_WHEN_NEEDED;

	if (options->follow_children && now_ns - self->searched_ns > CHILD_SEARCH_NS) {
		self->searched_ns = now_ns;
		look_for_children(roster);
	}
	VEC_FOR_EACH (program, &roster->programs)
		list_threads(roster, *program, now_ns);
	roster_drop_empty_programs(roster);
	VEC_FOR_EACH (each, &roster->members) {
		struct member *member = *each;
		struct sighting sighting;

		if (look_at(roster, member, policy, options->kernel_frames, &sighting))
			timeline_assume(
				&member->timeline, now_ns, &sighting,
				sighting.state == STATE_RUNNING ? share_on_cpu(roster, member) : 0);
	}
}

static int attach(struct sampler *sampler, struct error *err)
{
	struct roster *roster = sampler->roster;
	int64_t ns = roster->cadence.period_ns * roster->cadence.slowdown;

	sampler->step_ns = MIN(MAX(ns, SHORTEST_STEP_NS), LONGEST_STEP_NS);
	VEC_FOR_EACH (program, &roster->programs) {
		(*program)->is_stale = true;
		if (!(*program)->awaits_exec)
			list_threads(roster, *program, monotonic_ns());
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

struct sampler *poll_sampler_create(struct roster *roster, const struct recorder_options *options)
{
	struct poll_sampler *self = must_alloc(1, sizeof(*self));

	self->sampler =
		(struct sampler){ attach, step, advance, remove_thread, destroy, roster, options };
	return &self->sampler;
}
