#include "samples/import/pasted/repair.h"

#include <jansson.h>

#include "base/scan.h"

#define ESCAPE '\033'
#define SYSLOG_NEWLINE "#012"

/* The message of a log's JSON record: Docker's, the journal's, and most collectors'. */
static json_t *find_message(json_t *record)
{
	static const char *const keys[] = { "log", "message", "MESSAGE", "msg" };
	json_t *value, *message;
	const char *key;

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		if (json_is_string(json_object_get(record, keys[i])))
			return json_object_get(record, keys[i]);
	json_object_foreach (record, key, value)
		if ((message = find_message(value)))
			return message;
	return NULL;
}

static bool may_be_record(struct slice line)
{
	return first_char(line) == '{' && last_char(without_trailing_blanks(line)) == '}';
}

bool is_backtrace_record(struct slice line)
{
	return slice_starts_with(line, "{\"t\":") && find_text(line, "\"backtrace\":[");
}

void drop_scroll_position(struct slice *line)
{
	struct slice rest = *line;
	uint64_t number;

	if (drop_suffix(&rest, "]") && drop_decimal(&rest, &number) && drop_suffix(&rest, "/") &&
	    drop_decimal(&rest, &number) && drop_suffix(&rest, "["))
		*line = without_trailing_blanks(rest);
}

bool needs_repair(struct slice line)
{
	return has_char(line, ESCAPE) || may_be_record(line);
}

/* Adds the lines of the record's message, between CRs. Returns false if it is no such record. */
static bool add_record_message(struct slice line, struct buf *out)
{
	json_t *record =
		json_loadb(line.ptr, line.len, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
	json_t *message = find_message(record);
	const char *text = json_string_value(message);

	for (size_t i = 0; i < json_string_length(message); i++)
		if (text[i] != '\r')
			buf_add_char(out, text[i] == '\n' ? '\r' : text[i]);
	json_decref(record);
	return message != NULL;
}

/* Takes what follows the escape character, by the grammar of ECMA-48. */
static void take_escape_sequence(struct slice *text)
{
	if (slice_take(text, "]")) { /* a title or a link */
		while (text->len && text->ptr[0] != '\a' && text->ptr[0] != ESCAPE)
			*text = after(*text, 1);
		slice_take(text, "\a");
		return;
	}

	char last_middle = slice_take(text, "[") ? '?' : '/';

	while (first_char(*text) >= ' ' && first_char(*text) <= last_middle)
		*text = after(*text, 1);
	if (first_char(*text) > last_middle)
		*text = after(*text, 1);
}

struct slice repair_line(struct slice line, struct buf *out)
{
	size_t len = 0;

	buf_clear(out);
	if (!may_be_record(line) || is_backtrace_record(line) || !add_record_message(line, out))
		buf_add_slice(out, line);
	for (struct slice rest = buf_slice(out); rest.len;) {
		if (slice_take(&rest, "\033")) {
			take_escape_sequence(&rest);
		} else {
			out->data[len++] = rest.ptr[0];
			rest = after(rest, 1);
		}
	}
	buf_truncate(out, len);
	return buf_slice(out);
}

static const char *const prompts[] = {
	"--Type <RET> for more, q to quit, c to continue without paging--",
	"---Type <return> to continue, or q <return> to quit---",
	"--More--",
};

bool take_pager_prompt(struct slice *line)
{
	struct slice before = without_trailing_blanks(*line);

	if (last_char(before) == 'c' || last_char(before) == 'q') /* the answer */
		before.len--;
	if (last_char(before) != '-' && first_char(*line) != '-')
		return false;
	for (size_t i = 0; i < ARRAY_LEN(prompts); i++) {
		if (drop_suffix(&before, prompts[i])) {
			*line = before;
			return true;
		}
		if (slice_take(line, prompts[i]))
			break;
	}
	return false;
}

bool is_syslog_record(struct slice line)
{
	return find_text(line, SYSLOG_NEWLINE "#0 ") != NULL;
}

struct slice split_syslog_record(struct slice line, struct buf *out)
{
	for (const char *end; (end = find_text(line, SYSLOG_NEWLINE));) {
		struct slice rest = cut_at(&line, end, SYSLOG_NEWLINE);

		buf_add_slice(out, line);
		buf_add_char(out, '\r');
		line = rest;
	}
	buf_add_slice(out, line);
	return buf_slice(out);
}
