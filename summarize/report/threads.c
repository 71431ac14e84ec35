/* `-f threads`: each thread's stack as gdb-style text. */
#include "samples/thread_text.h"
#include "summarize/report/report.h"

struct threads_report {
	struct report report;
	struct thread_text *writer;
};

static void destroy(struct report *report)
{
	struct threads_report *threads = CONTAINER_OF(report, struct threads_report, report);

	thread_text_destroy(threads->writer);
	free(threads);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct threads_report *threads = must_alloc(1, sizeof(*threads));

	threads->writer = thread_text_create(profile, options->style, out);
	threads->report =
		(struct report){ .sink = thread_text_sink(threads->writer), .destroy = destroy };
	return &threads->report;
}

const struct report_format threads_format = {
	.name = "threads",
	.default_style = FRAMES_LINE,
	.needs_thread_details = true,
	.create = create,
};
