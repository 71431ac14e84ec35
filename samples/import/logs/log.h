/*
 * What all logs share. A format parses each line into a record; the records come back in the order
 * of their times, in bounded memory, and become events. Flaws are counted, and reported at the end.
 */
#pragma once

#include "base/time_queue.h"
#include "samples/import/format.h"

/* Sums of two such times cannot wrap. */
#define MAX_LOG_TIME_NS (INT64_MAX / 2 - 1)

enum flaw {
	FLAW_UNREADABLE,
	FLAW_CUT_LINE,
	FLAW_UNKNOWN_EVENT,
	FLAW_OUT_OF_ORDER,
	FLAW_NO_BEGINNING,
	FLAW_NO_END,
	FLAW_NO_PUBLISH,
	FLAW_NO_ENQUEUE,
	FLAW_NO_DEQUEUE,
	FLAW_NO_CALLBACK,
	FLAW_DISCARDED_EVENTS,
	FLAW_DISCARDED_PACKETS,
	FLAW_KINDS,
};

const char *flaw_name(enum flaw flaw);
/* As a loss, which reports show and .pmp keeps. */
void emit_flaw_count(const struct import *import, enum flaw flaw, uint64_t count);

/* The first member of each format's record. */
struct log_record {
	int64_t time_ns;
	uint64_t line_number;
};

struct log {
	struct reader *reader;
	struct profile *profile;
	struct origin origin; /* a format sets its time_base, unless there are no times */
	struct time_queue queue;
	uint64_t record_count, event_count;
	int64_t previous_ns, latest_ns;
	/* A time of 0 means "unknown", so a log that begins there is moved. */
	int64_t shift_ns;
	struct {
		uint64_t count, first_line;
	} flaws[FLAW_KINDS];
	struct buf first_unknown;
};

/* A format's two passes. */
struct log_passes {
	const char *name; /* for people */
	/* False if the line cannot be read. */
	bool (*read_line)(struct log *log, struct slice line);
	/* Gets a record, whose times still lack shift_ns. */
	void (*replay)(void *log, const void *record);
	/* After the last record. May be NULL. */
	void (*finish)(struct log *log);
};

/* `log` is zeroed, and embedded in the format's state. */
int log_read(struct log *log, struct reader *r, const struct log_passes *passes, struct error *err);

/* In the first pass. Sets the record's line number; `size` is that of the format's record. */
void log_add_record(struct log *log, struct log_record *record, size_t size);
/* Counts a flaw of the line that is being read. */
void log_count_here(struct log *log, enum flaw flaw, uint64_t count);
void log_count_unknown(struct log *log, struct slice name);

/* In the second pass. */
void log_count(struct log *log, enum flaw flaw, uint64_t line_number);
void log_emit(struct log *log, const struct event *event);

struct event_field log_field(struct log *log, const char *name, enum field_type type,
			     int64_t value);

/* Whether all of `text` is a decimal number, no greater than `most`. */
bool parse_number(struct slice text, uint64_t most, uint64_t *value);
/* Returns how many columns the line has, which may be more than were stored. */
size_t split_columns(struct slice line, char separator, struct slice *columns, size_t most);
