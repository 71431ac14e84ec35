#include "unwind/unwinder.h"

#include "samples/c_library.h"
#include "unwind/code/exports.h"
#include "unwind/code/imports.h"
#include "unwind/symbols/hint.h"
#include "unwind/walk/fde_index.h"
#include "unwind/walk/hotspot.h"

/*
 * In a raw frame's flags: its `module` is its name, from a perf map. Generated code is named as it
 * is seen, because its address may later serve another function.
 */
#define RAW_FRAME_NAMED (UINT32_C(1) << 31)

/* The named frames of one raw frame: a run in unwinder.frames. */
struct expansion {
	struct binary *binary;
	uint64_t elf_addr;
	uint32_t first, count;
	bool knows_import;
	const char *import; /* that the call before this address leads to, or NULL */
};

struct unwinder {
	struct profile *profile;
	bool use_libunwind, no_lines;
	struct symbolizer *symbolizer;
	struct rulebook rulebook;
	struct interner binary_keys;
	VEC(struct binary *) binaries;

	struct walk walk;
	struct interner raw_stacks; /* of struct raw_frame; a last one holds the end in `flags` */
	VEC(stack_id) named_plus_one;
	struct interner raw_frames;
	VEC(struct expansion) expansions; /* by raw frame */
	size_t expanded_count;		  /* the rest are queued */
	VEC(frame_id) frames;
	VEC(frame_id) scratch;
	VEC(struct frame) go_frames;
};

struct unwinder *unwinder_create(struct profile *p, const struct unwinder_options *options)
{
	struct unwinder *u = must_alloc(1, sizeof(*u));

	u->profile = p;
	u->use_libunwind = options->use_libunwind;
	u->no_lines = options->symbols.no_lines;
	u->symbolizer = symbolizer_create(p, &options->symbols);
	u->rulebook.symbolizer = u->symbolizer;
	u->rulebook.notices = options->symbols.notices;
	return u;
}

static void free_stacks(struct unwinder *u)
{
	interner_deinit(&u->raw_stacks);
	VEC_FREE(&u->named_plus_one);
	interner_deinit(&u->raw_frames);
	VEC_FREE(&u->expansions);
	VEC_FREE(&u->frames);
}

void unwinder_destroy(struct unwinder *u)
{
	if (!u)
		return;
	rulebook_deinit(&u->rulebook);
	symbolizer_destroy(u->symbolizer);
	VEC_FOR_EACH (binary, &u->binaries) {
		if (*binary)
			close_indirect(&(*binary)->root_fd);
		binary_destroy(*binary);
	}
	VEC_FREE(&u->binaries);
	interner_deinit(&u->binary_keys);
	VEC_FREE(&u->walk.frames);
	VEC_FREE(&u->walk.method_words);
	free_stacks(u);
	VEC_FREE(&u->scratch);
	VEC_FREE(&u->go_frames);
	free(u);
}

struct binary **unwinder_binary_slot(struct unwinder *u, const void *key, size_t key_len)
{
	uint32_t id = intern(&u->binary_keys, key, key_len);

	return VEC_SLOT(&u->binaries, id);
}

struct symbolizer *unwinder_symbolizer(struct unwinder *u)
{
	return u->symbolizer;
}

void unwinder_expect(struct unwinder *u, struct space *space)
{
	VEC_FOR_EACH (index, &space->code) {
		const struct region *region = &space->regions.items[*index];

		if (!region->is_executable_file &&
		    !is_c_library(profile_string(u->profile, region->path)))
			continue;
		if (space_code_at(space, region->start) && region->binary)
			symbolizer_expect(u->symbolizer, region->binary);
	}
}

const struct walk *unwinder_walk(struct unwinder *u, struct space *space,
				 const struct snapshot *snap)
{
	(u->use_libunwind ? walk_stack_with_libunwind : walk_stack)(&u->rulebook, space, snap,
								    &u->walk);
	return &u->walk;
}

static uint64_t lookup_addr_of(const struct raw_frame *raw)
{
	return lookup_addr(raw->addr, raw->flags & FRAME_INTERRUPTED);
}

static void queue_frame(struct unwinder *u, struct space *space, const struct raw_frame *raw)
{
	if (intern(&u->raw_frames, raw, sizeof(*raw)) < u->expansions.len)
		return;

	const struct region *region =
		raw->flags & FRAME_INTERPRETED ? NULL : space_code_at(space, lookup_addr_of(raw));
	struct binary *binary = region && !(raw->flags & FRAME_SIGNAL) ? region->binary : NULL;

	VEC_PUSH(&u->expansions,
		 { .binary = binary, .elf_addr = binary ? lookup_addr_of(raw) - region->bias : 0 });
}

static struct slice generated_name(struct unwinder *u, struct space *space,
				   const struct raw_frame *raw)
{
	size_t index = raw - u->walk.frames.items;
	uint64_t addr = lookup_addr_of(raw);

	if (!hotspot_interprets(&space->hotspot, space, addr))
		return perf_map_find(&space->perf_map, addr).name;

	struct slice name = { 0 };

	if (index < u->walk.method_words.len)
		name = hotspot_method_name(&space->hotspot, space,
					   u->walk.method_words.items[index]);
	return name.len ? name : slice_of("Interpreter");
}

static void name_generated_code(struct unwinder *u, struct space *space)
{
	bool refreshed = false;

	VEC_FOR_EACH (raw, &u->walk.frames) {
		if (raw->flags & (FRAME_SIGNAL | RAW_FRAME_NAMED) ||
		    profile_module(u->profile, raw->module)->build_id)
			continue;

		const struct region *region = space_code_at(space, lookup_addr_of(raw));

		if (!region || region->binary)
			continue;
		if (!refreshed)
			space_refresh_perf_map(space);
		refreshed = true;

		struct slice name = generated_name(u, space, raw);

		if (name.len) {
			raw->module = profile_add_string(u->profile, name);
			raw->flags |= RAW_FRAME_NAMED;
		} else if (!space->has_unnamed_code) {
			space->has_unnamed_code = true;
			symbolizer_prefer_hint(u->symbolizer, hint_for_generated_code(space));
		}
	}
}

raw_stack_id unwinder_keep_walk(struct unwinder *u, struct space *space)
{
	struct walk *walk = &u->walk;

	if (space->open_perf_map)
		name_generated_code(u, space);
	VEC_PUSH(&walk->frames, { .flags = walk->end });

	raw_stack_id id = intern(&u->raw_stacks, walk->frames.items,
				 walk->frames.len-- * sizeof(struct raw_frame));

	if (id == u->named_plus_one.len) {
		VEC_PUSH(&u->named_plus_one, 0);
		VEC_FOR_EACH (raw, &walk->frames)
			queue_frame(u, space, raw);
	}
	return id;
}

struct raw_stack unwinder_raw_stack(const struct unwinder *u, raw_stack_id raw)
{
	struct slice bytes = interned(&u->raw_stacks, raw);
	const struct raw_frame *frames = (const void *)bytes.ptr;
	size_t depth = bytes.len / sizeof(*frames) - 1;

	return (struct raw_stack){ .frames = frames, .depth = depth, .end = frames[depth].flags };
}

raw_stack_id unwinder_keep_stack(struct unwinder *u, struct space *space, struct raw_stack stack)
{
	VEC_RESERVE(&u->walk.frames, stack.depth);
	memcpy(u->walk.frames.items, stack.frames, stack.depth * sizeof(*stack.frames));
	u->walk.frames.len = stack.depth;
	u->walk.end = stack.end;
	return unwinder_keep_walk(u, space);
}

/* Having no address, it holds its file and line there. */
struct raw_frame raw_frame_interpreted(string_id name, string_id file, uint32_t line)
{
	return (struct raw_frame){ .addr = (uint64_t)file << 32 | line,
				   .module = name,
				   .flags = RAW_FRAME_NAMED | FRAME_INTERPRETED };
}

/* Where Go's own table has all that DWARF would tell, that is not read. */
static bool is_named_by_go(struct unwinder *u, const struct expansion *expansion)
{
	const struct go_table *table = rulebook_go_table(&u->rulebook, expansion->binary);
	struct go_function function;

	return table && table->function_data.len &&
	       go_table_function_at(table, expansion->elf_addr, &function);
}

/* As symbolizer_frames() does. There are none unless the address is in a Go function. */
static size_t name_go_frames(struct unwinder *u, const struct expansion *expansion,
			     const struct frame **found)
{
	const struct go_table *table = rulebook_go_table(&u->rulebook, expansion->binary);
	struct go_place place;

	u->go_frames.len = 0;
	for (uint64_t addr = expansion->elf_addr;
	     table && addr && go_table_find(table, addr, &place); addr = place.inlined_at) {
		struct frame frame = { .name = profile_add_string(u->profile, place.function),
				       .flags = (place.inlined_at ? FRAME_INLINED : 0) |
						(place.is_wrapper ? FRAME_OF_INTERPRETER : 0) };

		if (!u->no_lines && place.file.len) {
			frame.file = profile_add_string(u->profile, place.file);
			frame.line = place.line;
		}
		if (!u->no_lines || !place.inlined_at)
			VEC_PUSH(&u->go_frames, frame);
	}
	*found = u->go_frames.items;
	return u->go_frames.len;
}

/* Shortens the JVM's "long Chain.d(long)" to "Chain.d", as its interpreter and jstack have it. */
static void name_generated_frame(struct unwinder *u, string_id name, struct frame *frame)
{
	struct slice text = profile_string(u->profile, name), type = slice_take_word(&text);
	struct slice method = slice_trim(slice_take_until(&text, '('));

	frame->name = name;
	if (slice_ends_with(text, ")") && memchr(method.ptr, '.', method.len) &&
	    !memchr(method.ptr, ' ', method.len) && !memchr(type.ptr, ':', type.len)) {
		frame->name = profile_add_string(u->profile, method);
		frame->signature = name;
	}
}

static void expand(struct unwinder *u, const struct raw_frame *raw, struct expansion *expansion)
{
	uint64_t elf_addr = expansion->elf_addr;
	struct frame unnamed = { 0 };
	const struct frame *found = NULL;
	size_t count = 0;

	if (expansion->binary && !is_named_by_go(u, expansion))
		count = symbolizer_frames(u->symbolizer, expansion->binary, elf_addr, &found);
	if (raw->flags & FRAME_SIGNAL)
		unnamed.name = profile_add_text(u->profile, SIGNAL_FRAME_NAME);
	else if (raw->flags & RAW_FRAME_NAMED)
		name_generated_frame(u, raw->module, &unnamed);
	else if (expansion->binary && !count)
		count = name_go_frames(u, expansion, &found);
	expansion->first = u->frames.len;
	expansion->count = MAX(count, 1);
	for (size_t i = 0; i < expansion->count; i++) {
		struct frame frame = count ? found[i] : unnamed;
		struct code_range function;

		if (raw->flags & FRAME_INTERPRETED) {
			frame.file = raw->addr >> 32;
			frame.line = u->no_lines ? 0 : (uint32_t)raw->addr;
		} else {
			frame.addr = raw->addr;
		}
		frame.module = raw->flags & RAW_FRAME_NAMED ? 0 : raw->module;
		frame.flags |= raw->flags & ~RAW_FRAME_NAMED;
		if (!frame.name && expansion->binary &&
		    fde_bounds(expansion->binary, elf_addr, &function))
			frame.function_start = function.start;
		VEC_PUSH(&u->frames, profile_add_frame(u->profile, &frame));
	}
}

/* The options' `meanwhile` may walk and keep more stacks, whose frames wait for the next batch. */
static void name_queued_frames(struct unwinder *u)
{
	size_t end = u->expansions.len;

	for (size_t i = u->expanded_count; i < end; i++) {
		const struct expansion *queued = &u->expansions.items[i];

		if (queued->binary && !is_named_by_go(u, queued))
			symbolizer_want(u->symbolizer, queued->binary, queued->elf_addr);
	}
	if (u->expanded_count < end)
		symbolizer_resolve(u->symbolizer);
	for (; u->expanded_count < end; u->expanded_count++)
		expand(u, (const void *)interned(&u->raw_frames, u->expanded_count).ptr,
		       &u->expansions.items[u->expanded_count]);
}

static struct expansion *expansion_of(struct unwinder *u, const struct raw_frame *raw)
{
	return &u->expansions.items[interner_find(&u->raw_frames, raw, sizeof(*raw))];
}

/*
 * A stripped C library has no name for the function that pthread_join() jumps to, nor for the
 * variant of memcpy() that suits this processor. Such a frame takes the name by which it was
 * called.
 */
static frame_id name_by_call(struct unwinder *u, frame_id id, const struct binary *library,
			     const struct raw_frame *raw_caller)
{
	struct frame frame = *profile_frame(u->profile, id);

	if (frame.name || !library || !is_c_library(slice_of(library->path)) ||
	    (raw_caller->flags & FRAME_INTERRUPTED))
		return id;

	struct expansion *caller = expansion_of(u, raw_caller);
	struct exports exports;
	Elf64_Sym symbol;

	if (!caller->binary || caller->binary == library)
		return id;
	if (!caller->knows_import)
		caller->import = import_called_before(caller->binary, caller->elf_addr + 1);
	caller->knows_import = true;
	if (!caller->import)
		return id;
	/* The call may have gone to another library, which then jumped here. */
	exports_init(&exports, library);
	if (!exports_find(&exports, caller->import, &symbol))
		return id;
	frame.name = profile_add_text(u->profile, caller->import);
	frame.function_start = 0;
	return profile_add_frame(u->profile, &frame);
}

stack_id unwinder_named_stack(struct unwinder *u, raw_stack_id raw)
{
	if (u->named_plus_one.items[raw])
		return u->named_plus_one.items[raw] - 1;

	struct raw_stack kept = unwinder_raw_stack(u, raw);
	const struct raw_frame *frames = kept.frames;
	size_t depth = kept.depth;
	struct stack stack = { .end = kept.end };

	name_queued_frames(u);
	u->scratch.len = 0;
	for (size_t i = 0; i < depth; i++) {
		const struct expansion *expansion = expansion_of(u, &frames[i]);

		for (size_t j = 0; j < expansion->count; j++)
			VEC_PUSH(&u->scratch, u->frames.items[expansion->first + j]);

		frame_id *outermost = &u->scratch.items[u->scratch.len - 1];

		if (i + 1 < depth)
			*outermost = name_by_call(u, *outermost, expansion->binary, &frames[i + 1]);
	}
	stack.frames = u->scratch.items;
	stack.depth = MIN(u->scratch.len, MAX_STACK_DEPTH);
	if (stack.depth < u->scratch.len)
		stack.end = STACK_DEPTH_LIMIT;
	u->named_plus_one.items[raw] = profile_add_stack(u->profile, &stack) + 1;
	return u->named_plus_one.items[raw] - 1;
}

size_t unwinder_stack_count(const struct unwinder *u)
{
	return u->named_plus_one.len;
}

static raw_stack_id carry_stack(struct unwinder *u, const struct unwinder *old, raw_stack_id raw)
{
	struct slice bytes = interned(&old->raw_stacks, raw);
	const struct raw_frame *frames = (const void *)bytes.ptr;
	raw_stack_id id = intern(&u->raw_stacks, bytes.ptr, bytes.len);

	if (id < u->named_plus_one.len)
		return id;
	VEC_PUSH(&u->named_plus_one, 0);
	for (size_t i = 0; i < bytes.len / sizeof(*frames) - 1; i++) {
		uint32_t old_id = interner_find(&old->raw_frames, &frames[i], sizeof(*frames));
		const struct expansion *expansion = &old->expansions.items[old_id];

		if (intern(&u->raw_frames, &frames[i], sizeof(*frames)) == u->expansions.len)
			VEC_PUSH(&u->expansions,
				 { .binary = expansion->binary, .elf_addr = expansion->elf_addr });
	}
	return id;
}

void unwinder_forget(struct unwinder *u, raw_stack_id *const *kept, size_t count)
{
	struct unwinder old = *u;

	rulebook_deinit(&u->rulebook);
	symbolizer_forget(u->symbolizer);
	u->raw_stacks = u->raw_frames = (struct interner){ 0 };
	memset(&u->named_plus_one, 0, sizeof(u->named_plus_one));
	memset(&u->expansions, 0, sizeof(u->expansions));
	memset(&u->frames, 0, sizeof(u->frames));
	u->expanded_count = 0;
	for (size_t i = 0; i < count; i++)
		*kept[i] = carry_stack(u, &old, *kept[i]);
	free_stacks(&old);
}
