/* A sink that writes every field as text without ids, so that two profiles can be compared. */
#pragma once

#include <inttypes.h>

#include "base/json.h"
#include "samples/sample.h"

struct sample_dump {
	struct sink sink;
	struct profile profile;
	struct buf text; /* a line for each sample, snapshot end and event */
};

static inline void dump_string(struct sample_dump *d, const char *key, string_id id)
{
	if (!id)
		return;
	buf_format(&d->text, " %s=", key);
	json_add_string(&d->text, profile_string(&d->profile, id));
}

static inline void dump_number(struct sample_dump *d, const char *key, uint64_t value)
{
	if (value)
		buf_format(&d->text, " %s=%" PRId64, key, (int64_t)value);
}

#define DUMP_STRING(d, owner, field) dump_string(d, #field, (owner)->field)
#define DUMP_NUMBER(d, owner, field) dump_number(d, #field, (owner)->field)

static inline void dump_start(struct sample_dump *d, const char *word)
{
	const struct origin *origin = &d->profile.origin;

	buf_add_text(&d->text, word);
	DUMP_STRING(d, origin, host);
	DUMP_STRING(d, origin, command);
	DUMP_NUMBER(d, origin, unit);
	DUMP_NUMBER(d, origin, time_base);
	DUMP_NUMBER(d, origin, period_ns);
}

static inline void dump_frame(struct sample_dump *d, const struct frame *frame)
{
	const struct module *module = profile_module(&d->profile, frame->module);

	buf_add_text(&d->text, " (frame");
	DUMP_STRING(d, frame, name);
	DUMP_STRING(d, frame, signature);
	DUMP_STRING(d, frame, file);
	DUMP_NUMBER(d, frame, line);
	DUMP_NUMBER(d, frame, column);
	DUMP_NUMBER(d, frame, flags);
	DUMP_NUMBER(d, frame, addr);
	DUMP_NUMBER(d, frame, function_start);
	DUMP_STRING(d, module, path);
	DUMP_STRING(d, module, build_id);
	dump_number(d, "module_flags", module->flags);
	DUMP_NUMBER(d, module, start);
	DUMP_NUMBER(d, module, end);
	DUMP_NUMBER(d, module, file_off);
	DUMP_NUMBER(d, module, bias);
	buf_add_char(&d->text, ')');
}

static inline void dump_place(struct sample_dump *d, const char *word,
			      const struct event_place *place)
{
	const struct thread *thread = profile_thread(&d->profile, place->thread);

	buf_format(&d->text, " (%s", word);
	DUMP_NUMBER(d, place, time_ns);
	DUMP_NUMBER(d, place, cpu_plus_one);
	DUMP_NUMBER(d, thread, pid);
	DUMP_NUMBER(d, thread, tid);
	DUMP_STRING(d, thread, name);
	DUMP_STRING(d, thread, process_name);
	DUMP_NUMBER(d, thread, goroutine);
	if (place->stack_plus_one) {
		struct stack stack = profile_stack(&d->profile, place->stack_plus_one - 1);

		buf_format(&d->text, " end=%d", stack.end);
		DUMP_STRING(d, &stack, reason);
		for (uint32_t i = 0; i < stack.depth; i++)
			dump_frame(d, profile_frame(&d->profile, stack.frames[i]));
	}
	buf_add_char(&d->text, ')');
}

static inline void dump_sample(struct sink *sink, const struct sample *sample)
{
	struct sample_dump *d = CONTAINER_OF(sink, struct sample_dump, sink);

	dump_start(d, "sample");
	DUMP_NUMBER(d, sample, weight);
	DUMP_NUMBER(d, sample, state);
	DUMP_NUMBER(d, sample, method);
	DUMP_STRING(d, sample, syscall);
	DUMP_NUMBER(d, sample, flags);
	DUMP_STRING(d, sample, query);
	DUMP_NUMBER(d, sample, duration_ns);
	DUMP_NUMBER(d, sample, asleep_ns);
	DUMP_NUMBER(d, sample, connection_id);
	DUMP_STRING(d, sample, wait_event);
	dump_place(d, "at",
		   &(struct event_place){ sample->time_ns, sample->thread, sample->cpu_plus_one,
					  sample->stack + 1 });
	buf_add_char(&d->text, '\n');
}

static inline void dump_snapshot_end(struct sink *sink, int64_t time_ns)
{
	struct sample_dump *d = CONTAINER_OF(sink, struct sample_dump, sink);

	dump_start(d, "snapshot");
	dump_number(d, "time_ns", time_ns);
	buf_add_char(&d->text, '\n');
}

static inline void dump_event(struct sink *sink, const struct event *event)
{
	struct sample_dump *d = CONTAINER_OF(sink, struct sample_dump, sink);

	dump_start(d, "event");
	DUMP_NUMBER(d, event, kind);
	DUMP_NUMBER(d, event, flags);
	DUMP_STRING(d, event, name);
	DUMP_STRING(d, event, category);
	DUMP_NUMBER(d, event, duration_ns);
	DUMP_NUMBER(d, event, count);
	DUMP_NUMBER(d, event, id);
	DUMP_NUMBER(d, event, value);
	dump_place(d, "at", &event->at);
	dump_place(d, "peer", &event->peer);
	for (size_t i = 0; i < event->field_count; i++) {
		const struct event_field *field = &event->fields[i];

		dump_string(d, "field", field->name);
		buf_format(&d->text, " type=%d", field->type);
		if (field->type == FIELD_TEXT)
			DUMP_STRING(d, field, value);
		else
			DUMP_NUMBER(d, field, value);
	}
	buf_add_char(&d->text, '\n');
}

static inline void sample_dump_init(struct sample_dump *d)
{
	*d = (struct sample_dump){ .sink = { dump_sample, dump_snapshot_end, dump_event } };
	profile_init(&d->profile);
}

static inline void sample_dump_deinit(struct sample_dump *d)
{
	profile_deinit(&d->profile);
	buf_deinit(&d->text);
}
