#include "samples/import/import.h"

#include <inttypes.h>

#include "samples/import/binary_formats.h"
#include "samples/import/format.h"

#define DETECTION_BYTES (64 * KIB)

/* The first one also reads what none recognizes: gdb can chatter for long before a stack. */
static const struct format *const formats[] = { &gdb_format };

static const struct format *detect_format(struct input *input)
{
	CLEANUP(input_deinit) struct input head;
	struct lines lines = { .input = &head };
	struct slice line;

	input_init_memory(&head, input_peek(input, DETECTION_BYTES));
	while (lines_next(&lines, &line))
		for (size_t i = 0; i < ARRAY_LEN(formats); i++)
			if (formats[i]->recognizes(line))
				return formats[i];
	return formats[0];
}

static int refuse_stackless(struct error *err)
{
	CLEANUP(buf_deinit) struct buf names = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		buf_format(&names, "%s%s", i ? ", " : "", formats[i]->name);
	return error_set(err, ENODATA, "no stack found; looked for %s", buf_text(&names));
}

static void warn_of_unreadable(const struct reader *r, const char *name)
{
	if (!r->unreadable_count)
		return;
	notice_warn(r->import->notices,
		    "%s:%" PRIu64 ": cannot read this frame (%" PRIu64 " in all): %s", name,
		    r->first_unreadable_number, r->unreadable_count,
		    buf_text(&r->first_unreadable));
}

static void reader_deinit(struct reader *r)
{
	stack_builder_deinit(&r->builder);
	VEC_FREE(&r->waiting);
	buf_deinit(&r->first_unreadable);
}

static int read_text(const struct import *import, struct input *input, const char *name,
		     struct error *err)
{
	CLEANUP(reader_deinit)
	struct reader r = {
		.import = import,
		.lines = { .input = input },
		.builder = { .profile = import->profile },
		.origin = { .unit = UNIT_SAMPLES },
	};
	int rc = detect_format(input)->read(&r, err);

	reader_flush(&r, 0);
	warn_of_unreadable(&r, name);
	if (rc == 0)
		rc = lines_result(&r.lines, err);
	return rc == 0 && !r.sample_count ? refuse_stackless(err) : rc;
}

int import_input(const struct import *import, struct input *input, const char *name,
		 struct error *err)
{
	const struct binary_format *binary = binary_format_of(input);

	if (!binary && input_decompress(input))
		binary = binary_format_of(input);

	int rc = (binary ? binary->read : read_text)(import, input, name, err);

	if (input->damage)
		notice_warn(import->notices, "%s: %s", name, input->damage);
	return rc < 0 ? error_prefix(err, rc, "%s", name) : 0;
}

int import_fd(const struct import *import, int fd, const char *name, struct error *err)
{
	CLEANUP(input_deinit) struct input input;

	input_init(&input, fd);
	return import_input(import, &input, name, err);
}
