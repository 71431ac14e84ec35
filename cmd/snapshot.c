#include "cmd/snapshot.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "cmd/interrupt.h"
#include "cmd/messages.h"
#include "cmd/source.h"

static void add_dumper_names(struct buf *text)
{
	for (const struct dumper_kind *kind = dumper_kinds; kind->name; kind++)
		buf_format(text, "%s%s", kind == dumper_kinds ? "" : ", ", kind->name);
}

static int set_dumpers(void *field, const char *value, struct error *err)
{
	CLEANUP(buf_deinit) struct buf names = { 0 };
	struct dumper_order *order = field;
	struct slice rest = slice_of(value);

	add_dumper_names(&names);
	order->count = 0;
	do {
		struct slice name = slice_take_until(&rest, ',');
		const struct dumper_kind *kind = dumper_kind_named(name);

		if (!kind)
			return error_set(err, EINVAL, "unknown dumper '%.*s'; choose among %s",
					 SLICE_ARGS(name), buf_text(&names));
		if (order->count == MAX_DUMPERS)
			return error_set(err, EINVAL, "more than %d dumpers", MAX_DUMPERS);
		order->kinds[order->count++] = kind;
	} while (rest.len);
	return 0;
}

static int set_readnever(void *field, const char *value, struct error *err)
{
	return set_dumpers(field, "readnever", err);
}

int set_queries(void *field, const char *value, struct error *err)
{
	if (value && strcmp(value, "raw") != 0)
		return error_set(err, EINVAL, "unknown value '%s'; the only one is raw", value);
	*(enum query_mode *)field = value ? QUERIES_RAW : QUERIES_MASKED;
	return 0;
}

#define FIELD(name) offsetof(struct snapshot_settings, name)

static const struct option_spec specs[] = {
	{ "iterations", 'i', "N", set_positive, FIELD(iterations), "snapshots to take (1)" },
	{ "interval", 's', "SECONDS", set_duration, FIELD(interval_ns),
	  "pause between them (0.5)" },
	{ "dumper", 'd', "LIST", set_dumpers, FIELD(dumpers),
	  "how to read the threads, or several ways to try in order; the first is the default:",
	  add_dumper_names },
	{ "readnever", 0, NULL, set_readnever, FIELD(dumpers), "the same as -d readnever" },
	{ "no-stop", 0, NULL, set_flag, FIELD(no_stop),
	  "never stop a thread, whatever is lost by it" },
	{ "kernel", 0, NULL, set_flag, FIELD(kernel_frames),
	  "put the kernel's frames on top of sleeping threads" },
	{ "queries", 0, "[=raw]", set_queries, FIELD(queries),
	  "each database thread's connection and SQL; raw keeps the literals" },
	{ "goroutines", 0, NULL, set_flag, FIELD(goroutines),
	  "add the goroutines that are on no thread" },
	{ 0 },
};

const struct option_group snapshot_option_group = { .title = "Snapshots", .specs = specs };

struct snapshot_settings default_snapshot_settings(void)
{
	return (struct snapshot_settings){ .iterations = 1,
					   .interval_ns = 500 * NS_PER_MS,
					   .dumpers = { .kinds = { dumper_kinds }, .count = 1 } };
}

struct series {
	struct source source;
	const struct snapshot_settings *settings;
	const struct target_settings *target;
	struct dumper dumper;
	size_t dumper_index;
	uint32_t taken;
	int64_t next_ns, elapsed_ns;
	struct snapshot_cost cost;
};

static int check_no_stop(const struct snapshot_settings *settings, struct error *err)
{
	for (size_t i = 0; settings->no_stop && i < settings->dumpers.count; i++)
		if (settings->dumpers.kinds[i]->stops_every_thread)
			return error_set(err, EINVAL,
					 "--no-stop contradicts -d %s, which stops every thread",
					 settings->dumpers.kinds[i]->name);
	return 0;
}

/* Better now than after the target has been frozen for nothing. */
static int check_filter(const struct snapshot_settings *settings,
			const struct filter_options *filter, struct error *err)
{
	const struct dumper_kind *first = settings->dumpers.kinds[0];

	if (first->runs_gdb && (filter->states || filter->group_by == GROUP_STATE))
		return error_set(err, EINVAL, "%s cannot be used with -d %s, which sees no states",
				 filter->states ? "--state" : "--group-by state", first->name);
	return 0;
}

/* A dumper that has failed is not tried again. */
static int take_with_fallback(struct series *series, struct error *err)
{
	const struct dumper_order *order = &series->settings->dumpers;

	for (;;) {
		int rc = dumper_take(&series->dumper, &series->cost, err);

		if (rc == 0 || rc == -ESRCH || interrupt_arrived() ||
		    series->dumper_index + 1 == order->count)
			return rc;

		const struct dumper_kind *next = order->kinds[++series->dumper_index];

		say("%s failed: %s; falling back to %s", series->dumper.kind->name, err->message,
		    next->name);
		dumper_deinit(&series->dumper);
		series->dumper.kind = next;
	}
}

/* Not if the process is gone, is a kernel thread or may not be traced, nor if we lack the means. */
static bool gdb_may_help(int failure)
{
	return failure != -ESRCH && failure != -EINVAL && failure != -EPERM &&
	       !is_shortage(failure);
}

static enum watch_end explain_failure(const struct series *series, int rc, const struct error *err)
{
	if ((rc == -ESRCH || rc == -EINTR) && series->taken) {
		say("%s after %u of %u snapshots", err->message, series->taken,
		    series->settings->iterations);
		return WATCH_FINISHED;
	}
	fail(err);
	if (gdb_may_help(rc) && !series->dumper.kind->runs_gdb && !series->settings->no_stop)
		say("-d gdb or -d readnever may get further, but they freeze the process while gdb runs");
	return WATCH_FAILED;
}

static enum watch_end take_next(struct source *source)
{
	struct series *series = CONTAINER_OF(source, struct series, source);
	const struct snapshot_settings *settings = series->settings;
	struct error err;

	if (monotonic_ns() < series->next_ns)
		return WATCH_GOES_ON;
	if (series->taken &&
	    (series->target->all || series->target->cgroup || source->watch->pids.list.len > 1))
		target_find(series->target, &source->watch->pids);

	int rc = take_with_fallback(series, &err);

	if (rc < 0)
		return explain_failure(series, rc, &err);
	series->elapsed_ns = watch_elapsed_ns(source->watch);
	if (++series->taken == settings->iterations)
		return WATCH_FINISHED;
	if (source->pipeline->format->suggests_brief || !isatty(STDOUT_FILENO))
		notice_progress(&stderr_notices, "%u of %u snapshots; Ctrl-C prints what there is",
				series->taken, settings->iterations);
	series->next_ns = monotonic_ns() + MIN(settings->interval_ns, NO_DEADLINE / 2);
	return WATCH_GOES_ON;
}

static int64_t next_time(struct source *source)
{
	return CONTAINER_OF(source, struct series, source)->next_ns;
}

static void describe(struct source *source, struct buf *line)
{
	const struct series *series = CONTAINER_OF(source, struct series, source);
	const struct sample_counts *counts = &source->pipeline->received;
	const struct stop_cost *stops = &series->cost.stops;

	buf_format(line, "%" PRIu64 " thread%s in %s; %" PRIu64 " stopped", counts->samples,
		   plural(counts->samples), duration_format(series->cost.reading_ns).text,
		   stops->stopped);
	if (stops->stopped)
		buf_format(line, ", longest %s", duration_format(stops->longest_ns).text);
	buf_format(line, "; %" PRIu64 " truncated", counts->truncated);
	if (counts->unread)
		buf_format(line, "; %" PRIu64 " unread", counts->unread);
	if (series->settings->iterations > 1)
		buf_format(line, "; %u snapshot%s over %s", series->taken, plural(series->taken),
			   duration_format(series->elapsed_ns).text);
	if (source->pipeline->format->suggests_brief && isatty(STDOUT_FILENO))
		buf_add_text(line, "; -f brief fits this on one screen");
}

static int open_series(struct source *source)
{
	struct series *series = CONTAINER_OF(source, struct series, source);
	const struct snapshot_settings *settings = series->settings;

	source->watch->outlasts_target = true;
	series->dumper.pids = &source->watch->pids;
	series->dumper.pipeline = source->pipeline;
	profile_set_live_origin(&source->pipeline->profile);
	source->pipeline->profile.origin.unit = UNIT_SAMPLES;
	if (settings->kernel_frames && settings->dumpers.kinds[0]->stops_every_thread)
		say("no kernel frames: -d %s wakes every thread", settings->dumpers.kinds[0]->name);
	else if (settings->kernel_frames)
		can_read_kernel_frames();
	if (settings->queries && settings->dumpers.kinds[0]->runs_gdb)
		say("no queries: -d %s cannot read them", settings->dumpers.kinds[0]->name);
	if (settings->goroutines && settings->dumpers.kinds[0]->runs_gdb)
		say("no goroutines: -d %s cannot read them", settings->dumpers.kinds[0]->name);
	return EXIT_DONE;
}

static void close_series(struct source *source)
{
	dumper_deinit(&CONTAINER_OF(source, struct series, source)->dumper);
}

int snapshot_run(const struct snapshot_settings *settings, const struct target_settings *target,
		 const struct unwinder_options *unwinder_options,
		 const struct pipeline_settings *pipeline_settings)
{
	struct series series = {
		.source = { .open = open_series,
			    .step = take_next,
			    .deadline = next_time,
			    .close = close_series,
			    .describe = describe },
		.settings = settings,
		.target = target,
		.dumper = { .kind = settings->dumpers.kinds[0],
			    .unwinder_options = unwinder_options,
			    .no_stop = settings->no_stop,
			    .kernel_frames = settings->kernel_frames,
			    .goroutines = settings->goroutines,
			    .query_mode = settings->queries },
	};
	struct error err;

	if (check_no_stop(settings, &err) < 0 ||
	    (!settings->queries && pipeline_check_without_queries(pipeline_settings, &err) < 0) ||
	    check_filter(settings, &pipeline_settings->filter, &err) < 0)
		return fail_usage(&err);
	return report_sources((struct source *[]){ &series.source, NULL },
			      &(struct watch_settings){ .target = *target }, NULL,
			      pipeline_settings);
}
