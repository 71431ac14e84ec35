/* The report of `stackpmp locks`: who waits, and who makes them wait. */
#include <inttypes.h>

#include "summarize/locks/ledger.h"
#include "summarize/locks/wait_graph.h"
#include "summarize/report/report.h"
#include "summarize/why/verdict_screen.h"

struct locks {
	struct report report;
	struct sink sink;
	struct output *out;
	struct labeler labeler;
	struct wait_graph graph;    /* the C library's locks */
	struct diagnosis diagnosis; /* all other waits */
	uint64_t snapshot_count;
	struct ledger waits, holds;
	struct wait_graph deadlocks; /* that a watch found at its end */
	struct map lost_by_name;
};

static void add(struct sink *sink, const struct sample *sample)
{
	struct locks *locks = CONTAINER_OF(sink, struct locks, sink);

	/* A recording has no moment at which all threads were seen. */
	if (!sample->duration_ns && locks->labeler.profile->origin.unit == UNIT_SAMPLES)
		wait_graph_add_sample(&locks->graph, sample);
	parties_add_sample(&locks->diagnosis.parties, sample);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct locks *locks = CONTAINER_OF(sink, struct locks, sink);

	if (event->kind == EVENT_LOCK_WAIT && (event->flags & EVENT_IN_SNAPSHOT))
		wait_graph_add_wait(&locks->graph, event);
	else if (event->kind == EVENT_LOCK_WAIT && (event->flags & EVENT_DEADLOCK))
		wait_graph_add_wait(&locks->deadlocks, event);
	parties_add_event(&locks->diagnosis.parties, event);
	if (event->kind == EVENT_LOSS && event->value > 0)
		*map_slot(&locks->lost_by_name, event->name) += event->value;
	ledger_add(&locks->waits, event);
	ledger_add(&locks->holds, event);
}

static bool is_of_c_library(const struct profile *p, const struct wait *wait)
{
	return wait_class_of(p, wait) <= WAIT_CLASS_THREAD;
}

/* A session that waits for a row is also on a condition variable, which says nothing more. */
static bool is_for_graph(const struct parties *parties, const struct event *event)
{
	struct wait wait = fact_of_event(parties->profile, event).wait;
	const struct party_node *node = parties_find(parties, &wait.waiter);

	if (!is_of_c_library(parties->profile, &wait))
		return false;
	if (node && node->sample && (node->sample->flags & SAMPLE_ON_CHAIN))
		return false;
	return !node || !node_is_stalled(node) ||
	       (node->wait && is_of_c_library(parties->profile, node->wait));
}

static bool has_other_waits(const struct profile *p, const struct stall *stall)
{
	VEC_FOR_EACH (node, &stall->nodes.list)
		if ((*node)->cause || ((*node)->wait && !is_of_c_library(p, (*node)->wait)))
			return true;
	return false;
}

static void write_snapshot(struct locks *locks)
{
	CLEANUP(screen_deinit) struct screen screen = { .columns = screen_columns(locks->out->fd) };
	struct diagnosis *diagnosis = &locks->diagnosis;
	struct wait_graph *graph = &locks->graph;
	const struct chain_screen chains = { .parties = &diagnosis->parties,
					     .labeler = &locks->labeler,
					     .screen = &screen,
					     .shows_all = graph->shows_tids };
	struct buf *out = &locks->out->buf;
	size_t kept = 0;

	diagnose(diagnosis);
	for (size_t i = 0; i < diagnosis->stalls.list.len; i++) {
		if ((diagnosis->stalls.are_for_work && !graph->keeps_idle) ||
		    !has_other_waits(locks->labeler.profile, diagnosis->stalls.list.items[i]))
			continue;
		add_stall_with_advice(&chains, diagnosis, i);
		screen_end_line(&screen, "");
	}
	buf_add_slice(out, buf_slice(&screen.text));
	VEC_FOR_EACH (wait, &graph->waits)
		if (is_for_graph(&diagnosis->parties, wait))
			graph->waits.items[kept++] = *wait;
	graph->waits.len = kept;
	graph->follows_other_waits = screen.lines;
	wait_graph_write(graph, out);
	screen_clear(&screen);
	add_paragraphs(&screen, &diagnosis->gaps);
	buf_add_slice(out, buf_slice(&screen.text));
	diagnosis_clear(diagnosis);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct locks *locks = CONTAINER_OF(sink, struct locks, sink);

	if (!locks->graph.samples.len && !locks->graph.waits.len) {
		diagnosis_clear(&locks->diagnosis);
		return;
	}
	if (locks->snapshot_count++)
		buf_format(&locks->out->buf, "\nSnapshot %" PRIu64 ":\n\n", locks->snapshot_count);
	write_snapshot(locks);
	output_drain(locks->out);
}

static void write_losses(const struct locks *locks, struct buf *out)
{
	for (size_t i = 0; i < locks->lost_by_name.slot_count; i++) {
		const struct map_slot *loss = &locks->lost_by_name.slots[i];

		if (!loss->used)
			continue;
		buf_format(out, "\nLost: %" PRIu64 " ", loss->value);
		buf_add_printable(out, profile_string(locks->labeler.profile, loss->key));
		buf_add_text(out, ".\n");
	}
}

static int finish(struct report *report, struct error *err)
{
	struct locks *locks = CONTAINER_OF(report, struct locks, report);
	struct ledger *ledgers[] = { &locks->waits, &locks->holds };
	struct buf *out = &locks->out->buf;

	end_snapshot(&locks->sink, 0);

	size_t parts = locks->snapshot_count;

	if (locks->deadlocks.waits.len) {
		buf_add_text(out, parts++ ? "\n" : "");
		wait_graph_write(&locks->deadlocks, out);
	}
	for (size_t i = 0; i < ARRAY_LEN(ledgers); i++) {
		if (!ledgers[i]->is_used)
			continue;
		buf_add_text(out, parts++ ? "\n" : "");
		ledger_write(ledgers[i], out);
	}
	if (!parts)
		return error_set(err, ENODATA, "the input holds neither a snapshot nor lock waits");
	write_losses(locks, out);
	return 0;
}

static void destroy(struct report *report)
{
	struct locks *locks = CONTAINER_OF(report, struct locks, report);

	wait_graph_deinit(&locks->graph);
	diagnosis_clear(&locks->diagnosis);
	wait_graph_deinit(&locks->deadlocks);
	ledger_deinit(&locks->waits);
	ledger_deinit(&locks->holds);
	map_deinit(&locks->lost_by_name);
	labeler_deinit(&locks->labeler);
	free(locks);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	static const struct lock_options defaults;
	const struct lock_options *view = options->locks ? options->locks : &defaults;
	struct locks *locks = must_alloc(1, sizeof(*locks));

	*locks = (struct locks){
		.report = { &locks->sink, finish, destroy },
		.sink = { add, end_snapshot, add_event },
		.out = out,
		.diagnosis.parties = { .profile = profile, .rules = options->rules },
		.labeler = { profile, options->style },
		.graph = { &locks->labeler, options->rules, view->keeps_idle, options->show_tids },
		.deadlocks = { &locks->labeler, options->rules },
		.waits = { EVENT_LOCK_WAIT, &locks->labeler, options->rules, view },
		.holds = { EVENT_LOCK_HOLD, &locks->labeler, options->rules, view },
	};
	return &locks->report;
}

const struct report_format locks_format = {
	.name = "locks",
	.default_style = FRAMES_LINE,
	.needs_thread_details = true,
	.needs_waits = true,
	.shows_lock_times = true,
	.create = create,
};
