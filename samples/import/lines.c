#include "samples/import/lines.h"

#include <inttypes.h>

#include "base/scan.h"
#include "samples/import/pasted/markup.h"
#include "samples/import/pasted/prefix.h"
#include "samples/import/pasted/repair.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define MIN_WRAP_WIDTH 60
#define CLEAN_CHECK_LEN (16 * KIB)
#define DOUBTED_LINES 64

void lines_deinit(struct lines *lines)
{
	buf_deinit(&lines->prefix);
	buf_deinit(&lines->held);
	buf_deinit(&lines->repaired);
	buf_deinit(&lines->unmarked);
	buf_deinit(&lines->joined);
}

/* A CR is the end only where no LF is at hand, and then never the last byte, which one may follow.
 */
static const char *find_line_end(struct slice bytes, size_t searched)
{
	const char *newline = memchr(bytes.ptr + searched, '\n', bytes.len - searched);

	if (newline || bytes.len < searched + 2)
		return newline;
	return memrchr(bytes.ptr + searched, '\r', bytes.len - searched - 1);
}

static bool take_raw_line(struct lines *lines, struct slice *line)
{
	struct slice bytes = lines->input->unread;
	size_t searched = 0;
	const char *end;

	while (!(end = find_line_end(bytes, searched))) {
		searched = bytes.len;
		if (searched > MAX_LINE_LEN)
			break;
		bytes = input_peek(lines->input, searched + 1);
		if (bytes.len == searched)
			break;
	}
	*line = end ? slice_between(bytes.ptr, end) : bytes;
	if (line->len > MAX_LINE_LEN) {
		lines->too_long = true;
		return false;
	}
	lines->lacks_end = !end && last_char(*line) != '\r';
	input_take(lines->input, line->len + (end != NULL));
	lines->clean_len -= MIN(lines->clean_len, line->len + 1);
	while (line->len && line->ptr[line->len - 1] == '\r')
		line->len--;
	return end || line->len;
}

static struct slice take_held(struct lines *lines)
{
	struct slice rest = { lines->held.data + lines->held_taken,
			      lines->held.len - lines->held_taken };
	struct slice line = slice_take_until(&rest, '\r');

	lines->held_taken = lines->held.len - rest.len;
	return line;
}

/* Returns the first of the lines in `text`, and holds the others. */
static struct slice hold(struct lines *lines, struct slice text)
{
	buf_clear(&lines->held);
	buf_add_slice(&lines->held, text);
	lines->held_taken = 0;
	lines->held_is_repaired = false;
	return take_held(lines);
}

static struct slice hold_repaired(struct lines *lines, struct slice text)
{
	struct slice first = hold(lines, text);

	lines->held_is_repaired = true;
	return first;
}

static bool is_frame(struct slice line)
{
	return line.len > 1 && line.ptr[0] == '#' && is_digit(line.ptr[1]);
}

static bool is_any_frame(struct slice line)
{
	take_blanks(&line);
	slice_take(&line, "* ");
	slice_take(&line, "frame ");
	return is_frame(line);
}

/* Whether a line that follows a full one can be the rest of it. */
static bool may_be_rest(struct slice line)
{
	static const char *const own_lines[] = {
		"\r",	"\n",	      "  ",	      "\t",	"```",	      "Thread ", "TS ",
		"No ",	"(gdb)",      "Backtrace ",   "[In",	"(More ",     "Cannot ", "TID ",
		"PID ", "eu-stack: ", "Stack trace ", "(lldb)", "* thread #",
	};

	for (size_t i = 0; i < ARRAY_LEN(own_lines); i++)
		if (slice_starts_with(line, own_lines[i]))
			return false;
	return line.len && !is_any_frame(line);
}

/* No line is longer, and different frames of just that length go on in the next line. */
size_t find_wrap_width(struct slice text)
{
	size_t width = 0;
	struct slice first = { 0 };
	bool is_proved = false;

	while (text.len) {
		struct slice line = slice_take_until(&text, '\n');

		drop_suffix(&line, "\r");
		if (line.len > width) {
			width = line.len;
			first.len = 0;
			is_proved = false;
		}
		if (line.len < width || !is_any_frame(line) || !may_be_rest(text))
			continue;
		if (!first.len)
			first = line;
		/* The same frame can come with another number. */
		is_proved |= memcmp(first.ptr + width / 2, line.ptr + width / 2, width / 2) != 0;
	}
	return is_proved && width >= MIN_WRAP_WIDTH ? width : 0;
}

static struct slice unwrap(struct lines *lines, struct slice piece)
{
	buf_clear(&lines->held);
	buf_add_slice(&lines->held, piece);
	while (piece.len == lines->wrap_width && lines->held.len < MAX_LINE_LEN &&
	       may_be_rest(input_peek(lines->input, 16)) && take_raw_line(lines, &piece)) {
		buf_add_slice(&lines->held, piece);
		lines->number++;
	}
	lines->held_taken = 0;
	lines->held_is_repaired = false;
	return take_held(lines);
}

static bool take_line(struct lines *lines, struct slice *line)
{
	if (lines_are_held(lines))
		*line = take_held(lines);
	else if (!take_raw_line(lines, line))
		return false;
	else if (memchr(line->ptr, '\r', line->len))
		*line = hold(lines, *line);
	else if (line->len == lines->wrap_width && is_any_frame(*line))
		*line = unwrap(lines, *line);
	lines->number++;
	return true;
}

static size_t count_quotes(struct slice prefix)
{
	size_t count = 0;

	while (take_through(&prefix, ">"))
		count++;
	return count;
}

static void remove_prefixes(struct lines *lines, struct slice *line)
{
	struct slice whole = *line;
	/* Frames are most of the input. */
	bool has_stamps = !is_frame(*line) && !lines->keeps_stamps && take_stamps(line);

	lines->has_stamps = has_stamps;
	lines->quote_count = has_stamps ? count_quotes(slice_between(whole.ptr, line->ptr)) : 0;
	if (has_stamps && !lines_are_held(lines) && is_syslog_record(*line)) {
		CLEANUP(buf_deinit) struct buf record = { 0 };

		*line = hold_repaired(lines, split_syslog_record(*line, &record));
	}
	if (lines->prefix.len)
		take_prefix_like(line, buf_slice(&lines->prefix));
}

static struct slice repair(struct lines *lines, struct slice line)
{
	/* A log that was emptied while its writer had it open begins with a hole. */
	while (line.len && !line.ptr[0])
		line = after(line, 1);
	slice_take(&line, UTF8_BOM); /* on any line, because files get concatenated */
	if (needs_repair(line))
		line = repair_line(line, &lines->repaired);
	else if (!lines->has_markup)
		return line;
	if (lines->has_markup) {
		buf_clear(&lines->unmarked);
		remove_markup(line, &lines->unmarked);
		line = buf_slice(&lines->unmarked);
	}
	if (!has_char(line, '\r'))
		return line;
	/* Only one set of lines can be held. */
	return lines_are_held(lines) ? slice_take_until(&line, '\r') : hold_repaired(lines, line);
}

static bool take_repaired_line(struct lines *lines, struct slice *line)
{
	if (lines_are_held(lines) && lines->held_is_repaired)
		*line = take_held(lines);
	else if (take_line(lines, line))
		*line = repair(lines, *line);
	else
		return false;
	remove_prefixes(lines, line);
	return true;
}

/* A prompt comes wherever the screen is full, also in the middle of a word. */
static struct slice join_around_prompts(struct lines *lines, struct slice line)
{
	bool is_cut = true;

	buf_clear(&lines->joined);
	buf_add_slice(&lines->joined, line);
	while (is_cut && lines->joined.len < MAX_LINE_LEN && take_repaired_line(lines, &line)) {
		is_cut = take_pager_prompt(&line);
		if (is_frame(line) && lines->joined.len && !lines_are_held(lines)) {
			/* The line before the prompt was whole after all. */
			buf_add_char(&lines->joined, '\r');
			buf_add_slice(&lines->joined, line);
			lines->number--;
			return hold(lines, buf_slice(&lines->joined));
		}
		buf_add_slice(&lines->joined, line);
	}
	return buf_slice(&lines->joined);
}

static size_t count_clean_bytes(struct slice bytes)
{
	size_t len = MIN(bytes.len, CLEAN_CHECK_LEN);

	for (const char *mark = "\r\033"; *mark; mark++) {
		const char *found = memchr(bytes.ptr, *mark, len);

		if (found)
			len = found - bytes.ptr;
	}
	return len;
}

/* Whether nothing precedes it or follows it. */
static bool is_bare_gdb_line(struct slice line)
{
	if (is_frame(line))
		return is_digit(last_char(line)) || last_char(line) == ')';
	return !line.len || (slice_starts_with(line, "Thread ") && slice_ends_with(line, "):"));
}

/* Nearly all lines of a large dump are undamaged, which one search of many lines proves. */
static inline bool take_clean_line(struct lines *lines, struct slice *line)
{
	struct slice bytes = lines->input->unread;
	const char *end = memchr(bytes.ptr, '\n', lines->clean_len);

	if (!end)
		return false;
	*line = slice_between(bytes.ptr, end);
	if (!is_bare_gdb_line(*line))
		return false;
	lines->clean_len -= line->len + 1;
	input_take(lines->input, line->len + 1);
	lines->number++;
	lines->indent = lines->quote_count = 0;
	lines->has_stamps = false;
	return true;
}

static bool take_any_line(struct lines *lines, struct slice *line)
{
	if (!take_repaired_line(lines, line))
		return false;
	if (take_pager_prompt(line))
		*line = join_around_prompts(lines, *line);
	*line = without_trailing_blanks(*line);
	drop_scroll_position(line);
	lines->indent = take_blanks(line);
	return true;
}

static bool take_spaced_line(struct lines *lines, struct slice *line)
{
	if (!take_any_line(lines, line))
		return false;
	if (!line->len && lines->follows_text) {
		lines->dropped_blanks++;
		if (!take_any_line(lines, line))
			return false;
	}
	lines->follows_text = line->len;
	return true;
}

bool lines_next(struct lines *lines, struct slice *line)
{
	if (lines->clean_len && take_clean_line(lines, line))
		return true;
	if (!input_allows_items(lines->input, lines->number))
		return false;
	if (lines->is_double_spaced)
		return take_spaced_line(lines, line);
	if (!take_any_line(lines, line))
		return false;
	if (lines_are_held(lines) || lines->prefix.len || lines->wrap_width || lines->has_markup) {
		lines->clean_len = 0;
	} else if (!lines->clean_len && !lines->doubted_lines--) {
		lines->clean_len = count_clean_bytes(lines->input->unread);
		lines->doubted_lines = lines->clean_len < KIB ? DOUBTED_LINES : 0;
	}
	return true;
}

bool restore_brackets(const struct lines *lines, size_t quote_count, struct buf *frame)
{
	if (lines->quote_count <= quote_count || !has_char(buf_slice(frame), '<'))
		return false;
	for (size_t i = quote_count; i < lines->quote_count; i++)
		buf_add_text(frame, " >");
	return true;
}

int lines_result(const struct lines *lines, struct error *err)
{
	if (lines->too_long)
		return error_set(err, EFBIG, "line %" PRIu64 " is longer than the limit of %zu MiB",
				 lines->number + 1, MAX_LINE_LEN / MIB);
	return input_result(lines->input, err);
}
