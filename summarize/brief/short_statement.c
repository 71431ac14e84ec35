#include "summarize/brief/short_statement.h"

#include <ctype.h>
#include <strings.h>

#define ELLIPSIS "... "
#define TABLE_COLUMNS 28 /* for FROM and what follows it */

static bool is_word_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '.' || (c & 0x80);
}

static bool has_word_at(struct slice sql, size_t at, const char *word)
{
	size_t end = at + strlen(word);

	return end <= sql.len && strncasecmp(sql.ptr + at, word, strlen(word)) == 0 &&
	       (at == 0 || !is_word_char(sql.ptr[at - 1])) &&
	       (end == sql.len || !is_word_char(sql.ptr[end]));
}

/* The offset of `word` outside quotes and parentheses, from `start` on; sql.len if there is none.
 */
static size_t find_word(struct slice sql, size_t start, const char *word)
{
	char quote = 0;
	long depth = 0;

	for (size_t at = start; at < sql.len; at++) {
		char c = sql.ptr[at];

		if (quote && c == quote)
			quote = 0;
		else if (!quote && (c == '\'' || c == '"' || c == '`'))
			quote = c;
		else if (!quote && depth == 0 && has_word_at(sql, at, word))
			return at;
		else if (!quote)
			depth += (c == '(') - (c == ')');
	}
	return sql.len;
}

void add_short_statement(struct buf *out, struct slice sql, size_t columns)
{
	size_t list = sql.len > columns ? find_word(sql, 0, "SELECT") + strlen("SELECT ") : sql.len;
	size_t from = find_word(sql, list, "FROM");
	size_t table_len = MIN(sql.len - from, TABLE_COLUMNS);

	if (from == sql.len || from + table_len <= columns || from - list <= strlen(ELLIPSIS)) {
		buf_add_printable(out, sql);
		return;
	}

	size_t fixed = strlen(ELLIPSIS) + table_len;
	size_t kept = columns > fixed + list ? columns - fixed : list;

	kept = MIN(kept, from - strlen(ELLIPSIS));
	while (kept > list && sql.ptr[kept - 1] != ' ')
		kept--;
	buf_add_printable(out, (struct slice){ .ptr = sql.ptr, .len = kept });
	buf_add_text(out, ELLIPSIS);
	buf_add_printable(out, slice_between(sql.ptr + from, slice_end(sql)));
}
