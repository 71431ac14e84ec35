#include "capture/bpf/probes/events.h"

#include <fcntl.h>

#include "samples/generation.h"

/* A server's queries are all different, and a report holds on to each that it was given. */
#define TEXT_BUDGET (64 * MIB)
#define BYTES_BESIDE_A_STRING 40
#define MOST_IN_A_GENERATION 8192

struct waiting_event {
	struct event event;
	struct event_field fields[MAX_FIELDS + 1];
	raw_stack_id stack;
	bool is_call; /* its stack begins with the function itself */
};

void event_maker_deinit(struct event_maker *maker)
{
	map_deinit(&maker->process_names);
	VEC_FREE(&maker->slowest);
	VEC_FREE(&maker->waiting);
}

static string_id process_name(struct event_maker *maker, const struct thread *thread)
{
	uint64_t *name = map_slot(&maker->process_names, thread->pid);

	if (thread->tid == thread->pid) {
		*name = thread->name;
	} else if (!*name) {
		CLEANUP(buf_deinit) struct buf text = { 0 };
		AUTO_FREE char *path = must_format("/proc/%d/comm", thread->pid);

		buf_read_file(&text, AT_FDCWD, path, KIB);
		*name = text.len ? profile_add_temporary_string(maker->stacks->profile,
								slice_trim(buf_slice(&text)))
				 : thread->name;
	}
	return *name;
}

static thread_id thread_of(struct event_maker *maker, const struct record_header *header)
{
	struct profile *profile = maker->stacks->profile;
	const struct record_header *last = &maker->last_sender;

	if (header->tid != last->tid || header->pid != last->pid ||
	    memcmp(header->comm, last->comm, sizeof(last->comm)) != 0) {
		struct slice name = { header->comm, strnlen(header->comm, sizeof(header->comm)) };
		struct thread thread = { .pid = header->pid,
					 .tid = header->tid,
					 .name = profile_add_temporary_string(profile, name) };

		thread.process_name = process_name(maker, &thread);
		maker->last_sender = *header;
		maker->last_thread = profile_add_thread(profile, &thread);
	}
	return maker->last_thread;
}

/* A probe cannot fault a page in. A constant that nobody has touched yet is still in its file. */
static struct slice text_in_file(struct event_maker *maker, pid_t pid, uint64_t addr)
{
	struct space *space = &user_stacks_program(maker->stacks, pid)->sampled;

	VEC_FOR_EACH (region, &space->regions) {
		if (!region->inode || !space_code_at(space, region->start) || !region->binary)
			continue;

		struct slice bytes = binary_bytes_at(region->binary, addr - region->bias);

		if (bytes.len)
			return (struct slice){
				bytes.ptr, strnlen(bytes.ptr, MIN(bytes.len, FIRST_TEXT_SIZE - 1))
			};
	}
	return slice_of("(unreadable)");
}

static void set_number(struct profile *profile, const struct probe_field *field, uint64_t value,
		       struct event_field *out)
{
	out->type = field->type == VALUE_HEX ? FIELD_HEX : FIELD_INT;
	out->value = field->type == VALUE_INT32 ? (int32_t)value : (int64_t)value;
	/* The upper half of an int's register can hold anything. */
	VEC_FOR_EACH (named, &field->names)
		if ((uint32_t)named->value == (uint32_t)value) {
			out->type = FIELD_TEXT;
			out->value = profile_add_text(profile, named->name);
		}
}

/* Once the budget is spent, only a span that is among the slowest so far adds new texts. */
static bool may_add_text(struct event_maker *maker, const struct span_record *record)
{
	if (maker->text_bytes < TEXT_BUDGET)
		return true;

	uint64_t *all = (VEC_SLOT(&maker->slowest, record->point))->ns, *fastest = all;

	for (uint64_t *ns = all; ns < all + SLOWEST_KEPT; ns++)
		fastest = *ns < *fastest ? ns : fastest;
	if (record->header.duration_ns <= *fastest)
		return false;
	*fastest = record->header.duration_ns;
	return true;
}

static string_id add_field_text(struct event_maker *maker, struct slice text, bool may_add)
{
	struct profile *profile = maker->stacks->profile;
	string_id known = interner_find(&profile->strings, text.ptr, text.len);

	if (known != NOT_INTERNED)
		return known;
	maker->dropped_texts += !may_add;
	maker->text_bytes += may_add ? text.len + BYTES_BESIDE_A_STRING : 0;
	return profile_add_temporary_string(profile, may_add ? text : slice_of("(left out)"));
}

static void read_fields(struct event_maker *maker, const struct probe *probe,
			const struct span_record *record, struct waiting_event *out)
{
	struct profile *profile = maker->stacks->profile;
	struct slice texts = { record->text, record->text_len };
	bool may_add = may_add_text(maker, record);

	for (unsigned i = 0; i < probe->field_count; i++) {
		const struct probe_field *field = &probe->fields[i];
		struct event_field *to = &out->fields[out->event.field_count];
		uint64_t value = record->values[i];

		if (record->absent >> i & 1)
			continue;
		out->event.field_count++;
		*to = (struct event_field){ .name = profile_add_text(profile, field->name),
					    .type = FIELD_TEXT };
		if (field->type != VALUE_STR)
			set_number(profile, field, value, to);
		else if (!(record->unreadable >> i & 1))
			to->value = add_field_text(maker, slice_take_until(&texts, '\0'), may_add);
		else
			to->value = profile_add_string(
				profile, value ? text_in_file(maker, record->header.pid, value)
					       : slice_of("(null)"));
	}
	if (record->header.flags & RECORD_AT_TAIL_CALL)
		out->fields[out->event.field_count++] =
			(struct event_field){ .name = profile_add_text(profile, "ended"),
					      .type = FIELD_TEXT,
					      .value =
						      profile_add_text(profile, "at a tail call") };
}

static void send_event(struct waiting_event *made, struct sink *sink)
{
	made->event.fields = made->fields;
	sink_add_event(sink, &made->event);
}

void event_maker_add(struct event_maker *maker, struct slice record, struct sink *sink)
{
	const struct record_header *header = (const void *)record.ptr;
	const struct span_record *span = (const void *)record.ptr;
	struct waiting_event made = {
		.event = { .kind = EVENT_ON_CPU,
			   .flags = (header->flags & RECORD_UNWOUND ? EVENT_UNWOUND : 0) |
				    (header->flags & RECORD_OPEN ? EVENT_OPEN_END : 0),
			   .at = { .time_ns = (int64_t)header->start_ns + maker->epoch_offset_ns,
				   .thread = thread_of(maker, header) },
			   .duration_ns = (int64_t)header->duration_ns },
	};

	if (header->kind == RECORD_ON_CPU) {
		made.event.at.cpu_plus_one = header->cpu + 1;
	} else {
		const struct point *point = &maker->plan->points.items[span->point];

		made.event.kind = header->kind == RECORD_SPAN ? EVENT_SPAN : EVENT_INSTANT;
		made.event.name = point->name;
		made.event.category = point->category;
		made.is_call = point->probe->kind == PROBE_FUNCTION;
		read_fields(maker, point->probe, span, &made);
		++*(header->kind == RECORD_SPAN ? &maker->spans : &maker->instants);
	}
	if (header->flags & RECORD_HAS_STACK &&
	    user_stacks_walk(maker->stacks, header->pid, stack_after(record, span), &made.stack))
		VEC_PUSH(&maker->waiting, made);
	else
		send_event(&made, sink);
}

static stack_id callers_of(struct profile *profile, stack_id whole)
{
	struct stack stack = profile_stack(profile, whole);
	bool is_inlined = true;

	for (; stack.depth && is_inlined; stack.depth--)
		is_inlined = profile_frame(profile, *stack.frames++)->flags & FRAME_INLINED;
	return profile_add_stack(profile, &stack);
}

static void forget_if_grown(struct event_maker *maker, struct sink *sink)
{
	struct user_stacks *stacks = maker->stacks;
	struct generation generation;

	if (generation_size(stacks->profile) + unwinder_stack_count(stacks->unwinder) <=
		    MOST_IN_A_GENERATION ||
	    !sink_can_forget_ids(sink))
		return;
	generation_begin(&generation, stacks->profile, sink);
	unwinder_forget(stacks->unwinder, NULL, 0);
	map_deinit(&maker->process_names);
	maker->last_sender = (struct record_header){ 0 };
	maker->last_thread = 0;
	maker->text_bytes = 0;
	generation_end(&generation);
}

void event_maker_flush(struct event_maker *maker, struct sink *sink)
{
	VEC_FOR_EACH (made, &maker->waiting) {
		stack_id stack = unwinder_named_stack(maker->stacks->unwinder, made->stack);

		made->event.at.stack_plus_one =
			1 + (made->is_call ? callers_of(maker->stacks->profile, stack) : stack);
		send_event(made, sink);
	}
	maker->waiting.len = 0;
	forget_if_grown(maker, sink);
}
