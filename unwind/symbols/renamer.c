#include "unwind/symbols/renamer.h"

#include "base/map.h"

#define MAX_HELD_ITEMS 65536

enum item_kind { ITEM_SAMPLE, ITEM_SNAPSHOT_END, ITEM_EVENT };

struct item {
	enum item_kind kind;
	struct origin origin; /* the source may have moved on to another when it is passed on */
	union {
		struct sample sample;
		int64_t time_ns;
		struct event event; /* its fields are in renamer.fields */
	};
};

/* What stands in for all modules with one build id. */
struct stand_in {
	struct binary *binary; /* or NULL */
	string_id path, build_id;
	uint64_t unnamed_count;
};

enum { STACK_UNSEEN = 0, STACK_WANTED = 1, FIRST_RENAMED = 2 };

struct renamer {
	struct sink sink;
	struct sink *next;
	struct profile *profile;
	const struct notices *notices;
	struct symbolizer *symbolizer;
	VEC(struct stand_in) stand_ins;
	struct map stand_in_of; /* 1 + an index, by build id */
	VEC(uint32_t) stacks;	/* by old id: one of the above, or FIRST_RENAMED + the new id */
	VEC(struct item) held;
	VEC(struct event_field) fields;
	VEC(frame_id) scratch;
};

/* NULL unless the frame lacks a line, and was saved with all that a lookup needs. */
static struct stand_in *locate(struct renamer *r, const struct frame *frame, uint64_t *elf_addr)
{
	const struct module *module = profile_module(r->profile, frame->module);
	uint64_t addr = lookup_addr(frame->addr, frame->flags & FRAME_INTERRUPTED);

	if (frame->line || !module->build_id || addr < module->start || addr >= module->end ||
	    (frame->flags & (FRAME_INLINED | FRAME_SIGNAL | FRAME_KERNEL | FRAME_SYNTHETIC)))
		return NULL;
	*elf_addr = addr - module->bias;

	uint64_t *slot = map_slot(&r->stand_in_of, module->build_id);

	if (!*slot) {
		struct binary *binary =
			symbolizer_open_by_id(r->symbolizer, profile_text(r->profile, module->path),
					      profile_text(r->profile, module->build_id));

		VEC_PUSH(&r->stand_ins,
			 { .binary = binary, .path = module->path, .build_id = module->build_id });
		*slot = r->stand_ins.len;
	}
	return &r->stand_ins.items[*slot - 1];
}

/* Returns whether the stack is renamed already. */
static bool want_stack(struct renamer *r, stack_id id)
{
	uint32_t *state = VEC_SLOT(&r->stacks, id);
	uint64_t elf_addr;

	if (*state != STACK_UNSEEN)
		return *state != STACK_WANTED;

	struct stack stack = profile_stack(r->profile, id);

	*state = STACK_WANTED;
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(r->profile, stack.frames[i]);
		struct stand_in *stand_in = locate(r, frame, &elf_addr);

		if (stand_in && stand_in->binary)
			symbolizer_want(r->symbolizer, stand_in->binary, elf_addr);
	}
	return false;
}

/* Appends the frames that replace `old`, if they say more than it does. */
static bool add_better_frames(struct renamer *r, const struct frame *old)
{
	uint64_t elf_addr;
	struct stand_in *stand_in = locate(r, old, &elf_addr);
	const struct frame *found;
	size_t count = 0;

	if (stand_in && stand_in->binary)
		count = symbolizer_frames(r->symbolizer, stand_in->binary, elf_addr, &found);
	if (stand_in && !count && !old->name)
		stand_in->unnamed_count++;
	if (!count || (old->name && !found[0].line && count == 1))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct frame frame = found[i];

		frame.addr = old->addr;
		frame.module = old->module;
		frame.flags |= old->flags & FRAME_INTERRUPTED;
		if (!frame.name)
			frame.function_start = old->function_start;
		VEC_PUSH(&r->scratch, profile_add_frame(r->profile, &frame));
	}
	return true;
}

static stack_id renamed_stack(struct renamer *r, stack_id id)
{
	if (r->stacks.items[id] >= FIRST_RENAMED)
		return r->stacks.items[id] - FIRST_RENAMED;

	struct stack stack = profile_stack(r->profile, id);
	bool has_inlined_calls = false; /* then DWARF was read when it was saved */

	r->scratch.len = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(r->profile, stack.frames[i]);

		if (has_inlined_calls || !add_better_frames(r, frame))
			VEC_PUSH(&r->scratch, stack.frames[i]);
		has_inlined_calls = frame->flags & FRAME_INLINED;
	}
	stack.frames = r->scratch.items;
	stack.depth = MIN(r->scratch.len, MAX_STACK_DEPTH);
	if (stack.depth < r->scratch.len)
		stack.end = STACK_DEPTH_LIMIT;
	r->stacks.items[id] = FIRST_RENAMED + profile_add_stack(r->profile, &stack);
	return r->stacks.items[id] - FIRST_RENAMED;
}

static void pass_sample(struct renamer *r, struct sample sample)
{
	sample.stack = renamed_stack(r, sample.stack);
	sink_add(r->next, &sample);
}

static void pass_event(struct renamer *r, struct event event, size_t *next_field)
{
	if (event.at.stack_plus_one)
		event.at.stack_plus_one = 1 + renamed_stack(r, event.at.stack_plus_one - 1);
	if (event.peer.stack_plus_one)
		event.peer.stack_plus_one = 1 + renamed_stack(r, event.peer.stack_plus_one - 1);
	event.fields = event.field_count ? &r->fields.items[*next_field] : NULL;
	*next_field += event.field_count;
	sink_add_event(r->next, &event);
}

static void pass_held(struct renamer *r)
{
	struct origin latest = r->profile->origin;
	size_t next_field = 0;

	symbolizer_resolve(r->symbolizer);
	VEC_FOR_EACH (item, &r->held) {
		r->profile->origin = item->origin;
		if (item->kind == ITEM_SAMPLE)
			pass_sample(r, item->sample);
		else if (item->kind == ITEM_EVENT)
			pass_event(r, item->event, &next_field);
		else
			sink_end_snapshot(r->next, item->time_ns);
	}
	r->profile->origin = latest;
	r->held.len = r->fields.len = 0;
}

static void hold(struct renamer *r, struct item item)
{
	item.origin = r->profile->origin;
	VEC_PUSH(&r->held, item);
	if (r->held.len + r->fields.len >= MAX_HELD_ITEMS)
		pass_held(r);
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct renamer *r = CONTAINER_OF(sink, struct renamer, sink);

	if (want_stack(r, sample->stack) && !r->held.len)
		pass_sample(r, *sample);
	else
		hold(r, (struct item){ .kind = ITEM_SAMPLE, .sample = *sample });
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct renamer *r = CONTAINER_OF(sink, struct renamer, sink);

	if (r->held.len)
		hold(r, (struct item){ .kind = ITEM_SNAPSHOT_END, .time_ns = time_ns });
	else
		sink_end_snapshot(r->next, time_ns);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct renamer *r = CONTAINER_OF(sink, struct renamer, sink);

	if (event->at.stack_plus_one)
		want_stack(r, event->at.stack_plus_one - 1);
	if (event->peer.stack_plus_one)
		want_stack(r, event->peer.stack_plus_one - 1);
	for (size_t i = 0; i < event->field_count; i++)
		VEC_PUSH(&r->fields, event->fields[i]);
	hold(r, (struct item){ .kind = ITEM_EVENT, .event = *event });
}

static void flush(struct sink *sink)
{
	struct renamer *r = CONTAINER_OF(sink, struct renamer, sink);

	pass_held(r);
	sink_flush(r->next);
}

bool renamer_is_wanted(const struct symbol_options *options)
{
	return options->debug_dirs.count || options->use_debuginfod;
}

struct renamer *renamer_create(struct profile *p, const struct symbol_options *options,
			       struct sink *next)
{
	struct renamer *r = must_alloc(1, sizeof(*r));
	struct symbol_options without_hint = *options;

	/* What to install on this host says nothing about the one that saved the samples. */
	without_hint.hint = NULL;
	r->sink = (struct sink){
		.add = add, .end_snapshot = end_snapshot, .add_event = add_event, .flush = flush
	};
	r->next = next;
	r->profile = p;
	r->notices = options->notices;
	r->symbolizer = symbolizer_create(p, &without_hint);
	return r;
}

struct sink *renamer_sink(struct renamer *r)
{
	return &r->sink;
}

static void warn_of_missing_file(struct renamer *r)
{
	const struct stand_in *worst = NULL;

	VEC_FOR_EACH (stand_in, &r->stand_ins)
		if (stand_in->unnamed_count > (worst ? worst->unnamed_count : 0) &&
		    profile_text(r->profile, stand_in->path)[0] == '/' &&
		    (!stand_in->binary || symbolizer_is_stripped(r->symbolizer, stand_in->binary)))
			worst = stand_in;
	if (worst)
		notice_warn(r->notices, "found no debug file for %s, whose build id is %s",
			    profile_text(r->profile, worst->path),
			    profile_text(r->profile, worst->build_id));
}

void renamer_finish(struct renamer *r)
{
	if (!r)
		return;
	pass_held(r);
	warn_of_missing_file(r);
	symbolizer_destroy(r->symbolizer);
	VEC_FOR_EACH (stand_in, &r->stand_ins)
		binary_destroy(stand_in->binary);
	VEC_FREE(&r->stand_ins);
	map_deinit(&r->stand_in_of);
	VEC_FREE(&r->stacks);
	VEC_FREE(&r->held);
	VEC_FREE(&r->fields);
	VEC_FREE(&r->scratch);
	free(r);
}
