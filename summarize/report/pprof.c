/* `-f pprof`: profile.proto, as github.com/google/pprof defines it. */
#include "summarize/report/report.h"

/* Field numbers. */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION };
enum { PROFILE_FUNCTION = 5, PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION };
enum { PROFILE_PERIOD_TYPE = 11, PROFILE_PERIOD, PROFILE_DEFAULT_TYPE = 14 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE };
enum { MAPPING_BUILD_ID = 6, MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES };
enum { MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER, LINE_COLUMN };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

/* Samples that agree in all of this are one entry. */
struct entry_key {
	stack_id stack;
	thread_id thread;
	uint32_t state;
	string_id syscall, query;
};

struct entry_values {
	uint64_t weight, time_ns;
};

struct module_use {
	uint32_t mapping_id; /* 0 for a module that no stack has */
	bool is_used, has_lines;
};

struct pprof {
	struct report report;
	struct sink sink;
	const struct report_options *options;
	struct output *out;
	struct labeler labeler;
	struct interner entries, strings, functions, locations;
	VEC(struct entry_values) values;
	VEC(struct module_use) use_by_module;
	VEC(module_id) mapped_modules; /* in the order of their mappings */
	int64_t first_ns, last_ns;
	bool lacks_period;
	struct buf text;
};

static void add_number(struct buf *message, unsigned field, uint64_t value)
{
	if (!value)
		return;
	buf_add_varint(message, field << 3);
	buf_add_varint(message, value);
}

static void add_bytes(struct buf *message, unsigned field, struct slice bytes)
{
	buf_add_varint(message, field << 3 | 2);
	buf_add_varint(message, bytes.len);
	buf_add_slice(message, bytes);
}

/* Empties `inner`. */
static void move_into(struct buf *message, unsigned field, struct buf *inner)
{
	add_bytes(message, field, buf_slice(inner));
	buf_clear(inner);
}

/* Protocol buffers allow only UTF-8, and pprof prints names to the terminal as they are. */
static uint32_t text_index(struct pprof *p, struct slice text)
{
	uint32_t count = interner_count(&p->strings);
	uint32_t index = intern(&p->strings, text.ptr, text.len);

	if (index == count) {
		buf_add_printable(&p->text, text);
		move_into(&p->out->buf, PROFILE_STRING, &p->text);
	}
	return index;
}

static uint32_t string_index(struct pprof *p, string_id id)
{
	return text_index(p, profile_string(p->labeler.profile, id));
}

static uint32_t function_id(struct pprof *p, frame_id id)
{
	const struct frame *frame = profile_frame(p->labeler.profile, id);
	string_id name = frame_label(&p->labeler, id);
	/* pprof shortens a name by rules of its own if the system name is the same. */
	string_id key[] = { name, frame->signature == name ? 0 : frame->signature, frame->file };
	uint32_t count = interner_count(&p->functions);
	uint32_t index = intern(&p->functions, key, sizeof(key));

	if (index == count) {
		CLEANUP(buf_deinit) struct buf function = { 0 };

		add_number(&function, FUNCTION_ID, index + 1);
		add_number(&function, FUNCTION_NAME, string_index(p, key[0]));
		add_number(&function, FUNCTION_SYSTEM_NAME, string_index(p, key[1]));
		add_number(&function, FUNCTION_FILE, string_index(p, key[2]));
		move_into(&p->out->buf, PROFILE_FUNCTION, &function);
	}
	return index + 1;
}

/* `frames` are a function and the calls inlined into it, innermost first. */
static uint32_t location_id(struct pprof *p, const frame_id *frames, size_t len)
{
	CLEANUP(buf_deinit) struct buf location = { 0 }, line = { 0 };
	uint32_t count = interner_count(&p->locations);
	uint32_t index = intern(&p->locations, frames, len * sizeof(*frames));

	if (index < count)
		return index + 1;

	const struct frame *outer = profile_frame(p->labeler.profile, frames[len - 1]);
	struct module_use *use = VEC_SLOT(&p->use_by_module, outer->module);

	use->has_lines |= outer->line != 0;
	add_number(&location, LOCATION_ID, index + 1);
	add_number(&location, LOCATION_MAPPING, use->mapping_id);
	add_number(&location, LOCATION_ADDRESS, outer->addr);
	for (size_t i = 0; i < len; i++) {
		const struct frame *frame = profile_frame(p->labeler.profile, frames[i]);

		add_number(&line, LINE_FUNCTION, function_id(p, frames[i]));
		add_number(&line, LINE_NUMBER, frame->line);
		add_number(&line, LINE_COLUMN, frame->column);
		move_into(&location, LOCATION_LINE, &line);
	}
	move_into(&p->out->buf, PROFILE_LOCATION, &location);
	return index + 1;
}

static bool is_inlined_into(const struct profile *profile, frame_id inner, frame_id outer)
{
	const struct frame *callee = profile_frame(profile, inner);
	const struct frame *caller = profile_frame(profile, outer);

	/* A filter may have hidden the function that it was inlined into. */
	return (callee->flags & FRAME_INLINED) && callee->addr == caller->addr &&
	       !(caller->flags & FRAME_SYNTHETIC);
}

static void add_locations(struct pprof *p, struct buf *ids, stack_id id)
{
	struct profile *profile = p->labeler.profile;
	struct stack stack = profile_stack(profile, id);
	struct frame mark = { .name = stack_end_label(&p->labeler, &stack),
			      .flags = FRAME_SYNTHETIC };
	bool has_group =
		stack.depth &&
		(profile_frame(profile, stack.frames[stack.depth - 1])->flags & FRAME_GROUP);
	size_t depth = stack.depth - has_group;

	for (size_t first = 0, i = 0; i < depth; i++) {
		if (i + 1 < depth && is_inlined_into(profile, stack.frames[i], stack.frames[i + 1]))
			continue;
		buf_add_varint(ids, location_id(p, stack.frames + first, i + 1 - first));
		first = i + 1;
	}
	if (mark.name)
		buf_add_varint(ids,
			       location_id(p, &(frame_id){ profile_add_frame(profile, &mark) }, 1));
	if (has_group)
		buf_add_varint(ids, location_id(p, stack.frames + depth, 1));
}

static void add_label(struct pprof *p, struct buf *sample, const char *key, unsigned field,
		      uint32_t value)
{
	CLEANUP(buf_deinit) struct buf label = { 0 };

	if (!value)
		return;
	add_number(&label, LABEL_KEY, text_index(p, slice_of(key)));
	add_number(&label, field, value);
	move_into(sample, SAMPLE_LABEL, &label);
}

static void write_entry(struct pprof *p, uint32_t index)
{
	CLEANUP(buf_deinit) struct buf sample = { 0 }, list = { 0 };
	const struct entry_key *key = (const void *)interned(&p->entries, index).ptr;
	const struct thread *thread = profile_thread(p->labeler.profile, key->thread);
	const char *state = key->state == STATE_UNKNOWN ? "" : thread_state_name(key->state);

	add_locations(p, &list, key->stack);
	move_into(&sample, SAMPLE_LOCATIONS, &list);
	buf_add_varint(&list, p->values.items[index].weight);
	if (!p->lacks_period)
		buf_add_varint(&list, p->values.items[index].time_ns);
	move_into(&sample, SAMPLE_VALUES, &list);
	add_label(p, &sample, "thread", LABEL_TEXT, string_index(p, thread->name));
	add_label(p, &sample, "process", LABEL_TEXT, string_index(p, thread->process_name));
	add_label(p, &sample, "tid", LABEL_NUMBER, thread->tid);
	add_label(p, &sample, "pid", LABEL_NUMBER, thread->pid);
	add_label(p, &sample, "state", LABEL_TEXT, text_index(p, slice_of(state)));
	add_label(p, &sample, "syscall", LABEL_TEXT, string_index(p, key->syscall));
	add_label(p, &sample, "query", LABEL_TEXT, string_index(p, key->query));
	move_into(&p->out->buf, PROFILE_SAMPLE, &sample);
}

static void mark_used_modules(struct pprof *p)
{
	const struct profile *profile = p->labeler.profile;

	for (uint32_t index = 0; index < p->values.len; index++) {
		const struct entry_key *key = (const void *)interned(&p->entries, index).ptr;
		struct stack stack = profile_stack(profile, key->stack);

		for (size_t i = 0; i < stack.depth; i++) {
			module_id id = profile_frame(profile, stack.frames[i])->module;

			VEC_SLOT(&p->use_by_module, id)->is_used = true;
		}
	}
}

/* Parca refuses a profile whose mappings are not numbered from 1, in their order. */
static void number_mappings(struct pprof *p, bool executables)
{
	for (module_id id = 1; id < p->use_by_module.len; id++) {
		struct module_use *use = &p->use_by_module.items[id];
		bool is_executable =
			profile_module(p->labeler.profile, id)->flags & MODULE_EXECUTABLE;

		if (use->is_used && is_executable == executables) {
			VEC_PUSH(&p->mapped_modules, id);
			use->mapping_id = p->mapped_modules.len;
		}
	}
}

static void write_mapping(struct pprof *p, module_id id)
{
	CLEANUP(buf_deinit) struct buf mapping = { 0 };
	const struct module *module = profile_module(p->labeler.profile, id);
	const struct module_use *use = &p->use_by_module.items[id];

	add_number(&mapping, MAPPING_ID, use->mapping_id);
	add_number(&mapping, MAPPING_START, module->start);
	add_number(&mapping, MAPPING_LIMIT, module->end);
	add_number(&mapping, MAPPING_OFFSET, module->file_off);
	add_number(&mapping, MAPPING_FILE, string_index(p, module->path));
	add_number(&mapping, MAPPING_BUILD_ID, string_index(p, module->build_id));
	add_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	for (unsigned field = MAPPING_HAS_FILES; field <= MAPPING_HAS_INLINES; field++)
		add_number(&mapping, field, use->has_lines);
	move_into(&p->out->buf, PROFILE_MAPPING, &mapping);
}

static void write_type(struct pprof *p, unsigned field, const char *name, const char *unit)
{
	CLEANUP(buf_deinit) struct buf type = { 0 };

	add_number(&type, TYPE_NAME, text_index(p, slice_of(name)));
	add_number(&type, TYPE_UNIT, text_index(p, slice_of(unit)));
	move_into(&p->out->buf, field, &type);
}

static void write_header(struct pprof *p)
{
	const struct origin *origin = &p->labeler.profile->origin;
	bool is_time = origin->unit == UNIT_MICROSECONDS;
	const char *name = is_time ? "time" : "samples";
	const char *time_name = p->options->time_name ? p->options->time_name : "time";

	text_index(p, slice_of(""));
	write_type(p, PROFILE_SAMPLE_TYPE, name, is_time ? "microseconds" : "count");
	add_number(&p->out->buf, PROFILE_DEFAULT_TYPE, text_index(p, slice_of(name)));
	if (!p->lacks_period) {
		write_type(p, PROFILE_SAMPLE_TYPE, time_name, "nanoseconds");
		write_type(p, PROFILE_PERIOD_TYPE, time_name, "nanoseconds");
		add_number(&p->out->buf, PROFILE_PERIOD, origin->period_ns);
	}
	if (origin->time_base == TIME_EPOCH)
		add_number(&p->out->buf, PROFILE_TIME, p->first_ns);
	add_number(&p->out->buf, PROFILE_DURATION, p->last_ns - p->first_ns);
}

static int finish(struct report *report, struct error *err)
{
	struct pprof *p = CONTAINER_OF(report, struct pprof, report);

	mark_used_modules(p);
	/* pprof takes the first mapping for the program. */
	number_mappings(p, true);
	number_mappings(p, false);
	write_header(p);
	for (uint32_t i = 0; i < p->values.len; i++) {
		write_entry(p, i);
		output_drain(p->out);
	}
	VEC_FOR_EACH (id, &p->mapped_modules)
		write_mapping(p, *id);
	return 0;
}

static void note_time(struct pprof *p, int64_t time_ns, int64_t duration_ns)
{
	int64_t end_ns;

	if (time_ns <= 0 || __builtin_add_overflow(time_ns, MAX(duration_ns, 0), &end_ns))
		return;
	p->first_ns = p->first_ns ? MIN(p->first_ns, time_ns) : time_ns;
	p->last_ns = MAX(p->last_ns, end_ns);
}

/* pprof's values are signed. */
static void add_product(uint64_t *sum, uint64_t a, uint64_t b)
{
	*sum = MIN(*sum + (unsigned __int128)a * b, INT64_MAX);
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct pprof *p = CONTAINER_OF(sink, struct pprof, sink);
	const struct origin *origin = &p->labeler.profile->origin;
	struct entry_key key = { .stack = sample->stack,
				 .thread = sample->thread,
				 .state = sample->state,
				 .syscall = sample->syscall,
				 .query = sample->query };
	uint32_t index = intern(&p->entries, &key, sizeof(key));
	struct entry_values *values = VEC_SLOT(&p->values, index);

	p->lacks_period |= origin->period_ns <= 0 || origin->unit == UNIT_MICROSECONDS;
	add_product(&values->weight, sample->weight, 1);
	add_product(&values->time_ns, sample->weight, MAX(origin->period_ns, 0));
	note_time(p, sample->time_ns, sample->duration_ns);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	note_time(CONTAINER_OF(sink, struct pprof, sink), time_ns, 0);
}

static void destroy(struct report *report)
{
	struct pprof *p = CONTAINER_OF(report, struct pprof, report);

	labeler_deinit(&p->labeler);
	interner_deinit(&p->entries);
	interner_deinit(&p->strings);
	interner_deinit(&p->functions);
	interner_deinit(&p->locations);
	VEC_FREE(&p->values);
	VEC_FREE(&p->use_by_module);
	VEC_FREE(&p->mapped_modules);
	buf_deinit(&p->text);
	free(p);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct pprof *p = must_alloc(1, sizeof(*p));

	*p = (struct pprof){
		.report = { .sink = &p->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add, .end_snapshot = end_snapshot },
		.options = options,
		.out = out,
		.labeler = { .profile = profile, .style = options->style },
	};
	return &p->report;
}

const struct report_format pprof_format = {
	.name = "pprof",
	.file_ending = ".pb",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.is_gzipped = true,
	.media_type = "application/octet-stream",
	.create = create,
};
