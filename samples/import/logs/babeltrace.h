/*
 * A line as babeltrace2 prints it. Only the name and the last group must be there:
 *
 *     [TIME] (+DELTA) HOST PROVIDER:EVENT: { cpu_id = 1 }, { CONTEXT }, { PAYLOAD }
 */
#pragma once

#include "base/slice.h"
#include "samples/import/logs/log.h"

#define MAX_TRACE_FIELDS 16

struct trace_line {
	struct slice time, host, provider, event;
	struct slice groups; /* unparsed */
};

/* Those of all groups, in order. Of a longer line, only the first. */
struct trace_fields {
	size_t count;
	struct trace_field {
		struct slice name, value; /* a string still has its quotes */
	} all[MAX_TRACE_FIELDS];
};

/* A zeroed one is at the start of a trace. */
struct trace_clock {
	enum time_base base;
	int64_t last_ns;
	/* mktime() is slow, so a date is converted once a second. */
	char date[sizeof("2024-01-02 10:00:00")];
	int64_t date_ns;
};

bool parse_trace_line(struct slice line, struct trace_line *parsed);
/* False if they are not whole. */
bool parse_trace_fields(struct slice groups, struct trace_fields *fields);
/* Sets last_ns from a time of day, a local date or seconds. An empty time leaves it. */
bool trace_clock_read(struct trace_clock *clock, struct slice time);

/* The last of that name, so that the payload wins over the context. NULL if there is none. */
const struct slice *trace_field(const struct trace_fields *fields, const char *name);
/* Decimal, negative or hexadecimal. Both accept NULL, and then fail. */
bool trace_number(const struct slice *value, uint64_t *number);
bool trace_string(const struct slice *value, struct buf *text);

/* Reads babeltrace2's warning that the tracer discarded something. */
bool parse_discard_warning(struct slice line, enum flaw *flaw, uint64_t *count);
