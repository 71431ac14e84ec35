#include "samples/import/format.h"

#include "base/clock.h"
#include "base/scan.h"

/* More threads than any snapshot has: text with no TS line must not fill the memory. */
#define MAX_WAITING_SAMPLES 131072
#define MAX_QUOTED_LEN 120
#define NANOSECOND_DIGITS 9

void reader_flush(struct reader *r, int64_t time_ns)
{
	if (!r->waiting.len)
		return;
	if (r->origin.time_base == TIME_NONE && (time_ns || r->waiting.items[0].time_ns))
		r->origin.time_base = TIME_EPOCH;
	r->import->profile->origin = r->origin;
	VEC_FOR_EACH (sample, &r->waiting) {
		if (!sample->time_ns)
			sample->time_ns = time_ns;
		sink_add(r->import->sink, sample);
	}
	r->waiting.len = 0;
}

void reader_add_sample(struct reader *r, const struct sample *sample)
{
	if (r->waiting.len == MAX_WAITING_SAMPLES)
		reader_flush(r, 0);
	VEC_PUSH(&r->waiting, *sample);
	r->in_snapshot = true;
}

draft_id reader_draft(struct reader *r, struct slice text, frame_parser *parse)
{
	draft_id draft = stack_builder_recall(&r->builder, text);
	struct frame frame = { 0 };

	if (draft == NOT_INTERNED && parse(r->import->profile, text, &frame)) {
		draft = stack_builder_draft(&r->builder, &frame);
		stack_builder_remember(&r->builder, text, draft);
	}
	return draft;
}

void reader_push_unknown(struct reader *r)
{
	stack_builder_push(&r->builder, stack_builder_draft(&r->builder, &(struct frame){ 0 }));
}

void reader_add_stack(struct reader *r, struct sample sample, enum stack_end end)
{
	r->too_deep |= stack_builder_depth(&r->builder) > MAX_STACK_DEPTH;
	if (r->too_deep || !sample.weight) {
		stack_builder_discard(&r->builder);
		return;
	}
	sample.stack = stack_builder_finish(&r->builder, end, 0);
	reader_add_sample(r, &sample);
	reader_flush(r, 0);
}

void reader_skip_line(struct reader *r, struct slice line)
{
	struct slice text = line;
	uint64_t number;

	if (take_frame_number(&text, &number) && slice_starts_with(text, "0x"))
		reader_count_unreadable(r, r->lines.number, line);
}

void reader_end_snapshot(struct reader *r, int64_t time_ns)
{
	reader_flush(r, time_ns);
	if (r->in_snapshot)
		sink_end_snapshot(r->import->sink, time_ns);
	r->in_snapshot = false;
}

void reader_set_origin(struct reader *r, const struct origin *origin)
{
	/* One snapshot may hold several programs, and must not lose its time for that. */
	if (origin->host != r->origin.host || origin->unit != r->origin.unit ||
	    (origin->time_base == TIME_BOOT) != (r->origin.time_base == TIME_BOOT))
		reader_flush(r, 0);
	r->origin = *origin;
}

void reader_count_unreadable(struct reader *r, uint64_t line_number, struct slice text)
{
	if (r->unreadable_count++)
		return;
	r->first_unreadable_number = line_number;
	buf_add_printable(&r->first_unreadable,
			  (struct slice){ text.ptr, MIN(text.len, MAX_QUOTED_LEN) });
}

static bool join_time(struct slice seconds_text, struct slice nanoseconds_text, int64_t *time_ns)
{
	uint64_t seconds, nanoseconds;

	if (nanoseconds_text.len != NANOSECOND_DIGITS ||
	    !slice_take_decimal(&seconds_text, &seconds) || seconds_text.len ||
	    !slice_take_decimal(&nanoseconds_text, &nanoseconds) || nanoseconds_text.len ||
	    seconds >= INT64_MAX / NS_PER_S)
		return false;
	*time_ns = seconds * NS_PER_S + nanoseconds;
	return true;
}

bool parse_seconds(struct slice text, int64_t *time_ns)
{
	struct slice seconds = slice_take_until(&text, '.');
	char nanoseconds[] = "000000000";

	if (!text.len || text.len >= sizeof(nanoseconds))
		return false;
	memcpy(nanoseconds, text.ptr, text.len);
	return join_time(seconds, slice_of(nanoseconds), time_ns);
}

bool parse_ts_line(struct slice line, int64_t *time_ns)
{
	if (!slice_take(&line, "TS "))
		return false;

	struct slice second = slice_take_word(&line);
	struct slice first = slice_take_until(&second, '.');

	return join_time(second, first, time_ns) || join_time(first, second, time_ns);
}
