#include "samples/import/logs/ruby_probes.h"

#define TYPE_MASK 0x1f
#define FIRST_FLAG_BIT 5

/* clang-format off */
static const struct ruby_probe probes[] = {
	{ "gc__enter", "GCEnterExit", ROLE_BEGIN, SPAN_GC, { { "event", ARG_GC_EVENT } } },
	{ "gc__exit", "GCEnterExit", ROLE_END, SPAN_GC },
	{ "gc__mark__begin", "gc_mark", ROLE_BEGIN, SPAN_MARK },
	{ "gc__mark__end", "gc_mark", ROLE_END, SPAN_MARK },
	{ "gc__sweep__begin", "gc_sweep", ROLE_BEGIN, SPAN_SWEEP },
	{ "gc__sweep__end", "gc_sweep", ROLE_END, SPAN_SWEEP },
	{ "gvl__acquire", "GVL", ROLE_BEGIN, SPAN_GVL },
	{ "gvl__release", "GVL", ROLE_END, SPAN_GVL },
	{ "gc__mark_stacked_objects", "gc_mark_stacked_objects", ROLE_COUNT, SPAN_MARK,
	  { { "popped_count", ARG_SUMMED } } },
	{ "gc__sweep_page", "gc_sweep_page", ROLE_INSTANT, SPAN_SWEEP,
	  { { "slot_size" }, { "final_slots", ARG_SUMMED }, { "freed_slots", ARG_SUMMED },
	    { "empty_slots", ARG_SUMMED } } },
	{ "gc__obj_new", "gc_obj_new", ROLE_INSTANT, NO_SPAN,
	  { { "obj", ARG_ADDRESS }, { "flags", ARG_FLAGS } } },
	{ "gc__obj_free", "gc_obj_free", ROLE_INSTANT, NO_SPAN,
	  { { "obj", ARG_ADDRESS }, { "flags", ARG_FLAGS } } },
	{ "gc__xmalloc", "gc_xmalloc", ROLE_INSTANT, NO_SPAN, { { "n" }, { "size" } } },
	{ "gc__xcalloc", "gc_xcalloc", ROLE_INSTANT, NO_SPAN, { { "n" }, { "size" } } },
	{ "gc__xfree", "gc_xfree", ROLE_INSTANT, NO_SPAN, { { "obj", ARG_ADDRESS }, { "size" } } },
	{ "rts__set_running", "rts_set_running", ROLE_SWITCH, SPAN_SCHEDULER,
	  { { "sched", ARG_ADDRESS }, { "old_thread", ARG_ADDRESS }, { "new_thread", ARG_ADDRESS } } },
};

static const char *const type_names[TYPE_MASK + 1] = {
	"NONE", "OBJECT", "CLASS", "MODULE", "FLOAT", "STRING", "REGEXP", "ARRAY", "HASH", "STRUCT",
	"BIGNUM", "FILE", "DATA", "MATCH", "COMPLEX", "RATIONAL",
	[17] = "NIL", "TRUE", "FALSE", "SYMBOL", "FIXNUM", "UNDEF",
	[26] = "IMEMO", "NODE", "ICLASS", "ZOMBIE", "MOVED",
};

static const char *const flag_names[] = {
	"WB_PROTECTED", "UNUSED6", "FINALIZE", "SHAREABLE", "WEAK_REFERENCE", "UNUSED10", "FREEZE",
};
/* clang-format on */

static const char *const gc_event_names[] = { "start", "continue", "rest", "finalizer" };

const struct ruby_probe *ruby_probe_named(struct slice probe_name)
{
	for (size_t i = 0; i < ARRAY_LEN(probes); i++)
		if (slice_is(probe_name, probes[i].probe_name))
			return &probes[i];
	return NULL;
}

const struct ruby_probe *ruby_probe_of_event(struct slice event_name, struct slice phase)
{
	for (const struct ruby_probe *probe = probes; probe < probes + ARRAY_LEN(probes); probe++)
		if (slice_is(event_name, probe->event_name) &&
		    slice_is(phase, "B") == (probe->role == ROLE_BEGIN) &&
		    slice_is(phase, "E") == (probe->role == ROLE_END))
			return probe;
	return NULL;
}

static struct event_field text_field(struct profile *profile, const char *name, struct buf *text)
{
	return (struct event_field){ profile_add_text(profile, name), FIELD_TEXT,
				     profile_add_string(profile, buf_slice(text)) };
}

static size_t decode_flags(struct profile *profile, uint64_t flags, struct event_field *fields)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	size_t count = 0;

	if (type_names[flags & TYPE_MASK]) {
		buf_add_text(&text, "RUBY_T_");
		buf_add_text(&text, type_names[flags & TYPE_MASK]);
		fields[count++] = text_field(profile, "builtin_type", &text);
	}
	buf_clear(&text);
	for (size_t i = 0; i < ARRAY_LEN(flag_names); i++) {
		if (flags >> (FIRST_FLAG_BIT + i) & 1) {
			buf_add_text(&text, text.len ? "|RUBY_FL_" : "RUBY_FL_");
			buf_add_text(&text, flag_names[i]);
		}
	}
	if (text.len)
		fields[count++] = text_field(profile, "flag_names", &text);
	return count;
}

size_t ruby_decode_args(struct profile *profile, const struct ruby_probe *probe,
			const uint64_t *args, size_t count, struct event_field *fields)
{
	size_t filled = 0;

	for (size_t i = 0; i < count && probe->args[i].name; i++) {
		enum ruby_arg_type type = probe->args[i].type;
		struct event_field *field = &fields[filled++];

		*field = (struct event_field){
			profile_add_text(profile, probe->args[i].name),
			type == ARG_ADDRESS || type == ARG_FLAGS ? FIELD_HEX : FIELD_INT,
			(int64_t)args[i],
		};
		if (type == ARG_GC_EVENT && args[i] < ARRAY_LEN(gc_event_names)) {
			field->type = FIELD_TEXT;
			field->value = profile_add_text(profile, gc_event_names[args[i]]);
		}
		if (type == ARG_FLAGS)
			filled += decode_flags(profile, args[i], fields + filled);
	}
	return filled;
}
