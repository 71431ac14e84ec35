/* For the tests of text formats. Random choices are seeded, so that a failure repeats. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/recorder.h"

static unsigned seed;
static struct buf warnings;

static inline unsigned below(unsigned limit)
{
	return rand_r(&seed) % limit;
}

static inline void keep_warning(const char *message)
{
	buf_format(&warnings, "%s\n", message);
}

/* "WEIGHT LABELS" for each sample, or the error. The caller frees it. */
static inline char *read_all(struct slice text)
{
	static const struct notices notices = { keep_warning };
	CLEANUP(recorder_deinit) struct recorder r;
	CLEANUP(input_deinit) struct input input;
	struct buf result = { 0 };

	buf_clear(&warnings);
	recorder_init(&r);
	r.import.notices = &notices;
	input_init_memory(&input, text);
	if (import_input(&r.import, &input, "input", &r.error) < 0)
		return must_format("error: %s", r.error.message);

	struct slice labels = slice_of(recorder_labels(&r, FRAMES_LINE));

	VEC_FOR_EACH (sample, &r.samples) {
		struct slice line = slice_take_until(&labels, '\n');

		buf_format(&result, "%" PRIu64 " %.*s\n", sample->weight, SLICE_ARGS(line));
	}
	return result.data;
}

static inline void assert_reads_as(struct slice text, const char *expected)
{
	AUTO_FREE char *found = read_all(text);

	if (strcmp(found, expected) == 0)
		return;
	fprintf(stderr, "%.*s\nis read as\n%s\nand not as\n%s\n", SLICE_ARGS(text), found,
		expected);
	fail();
}

static inline void assert_refused(struct slice text, const char *reason)
{
	AUTO_FREE char *found = read_all(text);

	assert_contains(found, "error: ");
	assert_contains(found, reason);
}
