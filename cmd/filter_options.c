#include "cmd/filter_options.h"

static int add_pattern(void *field, const char *value, struct error *err)
{
	return patterns_add(field, slice_of(value), err);
}

static int add_pattern_list(void *field, const char *value, struct error *err)
{
	return patterns_add_list(field, value, err);
}

static int add_states(void *field, const char *value, struct error *err)
{
	uint32_t *states = field;
	struct slice rest = slice_of(value);

	do {
		struct slice name = slice_take_until(&rest, ',');
		enum thread_state state;

		if (!thread_state_from_name(name, &state) || state == STATE_UNKNOWN)
			return error_set(
				err, EINVAL,
				"unknown state '%.*s'; choose among running, sleeping, disk and stopped",
				SLICE_ARGS(name));
		*states |=
			STATE_BIT(state) | (state == STATE_RUNNING ? STATE_BIT(STATE_RUNNABLE) : 0);
	} while (rest.len);
	return 0;
}

#define FIELD(name) offsetof(struct filter_options, name)

static const struct option_spec specs[] = {
	{ "tids", 't', "LIST", add_pattern_list, FIELD(tids),
	  "only threads whose id matches one of these comma-separated patterns" },
	{ "thread-name", 0, "REGEX", add_pattern, FIELD(thread_names),
	  "only threads whose name matches" },
	{ "state", 0, "LIST", add_states, FIELD(states),
	  "only threads in these states: running, sleeping, disk, stopped" },
	{ "lines", 'l', "N", set_count, FIELD(lines), "keep the innermost N frames (0 keeps all)" },
	{ 0 },
};

const struct option_group filter_option_group = { "Filters", specs };
