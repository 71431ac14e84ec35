/* Spans, instants, counters, flows, locks and losses, as Trace Events. */
#include <inttypes.h>

#include "base/json.h"
#include "summarize/report/perfetto_tracks.h"

/* A JavaScript reader would round a larger number. */
#define MAX_EXACT_NUMBER (INT64_C(1) << 53)

static const char *const default_categories[] = {
	[EVENT_SPAN] = "span",	    [EVENT_INSTANT] = "instant", [EVENT_COUNTER] = "counter",
	[EVENT_FLOW] = "flow",	    [EVENT_ON_CPU] = "cpu",	 [EVENT_LOSS] = "loss",
	[EVENT_LOCK_WAIT] = "lock", [EVENT_LOCK_HOLD] = "lock",
};

static const struct {
	enum event_flag flag;
	const char *name;
} flag_names[] = {
	{ EVENT_OPEN_START, "began_earlier" }, { EVENT_OPEN_END, "unfinished" },
	{ EVENT_UNWOUND, "unwound" },	       { EVENT_DEADLOCK, "deadlock" },
	{ EVENT_DROPPED, "dropped" },
};

static struct slice text_of(const struct trace_writer *w, string_id id)
{
	return profile_string(w->labeler.profile, id);
}

static bool is_lock(const struct event *event)
{
	return event->kind == EVENT_LOCK_WAIT || event->kind == EVENT_LOCK_HOLD;
}

static bool is_between_cores(const struct event *event)
{
	return event->kind == EVENT_FLOW && event->at.cpu_plus_one && event->peer.cpu_plus_one;
}

static void add_name(struct trace_writer *w, const struct event *event, const char *verb)
{
	CLEANUP(buf_deinit) struct buf name = { 0 };

	if (event->kind == EVENT_ON_CPU) {
		trace_add_thread_name(w, event->at.thread);
		return;
	}
	buf_add_text(&name, verb);
	if (event->kind == EVENT_LOSS)
		buf_format(&name, "lost %" PRId64 " ", event->value);
	buf_add_slice(&name, text_of(w, event->name));
	if (is_lock(event) && !event->name)
		buf_format(&name, "0x%" PRIx64, event->id);
	json_add_string(&w->out->buf, buf_slice(&name));
}

static void begin(struct trace_writer *w, char phase, struct track track, int64_t time_ns,
		  const struct event *event, const char *verb)
{
	trace_begin(w, phase, track, time_ns);
	add_name(w, event, verb);
	trace_add_text(w, "cat",
		       event->category ? text_of(w, event->category)
				       : slice_of(default_categories[event->kind]));
}

static void add_arg_name(struct buf *out, struct slice name)
{
	if (out->data[out->len - 1] != '{')
		buf_add_char(out, ',');
	json_add_string(out, name);
	buf_add_char(out, ':');
}

static void add_field(struct trace_writer *w, const struct event_field *field)
{
	struct buf *out = &w->out->buf;

	add_arg_name(out, text_of(w, field->name));
	if (field->type == FIELD_TEXT)
		json_add_string(out, text_of(w, field->value));
	else if (field->type == FIELD_HEX)
		buf_format(out, "\"0x%" PRIx64 "\"", field->value);
	else if (field->value > MAX_EXACT_NUMBER || field->value < -MAX_EXACT_NUMBER)
		buf_format(out, "\"%" PRId64 "\"", field->value);
	else
		buf_format(out, "%" PRId64, field->value);
}

/* Starts an argument of ours, unless a field has that name. */
static bool own_arg(struct trace_writer *w, const struct event *event, const char *name)
{
	for (size_t i = 0; i < event->field_count; i++)
		if (slice_is(text_of(w, event->fields[i].name), name))
			return false;
	add_arg_name(&w->out->buf, slice_of(name));
	return true;
}

static void add_stack(struct trace_writer *w, stack_id stack)
{
	struct labels labels = stack_labels(&w->labeler, stack);

	buf_add_char(&w->out->buf, '[');
	for (size_t i = 0; i < labels.len; i++) {
		if (i)
			buf_add_char(&w->out->buf, ',');
		json_add_string(&w->out->buf, text_of(w, labels.items[i]));
	}
	buf_add_char(&w->out->buf, ']');
}

static void end_with_args(struct trace_writer *w, const struct event *event,
			  const struct event_place *place, bool on_core)
{
	struct buf *out = &w->out->buf;

	buf_add_text(out, ",\"args\":{");
	for (size_t i = 0; i < event->field_count; i++)
		add_field(w, &event->fields[i]);
	for (size_t i = 0; i < ARRAY_LEN(flag_names); i++)
		if ((event->flags & flag_names[i].flag) && own_arg(w, event, flag_names[i].name))
			buf_add_text(out, "true");
	if (event->count > 1 && own_arg(w, event, "count"))
		buf_format(out, "%" PRIu64, event->count);
	if (event->count > 1 && event->duration_ns && own_arg(w, event, "total_ns"))
		buf_format(out, "%" PRId64, event->duration_ns);
	if (event->kind == EVENT_LOSS && own_arg(w, event, "lost"))
		buf_format(out, "%" PRId64, event->value);
	if (is_lock(event) && own_arg(w, event, "lock"))
		buf_format(out, "\"0x%" PRIx64 "\"", event->id);
	if (event->kind == EVENT_LOCK_WAIT && event->peer.thread && own_arg(w, event, "holder"))
		trace_add_thread_name(w, event->peer.thread);
	if (on_core && event->kind == EVENT_SPAN && place->thread && own_arg(w, event, "thread"))
		trace_add_thread_name(w, place->thread);
	if (place->stack_plus_one && own_arg(w, event, "stack"))
		add_stack(w, place->stack_plus_one - 1);
	buf_add_char(out, '}');
	trace_end(w);
}

static struct track track_of(struct trace_writer *w, thread_id thread)
{
	return first_track(w, thread_tracks(w, thread, ROLE_MAIN));
}

static void write_instant(struct trace_writer *w, const struct event *event, const char *verb)
{
	bool is_global = !event->at.thread;

	begin(w, 'i', track_of(w, event->at.thread), event->at.time_ns, event, verb);
	trace_add_text(w, "s", slice_of(is_global ? "g" : "t"));
	end_with_args(w, event, &event->at, false);
}

static void write_slice(struct trace_writer *w, struct track_group *group,
			const struct event *event, const char *verb, bool on_core)
{
	int64_t start_ns = event->at.time_ns;

	begin(w, 'X', fitting_track(w, group, start_ns, start_ns + event->duration_ns), start_ns,
	      event, verb);
	trace_add_time(w, "dur", event->duration_ns);
	end_with_args(w, event, &event->at, on_core);
}

/* Many events in one did not last their total from their start, so that is not drawn. */
static void write_on_thread(struct trace_writer *w, const struct event *event, const char *verb)
{
	if (event->count > 1)
		write_instant(w, event, verb);
	else
		write_slice(w, thread_tracks(w, event->at.thread, ROLE_MAIN), event, verb, false);
}

static void write_on_core(struct trace_writer *w, const struct event *event, enum track_role role)
{
	if (event->at.cpu_plus_one && event->count <= 1)
		write_slice(w, core_tracks(w, event->at.cpu_plus_one - 1, role), event, "", true);
}

/*
 * Perfetto binds the end of an arrow to the slice around it, and Chromium to an event of the same
 * time and category. An empty slice serves both, and nests anywhere.
 */
static void write_arrow_end(struct trace_writer *w, char phase, const struct event *event,
			    const struct event_place *place, const char *verb)
{
	struct track track =
		is_between_cores(event)
			? first_track(w, core_tracks(w, place->cpu_plus_one - 1, w->span_role))
			: track_of(w, place->thread);

	begin(w, 'X', track, place->time_ns, event, verb);
	trace_add_time(w, "dur", 0);
	end_with_args(w, event, place, false);
	begin(w, phase, track, place->time_ns, event, "");
	buf_format(&w->out->buf, ",\"id\":%" PRIu64 "%s", w->flow_count,
		   phase == 'f' ? ",\"bp\":\"e\"" : "");
	trace_end(w);
}

static void write_arrow(struct trace_writer *w, const struct event *event, struct event_place from,
			struct event_place to)
{
	/* Viewers drop an arrow that does not lead forward. */
	to.time_ns = MAX(to.time_ns, from.time_ns + 1);
	w->flow_count++;
	write_arrow_end(w, 's', event, &from, is_lock(event) ? "release " : "");
	write_arrow_end(w, 'f', event, &to, is_lock(event) ? "wake " : "");
}

static void write_flow(struct trace_writer *w, const struct event *event)
{
	struct event_place to = event->peer;

	if (!to.time_ns && to.thread)
		to.time_ns = event->at.time_ns + event->duration_ns;
	if (!to.time_ns || (event->flags & EVENT_DROPPED))
		write_instant(w, event, "");
	else
		write_arrow(w, event, event->at, to);
}

static void write_lock_wait(struct trace_writer *w, const struct event *event)
{
	struct event_place release = event->peer;
	struct event_place wake = { .time_ns = event->at.time_ns + event->duration_ns,
				    .thread = event->at.thread };

	write_on_thread(w, event, "wait ");
	if (!release.thread || event->count > 1 ||
	    (event->flags & (EVENT_OPEN_END | EVENT_DEADLOCK)))
		return;
	if (!release.time_ns)
		release.time_ns = wake.time_ns;
	write_arrow(w, event, release, wake);
}

static void write_counter(struct trace_writer *w, const struct event *event)
{
	begin(w, 'C', track_of(w, event->at.thread), event->at.time_ns, event, "");
	buf_format(&w->out->buf, ",\"args\":{\"value\":%" PRId64 "}", event->value);
	trace_end(w);
}

void trace_write_event(struct trace_writer *w, const struct event *event)
{
	switch (event->kind) {
	case EVENT_SPAN:
		write_on_thread(w, event, "");
		write_on_core(w, event, w->span_role);
		break;
	case EVENT_INSTANT:
	case EVENT_LOSS:
		write_instant(w, event, "");
		break;
	case EVENT_COUNTER:
		write_counter(w, event);
		break;
	case EVENT_FLOW:
		write_flow(w, event);
		break;
	case EVENT_ON_CPU:
		write_on_core(w, event, ROLE_MAIN);
		break;
	case EVENT_LOCK_WAIT:
		write_lock_wait(w, event);
		break;
	case EVENT_LOCK_HOLD:
		write_on_thread(w, event, "hold ");
		break;
	case EVENT_FACT:
		break;
	}
}
