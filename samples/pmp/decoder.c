#include "samples/pmp/decoder.h"

#include <inttypes.h>

#include "base/cursor.h"

/* What a definition takes beside its bytes: an entry in a table, or a thread's last sample. */
#define MEMORY_A_DEFINITION 200

/* A record's payload. Reading it wrongly sets cursor.failed. */
struct record {
	struct run_decoder *decoder;
	struct cursor cursor;
};

void run_decoder_deinit(struct run_decoder *d)
{
	for (size_t i = 0; i < ARRAY_LEN(d->ids); i++)
		VEC_FREE(&d->ids[i]);
	VEC_FREE(&d->last_by_thread);
	VEC_FREE(&d->frames);
	VEC_FREE(&d->fields);
}

/* A field that the writer did not know yet is 0. */
static uint64_t take(struct record *r)
{
	return cursor_left(&r->cursor) ? cursor_varint(&r->cursor) : 0;
}

static uint64_t at_most(struct record *r, uint64_t value, uint64_t limit)
{
	r->cursor.failed |= value > limit;
	return value > limit ? 0 : value;
}

/* A later writer may have extended an enum. These give what stands in for a number it added. */

static enum stack_end as_stack_end(uint64_t number)
{
	enum stack_end end = STACK_TRUNCATED;

	stack_end_from_name(slice_of(stack_end_name(MIN(number, INT32_MAX))), &end);
	return end;
}

/* Without a default, so that the compiler points here when a value is added. */
static enum thread_state as_state(uint64_t number)
{
	switch ((enum thread_state)MIN(number, INT32_MAX)) {
	case STATE_UNKNOWN:
	case STATE_RUNNING:
	case STATE_SLEEPING:
	case STATE_DISK:
	case STATE_STOPPED:
	case STATE_RUNNABLE:
		return number;
	}
	return STATE_UNKNOWN;
}

static enum capture_method as_method(uint64_t number)
{
	switch ((enum capture_method)MIN(number, INT32_MAX)) {
	case CAPTURE_IMPORTED:
	case CAPTURE_NO_STOP:
	case CAPTURE_PTRACE:
	case CAPTURE_GDB:
	case CAPTURE_CORE:
	case CAPTURE_PERF:
	case CAPTURE_BPF:
		return number;
	}
	return CAPTURE_IMPORTED;
}

static enum event_kind as_event_kind(uint64_t number)
{
	switch ((enum event_kind)MIN(number, INT32_MAX)) {
	case EVENT_SPAN:
	case EVENT_INSTANT:
	case EVENT_COUNTER:
	case EVENT_FLOW:
	case EVENT_ON_CPU:
	case EVENT_LOSS:
	case EVENT_LOCK_WAIT:
	case EVENT_LOCK_HOLD:
	case EVENT_FACT:
		return number;
	}
	return 0;
}

static enum time_base as_time_base(uint64_t number)
{
	return number <= TIME_BOOT ? number : TIME_NONE;
}

static uint32_t id_of(struct record *r, enum record_type type, uint64_t number)
{
	number = at_most(r, number, r->decoder->ids[type].len);
	return number ? r->decoder->ids[type].items[number - 1] : 0;
}

static uint32_t take_id(struct record *r, enum record_type type)
{
	return id_of(r, type, take(r));
}

/* Frames and stacks have no number 0. */
static uint32_t required_id(struct record *r, enum record_type type, uint64_t number)
{
	r->cursor.failed |= !number;
	return id_of(r, type, number);
}

static int64_t take_time(struct record *r)
{
	r->decoder->last_time += unzigzag(take(r));
	return (int64_t)r->decoder->last_time;
}

static int64_t as_duration(uint64_t value)
{
	return MAX((int64_t)value, 0);
}

static uint32_t read_string(struct record *r)
{
	return profile_add_string(r->decoder->profile, cursor_slice(&r->cursor, r->cursor.len));
}

static uint32_t read_module(struct record *r)
{
	struct module module = { 0 };

	module.path = take_id(r, RECORD_STRING);
	module.build_id = take_id(r, RECORD_STRING);
	module.flags = take(r);
	module.start = take(r);
	module.end = take(r);
	module.file_off = take(r);
	module.bias = take(r);
	return profile_add_module(r->decoder->profile, &module);
}

static uint32_t read_frame(struct record *r)
{
	struct frame frame = { 0 };

	frame.name = take_id(r, RECORD_STRING);
	frame.signature = take_id(r, RECORD_STRING);
	frame.file = take_id(r, RECORD_STRING);
	frame.line = take(r);
	frame.column = take(r);
	frame.module = take_id(r, RECORD_MODULE);
	frame.flags = take(r);
	frame.addr = take(r);
	frame.function_start = take(r);
	return profile_add_frame(r->decoder->profile, &frame);
}

static uint32_t read_stack(struct record *r)
{
	struct run_decoder *d = r->decoder;
	struct stack stack = { 0 };

	stack.end = as_stack_end(take(r));
	stack.reason = take_id(r, RECORD_STRING);
	stack.depth = at_most(r, take(r), MIN(r->cursor.len, MAX_STACK_DEPTH));
	VEC_RESERVE(&d->frames, stack.depth);
	for (uint32_t i = 0; i < stack.depth; i++)
		d->frames.items[i] = required_id(r, RECORD_FRAME, take(r));
	stack.frames = d->frames.items;
	return r->cursor.failed ? 0 : profile_add_stack(d->profile, &stack);
}

static uint32_t read_thread(struct record *r)
{
	struct thread thread = { 0 };

	thread.pid = (int32_t)take(r);
	thread.tid = (int32_t)take(r);
	thread.name = take_id(r, RECORD_STRING);
	thread.process_name = take_id(r, RECORD_STRING);
	thread.goroutine = take(r);
	return profile_add_thread(r->decoder->profile, &thread);
}

static void read_definition(struct record *r, enum record_type type)
{
	static uint32_t (*const readers[])(struct record *) = {
		[RECORD_STRING] = read_string, [RECORD_MODULE] = read_module,
		[RECORD_FRAME] = read_frame,   [RECORD_STACK] = read_stack,
		[RECORD_THREAD] = read_thread,
	};
	struct run_decoder *d = r->decoder;
	uint32_t strings = interner_count(&d->profile->strings),
		 stacks = interner_count(&d->profile->stacks);

	VEC_PUSH(&d->ids[type], readers[type](r));
	d->cost->memory +=
		MEMORY_A_DEFINITION +
		r->cursor.len * (interner_count(&d->profile->strings) - strings +
				 (interner_count(&d->profile->stacks) - stacks) * sizeof(frame_id));
	at_most(r, d->ids[type].len,
		type == RECORD_THREAD ? MAX_THREAD_DEFINITIONS : MAX_DEFINITIONS);
}

static void read_origin(struct record *r)
{
	struct origin *origin = &r->decoder->origin;

	origin->host = take_id(r, RECORD_STRING);
	origin->command = take_id(r, RECORD_STRING);
	origin->unit = at_most(r, take(r), UNIT_MICROSECONDS);
	origin->time_base = as_time_base(take(r));
	origin->period_ns = as_duration(take(r));
}

static void read_sample(struct record *r)
{
	struct run_decoder *d = r->decoder;
	uint64_t thread = at_most(r, take(r), d->ids[RECORD_THREAD].len);
	uint64_t *values = VEC_SLOT(&d->last_by_thread, thread)->values;
	int64_t time_ns = take_time(r);
	uint64_t mask = take(r);

	for (unsigned i = 0; i < COLUMN_COUNT; i++)
		if (mask >> i & 1)
			values[i] = take(r);

	struct sample sample = {
		.time_ns = time_ns,
		.weight = values[COLUMN_WEIGHT],
		.stack = required_id(r, RECORD_STACK, values[COLUMN_STACK]),
		.thread = id_of(r, RECORD_THREAD, thread),
		.state = as_state(values[COLUMN_STATE]),
		.method = as_method(values[COLUMN_METHOD]),
		.syscall = id_of(r, RECORD_STRING, values[COLUMN_SYSCALL]),
		.cpu_plus_one = values[COLUMN_CPU],
		.flags = values[COLUMN_FLAGS],
		.query = id_of(r, RECORD_STRING, values[COLUMN_QUERY]),
		.duration_ns = as_duration(values[COLUMN_DURATION]),
		.asleep_ns = as_duration(values[COLUMN_ASLEEP]),
		.connection_id = values[COLUMN_CONNECTION],
		.wait_event = id_of(r, RECORD_STRING, values[COLUMN_WAIT_EVENT]),
	};

	if (r->cursor.failed)
		return;
	d->item_count++;
	sink_add(d->sink, &sample);
}

static void read_snapshot_end(struct record *r)
{
	int64_t time_ns = take_time(r);

	if (!r->cursor.failed)
		sink_end_snapshot(r->decoder->sink, time_ns);
}

static void take_place(struct record *r, struct event_place *place)
{
	place->thread = take_id(r, RECORD_THREAD);
	place->cpu_plus_one = take(r);

	uint64_t stack = take(r);

	place->stack_plus_one = stack ? id_of(r, RECORD_STACK, stack) + 1 : 0;
}

static void take_fields(struct record *r, struct event *event)
{
	struct run_decoder *d = r->decoder;

	d->fields.len = 0;
	for (uint64_t left = at_most(r, take(r), MIN(r->cursor.len / 3, MAX_EVENT_FIELDS));
	     left > 0; left--) {
		string_id name = take_id(r, RECORD_STRING);
		uint64_t type = take(r), value = take(r);

		if (type == FIELD_TEXT)
			VEC_PUSH(&d->fields, { .name = name,
					       .type = FIELD_TEXT,
					       .value = id_of(r, RECORD_STRING, value) });
		else if (type < FIELD_TEXT)
			VEC_PUSH(&d->fields,
				 { .name = name, .type = type, .value = (int64_t)unzigzag(value) });
	}
	d->cost->memory += d->fields.len > d->most_fields
				   ? (d->fields.len - d->most_fields) * sizeof(struct event_field)
				   : 0;
	d->most_fields = MAX(d->most_fields, d->fields.len);
	event->fields = d->fields.items;
	event->field_count = d->fields.len;
}

static void read_event(struct record *r)
{
	struct event event = { .kind = as_event_kind(take(r)) };

	event.flags = take(r);
	event.name = take_id(r, RECORD_STRING);
	event.category = take_id(r, RECORD_STRING);
	event.at.time_ns = take_time(r);
	take_place(r, &event.at);

	bool peer_has_time = take(r);
	uint64_t peer_time = (uint64_t)event.at.time_ns + unzigzag(take(r));

	event.peer.time_ns = peer_has_time ? (int64_t)peer_time : 0;
	take_place(r, &event.peer);
	event.duration_ns = as_duration(take(r));
	event.count = take(r);
	event.id = take(r);
	event.value = (int64_t)unzigzag(take(r));
	take_fields(r, &event);
	if (r->cursor.failed || !event.kind)
		return;
	r->decoder->item_count++;
	sink_add_event(r->decoder->sink, &event);
}

static int apply_origin(struct run_decoder *d, struct error *err)
{
	enum weight_unit before = d->profile->origin.unit, now = d->origin.unit;

	if (before && now && before != now)
		return error_set(err, EINVAL, "its weights are %s, which cannot be added to %s",
				 weight_unit_name(now), weight_unit_name(before));
	d->profile->origin = d->origin;
	d->profile->origin.unit = now ? now : before;
	return 0;
}

static void read_record(struct record *r, uint64_t type)
{
	if (type >= RECORD_STRING && type <= LAST_DEFINITION)
		read_definition(r, type);
	else if (type == RECORD_ORIGIN)
		read_origin(r);
	else if (type == RECORD_SAMPLE)
		read_sample(r);
	else if (type == RECORD_SNAPSHOT_END)
		read_snapshot_end(r);
	else if (type == RECORD_EVENT)
		read_event(r);
}

int run_decoder_read(struct run_decoder *d, struct slice records, struct error *err)
{
	struct cursor all = cursor_over(records.ptr, records.len);
	/* Another run's chunk may have come in between. */
	int rc = apply_origin(d, err);

	for (uint32_t count = 1; rc == 0 && cursor_left(&all); count++, d->cost->records++) {
		uint64_t type = cursor_varint(&all);
		struct slice payload = cursor_slice(&all, cursor_varint(&all));
		struct record record = { .decoder = d,
					 .cursor = cursor_over(payload.ptr, payload.len) };

		if (!all.failed)
			read_record(&record, type);
		if (all.failed || record.cursor.failed)
			return error_set(err, EBADMSG, "a record of type %" PRIu64 " is malformed",
					 type);
		if (count > MAX_CHUNK_RECORDS)
			return error_set(err, EFBIG,
					 "a chunk has more records than the limit of %u",
					 MAX_CHUNK_RECORDS);
		if (d->cost->memory > d->cost->most_memory)
			return error_set(
				err, EFBIG,
				"its names and stacks take more memory than the limit for its size, %" PRIu64
				" MiB",
				d->cost->most_memory / MIB);
		if (type == RECORD_ORIGIN)
			rc = apply_origin(d, err);
	}
	return rc;
}
