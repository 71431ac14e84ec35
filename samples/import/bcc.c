/* bcc's profile, offcputime and their kin: frames, "-  COMM (PID)", and a number. */
#include "base/scan.h"
#include "samples/import/format.h"
#include "samples/import/frame_text.h"

#define FRAME_INDENT 4

struct bcc_reader {
	struct reader *reader;
	struct sample sample;
	enum stack_end end;
	bool has_owner, knows_unit;
	size_t indent; /* of the frames so far */
	uint64_t first_line;
	struct buf last_frame;
};

/* "-   COMM (PID)", or offwaketime's "target:   COMM PID". */
static bool parse_owner(struct slice line, struct slice *name, int32_t *id)
{
	bool is_dashed = slice_take(&line, "-");
	uint64_t number;

	if ((!is_dashed && !slice_take(&line, "target:")) || !take_blanks(&line) ||
	    (is_dashed && !drop_suffix(&line, ")")) || !drop_decimal(&line, &number) ||
	    !drop_suffix(&line, is_dashed ? "(" : " "))
		return false;
	*name = slice_trim(line);
	*id = number <= INT32_MAX ? (int32_t)number : 0;
	return true;
}

static bool tells_microseconds(struct slice line)
{
	return slice_starts_with(line, "Tracing ") && find_text(line, " time (us)");
}

static void set_owner(struct bcc_reader *b, struct slice name, int32_t id)
{
	struct profile *p = b->reader->import->profile;
	struct thread thread = { .name = profile_add_string(p, name) };

	/* offcputime prints the thread's id, and profile the process's. */
	*(b->reader->origin.unit == UNIT_MICROSECONDS ? &thread.tid : &thread.pid) = id;
	b->sample.thread = profile_add_thread(p, &thread);
	b->has_owner = true;
}

static void forget_stack(struct bcc_reader *b)
{
	stack_builder_discard(&b->reader->builder);
	b->sample = (struct sample){ 0 };
	b->end = STACK_COMPLETE;
	b->has_owner = false;
}

/* Any text can be a frame, so what has no number after it was prose, unless it was indented. */
static void drop_stack(struct bcc_reader *b)
{
	if (b->has_owner || (stack_builder_depth(&b->reader->builder) && b->indent >= FRAME_INDENT))
		reader_count_unreadable(b->reader, b->first_line,
					slice_of("a stack without a count"));
	forget_stack(b);
}

static void read_weight(struct bcc_reader *b, uint64_t weight)
{
	struct stack_builder *builder = &b->reader->builder;

	/* Early versions print the bare name. */
	if (!b->has_owner && stack_builder_depth(builder) && b->indent >= FRAME_INDENT) {
		stack_builder_pop(builder);
		set_owner(b, buf_slice(&b->last_frame), 0);
	}
	b->sample.weight = weight;
	b->knows_unit |= b->has_owner;
	if (b->has_owner)
		reader_add_stack(b->reader, b->sample, b->end);
	forget_stack(b);
}

static void follow_indent(struct bcc_reader *b)
{
	struct reader *r = b->reader;

	if (b->has_owner || r->lines.indent != b->indent)
		drop_stack(b);
	if (!stack_builder_depth(&r->builder))
		b->first_line = r->lines.number;
	b->indent = r->lines.indent;
}

static void read_stack_line(struct bcc_reader *b, struct slice line)
{
	struct reader *r = b->reader;
	struct slice name;
	int32_t id;

	follow_indent(b);
	if (parse_owner(line, &name, &id)) {
		set_owner(b, name, id);
	} else if (slice_starts_with(line, "-- ")) { /* the waker's stack came before it */
		forget_stack(b);
	} else if (slice_starts_with(line, "[Missed User Stack]")) {
		b->end = STACK_TRUNCATED;
	} else if (!slice_is(line, "--") && !slice_starts_with(line, "[Missed ")) {
		/* offcputime's libbpf version prints no heading, but shows its own program. */
		if (!b->knows_unit && slice_starts_with(line, "bpf_prog_") &&
		    slice_ends_with(line, "_sched_switch"))
			r->origin.unit = UNIT_MICROSECONDS;
		stack_builder_push(&r->builder, reader_draft(r, line, parse_profiler_frame));
		buf_clear(&b->last_frame);
		buf_add_slice(&b->last_frame, line);
	}
}

static void read_line(struct bcc_reader *b, struct slice line)
{
	struct slice rest = line;
	uint64_t weight;

	if (slice_take_decimal(&rest, &weight) && !rest.len && weight < MAX_WEIGHT) {
		read_weight(b, weight);
	} else if (tells_microseconds(line) || slice_starts_with(line, "Sampling at ")) {
		drop_stack(b);
		b->knows_unit = true;
		b->reader->origin.unit =
			tells_microseconds(line) ? UNIT_MICROSECONDS : UNIT_SAMPLES;
	} else if (line.len && !slice_is(line, "^C")) {
		reader_skip_line(b->reader, line);
		read_stack_line(b, line);
	} else if (b->indent < FRAME_INDENT && !b->has_owner) {
		forget_stack(b);
	}
}

static int read_bcc(struct reader *r, struct error *err)
{
	struct bcc_reader b = { .reader = r };
	struct slice line;

	while (reader_next_line(r, &line))
		read_line(&b, line);
	drop_stack(&b);
	buf_deinit(&b.last_frame);
	return 0;
}

static bool recognizes_bcc(struct slice line)
{
	struct slice name;
	int32_t id;

	/* A list in prose has but one blank after its dash. */
	return tells_microseconds(line) ||
	       (slice_starts_with(line, "-    ") && parse_owner(line, &name, &id));
}

const struct format bcc_format = {
	.name = "bcc's profile and offcputime",
	.recognizes = recognizes_bcc,
	.read = read_bcc,
};
