/*
 * Stacks that are already counted, one to a line: summaries ("COUNT inner,outer") and folded
 * stacks ("outer;inner COUNT").
 */
#include <inttypes.h>

#include "base/scan.h"
#include "samples/import/format.h"
#include "samples/import/frame_text.h"
#include "samples/label.h"

#define MIN_WRAPPED_LEN 40

struct counted_line {
	struct slice frames;
	uint64_t weight;
	size_t count_width; /* with the blanks before it; 0 if counts are not aligned */
	bool has_two_counts;
};

struct counted_format {
	enum likeness (*split)(struct slice line, struct counted_line *counted);
	struct slice (*take_innermost)(struct slice *frames);
	char separator;
	bool (*parse)(struct profile *p, struct slice label, struct frame *frame);
};

/* Outside brackets, a short name has a blank only after "operator". */
static bool has_bare_blank(struct slice text)
{
	size_t depth = 0;

	for (size_t i = 0; i < text.len; i++) {
		char c = text.ptr[i];

		if (c == '(' || c == '[' || c == '<' || c == '{')
			depth++;
		else if (depth && (c == ')' || c == ']' || c == '>' || c == '}'))
			depth--;
		else if (!depth && is_blank(c) &&
			 !slice_ends_with((struct slice){ text.ptr, i }, "operator"))
			return true;
	}
	return false;
}

/* In prose a blank follows the punctuation. */
static bool has_tight(struct slice text, char separator)
{
	for (size_t i = 1; i + 1 < text.len; i++)
		if (text.ptr[i] == separator && !is_blank(text.ptr[i + 1]) &&
		    (separator != ',' || !is_digit(text.ptr[i + 1])))
			return true;
	return false;
}

static bool may_begin_name(char c)
{
	return is_letter(c) || (c && strchr("_?[<({~.$-+*&", c)) || (uint8_t)c >= 0x80;
}

/* As in "2025 (while stalled)", which is left of a date, or "12 threads:". */
static bool is_remark(struct slice text)
{
	return last_char(text) == ':' ||
	       (first_char(text) == '(' && !slice_starts_with(text, "(anonymous") &&
		!slice_starts_with(text, "(below main)") && !slice_starts_with(text, "(*"));
}

static enum likeness split_summary(struct slice line, struct counted_line *counted)
{
	size_t len = line.len;

	if (!slice_take_decimal(&line, &counted->weight) || counted->weight >= MAX_WEIGHT)
		return UNLIKE;
	counted->count_width = len - line.len;
	if (!take_blanks(&line) || !may_begin_name(first_char(line)) || is_remark(line))
		return UNLIKE;
	counted->frames = line;
	if (has_tight(line, ','))
		return last_char(line) == ')' || !has_bare_blank(line) ? LIKELY : POSSIBLE;
	if (has_bare_blank(line))
		return UNLIKE;
	return last_char(line) == ')' || slice_starts_with(line, NO_STACK_PREFIX) ? LIKELY
										  : POSSIBLE;
}

/* Signatures hold ", ", and pt-pmp leaves a comma at the end of some names. */
static struct slice take_summary_label(struct slice *frames)
{
	struct slice label = *frames;
	const char *end = slice_end(label);

	*frames = slice_of("");
	if (slice_starts_with(label, NO_STACK_PREFIX))
		return label;
	for (const char *at = label.ptr; (at = memchr(at, ',', end - at)) && at + 1 < end; at++) {
		bool is_operator =
			at[1] == '(' && slice_ends_with(slice_between(label.ptr, at), "operator");

		if (at[1] != ' ' && at[1] != ',' && !is_operator) {
			*frames = cut_at(&label, at, ",");
			break;
		}
	}
	return label;
}

/* A label keeps its module whether that is the program or not. */
static void set_labelled_module(struct profile *p, struct frame *frame, struct slice path)
{
	frame->module =
		profile_add_module(p, &(struct module){ .path = profile_add_string(p, path) });
}

static void set_place(struct profile *p, struct frame *frame, struct slice place)
{
	struct source_text source;
	struct slice module = place;

	if (parse_source(place, &source)) {
		frame_set_source(p, frame, &source);
		return;
	}
	if (drop_offset(&module)) {
		struct slice start = after(place, module.len + 1);

		slice_take_hex(&start, &frame->function_start);
	}
	set_labelled_module(p, frame, module);
}

/* Takes "(file.cc:12)" or "(libx.so)" from the end, but not a list of parameters. */
static struct slice drop_place(struct slice *label)
{
	const char *open = find_last_text(*label, "(");
	struct slice name = *label;

	if (!open || open == label->ptr || !drop_suffix(&name, ")"))
		return slice_of("");

	struct slice place = cut_at(&name, open, "(");

	if (!place.len || has_char(place, ',') || has_char(place, '*') || has_char(place, '&') ||
	    has_char(place, ')') || find_text(place, "::") || last_char(name) == ' ')
		return slice_of("");
	*label = name;
	return place;
}

static bool parse_function_label(struct profile *p, struct slice label, struct frame *frame)
{
	if (slice_is(label, SIGNAL_FRAME_NAME)) {
		frame->name = profile_add_string(p, label);
		frame->flags |= FRAME_SIGNAL;
	} else if (first_char(label) == '[' && last_char(label) == ']' && has_char(label, '.')) {
		set_labelled_module(p, frame, (struct slice){ label.ptr + 1, label.len - 2 });
	} else if (!slice_ends_with(label, "::??")) {
		frame_set_label(p, frame, label);
	}
	return true;
}

static bool parse_summary_label(struct profile *p, struct slice label, struct frame *frame)
{
	struct slice place = drop_place(&label);

	if (place.len)
		set_place(p, frame, place);
	return parse_function_label(p, label, frame);
}

static enum likeness split_folded(struct slice line, struct counted_line *counted)
{
	uint64_t fraction, first_count;

	if (last_char(line) == '.' && has_tight(line, ';'))
		line.len--;

	struct slice whole = line;

	if (drop_decimal(&whole, &fraction) && drop_suffix(&whole, ".")) {
		bool rounds_up = line.ptr[whole.len + 1] >= '5';

		line = whole;
		fraction = rounds_up;
	} else {
		fraction = 0;
	}
	if (!drop_decimal(&line, &counted->weight) || counted->weight >= MAX_WEIGHT ||
	    !is_blank(last_char(line)) || first_char(line) == '#')
		return UNLIKE;
	counted->weight += fraction;
	counted->frames = without_trailing_blanks(line);
	whole = counted->frames;
	/* As FlameGraph's difffolded.pl prints them. */
	counted->has_two_counts = has_char(whole, ';') && drop_decimal(&whole, &first_count) &&
				  is_blank(last_char(whole));
	if (counted->has_two_counts)
		counted->frames = without_trailing_blanks(whole);
	if (has_tight(line, ';') || slice_starts_with(line, NO_STACK_PREFIX))
		return LIKELY;
	return has_bare_blank(counted->frames) || !may_begin_name(first_char(line)) ||
			       last_char(counted->frames) == ':'
		       ? UNLIKE
		       : POSSIBLE;
}

static struct slice take_folded_label(struct slice *frames)
{
	const char *last = memrchr(frames->ptr, ';', frames->len);
	struct slice label = *frames;

	if (last)
		return cut_at(frames, last, ";");
	frames->len = 0;
	return label;
}

/* FlameGraph's marks for kernel, inlined, JIT and waker frames. */
static bool parse_folded_label(struct profile *p, struct slice label, struct frame *frame)
{
	if (drop_suffix(&label, "_[k]"))
		frame->flags |= FRAME_KERNEL;
	else if (!drop_suffix(&label, "_[i]") && !drop_suffix(&label, "_[j]"))
		drop_suffix(&label, "_[w]");
	return parse_function_label(p, label, frame);
}

static stack_id read_stack(struct reader *r, const struct counted_format *format,
			   struct slice frames)
{
	struct stack_builder *builder = &r->builder;
	enum stack_end end = STACK_COMPLETE;
	string_id reason = 0;

	while (frames.len && !r->too_deep) {
		struct slice label = format->take_innermost(&frames);

		if (slice_is(label, TRUNCATED_LABEL)) {
			end = STACK_TRUNCATED;
		} else if (!frames.len && !stack_builder_depth(builder) &&
			   last_char(label) == ']' && slice_take(&label, NO_STACK_PREFIX)) {
			end = STACK_UNREAD;
			label.len--;
			reason = profile_add_string(builder->profile, label);
		} else if (!slice_is(label, "-")) { /* bcc's, between kernel and user frames */
			stack_builder_push(builder, reader_draft(r, label, format->parse));
		}
		r->too_deep = stack_builder_depth(builder) > MAX_STACK_DEPTH;
	}
	return stack_builder_finish(builder, end, reason);
}

struct counted_reader {
	struct reader *reader;
	const struct counted_format *format;
	bool is_among_stacks, follows_prose, has_warned_of_counts;
	bool was_indented;  /* the last line that had a count */
	size_t count_width; /* on the last likely line */
	size_t wrap_width;  /* of a line that was seen to go on in the next */
	struct buf line;    /* held until the next shows that it is whole */
	size_t indent, last_piece_len;
	uint64_t line_number;
};

/*
 * A stack of one frame looks like prose: "3 replicas". It counts only beside a likely line, with
 * its count in line with that one's, or if no prose interrupts it. Until that is known, it waits
 * in the reader.
 */
static void read_held_line(struct counted_reader *c)
{
	struct reader *r = c->reader;
	struct slice line = buf_slice(&c->line);
	struct counted_line counted = { 0 };
	enum likeness likeness = c->format->split(line, &counted);
	size_t width = counted.count_width + c->indent;

	if (likeness == POSSIBLE && c->is_among_stacks && counted.count_width && !c->indent &&
	    c->count_width > width)
		likeness = UNLIKE;
	if (likeness == UNLIKE) {
		if (has_tight(line, c->format->separator) &&
		    (c->format->separator == ';' || !has_bare_blank(line)))
			reader_count_unreadable(r, c->line_number, line);
		else
			reader_skip_line(r, line);
		r->waiting.len = 0;
		c->is_among_stacks = false;
		c->follows_prose = true;
		return;
	}
	if (counted.has_two_counts && !c->has_warned_of_counts)
		notice_warn(r->import->notices,
			    "%s:%" PRIu64 ": of the two counts on a line, the second is taken",
			    r->name, c->line_number);
	c->has_warned_of_counts |= counted.has_two_counts;
	/* A heading has no room before its number. */
	if (likeness == LIKELY && counted.count_width && c->indent && !c->was_indented)
		r->waiting.len = 0;
	c->was_indented = c->indent;

	struct sample sample = { .weight = counted.weight,
				 .stack = read_stack(r, c->format, counted.frames) };

	if (sample.weight && !r->too_deep)
		reader_add_sample(r, &sample);
	if (likeness == LIKELY)
		c->count_width = c->indent ? width : 0;
	c->is_among_stacks |= likeness == LIKELY;
	if (c->is_among_stacks)
		reader_flush(r, 0);
}

static bool has_open_bracket(struct slice text)
{
	const char *open = memrchr(text.ptr, '(', text.len);

	return open && !has_char(slice_between(open, slice_end(text)), ')');
}

/* A terminal breaks a summary's line anywhere, and mail after a comma. */
static bool is_rest_of_summary(struct counted_reader *c, struct slice line)
{
	struct slice held = buf_slice(&c->line);
	struct counted_line counted;

	if (c->format->separator != ',' || c->reader->lines.indent || held.len > MAX_LINE_LEN ||
	    c->last_piece_len < MIN_WRAPPED_LEN || split_summary(held, &counted) == UNLIKE ||
	    split_summary(line, &counted) != UNLIKE || has_bare_blank(line) ||
	    first_char(line) == '`')
		return false;
	if (!has_tight(line, ',') && first_char(line) != ',' && last_char(held) != ',' &&
	    !has_open_bracket(held) && last_char(line) != ')' &&
	    c->last_piece_len != c->wrap_width) {
		/* It may be the end of a name, or a word of the sender's. */
		if (last_char(held) != ')' && !(first_char(line) >= 'A' && first_char(line) <= 'Z'))
			reader_count_unreadable(c->reader, c->reader->lines.number, line);
		return false;
	}
	c->wrap_width = c->last_piece_len;
	return true;
}

static int read_counted(struct reader *r, const struct counted_format *format)
{
	struct counted_reader c = { .reader = r, .format = format };
	struct slice line;

	while (reader_next_line(r, &line)) {
		if (!line.len || slice_starts_with(line, "tids:")) {
			c.last_piece_len = 0;
			continue;
		}
		if (!is_rest_of_summary(&c, line)) {
			if (c.line.len)
				read_held_line(&c);
			buf_clear(&c.line);
			c.indent = r->lines.indent;
			c.line_number = r->lines.number;
		}
		buf_add_slice(&c.line, line);
		c.last_piece_len = r->lines.indent + line.len;
	}
	if (c.line.len && !r->too_deep)
		read_held_line(&c);
	if (c.follows_prose)
		r->waiting.len = 0;
	buf_deinit(&c.line);
	return 0;
}

static int read_summary(struct reader *r, struct error *err)
{
	return read_counted(r, &(struct counted_format){ .split = split_summary,
							 .take_innermost = take_summary_label,
							 .separator = ',',
							 .parse = parse_summary_label });
}

static int read_folded(struct reader *r, struct error *err)
{
	return read_counted(r, &(struct counted_format){ .split = split_folded,
							 .take_innermost = take_folded_label,
							 .separator = ';',
							 .parse = parse_folded_label });
}

static enum likeness resembles_summary(struct slice line)
{
	struct counted_line counted;

	return split_summary(line, &counted);
}

static enum likeness resembles_folded(struct slice line)
{
	struct counted_line counted;

	return split_folded(line, &counted);
}

const struct format summary_text_format = {
	.name = "summaries (\"3 inner,outer\")",
	.resembles = resembles_summary,
	.read = read_summary,
};

const struct format folded_text_format = {
	.name = "folded stacks (\"outer;inner 3\")",
	.resembles = resembles_folded,
	.read = read_folded,
};
