#include "samples/import/detect.h"

#include "base/scan.h"
#include "samples/import/logs/logs.h"
#include "samples/import/pasted/markup.h"
#include "samples/import/pasted/prefix.h"

/* Past the first window half of one is judged at a time, so a format gets what precedes its sign.
 */
#define WINDOW_SIZE (512 * KIB)
/* Without a sure sign, a format's lines must be at least one in so many bytes. */
#define MIN_SHARE 10

/* Of two that recognize the same line, the first wins. */
static const struct format *const formats[] = {
	&thread_dump_format, &perf_script_format,   &bpftrace_format,
	&bcc_format,	     &summary_text_format,  &folded_text_format,
	&doris_format,	     &ruby_timeline_format, &ros2_format,
};

void add_format_names(struct buf *out)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		buf_format(out, "%s%s", i ? "; " : "", formats[i]->name);
}

struct window {
	struct slice text;
	bool has_markup;
	bool is_far; /* from the start of the input */
};

/* One pass over a window. */
struct pass {
	struct input input;
	struct lines lines;
};

static void pass_init(struct pass *pass, const struct window *window)
{
	input_init_memory(&pass->input, window->text);
	pass->lines = (struct lines){ .input = &pass->input, .has_markup = window->has_markup };
}

static void pass_deinit(struct pass *pass)
{
	lines_deinit(&pass->lines);
	input_deinit(&pass->input);
}

static bool next_filled_line(struct pass *pass, struct slice *line)
{
	while (lines_next(&pass->lines, line))
		if (line->len)
			return true;
	return false;
}

/* Mail and trackers do that to what is pasted. The prose around it may have escaped. */
static bool is_double_spaced(const struct window *window)
{
	enum { ENOUGH_LINES = 200, FEWEST_SPACED = 3 };
	CLEANUP(pass_deinit) struct pass pass;
	size_t spaced = 0, close = 0;
	bool follows_text = false;
	struct slice line;

	pass_init(&pass, window);
	while (spaced + close < ENOUGH_LINES && lines_next(&pass.lines, &line)) {
		spaced += follows_text && !line.len;
		close += follows_text && line.len;
		follows_text = line.len;
	}
	return spaced >= FEWEST_SPACED && spaced > 4 * close;
}

static const struct format *recognize(struct slice line, bool with_stamps)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (formats[i]->keeps_stamps == with_stamps && formats[i]->recognizes &&
		    formats[i]->recognizes(line))
			return formats[i];
	return NULL;
}

static const struct format *find_sure_sign(const struct window *window, bool with_stamps)
{
	CLEANUP(pass_deinit) struct pass pass;
	const struct format *format = NULL;
	struct slice line;

	pass_init(&pass, window);
	pass.lines.keeps_stamps = with_stamps;
	while (!format && next_filled_line(&pass, &line))
		format = recognize(line, with_stamps);
	return format;
}

/* Judges what follows a prefix. */
typedef const struct format *judge(struct slice prefix, struct slice rest);

static const struct format *judge_sure(struct slice prefix, struct slice rest)
{
	return recognize(rest, false);
}

/* Almost any text can begin such a line, so the prefix must look like one. */
static const struct format *judge_likely(struct slice prefix, struct slice rest)
{
	if (!strchr(":|]>", last_char(prefix)) || slice_end(prefix) == rest.ptr ||
	    has_char(prefix, ';') || has_char(prefix, ','))
		return NULL;
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (formats[i]->resembles && formats[i]->resembles(rest) == LIKELY)
			return formats[i];
	return NULL;
}

static bool may_end_prefix(struct slice line, size_t len)
{
	char last = line.ptr[len - 1];

	return !is_blank(last) && (is_blank(line.ptr[len]) || strchr(":|]>-+", last));
}

/* Seeks a beginning that both lines have, and after which the first is of a format. */
static const struct format *judge_pair(struct slice line, struct slice neighbour, judge *is_format,
				       struct buf *prefix)
{
	const struct format *found = NULL;

	for (size_t len = 1; len < MIN(line.len, MAX_PREFIX_LEN); len++) {
		struct slice start = { line.ptr, len }, rest = after(line, len), other = neighbour;

		if (!may_end_prefix(line, len))
			continue;
		if (!take_prefix_like(&other, start))
			break;
		take_blanks(&rest);

		const struct format *format = is_format(start, rest);

		if (format) {
			buf_clear(prefix);
			buf_add_slice(prefix, start);
			found = format;
		}
		/* What follows a sure sign's start is a part of it: "#0" is like "#1". */
		if (format && is_format == judge_sure)
			break;
	}
	return found;
}

/* Every backtrace has one of these near its start. */
static bool has_frame_clue(struct slice text)
{
	return find_text(text, "#0") || find_text(text, "#1 ") || find_text(text, "[0x") ||
	       find_text(text, " @ 0x") || find_text(text, " 1# ");
}

static const struct format *learn_prefix(const struct window *window, judge *is_format,
					 struct buf *prefix)
{
	CLEANUP(pass_deinit) struct pass pass;
	CLEANUP(buf_deinit) struct buf previous = { 0 };
	const struct format *format = NULL;
	struct slice line;

	pass_init(&pass, window);
	while (!format && next_filled_line(&pass, &line)) {
		bool is_worth_it = !window->is_far || has_frame_clue(line);

		if (is_worth_it)
			format = judge_pair(buf_slice(&previous), line, is_format, prefix);
		if (is_worth_it && !format)
			format = judge_pair(line, buf_slice(&previous), is_format, prefix);
		buf_clear(&previous);
		buf_add_slice(&previous, line);
	}
	return format;
}

static bool is_resembled(const struct format *format, const struct window *window,
			 struct slice prefix)
{
	CLEANUP(pass_deinit) struct pass pass;
	size_t bytes[LIKELY + 1] = { 0 };
	struct slice line;

	pass_init(&pass, window);
	buf_add_slice(&pass.lines.prefix, prefix);
	while (next_filled_line(&pass, &line))
		bytes[format->resembles(line)] += line.len;

	size_t alike = bytes[POSSIBLE] + bytes[LIKELY];

	return bytes[LIKELY] ? alike * MIN_SHARE >= alike + bytes[UNLIKE] : alike && !bytes[UNLIKE];
}

static const struct format *find_resemblance(const struct window *window, struct buf *prefix)
{
	const struct format *format = learn_prefix(window, judge_likely, prefix);

	if (format && is_resembled(format, window, buf_slice(prefix)))
		return format;
	buf_clear(prefix);
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (formats[i]->resembles && is_resembled(formats[i], window, slice_of("")))
			return formats[i];
	return NULL;
}

static const struct format *judge_first_window(struct slice text, struct buf *prefix)
{
	const struct window window = { text, has_markup(text) };
	const struct format *format = find_sure_sign(&window, false);

	if (!format)
		format = find_sure_sign(&window, true);
	if (!format)
		format = learn_prefix(&window, judge_sure, prefix);
	return format ? format : find_resemblance(&window, prefix);
}

/* This may be gigabytes of a server's log before a crash, so the dear judges are left out. */
static const struct format *judge_far_text(struct slice text, struct buf *prefix)
{
	bool has_clue = has_frame_clue(text);
	const struct window window = { text, has_clue && has_markup(text), true };
	const struct format *format = find_sure_sign(&window, false);

	return format || !has_clue ? format : learn_prefix(&window, judge_sure, prefix);
}

/* The lines that begin at `offset` or later, and one before them. */
static struct slice lines_from(struct slice text, size_t offset)
{
	size_t len = MIN(offset, text.len);

	for (int ends = 0; len && (ends += text.ptr[len - 1] == '\n') < 2;)
		len--;
	return after(text, len);
}

/* Whole lines, and at least one unless it is too long. */
static struct slice peek_window(struct input *input)
{
	for (size_t size = WINDOW_SIZE;; size *= 2) {
		struct slice bytes = input_peek(input, size + 1);

		if (bytes.len <= size)
			return bytes;

		const char *end = memrchr(bytes.ptr, '\n', size);

		if (!end)
			end = memrchr(bytes.ptr, '\r', size);
		if (end || size > MAX_LINE_LEN)
			return slice_between(bytes.ptr, end ? end + 1 : bytes.ptr);
	}
}

/* Takes whole lines from the window, about half of them. Returns how many bytes are left of it. */
static size_t skip_half(struct lines *lines, struct slice window)
{
	struct slice rest = window;
	char end = has_char(window, '\n') ? '\n' : '\r';

	for (; rest.len > window.len / 2; lines->number++)
		slice_take_until(&rest, end);
	input_take(lines->input, window.len - rest.len);
	return rest.len;
}

const struct format *detect_format(struct lines *lines)
{
	for (size_t judged = 0;;) {
		struct slice window = peek_window(lines->input);
		const struct format *format =
			lines->number ? judge_far_text(lines_from(window, judged), &lines->prefix)
				      : judge_first_window(window, &lines->prefix);
		bool is_last = lines->input->at_end && window.len == lines->input->unread.len;

		if (format) {
			lines->keeps_stamps = format->keeps_stamps;
			lines->has_markup = !format->keeps_stamps && has_markup(window);
			lines->is_double_spaced = is_double_spaced(&(struct window){
				.text = window, .has_markup = lines->has_markup });
			lines->wrap_width = find_wrap_width(window);
			return format;
		}
		lines->too_long = !window.len && !is_last;
		if (!lines->too_long && is_last && window.len > MAX_LINE_LEN)
			lines_next(lines, &window); /* which notes a line that is too long */
		if (is_last || lines->too_long || !input_allows_items(lines->input, lines->number))
			return NULL;
		judged = skip_half(lines, window);
	}
}
