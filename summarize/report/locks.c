/* The report of `stackpmp locks`: who waits, and who makes them wait. */
#include <inttypes.h>

#include "summarize/locks/lock_view.h"
#include "summarize/locks/wait_graph.h"
#include "summarize/report/report.h"

struct locks {
	struct report report;
	struct sink sink;
	struct output *out;
	struct labeler labeler;
	struct wait_graph graph;
	uint64_t snapshot_count;
};

static void add(struct sink *sink, const struct sample *sample)
{
	struct locks *locks = CONTAINER_OF(sink, struct locks, sink);

	/* A recording has no moment at which all threads were seen. */
	if (!sample->duration_ns && locks->labeler.profile->origin.unit == UNIT_SAMPLES)
		wait_graph_add_sample(&locks->graph, sample);
}

static void add_event(struct sink *sink, const struct event *event)
{
	if (event->kind == EVENT_LOCK_WAIT && (event->flags & EVENT_IN_SNAPSHOT))
		wait_graph_add_wait(&CONTAINER_OF(sink, struct locks, sink)->graph, event);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct locks *locks = CONTAINER_OF(sink, struct locks, sink);

	if (!locks->graph.samples.len && !locks->graph.waits.len)
		return;
	if (locks->snapshot_count++)
		buf_format(&locks->out->buf, "\nSnapshot %" PRIu64 ":\n\n", locks->snapshot_count);
	wait_graph_write(&locks->graph, &locks->out->buf);
	output_drain(locks->out);
}

static int finish(struct report *report, struct error *err)
{
	struct locks *locks = CONTAINER_OF(report, struct locks, report);

	end_snapshot(&locks->sink, 0);
	if (!locks->snapshot_count)
		return error_set(err, ENODATA, "the input holds neither a snapshot nor lock waits");
	return 0;
}

static void destroy(struct report *report)
{
	struct locks *locks = CONTAINER_OF(report, struct locks, report);

	wait_graph_deinit(&locks->graph);
	labeler_deinit(&locks->labeler);
	free(locks);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct locks *locks = must_alloc(1, sizeof(*locks));

	*locks = (struct locks){
		.report = { &locks->sink, finish, destroy },
		.sink = { add, end_snapshot, add_event },
		.out = out,
		.labeler = { profile, options->style },
		.graph = { &locks->labeler, options->rules,
			   options->locks && options->locks->keeps_idle, options->show_tids },
	};
	return &locks->report;
}

const struct report_format locks_format = {
	.name = "locks",
	.default_style = FRAMES_LINE,
	.needs_thread_details = true,
	.needs_waits = true,
	.create = create,
};
