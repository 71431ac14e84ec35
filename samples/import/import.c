#include "samples/import/import.h"

#include <inttypes.h>

#include "base/scan.h"
#include "samples/import/detect.h"
#include "samples/import/foreign_files.h"
#include "samples/import/pasted/utf16.h"
#include "samples/pmp/reader.h"

#define MAGIC_HEAD_LEN 512
#define MAIL_HEAD_LEN (64 * KIB)

/* Stands before the caller's sink, and keeps out weights that cannot be added to those it has. */
struct unit_guard {
	struct sink sink;
	struct import import;	/* for the formats */
	struct origin accepted; /* of the last sample that was passed on */
	enum weight_unit refused;
	bool passed_any;
};

static void guard_add(struct sink *sink, const struct sample *sample)
{
	struct unit_guard *guard = CONTAINER_OF(sink, struct unit_guard, sink);
	struct origin *origin = &guard->import.profile->origin;

	if (guard->accepted.unit && origin->unit != guard->accepted.unit) {
		guard->refused = origin->unit;
		return;
	}
	guard->accepted = *origin;
	guard->passed_any = true;
	sink_add(sink->next, sample);
}

static void guard_end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct unit_guard *guard = CONTAINER_OF(sink, struct unit_guard, sink);

	if (!guard->refused || guard->import.profile->origin.unit == guard->accepted.unit)
		sink_end_snapshot(sink->next, time_ns);
}

static void guard_add_event(struct sink *sink, const struct event *event)
{
	struct unit_guard *guard = CONTAINER_OF(sink, struct unit_guard, sink);

	guard->passed_any = true;
	sink_add_event(sink->next, event);
}

static int refuse_unit(struct unit_guard *guard, struct error *err)
{
	guard->import.profile->origin = guard->accepted;
	return error_set(err, EINVAL,
			 "its %s cannot be added to the %s before them, and were left out",
			 weight_unit_name(guard->refused), weight_unit_name(guard->accepted.unit));
}

static int refuse_stackless(struct error *err)
{
	CLEANUP(buf_deinit) struct buf names = { 0 };

	add_format_names(&names);
	return error_set(err, ENODATA, "no stack found; looked for %s", buf_text(&names));
}

static void warn_of_unreadable(const struct reader *r)
{
	if (r->gap_count)
		notice_warn(r->import->notices,
			    "%s:%" PRIu64 ": the frames before this one are missing (in %" PRIu64
			    " places in all), so it is not the caller that it seems to be",
			    r->name, r->first_gap_number, r->gap_count);
	if (!r->unreadable_count)
		return;
	notice_warn(r->import->notices,
		    "%s:%" PRIu64 ": cannot read this frame (%" PRIu64 " in all): %s", r->name,
		    r->first_unreadable_number, r->unreadable_count,
		    buf_text(&r->first_unreadable));
}

static void reader_deinit(struct reader *r)
{
	lines_deinit(&r->lines);
	stack_builder_deinit(&r->builder);
	VEC_FREE(&r->waiting);
	buf_deinit(&r->first_unreadable);
}

/* Its soft line breaks would cut names short, and it often holds the text twice. */
static bool is_encoded_mail(struct slice head)
{
	head.len = MIN(head.len, MAIL_HEAD_LEN);
	return find_text(head, "Content-Transfer-Encoding: quoted-printable") &&
	       (find_text(head, "=\n") || find_text(head, "=\r\n"));
}

static int read_text(const struct import *import, struct input *input, const char *name,
		     struct error *err)
{
	CLEANUP(reader_deinit)
	struct reader r = {
		.import = import,
		.name = name,
		.lines = { .input = input },
		.builder = { .profile = import->profile },
		.origin = { .unit = UNIT_SAMPLES },
	};

	input_decode_utf16(input);
	if (!input_peek(input, 1).len && !input->failure)
		return error_set(err, ENODATA, "no stack found; it is empty");

	if (is_encoded_mail(input_peek(input, MAIL_HEAD_LEN)))
		return error_set(
			err, ENODATA,
			"this is an e-mail in quoted-printable; save its text or its attachment first");

	const struct format *format = detect_format(&r.lines);
	int rc = format ? format->read(&r, err) : 0;

	reader_flush(&r, 0);
	warn_of_unreadable(&r);
	if (rc == 0 && r.too_deep)
		rc = error_set(err, EFBIG,
			       "line %" PRIu64 ": the stack is deeper than the limit of %d",
			       r.lines.number, MAX_STACK_DEPTH);
	return rc < 0 ? rc : lines_result(&r.lines, err);
}

static int read_any(const struct import *import, struct input *input, const char *name,
		    struct error *err)
{
	input_decompress(input);

	struct slice head = input_peek(input, MAGIC_HEAD_LEN);
	const char *advice = advice_for_foreign_file(head);

	if (pmp_recognizes(head))
		return pmp_read(import, input, name, err);
	if (advice)
		return error_set(err, ENODATA, "%s", advice);
	return read_text(import, input, name, err);
}

int import_input(const struct import *import, struct input *input, const char *name,
		 struct error *err)
{
	struct unit_guard guard = {
		.sink = { .add = guard_add,
			  .end_snapshot = guard_end_snapshot,
			  .add_event = guard_add_event,
			  .next = import->sink,
			  .is_filter = true },
		.import = *import,
		.accepted = import->profile->origin,
	};

	guard.import.sink = &guard.sink;

	int rc = read_any(&guard.import, input, name, err);

	if (input->damage)
		notice_warn(import->notices, "%s: %s", name, input->damage);
	if (guard.refused)
		rc = refuse_unit(&guard, err);
	else if (rc == 0 && !guard.passed_any)
		rc = refuse_stackless(err);
	return rc < 0 ? error_prefix(err, rc, "%s", name) : 0;
}

int import_fd(const struct import *import, int fd, const char *name, struct error *err)
{
	CLEANUP(input_deinit) struct input input;

	input_init(&input, fd);
	return import_input(import, &input, name, err);
}
