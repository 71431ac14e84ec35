/*
 * `-f perfetto`: a timeline in Trace Event JSON. Samples and events pass through a queue that sorts
 * them, because only in order can slices be joined and kept from crossing, and because times must
 * count from the earliest: as a double, microseconds since 1970 have no room for nanoseconds.
 */
#include "base/json.h"
#include "base/time_queue.h"
#include "summarize/report/perfetto_tracks.h"
#include "summarize/report/report.h"
#include "summarize/sample_times.h"

/* What is queued: one of these, then a sample, or an event and its fields. */
enum { RECORD_SAMPLE, RECORD_EVENT };
typedef uint64_t record_tag;

struct open_slice {
	string_id name;
	int64_t start_ns;
};

/* The slices of a track that the next sample may prolong. */
struct sampled_track {
	struct track track;
	VEC(struct open_slice) open; /* outermost first */
	uint32_t frame_count;	     /* a further slice is the state */
	struct sample last;
	bool is_core;
};

struct perfetto {
	struct report report;
	struct sink sink;
	struct sample_times times;
	struct time_queue queue;
	struct trace_writer writer;
	struct buf record;
	VEC(string_id) names;
	VEC(struct sampled_track) tracks;
	struct map track_by_tid, threads_with_events;
	uint64_t timeless;
	bool has_switches, has_sampled_cores;
};

static void note_time(struct perfetto *p, int64_t time_ns)
{
	if (time_ns && (!p->writer.zero_ns || time_ns < p->writer.zero_ns))
		p->writer.zero_ns = time_ns;
}

static void start_record(struct perfetto *p, record_tag tag, const void *bytes, size_t len)
{
	buf_clear(&p->record);
	buf_add(&p->record, &tag, sizeof(tag));
	buf_add(&p->record, bytes, len);
}

static bool is_on_core(const struct sample *sample)
{
	return sample->cpu_plus_one &&
	       (sample->state == STATE_RUNNING || sample->state == STATE_UNKNOWN);
}

static void queue_sample(struct sample_times *times, const struct sample *sample)
{
	struct perfetto *p = CONTAINER_OF(times, struct perfetto, times);

	if (!sample->time_ns) {
		/* Weights in microseconds only add up the events that come with them. */
		p->timeless += times->profile->origin.unit != UNIT_MICROSECONDS;
		return;
	}
	note_time(p, sample->time_ns);
	p->has_sampled_cores |= is_on_core(sample);
	start_record(p, RECORD_SAMPLE, sample, sizeof(*sample));
	time_queue_add(&p->queue, sample->time_ns, 0, buf_slice(&p->record));
}

static void note_place(struct perfetto *p, struct event_place *place, bool is_drawn_on_thread)
{
	if (!is_known_time(place->time_ns))
		place->time_ns = 0;
	note_time(p, place->time_ns);
	if (is_drawn_on_thread)
		map_slot(&p->threads_with_events, thread_key(p->times.profile, place->thread));
}

static void add_event(struct sink *sink, const struct event *given)
{
	struct perfetto *p = CONTAINER_OF(sink, struct perfetto, sink);
	struct event event = *given;

	if (event.kind == EVENT_FACT)
		return;
	note_place(p, &event.at,
		   event.kind != EVENT_ON_CPU && event.kind != EVENT_LOSS &&
			   event.kind != EVENT_COUNTER);
	note_place(p, &event.peer, event.peer.thread);
	if (!event.at.time_ns && event.kind != EVENT_LOSS) {
		p->timeless++;
		return;
	}
	event.duration_ns = MIN(MAX(event.duration_ns, 0), MAX_TIME_NS);
	p->has_switches |= event.kind == EVENT_ON_CPU;
	start_record(p, RECORD_EVENT, &event, sizeof(event));
	buf_add(&p->record, event.fields, event.field_count * sizeof(*event.fields));
	time_queue_add(&p->queue, event.at.time_ns, event.duration_ns, buf_slice(&p->record));
}

static void add_state_args(struct trace_writer *w, const struct sample *sample)
{
	const struct profile *profile = w->labeler.profile;

	buf_format(&w->out->buf, ",\"args\":{\"state\":\"%s\"", thread_state_name(sample->state));
	if (sample->syscall)
		trace_add_text(w, "syscall", profile_string(profile, sample->syscall));
	if (sample->query)
		trace_add_text(w, "query", profile_string(profile, sample->query));
	if (sample->flags & SAMPLE_EARLIER_STACK)
		buf_add_text(&w->out->buf, ",\"earlier_stack\":true");
	buf_add_char(&w->out->buf, '}');
}

/* Outermost first: viewers nest slices of one extent in the order of the file. */
static void close_slices(struct trace_writer *w, struct sampled_track *t, size_t kept,
			 int64_t end_ns)
{
	for (size_t i = kept; i < t->open.len; i++) {
		const struct open_slice *slice = &t->open.items[i];
		bool is_state = !t->is_core && i == t->frame_count;

		if (slice->start_ns == end_ns)
			break;
		trace_begin(w, 'X', t->track, slice->start_ns);
		if (t->is_core)
			trace_add_thread_name(w, t->last.thread);
		else
			json_add_string(&w->out->buf,
					profile_string(w->labeler.profile, slice->name));
		trace_add_text(w, "cat",
			       slice_of(t->is_core ? "cpu"
					: is_state ? "state"
						   : "stack"));
		trace_add_time(w, "dur", end_ns - slice->start_ns);
		if (is_state)
			add_state_args(w, &t->last);
		trace_end(w);
	}
	t->open.len = kept;
}

static int64_t end_of(const struct sample *sample)
{
	return sample->time_ns + sample->duration_ns;
}

/* Of the names, `kept` at most may prolong open slices. */
static void advance(struct trace_writer *w, struct sampled_track *t, const struct sample *sample,
		    struct labels names, size_t kept)
{
	/* Sampling is never punctual, so a small gap is no pause. */
	int64_t slack_ns = MIN(t->last.duration_ns, sample->duration_ns) / 2;
	bool follows = sample->time_ns - end_of(&t->last) <= slack_ns;
	size_t same = 0;

	while (follows && same < MIN(kept, t->open.len) &&
	       t->open.items[same].name == names.items[same])
		same++;
	close_slices(w, t, same, follows ? sample->time_ns : end_of(&t->last));
	for (size_t i = same; i < names.len; i++)
		VEC_PUSH(&t->open, { .name = names.items[i], .start_ns = sample->time_ns });
	t->last = *sample;
}

static struct sampled_track *sampled_track(struct perfetto *p, struct track_group *group)
{
	struct track track = first_track(&p->writer, group);
	uint64_t *index_plus_one =
		map_slot(&p->track_by_tid, (uint64_t)track.pid << 32 | (uint32_t)track.tid);

	if (!*index_plus_one) {
		VEC_PUSH(&p->tracks, { .track = track });
		*index_plus_one = p->tracks.len;
	}
	return &p->tracks.items[*index_plus_one - 1];
}

static bool has_same_state(const struct sample *a, const struct sample *b)
{
	return a->state == b->state && a->syscall == b->syscall && a->query == b->query &&
	       a->flags == b->flags;
}

static void write_stack(struct perfetto *p, const struct sample *sample)
{
	struct trace_writer *w = &p->writer;
	struct profile *profile = w->labeler.profile;
	bool has_events = map_find(&p->threads_with_events, thread_key(profile, sample->thread));
	struct sampled_track *t = sampled_track(
		p, thread_tracks(w, sample->thread, has_events ? ROLE_SECOND : ROLE_MAIN));
	struct labels labels = stack_labels(&w->labeler, sample->stack);

	p->names.len = 0;
	for (size_t i = labels.len; i--;)
		VEC_PUSH(&p->names, labels.items[i]);
	if (sample->state != STATE_UNKNOWN || sample->query) {
		buf_clear(&p->record);
		buf_format(&p->record, "[%s]", thread_state_name(sample->state));
		VEC_PUSH(&p->names, profile_add_string(profile, buf_slice(&p->record)));
	}
	advance(w, t, sample, (struct labels){ .items = p->names.items, .len = p->names.len },
		has_same_state(sample, &t->last) ? p->names.len : labels.len);
	t->frame_count = labels.len;
}

static void write_core(struct perfetto *p, const struct sample *sample)
{
	struct sampled_track *t =
		sampled_track(p, core_tracks(&p->writer, sample->cpu_plus_one - 1, ROLE_MAIN));

	t->is_core = true;
	advance(&p->writer, t, sample, (struct labels){ .items = &sample->thread, .len = 1 }, 1);
}

static void write_record(void *context, const void *record)
{
	struct perfetto *p = context;
	const record_tag *tag = record;

	if (*tag == RECORD_SAMPLE) {
		const struct sample *sample = (const void *)(tag + 1);

		write_stack(p, sample);
		if (!p->has_switches && is_on_core(sample))
			write_core(p, sample);
		return;
	}

	const struct event *queued = (const void *)(tag + 1);
	struct event event = *queued;

	event.fields = (const void *)(queued + 1);
	event.at.time_ns = MAX(event.at.time_ns, p->writer.zero_ns);
	trace_write_event(&p->writer, &event);
}

static void write_ending(struct perfetto *p)
{
	struct trace_writer *w = &p->writer;
	struct profile *profile = w->labeler.profile;
	struct event loss = {
		.kind = EVENT_LOSS,
		.name = profile_add_text(profile, "samples or events that have no time"),
		.at.time_ns = w->zero_ns,
		.value = p->timeless,
	};

	VEC_FOR_EACH (t, &p->tracks)
		close_slices(w, t, 0, end_of(&t->last));
	if (p->timeless)
		trace_write_event(w, &loss);
	buf_format(&w->out->buf, "\n],\"otherData\":{\"start_ns\":\"%lld\"", (long long)w->zero_ns);
	trace_add_text(w, "clock",
		       slice_of(profile->origin.time_base == TIME_BOOT ? "boot" : "epoch"));
	trace_add_text(w, "host", profile_string(profile, profile->origin.host));
	buf_add_text(&w->out->buf, "}}\n");
}

static int finish(struct report *report, struct error *err)
{
	struct perfetto *p = CONTAINER_OF(report, struct perfetto, report);

	sample_times_finish(&p->times);
	if (!p->writer.zero_ns)
		return error_set(err, EINVAL,
				 "a timeline needs times, and this input does not say when its "
				 "stacks were taken; -f flame shows them without");
	p->writer.span_role = p->has_switches || p->has_sampled_cores ? ROLE_SECOND : ROLE_MAIN;
	buf_add_text(&p->writer.out->buf, "{\"traceEvents\":[");

	int rc = time_queue_drain(&p->queue, write_record, p, err);

	if (rc == 0)
		write_ending(p);
	return rc;
}

static void add(struct sink *sink, const struct sample *sample)
{
	sample_times_add(&CONTAINER_OF(sink, struct perfetto, sink)->times, sample);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	sample_times_end_snapshot(&CONTAINER_OF(sink, struct perfetto, sink)->times, time_ns);
}

static void destroy(struct report *report)
{
	struct perfetto *p = CONTAINER_OF(report, struct perfetto, report);

	VEC_FOR_EACH (t, &p->tracks)
		VEC_FREE(&t->open);
	VEC_FREE(&p->tracks);
	VEC_FREE(&p->names);
	map_deinit(&p->track_by_tid);
	map_deinit(&p->threads_with_events);
	buf_deinit(&p->record);
	trace_writer_deinit(&p->writer);
	time_queue_deinit(&p->queue);
	sample_times_deinit(&p->times);
	free(p);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct perfetto *p = must_alloc(1, sizeof(*p));

	*p = (struct perfetto){
		.report = { .sink = &p->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add, .end_snapshot = end_snapshot, .add_event = add_event },
		.times = { .profile = profile, .placed = queue_sample },
		.writer = { .out = out,
			    .labeler = { .profile = profile, .style = options->style } },
	};
	return &p->report;
}

const struct report_format perfetto_format = {
	.name = "perfetto",
	.file_ending = ".perfetto.json",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.shows_spans = true,
	.shows_lock_times = true,
	.media_type = "application/json",
	.create = create,
};
