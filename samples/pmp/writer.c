#include "samples/pmp/writer.h"

#include <sys/random.h>

#include "base/clock.h"
#include "samples/pmp/chunk.h"
#include "samples/pmp/records.h"

#define CHUNK_SIZE (256 * KIB)
#define FLUSH_NS NS_PER_S
/* Live snapshots come further apart and are each written at once; converted ones share chunks. */
#define SNAPSHOT_FLUSH_NS (50 * NS_PER_MS)
/*
 * A chunk that is a run of its own survives the loss of any other, but repeats the definitions.
 * Chunks share a run only while those would be most of the file, and for a minute at most.
 */
#define ITEM_BYTES_PER_DEFINITION_BYTE 8 /* items compress so much better */
#define RUN_NS (60 * NS_PER_S)
#define SHORT_RUN_NS (3 * NS_PER_S)
#define RUN_DEFINITIONS (MAX_THREAD_DEFINITIONS / 2)
/* This and MAX_EVENT_FIELDS keep any one record well within a chunk. */
#define MAX_STRING_SIZE (32 * MIB)

struct numbering {
	VEC(uint32_t) by_id; /* 0 until it is defined */
	uint32_t count;
};

struct run {
	struct chunk next_chunk;
	int64_t started_ns;
	int64_t first_recorded_ns; /* the time of its first sample from a recording, or 0 */
	struct numbering numbers[LAST_DEFINITION + 1];
	uint32_t definitions;
	uint64_t definition_bytes, item_bytes;
	bool has_origin;
	struct origin origin;
	uint64_t last_time;
	VEC(struct sample_columns) last_by_thread;
};

struct pmp_writer {
	struct sink sink;
	const struct profile *profile;
	struct output *out;
	struct run run;
	struct buf records, payload;
	int64_t written_ns;
	bool has_short_runs;
};

static void run_init(struct run *run)
{
	*run = (struct run){ .next_chunk = { .version = PMP_VERSION },
			     .started_ns = monotonic_ns() };
	if (getrandom(&run->next_chunk.run, sizeof(run->next_chunk.run), GRND_NONBLOCK) < 0)
		run->next_chunk.run = wall_clock_ns();
}

static void run_deinit(struct run *run)
{
	for (size_t i = 0; i < ARRAY_LEN(run->numbers); i++)
		VEC_FREE(&run->numbers[i].by_id);
	VEC_FREE(&run->last_by_thread);
}

static void write_chunk(struct pmp_writer *w, uint16_t flags)
{
	struct error kept_by_output;

	if (!w->records.len)
		return;
	w->run.next_chunk.flags = flags;
	chunk_add(&w->out->buf, &w->run.next_chunk, buf_slice(&w->records));
	w->run.next_chunk.index++;
	buf_clear(&w->records);
	output_sync(w->out, &kept_by_output);
	w->written_ns = monotonic_ns();
}

void pmp_writer_end_run(struct pmp_writer *w)
{
	write_chunk(w, CHUNK_ENDS_RUN);
	run_deinit(&w->run);
	run_init(&w->run);
}

void pmp_writer_sync(struct pmp_writer *writer)
{
	const struct run *run = &writer->run;

	if (run->item_bytes >= ITEM_BYTES_PER_DEFINITION_BYTE * run->definition_bytes ||
	    run->definitions >= RUN_DEFINITIONS ||
	    monotonic_ns() - run->started_ns >= (writer->has_short_runs ? SHORT_RUN_NS : RUN_NS))
		pmp_writer_end_run(writer);
	else
		write_chunk(writer, 0);
}

static void add_record(struct pmp_writer *w, enum record_type type, struct slice payload)
{
	/* Only huge definitions get here. The run must go on: a sample is about to name them. */
	if (w->records.len >= 2 * CHUNK_SIZE)
		write_chunk(w, 0);
	buf_add_varint(&w->records, type);
	buf_add_varint(&w->records, payload.len);
	buf_add_slice(&w->records, payload);
	*(type <= LAST_DEFINITION ? &w->run.definition_bytes : &w->run.item_bytes) += payload.len;
}

static void put_all(struct pmp_writer *w, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buf_add_varint(&w->payload, values[i]);
}

/* Adds numbers to the payload. All are computed first, so they may define things if it is empty. */
#define PUT(w, ...) put_all(w, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / 8)

static void end_record(struct pmp_writer *w, enum record_type type)
{
	add_record(w, type, buf_slice(&w->payload));
	buf_clear(&w->payload);
}

static uint32_t *number_slot(struct pmp_writer *w, enum record_type type, uint32_t id)
{
	return VEC_SLOT(&w->run.numbers[type].by_id, id);
}

static uint32_t next_number(struct pmp_writer *w, enum record_type type)
{
	w->run.definitions++;
	return ++w->run.numbers[type].count;
}

static uint32_t end_definition(struct pmp_writer *w, enum record_type type)
{
	end_record(w, type);
	return next_number(w, type);
}

static uint32_t string_number(struct pmp_writer *w, string_id id)
{
	uint32_t *number = number_slot(w, RECORD_STRING, id);

	if (id && !*number) {
		struct slice text = profile_string(w->profile, id);

		text.len = MIN(text.len, MAX_STRING_SIZE);
		add_record(w, RECORD_STRING, text);
		*number = next_number(w, RECORD_STRING);
	}
	return *number;
}

static uint32_t module_number(struct pmp_writer *w, module_id id)
{
	uint32_t *number = number_slot(w, RECORD_MODULE, id);

	if (id && !*number) {
		const struct module *m = profile_module(w->profile, id);

		PUT(w, string_number(w, m->path), string_number(w, m->build_id), m->flags, m->start,
		    m->end, m->file_off, m->bias);
		*number = end_definition(w, RECORD_MODULE);
	}
	return *number;
}

static uint32_t frame_number(struct pmp_writer *w, frame_id id)
{
	uint32_t *number = number_slot(w, RECORD_FRAME, id);

	if (!*number) {
		const struct frame *f = profile_frame(w->profile, id);

		PUT(w, string_number(w, f->name), string_number(w, f->signature),
		    string_number(w, f->file), f->line, f->column, module_number(w, f->module),
		    f->flags, f->addr, f->function_start);
		*number = end_definition(w, RECORD_FRAME);
	}
	return *number;
}

static uint32_t stack_number(struct pmp_writer *w, stack_id id)
{
	uint32_t *number = number_slot(w, RECORD_STACK, id);

	if (!*number) {
		struct stack stack = profile_stack(w->profile, id);

		/* The outermost frames are the likeliest to be shared, so get the short numbers. */
		for (uint32_t i = stack.depth; i-- > 0;)
			frame_number(w, stack.frames[i]);
		PUT(w, stack.end, string_number(w, stack.reason), stack.depth);
		for (uint32_t i = 0; i < stack.depth; i++)
			PUT(w, frame_number(w, stack.frames[i]));
		*number = end_definition(w, RECORD_STACK);
	}
	return *number;
}

static uint32_t thread_number(struct pmp_writer *w, thread_id id)
{
	uint32_t *number = number_slot(w, RECORD_THREAD, id);

	if (id && !*number) {
		const struct thread *t = profile_thread(w->profile, id);

		PUT(w, (uint32_t)t->pid, (uint32_t)t->tid, string_number(w, t->name),
		    string_number(w, t->process_name));
		if (t->goroutine)
			PUT(w, t->goroutine);
		*number = end_definition(w, RECORD_THREAD);
	}
	return *number;
}

static void update_origin(struct pmp_writer *w)
{
	const struct origin *now = &w->profile->origin, *last = &w->run.origin;

	if (w->run.has_origin && now->host == last->host && now->command == last->command &&
	    now->unit == last->unit && now->time_base == last->time_base &&
	    now->period_ns == last->period_ns)
		return;
	w->run.has_origin = true;
	w->run.origin = *now;
	PUT(w, string_number(w, now->host), string_number(w, now->command), now->unit,
	    now->time_base, now->period_ns);
	end_record(w, RECORD_ORIGIN);
}

static uint64_t time_step(struct pmp_writer *w, int64_t time_ns)
{
	uint64_t step = (uint64_t)time_ns - w->run.last_time;

	w->run.last_time = time_ns;
	return zigzag(step);
}

static void end_full_chunk(struct pmp_writer *w)
{
	if (w->records.len >= CHUNK_SIZE || w->run.definitions >= RUN_DEFINITIONS)
		pmp_writer_sync(w);
}

static void end_item(struct pmp_writer *w, enum record_type type)
{
	end_record(w, type);
	end_full_chunk(w);
}

/* A recording may be written far faster than it was made, so its own times count too. */
static void end_long_run(struct pmp_writer *w, int64_t time_ns)
{
	int64_t first_ns = w->run.first_recorded_ns;

	if (first_ns && time_ns > first_ns && (uint64_t)time_ns - first_ns >= SHORT_RUN_NS)
		pmp_writer_end_run(w);
	w->run.first_recorded_ns = w->run.first_recorded_ns ?: time_ns;
}

static void add_sample(struct sink *sink, const struct sample *sample)
{
	struct pmp_writer *w = CONTAINER_OF(sink, struct pmp_writer, sink);

	if (w->has_short_runs && w->profile->origin.period_ns)
		end_long_run(w, sample->time_ns);

	uint32_t thread = thread_number(w, sample->thread);
	struct sample_columns *last = VEC_SLOT(&w->run.last_by_thread, thread);
	struct sample_columns now = { .values = {
					      [COLUMN_STACK] = stack_number(w, sample->stack),
					      [COLUMN_WEIGHT] = sample->weight,
					      [COLUMN_STATE] = sample->state,
					      [COLUMN_CPU] = sample->cpu_plus_one,
					      [COLUMN_DURATION] = sample->duration_ns,
					      [COLUMN_ASLEEP] = sample->asleep_ns,
					      [COLUMN_SYSCALL] = string_number(w, sample->syscall),
					      [COLUMN_METHOD] = sample->method,
					      [COLUMN_FLAGS] = sample->flags,
					      [COLUMN_QUERY] = string_number(w, sample->query),
					      [COLUMN_CONNECTION] = sample->connection_id,
					      [COLUMN_WAIT_EVENT] =
						      string_number(w, sample->wait_event),
				      } };
	uint64_t changed[COLUMN_COUNT], mask = 0;
	size_t count = 0;

	for (unsigned i = 0; i < COLUMN_COUNT; i++) {
		if (now.values[i] != last->values[i]) {
			mask |= 1U << i;
			changed[count++] = now.values[i];
		}
	}
	*last = now;
	update_origin(w);
	PUT(w, thread, time_step(w, sample->time_ns), mask);
	put_all(w, changed, count);
	end_item(w, RECORD_SAMPLE);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct pmp_writer *w = CONTAINER_OF(sink, struct pmp_writer, sink);

	update_origin(w);
	PUT(w, time_step(w, time_ns));
	end_record(w, RECORD_SNAPSHOT_END);
	if (monotonic_ns() - w->written_ns >= SNAPSHOT_FLUSH_NS)
		pmp_writer_end_run(w);
	else
		end_full_chunk(w);
}

static uint32_t place_stack_number(struct pmp_writer *w, const struct event_place *place)
{
	return place->stack_plus_one ? stack_number(w, place->stack_plus_one - 1) : 0;
}

static uint64_t field_value(struct pmp_writer *w, const struct event_field *field)
{
	return field->type == FIELD_TEXT ? string_number(w, field->value) : zigzag(field->value);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct pmp_writer *w = CONTAINER_OF(sink, struct pmp_writer, sink);
	const struct event_place *at = &event->at, *peer = &event->peer;
	size_t field_count = MIN(event->field_count, MAX_EVENT_FIELDS);

	update_origin(w);
	PUT(w, event->kind, event->flags, string_number(w, event->name),
	    string_number(w, event->category), time_step(w, at->time_ns),
	    thread_number(w, at->thread), at->cpu_plus_one, place_stack_number(w, at),
	    peer->time_ns != 0,
	    peer->time_ns ? zigzag((uint64_t)peer->time_ns - (uint64_t)at->time_ns) : 0,
	    thread_number(w, peer->thread), peer->cpu_plus_one, place_stack_number(w, peer),
	    event->duration_ns, event->count, event->id, zigzag(event->value), field_count);
	/* A string is defined without the use of the payload. */
	for (const struct event_field *f = event->fields; field_count > 0; field_count--, f++)
		PUT(w, string_number(w, f->name), f->type, field_value(w, f));
	end_item(w, RECORD_EVENT);
}

static void flush(struct sink *sink)
{
	struct pmp_writer *w = CONTAINER_OF(sink, struct pmp_writer, sink);

	if (w->records.len && monotonic_ns() - w->written_ns >= FLUSH_NS)
		pmp_writer_sync(w);
}

static void forget_ids(struct sink *sink)
{
	pmp_writer_end_run(CONTAINER_OF(sink, struct pmp_writer, sink));
}

struct pmp_writer *pmp_writer_create(const struct profile *profile, struct output *out)
{
	struct pmp_writer *writer = must_alloc(1, sizeof(*writer));

	writer->sink = (struct sink){ .add = add_sample,
				      .end_snapshot = end_snapshot,
				      .add_event = add_event,
				      .flush = flush,
				      .forget_ids = forget_ids };
	writer->profile = profile;
	writer->out = out;
	run_init(&writer->run);
	return writer;
}

void pmp_writer_use_short_runs(struct pmp_writer *writer)
{
	writer->has_short_runs = true;
}

struct sink *pmp_writer_sink(struct pmp_writer *writer)
{
	return &writer->sink;
}

void pmp_writer_destroy(struct pmp_writer *writer)
{
	if (!writer)
		return;
	write_chunk(writer, CHUNK_ENDS_RUN);
	run_deinit(&writer->run);
	buf_deinit(&writer->records);
	buf_deinit(&writer->payload);
	free(writer);
}
