#include "cmd/source.h"

#include "base/clock.h"
#include "cmd/messages.h"

#define PROGRESS_INTERVAL_NS NS_PER_S

static const char *describe(struct source *source, struct buf *line)
{
	source->describe(source, line);
	return buf_text(line);
}

static void step_until_over(struct source *const *sources, size_t count, struct watch *watch)
{
	AUTO_FREE struct pollfd *fds = must_alloc(count + 1, sizeof(*fds));
	int64_t shown_ns = watch->start_ns, deadline_ns;

	do {
		deadline_ns = NO_DEADLINE;
		for (size_t i = count; i-- > 0 && watch->end == WATCH_GOES_ON;) {
			sources[i]->poll.revents = fds[i].revents;
			watch->end = sources[i]->step(sources[i]);
		}
		for (size_t i = 0; i < count; i++) {
			fds[i] = sources[i]->poll.events ? sources[i]->poll
							 : (struct pollfd){ .fd = -1 };
			if (sources[i]->deadline)
				deadline_ns = MIN(deadline_ns, sources[i]->deadline(sources[i]));
		}
		if (sources[0]->shows_progress &&
		    monotonic_ns() - shown_ns >= PROGRESS_INTERVAL_NS) {
			CLEANUP(buf_deinit) struct buf line = { 0 };

			shown_ns = monotonic_ns();
			notice_progress(&stderr_notices, "%s", describe(sources[0], &line));
		}
		if (sources[0]->pipeline && patterns_have_failed())
			watch->end = WATCH_FAILED;
	} while (watch->end == WATCH_GOES_ON && watch_wait(watch, fds, count, deadline_ns));
}

int run_sources(struct source *const *sources, struct watch *watch)
{
	int status = EXIT_DONE;
	size_t count = 0;
	struct error err;

	for (; status == EXIT_DONE && sources[count]; count++) {
		sources[count]->watch = watch;
		if (sources[count]->open)
			status = sources[count]->open(sources[count]);
	}
	if (status == EXIT_DONE && watch_start(watch, &err) < 0)
		status = fail(&err);
	if (status == EXIT_DONE && count)
		step_until_over(sources, count, watch);
	watch->end_ns = MIN(watch->end_ns, monotonic_ns());
	for (size_t i = 0; i < count; i++)
		if (sources[i]->close)
			sources[i]->close(sources[i]);
	if (watch->end == WATCH_TARGET_EXITED && !watch->child.process.pid)
		say("the process%s exited", watch->pids.list.len == 1 ? " has" : "es have");
	return watch->end == WATCH_FAILED ? EXIT_FAILED : status;
}

int report_sources(struct source *const *sources, const struct watch_settings *watch_settings,
		   const struct arguments *arguments, const struct pipeline_settings *settings)
{
	CLEANUP(buf_deinit) struct buf line = { 0 };
	struct source *first = sources[0];
	struct pipeline pipeline;
	struct watch watch;
	struct error err;

	if (pipeline_open(&pipeline, settings, &err) < 0)
		return fail(&err);
	pipeline.report_options.live_time_ns = wall_clock_ns();
	first->pipeline = &pipeline;
	for (struct source *const *source = sources + 1; *source; source++)
		(*source)->pipeline = &pipeline;

	bool failed = watch_open(&watch, watch_settings, arguments) != EXIT_DONE ||
		      run_sources(sources, &watch) != EXIT_DONE;
	bool has_result = pipeline.received.samples || pipeline.received.events;

	if (!failed && !has_result && first->explain_no_result) {
		first->explain_no_result(first);
		failed = true;
	}
	watch_close(&watch);

	int status = pipeline_finish(&pipeline, failed);

	if (first->describe && (has_result || !failed))
		say_status("%s", describe(first, &line));
	return watch_settings->passes_exit_status && watch.child.exit_status
		       ? watch.child.exit_status
		       : status;
}
