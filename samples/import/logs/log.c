#include "samples/import/logs/log.h"

#include <inttypes.h>

#define MAX_QUOTED_LEN 80

static const char *const flaw_names[FLAW_KINDS] = {
	[FLAW_UNREADABLE] = "unreadable lines",
	[FLAW_CUT_LINE] = "cut last lines",
	[FLAW_UNKNOWN_EVENT] = "unknown events",
	[FLAW_OUT_OF_ORDER] = "lines out of order, now sorted",
	[FLAW_NO_BEGINNING] = "ends without a beginning",
	[FLAW_NO_END] = "beginnings without an end",
	[FLAW_NO_PUBLISH] = "enqueues without a publish",
	[FLAW_NO_ENQUEUE] = "dequeues without an enqueue",
	[FLAW_NO_DEQUEUE] = "enqueues without a dequeue",
	[FLAW_NO_CALLBACK] = "dequeues without a callback",
	[FLAW_DISCARDED_EVENTS] = "events that the tracer discarded",
	[FLAW_DISCARDED_PACKETS] = "packets that the tracer discarded",
};

const char *flaw_name(enum flaw flaw)
{
	return flaw_names[flaw];
}

void emit_flaw_count(const struct import *import, enum flaw flaw, uint64_t count)
{
	string_id name = profile_add_text(import->profile, flaw_names[flaw]);

	sink_add_event(import->sink,
		       &(struct event){ EVENT_LOSS, 0, name, .value = (int64_t)count });
}

static void count_flaws(struct log *log, enum flaw flaw, uint64_t count, uint64_t line_number)
{
	if (!log->flaws[flaw].count || line_number < log->flaws[flaw].first_line)
		log->flaws[flaw].first_line = line_number;
	log->flaws[flaw].count += MIN(count, INT64_MAX - log->flaws[flaw].count);
}

void log_count(struct log *log, enum flaw flaw, uint64_t line_number)
{
	count_flaws(log, flaw, 1, line_number);
}

void log_count_here(struct log *log, enum flaw flaw, uint64_t count)
{
	count_flaws(log, flaw, count, log->reader->lines.number);
}

void log_count_unknown(struct log *log, struct slice name)
{
	if (!log->flaws[FLAW_UNKNOWN_EVENT].count) {
		buf_add_text(&log->first_unknown, " (");
		buf_add_printable(&log->first_unknown,
				  (struct slice){ name.ptr, MIN(name.len, MAX_QUOTED_LEN) });
		buf_add_char(&log->first_unknown, ')');
	}
	log_count_here(log, FLAW_UNKNOWN_EVENT, 1);
}

void log_add_record(struct log *log, struct log_record *record, size_t size)
{
	record->line_number = log->reader->lines.number;
	if (record->time_ns < log->previous_ns)
		log_count_here(log, FLAW_OUT_OF_ORDER, 1);
	if (!record->time_ns && log->origin.time_base != TIME_NONE)
		log->shift_ns = 1;
	log->previous_ns = record->time_ns;
	log->latest_ns = MAX(log->latest_ns, record->time_ns);
	log->record_count++;
	time_queue_add(&log->queue, record->time_ns, 0,
		       (struct slice){ (const char *)record, size });
}

void log_emit(struct log *log, const struct event *event)
{
	log->event_count++;
	sink_add_event(log->reader->import->sink, event);
}

struct event_field log_field(struct log *log, const char *name, enum field_type type, int64_t value)
{
	return (struct event_field){ profile_add_text(log->profile, name), type, value };
}

static void report_flaws(struct log *log)
{
	const struct reader *r = log->reader;

	for (enum flaw flaw = 0; flaw < FLAW_KINDS; flaw++) {
		uint64_t count = log->flaws[flaw].count;

		if (!count)
			continue;
		notice_warn(r->import->notices, "%s: %s: %" PRIu64 ", first on line %" PRIu64 "%s",
			    r->name, flaw_names[flaw], count, log->flaws[flaw].first_line,
			    flaw == FLAW_UNKNOWN_EVENT ? buf_text(&log->first_unknown) : "");
		if (flaw != FLAW_OUT_OF_ORDER && log->event_count)
			emit_flaw_count(r->import, flaw, count);
	}
}

int log_read(struct log *log, struct reader *r, const struct log_passes *passes, struct error *err)
{
	struct slice line;

	log->reader = r;
	log->profile = r->import->profile;
	while (reader_next_line(r, &line))
		if (line.len && !passes->read_line(log, line))
			log_count_here(log, r->lines.lacks_end ? FLAW_CUT_LINE : FLAW_UNREADABLE,
				       1);

	/* Events have no weight, so they leave the unit of earlier files' samples alone. */
	log->origin.unit = log->profile->origin.unit;
	log->profile->origin = log->origin;

	int rc = time_queue_drain(&log->queue, passes->replay, log, err);

	if (passes->finish)
		passes->finish(log);
	report_flaws(log);
	buf_deinit(&log->first_unknown);
	if (rc == 0)
		rc = lines_result(&r->lines, err);
	if (rc == 0 && !log->event_count)
		return error_set(err, ENODATA,
				 "it looks like one of %s, but holds no event to show",
				 passes->name);
	return rc;
}

bool parse_number(struct slice text, uint64_t most, uint64_t *value)
{
	return slice_take_decimal(&text, value) && !text.len && *value <= most;
}

size_t split_columns(struct slice line, char separator, struct slice *columns, size_t most)
{
	for (size_t count = 0;; count++) {
		const char *end = memchr(line.ptr, separator, line.len);

		if (count == most)
			return count + 1;
		columns[count] = end ? slice_between(line.ptr, end) : line;
		if (!end)
			return count + 1;
		line = slice_between(end + 1, slice_end(line));
	}
}
