#include "cmd/serve/sampling.h"

#include "base/clock.h"
#include "capture/samplers.h"

/* The recorder holds back the last quarter second of a sleep, and a few periods on a CPU. */
#define HOLDBACK_NS (250 * NS_PER_MS)
#define LATE_PERIODS 3

static void add(struct sink *sink, const struct sample *sample)
{
	struct sampling *sampling = CONTAINER_OF(sink, struct sampling, sink);
	struct sample_totals *totals = sampling->totals;
	enum stack_end end = profile_stack(&sampling->window->profile, sample->stack).end;

	totals->by_state[sample->state] += sample->weight;
	totals->truncated += stack_end_is_truncation(end) ? sample->weight : 0;
	totals->unread += end == STACK_UNREAD ? sample->weight : 0;
	recent_threads_add(&sampling->recent, sample);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct sampling *sampling = CONTAINER_OF(sink, struct sampling, sink);

	sampling->totals->lost += event->kind == EVENT_LOSS ? event->value : 0;
}

static void flush(struct sink *sink)
{
	struct sampling *sampling = CONTAINER_OF(sink, struct sampling, sink);

	sampling->flushed_ns = sampling->stepped_ns;
	cpu_budget_update(&sampling->cpu_budget, monotonic_ns(), process_cpu_ns());
}

static void forget_ids(struct sink *sink)
{
	recent_threads_forget_ids(&CONTAINER_OF(sink, struct sampling, sink)->recent);
}

int sampling_create(const struct pids *pids, const struct serve_settings *settings,
		    struct window *window, struct sample_totals *totals, struct sampling **out,
		    struct error *err)
{
	struct recorder_options options = with_all_samplers(settings->recorder);
	struct sampling *sampling = must_alloc(1, sizeof(*sampling));

	options.follow_children = target_is_family(&settings->target);
	*sampling =
		(struct sampling){ .sink = { .add = add,
					     .add_event = add_event,
					     .flush = flush,
					     .forget_ids = forget_ids,
					     .next = &window->sink },
				   .window = window,
				   .totals = totals,
				   .lag_ns = HOLDBACK_NS + LATE_PERIODS * NS_PER_S / options.hz };
	cpu_budget_init(&sampling->cpu_budget, options.hz, monotonic_ns(), process_cpu_ns());
	sampling->epoch_offset_ns = wall_clock_ns() - monotonic_ns();
	recent_threads_init(&sampling->recent, &window->profile, settings);
	sampling->recorder = recorder_create(pids, &options, &window->profile, &sampling->sink);

	int rc = recorder_resume(sampling->recorder, err);

	if (rc < 0) {
		sampling_destroy(sampling);
		return rc;
	}
	recent_threads_begin(&sampling->recent, sampling_now(sampling));
	*out = sampling;
	return 0;
}

void sampling_destroy(struct sampling *sampling)
{
	if (!sampling)
		return;
	recorder_pause(sampling->recorder);
	recorder_destroy(sampling->recorder);
	recent_threads_deinit(&sampling->recent);
	window_empty_profile(sampling->window);
	free(sampling);
}

int64_t sampling_now(const struct sampling *sampling)
{
	return monotonic_ns() + sampling->epoch_offset_ns;
}

int64_t sampling_deadline(const struct sampling *sampling)
{
	int64_t due_ns = recorder_deadline(sampling->recorder);

	return due_ns == INT64_MAX ? due_ns : due_ns + sampling->cpu_budget.delay_ns;
}

void sampling_step(struct sampling *sampling)
{
	if (monotonic_ns() < sampling_deadline(sampling))
		return;
	sampling->stepped_ns = sampling_now(sampling);
	recorder_step(sampling->recorder);
}

void sampling_flush(struct sampling *sampling)
{
	if (sampling->flushed_ns < sampling->stepped_ns)
		recorder_flush(sampling->recorder);
}

int64_t sampling_complete_ns(const struct sampling *sampling)
{
	return sampling->flushed_ns - sampling->lag_ns;
}
