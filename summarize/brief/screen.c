#include "summarize/brief/screen.h"

#include <stdlib.h>
#include <sys/ioctl.h>

#define MIN_COLUMNS 40
#define MAX_COLUMNS 100000
#define DEFAULT_COLUMNS 120
#define ELLIPSIS "..."

size_t screen_columns(int fd)
{
	const char *variable = getenv("COLUMNS");
	struct slice text = slice_of(variable ? variable : "");
	struct winsize size;
	uint64_t columns = 0;

	if (!slice_take_decimal(&text, &columns) && ioctl(fd, TIOCGWINSZ, &size) == 0)
		columns = size.ws_col;
	return columns ? MIN(MAX(columns, MIN_COLUMNS), MAX_COLUMNS) : DEFAULT_COLUMNS;
}

void screen_deinit(struct screen *screen)
{
	buf_deinit(&screen->line);
	buf_deinit(&screen->text);
}

void screen_clear(struct screen *screen)
{
	buf_clear(&screen->line);
	buf_clear(&screen->text);
	screen->lines = 0;
}

/* The bytes of `text` that surely fit: a character of three bytes or more may be a wide one. */
static size_t fitting_len(struct slice text, size_t columns)
{
	size_t len = 0;

	for (size_t used = 0; len < text.len;) {
		size_t char_len = utf8_char_len(slice_between(text.ptr + len, slice_end(text)));

		used += char_len >= 3 ? 2 : 1;
		if (used > columns)
			break;
		len += MAX(char_len, 1);
	}
	return len;
}

void screen_end_line(struct screen *screen, const char *tail)
{
	struct slice line = buf_slice(&screen->line);

	if (strlen(tail) > screen->columns / 2)
		tail = "";

	size_t room = screen->columns - strlen(tail);
	bool is_cut = fitting_len(line, room) < line.len;

	buf_add(&screen->text, line.ptr,
		is_cut ? fitting_len(line, room - strlen(ELLIPSIS)) : line.len);
	buf_format(&screen->text, "%s%s\n", is_cut ? ELLIPSIS : "", tail);
	buf_clear(&screen->line);
	screen->lines++;
}

void screen_add_paragraph(struct screen *screen, int indent, const char *lead, struct slice text)
{
	struct buf *line = &screen->line;

	for (struct slice word; (word = slice_take_word(&text)).len;) {
		if (!line->len) {
			buf_format(line, "%*s%s", indent, "", lead);
		} else if (line->len + 1 + word.len > screen->columns) {
			screen_end_line(screen, "");
			buf_format(line, "%*s", indent + (int)strlen(lead), "");
		} else {
			buf_add_char(line, ' ');
		}
		buf_add_printable(line, word);
	}
	if (line->len)
		screen_end_line(screen, "");
}
