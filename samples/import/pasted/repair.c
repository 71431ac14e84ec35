#include "samples/import/pasted/repair.h"

#include "base/scan.h"

#define ESCAPE '\033'
#define SYSLOG_NEWLINE "#012"

char *put_utf8(char *out, uint32_t code)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	*out++ = (char)(leads[more] | code >> (6 * more));
	while (more--)
		*out++ = (char)(0x80 | ((code >> (6 * more)) & 0x3f));
	return out;
}

/* Takes a log's JSON record up to its message: Docker's, the journal's, and most collectors'. */
static bool take_record_start(struct slice *line)
{
	static const char *const keys[] = { "\"log\"", "\"message\"", "\"MESSAGE\"", "\"msg\"" };

	if (first_char(*line) != '{' || last_char(without_trailing_blanks(*line)) != '}')
		return false;
	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		struct slice rest = *line;

		if (!take_through(&rest, keys[i]))
			continue;
		take_blanks(&rest);
		if (!slice_take(&rest, ":"))
			continue;
		take_blanks(&rest);
		if (slice_take(&rest, "\"")) {
			*line = rest;
			return true;
		}
	}
	return false;
}

bool needs_repair(struct slice line)
{
	return has_char(line, ESCAPE) || take_record_start(&line);
}

/* Takes what follows a backslash. */
static void add_json_escape(struct slice *text, struct buf *out)
{
	struct slice digits = { text->ptr + 1, 4 };
	char bytes[4];
	uint64_t code;

	if (text->len > 4 && first_char(*text) == 'u' && slice_take_hex(&digits, &code)) {
		if (code != '\r' && code != '\n')
			buf_add(out, bytes, put_utf8(bytes, code) - bytes);
		*text = after(*text, 5);
	} else if (slice_take(text, "t")) {
		buf_add_char(out, '\t');
	} else if (slice_take(text, "n")) {
		buf_add_char(out, '\r');
	} else if (text->len && !slice_take(text, "r")) {
		buf_add_char(out, text->ptr[0]);
		*text = after(*text, 1);
	}
}

static void add_json_string(struct slice text, struct buf *out)
{
	while (text.len && text.ptr[0] != '"') {
		char c = text.ptr[0];

		text = after(text, 1);
		if (c == '\\' && text.len)
			add_json_escape(&text, out);
		else
			buf_add_char(out, c);
	}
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
	if (take_record_start(&line))
		add_json_string(line, out);
	else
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
