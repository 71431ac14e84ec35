/* `-f json`: counted stacks, and each thread as it was last seen. See stackpmp-formats(5). */
#include "base/json.h"

#include <inttypes.h>

#include "base/clock.h"
#include "summarize/report/report.h"
#include "summarize/tally.h"
#include "summarize/why/verdict_json.h"

struct seen_thread {
	uint64_t weight;
	struct sample last;
	uint32_t row_plus_one; /* of `last` */
};

struct loss {
	string_id name;
	uint64_t count;
};

struct json_report {
	struct report report;
	struct sink sink;
	struct profile *profile;
	struct output *out;
	struct tally tally;
	uint64_t snapshots;
	int64_t start_ns, end_ns;
	enum time_base time_base;
	bool has_several_clocks;
	VEC(struct origin) sources;
	struct map seen_sources;
	VEC(struct seen_thread) threads; /* by id */
	VEC(struct loss) losses;
	struct map loss_plus_one; /* by name */
	bool explains_waits;
	struct diagnosis diagnosis;
	struct buf diagnosis_keys; /* of the last snapshot */
};

static void note_time(struct json_report *r, const struct sample *sample)
{
	enum time_base base = r->profile->origin.time_base;
	int64_t end_ns;

	if (sample->time_ns <= 0 || base == TIME_NONE ||
	    __builtin_add_overflow(sample->time_ns, sample->duration_ns, &end_ns))
		return;
	r->has_several_clocks |= r->time_base != TIME_NONE && r->time_base != base;
	r->time_base = base;
	r->start_ns = r->start_ns ? MIN(r->start_ns, sample->time_ns) : sample->time_ns;
	r->end_ns = MAX(r->end_ns, end_ns);
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct json_report *r = CONTAINER_OF(sink, struct json_report, sink);
	const struct origin *origin = &r->profile->origin;
	struct seen_thread *thread = VEC_SLOT(&r->threads, sample->thread);
	uint32_t row = tally_add(&r->tally, sample);

	thread->weight = saturating_sum(thread->weight, sample->weight);
	if (!thread->row_plus_one || sample->time_ns >= thread->last.time_ns) {
		thread->last = *sample;
		thread->row_plus_one = row + 1;
	}
	note_time(r, sample);
	if (r->explains_waits)
		parties_add_sample(&r->diagnosis.parties, sample);
	if ((origin->host || origin->command || origin->period_ns) &&
	    !(*map_slot(&r->seen_sources, (uint64_t)origin->host << 32 | origin->command))++)
		VEC_PUSH(&r->sources, *origin);
}

static void explain_waits(struct json_report *r)
{
	if (parties_are_empty(&r->diagnosis.parties))
		return;
	diagnose(&r->diagnosis);
	buf_clear(&r->diagnosis_keys);
	add_diagnosis_json(&r->diagnosis_keys, &r->diagnosis);
	diagnosis_clear(&r->diagnosis);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct json_report *r = CONTAINER_OF(sink, struct json_report, sink);

	r->snapshots++;
	explain_waits(r);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct json_report *r = CONTAINER_OF(sink, struct json_report, sink);

	if (r->explains_waits)
		parties_add_event(&r->diagnosis.parties, event);
	if (event->kind != EVENT_LOSS || event->value <= 0)
		return;

	uint64_t *plus_one = map_slot(&r->loss_plus_one, event->name);

	if (!*plus_one) {
		VEC_PUSH(&r->losses, { .name = event->name });
		*plus_one = r->losses.len;
	}

	struct loss *loss = &r->losses.items[*plus_one - 1];

	loss->count = saturating_sum(loss->count, event->value);
}

static void add_header(struct json_report *r)
{
	struct buf *text = &r->out->buf;

	buf_format(text,
		   "{\"version\": 1, \"unit\": \"%s\", \"total\": %" PRIu64
		   ", \"snapshots\": %" PRIu64,
		   weight_unit_name(r->profile->origin.unit), r->tally.total_weight, r->snapshots);
	if (r->time_base != TIME_NONE && !r->has_several_clocks) {
		json_add_text(text, "clock",
			      slice_of(r->time_base == TIME_BOOT ? "boot" : "epoch"));
		json_add_seconds(text, "start", r->start_ns);
		json_add_seconds(text, "end", r->end_ns);
	}
	buf_add_text(text, ",\n\"lost\": {");
	VEC_FOR_EACH (loss, &r->losses) {
		json_separate(text, " ");
		json_add_string(text, profile_string(r->profile, loss->name));
		buf_format(text, ": %" PRIu64, loss->count);
	}
	buf_add_text(text, "},\n\"sources\": [");
	VEC_FOR_EACH (source, &r->sources) {
		json_separate(text, "\n");
		buf_add_char(text, '{');
		json_add_text(text, "host", profile_string(r->profile, source->host));
		json_add_text(text, "command", profile_string(r->profile, source->command));
		json_add_seconds(text, "period", source->period_ns);
		buf_add_char(text, '}');
	}
	buf_add_text(text, "],\n");
}

static void add_stack(struct json_report *r, struct tally_row *row)
{
	enum stack_end end = profile_stack(r->profile, row->example).end;
	struct buf *text = &r->out->buf;

	buf_format(text, "{\"weight\": %" PRIu64 ", \"end\": \"%s\", \"frames\": [", row->weight,
		   stack_end_is_truncation(end) ? "truncated" : stack_end_name(end));
	for (size_t i = 0; i < row->labels.len; i++) {
		json_separate(text, " ");
		json_add_string(text, profile_string(r->profile, row->labels.items[i]));
	}
	buf_add_char(text, ']');
	if (r->tally.keeps_tids) {
		tally_sort_tids(row);
		buf_add_text(text, ", \"tids\": [");
		VEC_FOR_EACH (tid, &row->tids) {
			json_separate(text, " ");
			buf_format(text, "%d", *tid);
		}
		buf_add_char(text, ']');
	}
	buf_add_char(text, '}');
}

static void add_last_sample(struct json_report *r, const struct sample *last)
{
	struct stack stack = profile_stack(r->profile, last->stack);
	struct buf *text = &r->out->buf;

	json_add_seconds(text, "time", last->time_ns);
	json_add_text(text, "capture", slice_of(capture_method_name(last->method)));
	if (stack_end_is_truncation(stack.end))
		json_add_text(text, "truncated", slice_of(stack_end_name(stack.end)));
	if (last->flags & SAMPLE_EARLIER_STACK)
		buf_add_text(text, ", \"earlier_stack\": true");
	if (last->state != STATE_UNKNOWN)
		json_add_text(text, "state", slice_of(thread_state_name(last->state)));
	json_add_text(text, "syscall", profile_string(r->profile, last->syscall));
	if (last->cpu_plus_one)
		buf_format(text, ", \"cpu\": %" PRIu32, last->cpu_plus_one - 1);
	json_add_seconds(text, "asleep", last->asleep_ns);
	json_add_number(text, "connection_id", last->connection_id);
	if (last->flags & SAMPLE_IN_TRANSACTION)
		buf_add_text(text, ", \"in_transaction\": true");
	json_add_text(text, "query", profile_string(r->profile, last->query));
	json_add_text(text, "wait_event", profile_string(r->profile, last->wait_event));
}

static void add_thread(struct json_report *r, const struct seen_thread *seen, uint32_t stack_index)
{
	const struct thread *thread = profile_thread(r->profile, seen->last.thread);
	struct buf *text = &r->out->buf;

	buf_add_char(text, '{');
	json_add_number(text, "pid", (uint32_t)thread->pid);
	json_add_number(text, "tid", (uint32_t)thread->tid);
	json_add_number(text, "goroutine", thread->goroutine);
	json_add_text(text, "name", profile_string(r->profile, thread->name));
	json_add_text(text, "process", profile_string(r->profile, thread->process_name));
	json_add_key(text, "weight");
	buf_format(text, "%" PRIu64 ", \"stack\": %" PRIu32, seen->weight, stack_index);
	add_last_sample(r, &seen->last);
	buf_add_char(text, '}');
}

static int finish(struct report *report, struct error *err)
{
	struct json_report *r = CONTAINER_OF(report, struct json_report, report);
	AUTO_FREE uint32_t *order = tally_sorted_indexes(&r->tally, TALLY_BY_WEIGHT);
	AUTO_FREE uint32_t *position = must_alloc(r->tally.rows.len + 1, sizeof(*position));
	struct buf *text = &r->out->buf;
	size_t thread_count = 0;

	explain_waits(r);
	add_header(r);
	buf_add_slice(text, buf_slice(&r->diagnosis_keys));
	buf_add_text(text, "\"stacks\": [");
	for (uint32_t i = 0; i < r->tally.rows.len; i++) {
		position[order[i]] = i;
		buf_add_text(text, i ? ",\n" : "\n");
		add_stack(r, &r->tally.rows.items[order[i]]);
		output_drain(r->out);
	}
	buf_add_text(text, "],\n\"threads\": [");
	VEC_FOR_EACH (seen, &r->threads) {
		if (!seen->last.thread)
			continue;
		buf_add_text(text, thread_count++ ? ",\n" : "\n");
		add_thread(r, seen, position[seen->row_plus_one - 1]);
		output_drain(r->out);
	}
	buf_add_text(text, "]}\n");
	return 0;
}

static void destroy(struct report *report)
{
	struct json_report *r = CONTAINER_OF(report, struct json_report, report);

	tally_deinit(&r->tally);
	VEC_FREE(&r->sources);
	map_deinit(&r->seen_sources);
	VEC_FREE(&r->threads);
	VEC_FREE(&r->losses);
	map_deinit(&r->loss_plus_one);
	diagnosis_clear(&r->diagnosis);
	buf_deinit(&r->diagnosis_keys);
	free(r);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct json_report *r = must_alloc(1, sizeof(*r));

	*r = (struct json_report){
		.report = { .sink = &r->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add, .end_snapshot = end_snapshot, .add_event = add_event },
		.profile = profile,
		.out = out,
		.explains_waits = options->explains_waits,
		.diagnosis.parties = { .profile = profile, .rules = options->rules },
	};
	tally_init(&r->tally, profile, options->style, options->show_tids);
	return &r->report;
}

const struct report_format json_format = {
	.name = "json",
	.file_ending = ".json",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.media_type = "application/json",
	.create = create,
};
