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

		if (slice_is(name, "cpu")) {
			*states |= STATE_BIT(STATE_RUNNING);
			continue;
		}
		if (!thread_state_from_name(name, &state) || state == STATE_UNKNOWN)
			return error_set(
				err, EINVAL,
				"unknown state '%.*s'; choose among cpu, running, runnable, sleeping, disk and stopped",
				SLICE_ARGS(name));
		*states |=
			STATE_BIT(state) | (state == STATE_RUNNING ? STATE_BIT(STATE_RUNNABLE) : 0);
	} while (rest.len);
	return 0;
}

static int check_order(const struct time_range *range, struct error *err)
{
	if (range->from.kind == range->to.kind && range->from.ns >= range->to.ns)
		return error_set(err, EINVAL, "the range is empty: --from must be before --to");
	return 0;
}

static int set_from(void *field, const char *value, struct error *err)
{
	struct time_range *range = field;
	int rc = time_limit_parse(value, &range->from, err);

	return rc < 0 ? rc : check_order(range, err);
}

static int set_to(void *field, const char *value, struct error *err)
{
	struct time_range *range = field;
	int rc = time_limit_parse(value, &range->to, err);

	return rc < 0 ? rc : check_order(range, err);
}

static int set_group_key(void *field, const char *value, struct error *err)
{
	if (!group_key_from_name(value, field))
		return error_set(
			err, EINVAL,
			"cannot group by '%s'; choose among name, tid, process, query and state",
			value);
	return 0;
}

#define FIELD(name) offsetof(struct filter_options, name)

static const struct option_spec specs[] = {
	{ "tids", 't', "LIST", add_pattern_list, FIELD(tids),
	  "only threads whose id matches one of these comma-separated patterns" },
	{ "thread-name", 0, "REGEX", add_pattern, FIELD(thread_names),
	  "only threads whose name matches" },
	{ "state", 0, "LIST", add_states, FIELD(states),
	  "only threads in these states: cpu, running, runnable, sleeping, disk, stopped" },
	{ "from", 0, "TIME", set_from, FIELD(times),
	  "only samples from this time on: 2025-03-01T14:30:00, or +30s after the first sample" },
	{ "to", 0, "TIME", set_to, FIELD(times), "only samples before this time" },
	{ "match", 0, "REGEX", add_pattern, FIELD(stacks.match), "only stacks with such a frame" },
	{ "exclude", 0, "REGEX", add_pattern, FIELD(stacks.exclude),
	  "no stacks with such a frame" },
	{ "hide", 0, "REGEX", add_pattern, FIELD(stacks.hide),
	  "remove such frames from every stack" },
	{ "lines", 'l', "N", set_count, FIELD(stacks.lines),
	  "keep the innermost N frames (0 keeps all)" },
	{ "group-by", 0, "KEY", set_group_key, FIELD(group_by),
	  "add an outermost frame: the thread's name, tid, process, query or state" },
	{ 0 },
};

const struct option_group filter_option_group = { .title = "Filters", .specs = specs };
