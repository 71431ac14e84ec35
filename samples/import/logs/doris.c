/*
 * Apache Doris's pipeline traces. A line is one run of a task:
 *
 *     QUERY|TASK|CORE|THREAD|START|END|[STATE|]WORKLOAD_GROUP
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/map.h"
#include "samples/import/logs/log.h"
#include "samples/import/logs/logs.h"

#define NAME "Doris's pipeline traces"
#define OLD_COLUMNS 8

struct run_line {
	struct slice query, task, state;
	uint64_t core, thread, start_us, end_us, group;
};

struct run {
	struct log_record record;
	int64_t duration_ns;
	uint64_t task_id, group;
	string_id query, task, state;
	thread_id thread;
	uint32_t cpu_plus_one;
	uint32_t padding;
};

struct doris {
	struct log log;
	struct map thread_by_address;
	/* There may be as many tasks as lines, so their runs are sorted again to find the gaps. */
	struct time_queue runs_by_task;
	uint64_t task_id;
	struct event_place last_end; /* of that task */
};

static bool parse_line(struct slice line, struct run_line *run)
{
	struct slice columns[OLD_COLUMNS];
	size_t count = split_columns(line, '|', columns, OLD_COLUMNS);

	if (count != OLD_COLUMNS && count != OLD_COLUMNS - 1)
		return false;
	*run = (struct run_line){ columns[0], columns[1],
				  count == OLD_COLUMNS ? columns[6] : slice_of("") };
	return run->task.len && parse_number(columns[2], UINT32_MAX, &run->core) &&
	       parse_number(columns[3], UINT64_MAX, &run->thread) &&
	       parse_number(columns[5], MAX_LOG_TIME_NS / NS_PER_US, &run->end_us) &&
	       parse_number(columns[4], run->end_us, &run->start_us) &&
	       parse_number(columns[count - 1], UINT64_MAX, &run->group);
}

static bool recognizes(struct slice line)
{
	struct run_line run;

	return parse_line(line, &run) && slice_starts_with(run.task, "task");
}

/* Doris logs a pthread_t, which is no tid. */
static thread_id thread_of(struct doris *d, uint64_t address)
{
	uint64_t *thread = map_slot(&d->thread_by_address, address);
	struct profile *profile = d->log.profile;
	char name[32];

	if (!*thread) {
		snprintf(name, sizeof(name), "worker %" PRIu64, address);
		*thread = profile_add_thread(
			profile, &(struct thread){ .name = profile_add_text(profile, name) });
	}
	return *thread;
}

static bool read_line(struct log *log, struct slice line)
{
	struct run_line parsed;

	if (!parse_line(line, &parsed))
		return false;

	struct slice identity = slice_between(line.ptr, slice_end(parsed.task));
	struct run run = {
		.record.time_ns = (int64_t)parsed.start_us * NS_PER_US,
		.duration_ns = (int64_t)(parsed.end_us - parsed.start_us) * NS_PER_US,
		/* A hash is the same in each of the files that a task's runs are spread over. */
		.task_id = hash_bytes(identity.ptr, identity.len),
		.group = parsed.group,
		.query = profile_add_string(log->profile, parsed.query),
		.task = profile_add_string(log->profile, parsed.task),
		.state = profile_add_string(log->profile, parsed.state),
		.thread = thread_of(CONTAINER_OF(log, struct doris, log), parsed.thread),
		.cpu_plus_one = parsed.core + 1,
	};

	log_add_record(log, &run.record, sizeof(run));
	return true;
}

/* `fields` has room for three. */
static struct event span_of(struct log *log, const struct run *run, struct event_field *fields)
{
	fields[0] = log_field(log, "query", FIELD_TEXT, run->query);
	fields[1] = log_field(log, "workload_group", FIELD_INT, (int64_t)run->group);
	fields[2] = log_field(log, "state", FIELD_TEXT, run->state);
	return (struct event){
		.kind = EVENT_SPAN,
		.name = run->task,
		.category = profile_add_text(log->profile, CATEGORY_TASK),
		.at = { run->record.time_ns + log->shift_ns, run->thread, run->cpu_plus_one },
		.duration_ns = run->duration_ns,
		.id = run->task_id,
		.fields = fields,
		.field_count = run->state ? 3 : 2,
	};
}

static void replay(void *context, const void *record)
{
	struct doris *d = CONTAINER_OF(context, struct doris, log);
	const struct run *run = record;
	struct event_field fields[3];
	struct event span = span_of(&d->log, run, fields);

	log_emit(&d->log, &span);
	time_queue_add(&d->runs_by_task, (int64_t)run->task_id, 0,
		       (struct slice){ record, sizeof(*run) });
}

static void emit_gap_before(void *context, const void *run)
{
	struct doris *d = context;
	struct event_field fields[3];
	const struct event span = span_of(&d->log, run, fields);
	struct event gap = span;

	if (span.id != d->task_id)
		d->last_end.time_ns = 0;
	d->task_id = span.id;
	gap.kind = EVENT_FLOW;
	gap.at = d->last_end;
	gap.peer = span.at;
	gap.duration_ns = span.at.time_ns - d->last_end.time_ns;
	gap.field_count = 1;
	if (d->last_end.time_ns && gap.duration_ns >= 0)
		log_emit(&d->log, &gap);
	if (span.at.time_ns + span.duration_ns >= d->last_end.time_ns) {
		d->last_end = span.at;
		d->last_end.time_ns += span.duration_ns;
	}
}

static int read_log(struct reader *r, struct error *err)
{
	struct doris d = { .log.origin = { .command = profile_add_text(r->import->profile, "Doris"),
					   .time_base = TIME_BOOT } };
	int rc = log_read(&d.log, r, &(struct log_passes){ NAME, read_line, replay }, err);
	int gaps_rc = time_queue_drain(&d.runs_by_task, emit_gap_before, &d, err);

	map_deinit(&d.thread_by_address);
	return gaps_rc < 0 ? gaps_rc : rc;
}

const struct format doris_format = {
	.name = NAME,
	.recognizes = recognizes,
	.read = read_log,
	.keeps_stamps = true,
};
