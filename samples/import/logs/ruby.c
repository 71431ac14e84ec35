/*
 * The logs of Ruby's tool/timeline, in both layouts:
 *
 *     PROBE,PID,TID,NANOSECONDS[,ARG...]
 *     EVENT,PHASE,TID,NANOSECONDS[,ARG...]
 */
#include "base/scan.h"
#include "samples/import/logs/log.h"
#include "samples/import/logs/logs.h"
#include "samples/import/logs/ruby_probes.h"

#define NAME "Ruby's timeline logs"
#define START_LINE "====RUBY_TRACING_LOG_START===="
#define FIXED_COLUMNS 4
/* A span's own arguments, and every count that can be summed into it. */
#define MAX_SPAN_FIELDS 5

struct firing {
	struct log_record record;
	const struct ruby_probe *probe; /* NULL for an unknown one */
	int32_t pid, tid;
	uint64_t arg_count;
	uint64_t args[MAX_RUBY_ARGS];
};

/* No kind of span nests within itself, so each owner has one of these for each. */
struct open_span {
	struct event_place at;
	uint64_t line_number; /* 0 if it is not open */
	string_id name;
	size_t field_count;
	struct event_field fields[MAX_SPAN_FIELDS];
};

struct ruby {
	struct log log;
	bool has_started;
	struct interner span_keys;
	VEC(struct open_span) spans; /* by key */
};

static bool parse_line(struct slice line, struct firing *firing)
{
	struct slice columns[FIXED_COLUMNS + MAX_RUBY_ARGS];
	size_t count =
		MIN(split_columns(line, ',', columns, ARRAY_LEN(columns)), ARRAY_LEN(columns));
	uint64_t pid = 0, tid, time_ns;

	if (count < FIXED_COLUMNS || !parse_number(columns[2], INT32_MAX, &tid) ||
	    !parse_number(columns[3], MAX_LOG_TIME_NS, &time_ns))
		return false;

	bool has_phase = is_letter(first_char(columns[1]));

	if (!has_phase && !parse_number(columns[1], INT32_MAX, &pid))
		return false;
	*firing = (struct firing){
		.record.time_ns = (int64_t)time_ns,
		.probe = has_phase ? ruby_probe_of_event(columns[0], columns[1])
				   : ruby_probe_named(columns[0]),
		.pid = (int32_t)pid,
		.tid = (int32_t)tid,
		.arg_count = count - FIXED_COLUMNS,
	};
	for (size_t i = 0; firing->probe && i < firing->arg_count; i++)
		if (!parse_number(columns[FIXED_COLUMNS + i], UINT64_MAX, &firing->args[i]))
			return false;
	return true;
}

static bool recognizes(struct slice line)
{
	struct firing firing;

	return slice_is(line, START_LINE) || (parse_line(line, &firing) && firing.probe);
}

/* bpftrace says "Lost N events" when its buffer was full. */
static void read_remark(struct log *log, struct slice line)
{
	uint64_t count;

	if (slice_take(&line, "Lost ") && drop_suffix(&line, " events") &&
	    parse_number(line, INT64_MAX, &count))
		log_count_here(log, FLAW_DISCARDED_EVENTS, count);
}

/* A number that was cut is still a number, but a time that was cut goes backward. */
static bool is_plainly_whole(const struct log *log, struct slice line)
{
	struct firing firing;

	return parse_line(line, &firing) && firing.probe && !firing.probe->args[0].name &&
	       log->record_count && firing.record.time_ns >= log->previous_ns;
}

static bool read_line(struct log *log, struct slice line)
{
	struct ruby *ruby = CONTAINER_OF(log, struct ruby, log);
	struct firing firing;

	ruby->has_started = ruby->has_started || recognizes(line);
	if (!ruby->has_started)
		return true;
	if (log->reader->lines.lacks_end && !is_plainly_whole(log, line))
		return false;
	if (!has_char(line, ',')) {
		read_remark(log, line);
		return true;
	}
	if (!parse_line(line, &firing))
		return false;
	if (firing.probe)
		log_add_record(log, &firing.record, sizeof(firing));
	else
		log_count_unknown(log, slice_take_until(&line, ','));
	return true;
}

static struct open_span *span_of(struct ruby *ruby, const struct firing *firing,
				 enum ruby_span kind)
{
	/* One thread may wake a scheduler, and another leave it idle. */
	const uint64_t key[] = { kind, firing->pid,
				 kind == SPAN_SCHEDULER ? firing->args[0] : (uint64_t)firing->tid };
	uint32_t index = intern(&ruby->span_keys, key, sizeof(key));

	return VEC_SLOT(&ruby->spans, index);
}

static void begin_span(struct ruby *ruby, const struct firing *firing, const struct event *event)
{
	struct open_span *span = span_of(ruby, firing, firing->probe->span);

	if (span->line_number)
		log_count(&ruby->log, FLAW_NO_END, span->line_number);
	*span = (struct open_span){ event->at, firing->record.line_number, event->name,
				    MIN(event->field_count, MAX_SPAN_FIELDS) };
	memcpy(span->fields, event->fields, span->field_count * sizeof(*span->fields));
}

static void emit_span(struct log *log, struct open_span *span, int64_t end_ns, uint32_t flags)
{
	log_emit(log, &(struct event){ .kind = EVENT_SPAN,
				       .flags = flags,
				       .name = span->name,
				       .at = span->at,
				       .duration_ns = end_ns + log->shift_ns - span->at.time_ns,
				       .fields = span->fields,
				       .field_count = span->field_count });
	span->line_number = 0;
}

static void end_span(struct ruby *ruby, const struct firing *firing)
{
	struct open_span *span = span_of(ruby, firing, firing->probe->span);

	if (span->line_number)
		emit_span(&ruby->log, span, firing->record.time_ns, 0);
	else
		log_count(&ruby->log, FLAW_NO_BEGINNING, firing->record.line_number);
}

static void add_to_field(struct open_span *span, const struct event_field *count)
{
	size_t i = 0;

	while (i < span->field_count && span->fields[i].name != count->name)
		i++;
	if (i < span->field_count)
		span->fields[i].value = (int64_t)((uint64_t)span->fields[i].value + count->value);
	else if (i < MAX_SPAN_FIELDS)
		span->fields[span->field_count++] = *count;
}

/* False if that span is not open. */
static bool sum_into(struct open_span *span, const struct ruby_probe *probe,
		     const struct event *event)
{
	for (size_t i = 0; span->line_number && i < event->field_count; i++)
		if (probe->args[i].type == ARG_SUMMED)
			add_to_field(span, &event->fields[i]);
	return span->line_number;
}

static void replay_instant(struct ruby *ruby, const struct firing *firing,
			   const struct event *event)
{
	const struct ruby_probe *probe = firing->probe;
	bool is_summed = false;

	if (probe->span == SPAN_MARK || probe->span == SPAN_SWEEP) {
		is_summed = sum_into(span_of(ruby, firing, probe->span), probe, event);
		is_summed |= sum_into(span_of(ruby, firing, SPAN_GC), probe, event);
	}
	if (probe->role != ROLE_COUNT || !is_summed)
		log_emit(&ruby->log, event);
}

static enum ruby_role role_of(const struct firing *firing)
{
	if (firing->probe->role != ROLE_SWITCH)
		return firing->probe->role;
	if (firing->arg_count < 3 || !firing->args[1] == !firing->args[2])
		return ROLE_INSTANT;
	return firing->args[2] ? ROLE_BEGIN : ROLE_END;
}

static void replay(void *context, const void *record)
{
	struct ruby *ruby = CONTAINER_OF(context, struct ruby, log);
	struct profile *profile = ruby->log.profile;
	const struct firing *firing = record;
	const struct ruby_probe *probe = firing->probe;
	enum ruby_role role = role_of(firing);

	if (role == ROLE_END) {
		end_span(ruby, firing);
		return;
	}

	bool is_scheduler = role == ROLE_BEGIN && probe->span == SPAN_SCHEDULER;
	struct event_field fields[MAX_RUBY_FIELDS];
	struct event event = {
		.kind = EVENT_INSTANT,
		.name = profile_add_text(profile, is_scheduler ? "RTS" : probe->event_name),
		.at = { firing->record.time_ns + ruby->log.shift_ns,
			profile_add_thread(profile, &(struct thread){ firing->pid, firing->tid }) },
		.fields = fields,
		.field_count =
			ruby_decode_args(profile, probe, firing->args, firing->arg_count, fields),
	};

	if (is_scheduler) {
		fields[1] = log_field(&ruby->log, "thread", FIELD_HEX, fields[2].value);
		event.field_count = 2;
	}
	if (role == ROLE_BEGIN)
		begin_span(ruby, firing, &event);
	else
		replay_instant(ruby, firing, &event);
}

static void finish(struct log *log)
{
	VEC_FOR_EACH (span, &CONTAINER_OF(log, struct ruby, log)->spans)
		if (span->line_number)
			emit_span(log, span, log->latest_ns, EVENT_OPEN_END);
}

static int read_log(struct reader *r, struct error *err)
{
	struct ruby ruby = { .log.origin = { .command =
						     profile_add_text(r->import->profile, "ruby"),
					     .time_base = TIME_BOOT } };
	int rc = log_read(&ruby.log, r, &(struct log_passes){ NAME, read_line, replay, finish },
			  err);

	interner_deinit(&ruby.span_keys);
	VEC_FREE(&ruby.spans);
	return rc;
}

const struct format ruby_timeline_format = {
	.name = NAME,
	.recognizes = recognizes,
	.read = read_log,
	.keeps_stamps = true,
};
