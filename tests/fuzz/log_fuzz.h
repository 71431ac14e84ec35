/* Gives any bytes to one format of event logs, and its events to every report that takes them. */
#pragma once

#include "samples/import/logs/logs.h"
#include "summarize/report/report.h"
#include "summarize/spans/span_stacks.h"
#include "tests/fuzz/fuzz.h"

struct log_checker {
	struct sink sink;
	struct profile profile;
	struct report *reports[2];
	struct span_stacks stacks;
	size_t event_count;
};

static inline void check_span_stack(struct sink *sink, const struct sample *sample)
{
	struct log_checker *c = CONTAINER_OF(sink, struct log_checker, sink);

	FUZZ_CHECK(sample->weight && sample->duration_ns >= 0);
	FUZZ_CHECK(profile_stack(&c->profile, sample->stack).depth);
}

static inline void check_log_event(struct sink *sink, const struct event *event)
{
	struct log_checker *c = CONTAINER_OF(sink, struct log_checker, sink);
	uint32_t string_count = interner_count(&c->profile.strings);

	FUZZ_CHECK(event->name < string_count && event->category < string_count);
	FUZZ_CHECK(MAX(event->at.thread, event->peer.thread) < interner_count(&c->profile.threads));
	FUZZ_CHECK(event->at.time_ns >= 0 && event->duration_ns >= 0 && event->value >= 0);
	FUZZ_CHECK(!event->peer.time_ns ||
		   event->peer.time_ns == event->at.time_ns + event->duration_ns);
	for (const struct event_field *f = event->fields;
	     f && f < event->fields + event->field_count; f++)
		FUZZ_CHECK(f->type != FIELD_TEXT || (uint64_t)f->value < string_count);
	for (size_t i = 0; i < ARRAY_LEN(c->reports); i++)
		sink_add_event(c->reports[i]->sink, event);
	span_stacks_add(&c->stacks, event);
	c->event_count++;
}

static inline int fuzz_log(const struct format *format, const uint8_t *data, size_t size)
{
	struct log_checker c = { { .add = check_span_stack, .add_event = check_log_event } };
	const struct report_options options = { FRAMES_FUNCTION };
	CLEANUP(input_deinit) struct input input;
	struct import import = { &c.profile, &c.sink };
	struct reader reader = { &import, "input", { &input, .keeps_stamps = true } };
	struct error err = { "" };
	struct output out;

	profile_init(&c.profile);
	output_open_memory(&out);
	c.reports[0] = report_format_named("spans")->create(&c.profile, &options, &out);
	c.reports[1] = report_format_named("perfetto")->create(&c.profile, &options, &out);
	input_init_memory(&input, fuzz_bytes(data, size));
	FUZZ_CHECK(format->read(&reader, &err) < 0 ? err.message[0] != '\0' : c.event_count > 0);
	FUZZ_CHECK(span_stacks_drain(&c.stacks, &c.profile, &c.sink, &err) == 0);
	for (size_t i = 0; i < ARRAY_LEN(c.reports); i++) {
		c.reports[i]->finish(c.reports[i], &err);
		c.reports[i]->destroy(c.reports[i]);
	}
	FUZZ_CHECK(!strchr(buf_text(&out.buf), '\033'));
	output_abandon(&out);
	lines_deinit(&reader.lines);
	profile_deinit(&c.profile);
	return 0;
}
