/* The default report. Samples may come long before the first span, so both are prepared. */
#include "summarize/report/spans.h"

struct choice {
	struct report report;
	struct sink sink;
	struct report *summary, *spans;
	bool has_samples;
};

static void add(struct sink *sink, const struct sample *sample)
{
	CONTAINER_OF(sink, struct choice, sink)->has_samples = true;
}

static int finish(struct report *report, struct error *err)
{
	struct choice *choice = CONTAINER_OF(report, struct choice, report);
	struct report *chosen = choice->has_samples && !spans_report_has_content(choice->spans)
					? choice->summary
					: choice->spans;

	return chosen->finish(chosen, err);
}

static void destroy(struct report *report)
{
	struct choice *choice = CONTAINER_OF(report, struct choice, report);

	choice->summary->destroy(choice->summary);
	choice->spans->destroy(choice->spans);
	free(choice);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct choice *choice = must_alloc(1, sizeof(*choice));

	*choice = (struct choice){
		.report = { .sink = &choice->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add },
		.summary = report_format_named("summary")->create(profile, options, out),
		.spans = spans_format.create(profile, options, out),
	};
	choice->sink.next = choice->summary->sink;
	choice->summary->sink->next = choice->spans->sink;
	return &choice->report;
}

const struct report_format summary_or_spans_format = {
	.name = "summary",
	.default_style = FRAMES_LINE,
	.shows_spans = true,
	.create = create,
};
