#include "cmd/serve/session.h"

#include "base/clock.h"

/* The recorder holds back the last quarter second of a sleep, and a few periods on a CPU. */
#define HOLDBACK_NS (250 * NS_PER_MS)
#define LATE_PERIODS 3

static void add(struct sink *sink, const struct sample *sample)
{
	struct session *session = CONTAINER_OF(sink, struct session, sink);
	struct sample_totals *totals = session->totals;
	enum stack_end end = profile_stack(&session->window->profile, sample->stack).end;

	totals->by_state[sample->state] += sample->weight;
	totals->truncated += stack_end_is_truncation(end) ? sample->weight : 0;
	totals->unread += end == STACK_UNREAD ? sample->weight : 0;
	review_add(&session->review, sample);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct session *session = CONTAINER_OF(sink, struct session, sink);

	session->totals->lost += event->kind == EVENT_LOSS ? event->value : 0;
}

static void flush(struct sink *sink)
{
	struct session *session = CONTAINER_OF(sink, struct session, sink);

	session->flushed_ns = session->stepped_ns;
	thrift_update(&session->thrift, monotonic_ns(), process_cpu_ns());
}

static void forget_ids(struct sink *sink)
{
	review_forget_ids(&CONTAINER_OF(sink, struct session, sink)->review);
}

int session_create(const struct pids *pids, const struct serve_settings *settings,
		   struct window *window, struct sample_totals *totals, struct session **out,
		   struct error *err)
{
	const struct recorder_options *options = &settings->recorder;
	struct session *session = must_alloc(1, sizeof(*session));

	*session =
		(struct session){ .sink = { .add = add,
					    .add_event = add_event,
					    .flush = flush,
					    .forget_ids = forget_ids,
					    .next = &window->sink },
				  .window = window,
				  .totals = totals,
				  .lag_ns = HOLDBACK_NS + LATE_PERIODS * NS_PER_S / options->hz };
	thrift_init(&session->thrift, options->hz, monotonic_ns(), process_cpu_ns());
	session->recorder = recorder_create(pids, options, &window->profile, &session->sink);

	int rc = recorder_resume(session->recorder, err);

	if (rc < 0) {
		session_destroy(session);
		return rc;
	}
	session->epoch_offset_ns = wall_clock_ns() - monotonic_ns();
	review_init(&session->review, &window->profile, &settings->triggers, session_now(session));
	*out = session;
	return 0;
}

void session_destroy(struct session *session)
{
	if (!session)
		return;
	recorder_pause(session->recorder);
	recorder_destroy(session->recorder);
	review_deinit(&session->review);
	window_empty_profile(session->window);
	free(session);
}

int64_t session_now(const struct session *session)
{
	return monotonic_ns() + session->epoch_offset_ns;
}

int64_t session_deadline(const struct session *session)
{
	int64_t due_ns = recorder_deadline(session->recorder);

	return due_ns == INT64_MAX ? due_ns : due_ns + session->thrift.delay_ns;
}

void session_step(struct session *session)
{
	if (monotonic_ns() < session_deadline(session))
		return;
	session->stepped_ns = session_now(session);
	recorder_step(session->recorder);
}

void session_flush(struct session *session)
{
	if (session->flushed_ns < session->stepped_ns)
		recorder_flush(session->recorder);
}

int64_t session_complete_ns(const struct session *session)
{
	return session->flushed_ns - session->lag_ns;
}
