/* The probes of Ruby's timeline tool, and what their arguments mean. */
#pragma once

#include "base/buf.h"
#include "samples/event.h"

#define MAX_RUBY_ARGS 4
/* Flags become three fields. */
#define MAX_RUBY_FIELDS (MAX_RUBY_ARGS + 2)

enum ruby_span { SPAN_GC, SPAN_MARK, SPAN_SWEEP, SPAN_GVL, SPAN_SCHEDULER, NO_SPAN };

enum ruby_role {
	ROLE_BEGIN,
	ROLE_END,
	ROLE_INSTANT,
	ROLE_COUNT,  /* only adds to the spans around it */
	ROLE_SWITCH, /* a beginning, an end or an instant, by its arguments */
};

enum ruby_arg_type { ARG_NUMBER, ARG_SUMMED, ARG_ADDRESS, ARG_GC_EVENT, ARG_FLAGS };

struct ruby_probe {
	const char *probe_name, *event_name;
	enum ruby_role role;
	enum ruby_span span; /* that it begins or ends, or that its counts are summed into */
	struct {
		const char *name;
		enum ruby_arg_type type;
	} args[MAX_RUBY_ARGS];
};

/* Both give NULL for an unknown one. */
const struct ruby_probe *ruby_probe_named(struct slice probe_name);
const struct ruby_probe *ruby_probe_of_event(struct slice event_name, struct slice phase);

/* Fills `fields`, and returns how many. */
size_t ruby_decode_args(struct profile *profile, const struct ruby_probe *probe,
			const uint64_t *args, size_t count, struct event_field *fields);
