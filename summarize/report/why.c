/* The screen of `stackpmp why`: the answer first, and then what is left, as `brief` shows it. */
#include <inttypes.h>

#include "summarize/report/report.h"
#include "summarize/why/verdict_screen.h"

#define MAX_STALLS 4

struct why {
	struct report report;
	struct sink sink;
	const struct report_options *options;
	struct output *out;
	struct labeler labeler;
	struct screen screen;
	struct diagnosis diagnosis;
	uint64_t snapshot_count;
};

static void add(struct sink *sink, const struct sample *sample)
{
	parties_add_sample(&CONTAINER_OF(sink, struct why, sink)->diagnosis.parties, sample);
}

static void add_event(struct sink *sink, const struct event *event)
{
	parties_add_event(&CONTAINER_OF(sink, struct why, sink)->diagnosis.parties, event);
}

static size_t shown_stalls(const struct why *why)
{
	size_t count = why->diagnosis.stalls.list.len;

	return why->options->show_tids ? count : MIN(count, MAX_STALLS);
}

static void draw(struct why *why)
{
	const struct diagnosis *diagnosis = &why->diagnosis;
	struct screen *screen = &why->screen;
	const struct chain_screen chains = { .parties = &diagnosis->parties,
					     .labeler = &why->labeler,
					     .screen = screen,
					     .shows_all = why->options->show_tids };
	size_t shown = shown_stalls(why), hidden = diagnosis->stalls.list.len - shown;

	screen_clear(screen);
	add_paragraphs(screen, &diagnosis->headline);
	add_paragraphs(screen, &diagnosis->findings);
	for (size_t i = 0; i < shown; i++) {
		screen_end_line(screen, "");
		add_stall_with_advice(&chains, diagnosis, i);
	}
	if (shown && (hidden || diagnosis->remarks.len || diagnosis->gaps.len) &&
	    (shown > 1 || !diagnosis->advice.items[0].len))
		screen_end_line(screen, "");
	if (hidden) {
		buf_format(&screen->line, "%zu smaller chain%s left out; --show-tids shows all.",
			   hidden, hidden == 1 ? " is" : "s are");
		screen_end_line(screen, "");
	}
	add_paragraphs(screen, &diagnosis->remarks);
	add_paragraphs(screen, &diagnosis->gaps);
	buf_add_slice(&why->out->buf, buf_slice(&screen->text));
}

static void write_rest(struct why *why)
{
	const struct diagnosis *diagnosis = &why->diagnosis;
	const struct parties *parties = &diagnosis->parties;
	struct report_options options = *why->options;
	CLEANUP(map_deinit) struct map is_shown = { 0 };
	int64_t period_ns = parties->profile->origin.period_ns;
	bool has_any = false;
	struct error err;

	options.follows_verdict = parties->coverage.len;
	/* A snapshot that lies in a recording counts threads too, not periods. */
	parties->profile->origin.period_ns = 0;

	struct report *brief =
		report_format_named("brief")->create(parties->profile, &options, why->out);

	for (size_t i = 0; i < shown_stalls(why); i++)
		map_slot(&is_shown, (uintptr_t)diagnosis->stalls.list.items[i]);
	VEC_FOR_EACH (sample, &parties->samples) {
		const struct thread *thread = profile_thread(parties->profile, sample->thread);
		const struct party party = { .pid = thread->pid,
					     .tid = thread->tid,
					     .goroutine = thread->goroutine,
					     .connection_id = sample->connection_id };
		const struct party_node *node = parties_find(parties, &party);
		struct sample rest = *sample;

		if ((sample->flags & SAMPLE_ON_CHAIN) ||
		    (node && map_find(&is_shown, (uintptr_t)node->stall)))
			continue;
		if (diagnosis->clears_open_transactions)
			rest.flags &= ~SAMPLE_IN_TRANSACTION;
		sink_add(brief->sink, &rest);
		has_any = true;
	}
	if (has_any) {
		buf_add_text(&why->out->buf, is_shown.len ? "\nThe other threads:\n" : "\n");
		brief->finish(brief, &err);
	}
	brief->destroy(brief);
	parties->profile->origin.period_ns = period_ns;
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct why *why = CONTAINER_OF(sink, struct why, sink);

	if (parties_are_empty(&why->diagnosis.parties))
		return;
	if (why->snapshot_count++)
		buf_format(&why->out->buf, "\nSnapshot %" PRIu64 ":\n\n", why->snapshot_count);
	diagnose(&why->diagnosis);
	draw(why);
	if (!why->options->is_verdict_alone)
		write_rest(why);
	diagnosis_clear(&why->diagnosis);
	output_drain(why->out);
}

static int finish(struct report *report, struct error *err)
{
	struct why *why = CONTAINER_OF(report, struct why, report);

	end_snapshot(&why->sink, 0);
	if (!why->snapshot_count)
		return error_set(err, ENODATA,
				 "the input holds no snapshot; -f brief summarizes a recording");
	return 0;
}

static void destroy(struct report *report)
{
	struct why *why = CONTAINER_OF(report, struct why, report);

	diagnosis_clear(&why->diagnosis);
	screen_deinit(&why->screen);
	labeler_deinit(&why->labeler);
	free(why);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct why *why = must_alloc(1, sizeof(*why));

	*why = (struct why){
		.report = { .sink = &why->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add, .end_snapshot = end_snapshot, .add_event = add_event },
		.options = options,
		.out = out,
		.labeler = { .profile = profile, .style = options->style },
		.screen.columns = screen_columns(out->fd),
		.diagnosis.parties = { .profile = profile, .rules = options->rules },
	};
	return &why->report;
}

const struct report_format why_format = {
	.name = "why",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.needs_waits = true,
	.shows_lock_times = true,
	.create = create,
};
