#include "samples/sql_mask.h"

#include <strings.h>

struct masker {
	struct buf *out;
	const char *at, *end;
	enum sql_dialect dialect;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_blank(char c)
{
	return (uint8_t)c <= ' ';
}

static bool is_word_part(char c)
{
	return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$' ||
	       (uint8_t)c >= 0x80;
}

static struct slice rest_of(const struct masker *m)
{
	return slice_between(m->at, m->end);
}

static bool is_at(const struct masker *m, const char *text)
{
	return slice_starts_with(rest_of(m), text);
}

static char peek(const struct masker *m, size_t ahead)
{
	return (char)(ahead < rest_of(m).len ? m->at[ahead] : '\0');
}

static void give_up(struct masker *m)
{
	buf_add_text(m->out, " ...");
	m->at = m->end;
}

/* Whether a backslash escapes a quote depends on sql_mode, and on the client's character set. */
static void mask_string(struct masker *m)
{
	char quote = *m->at++;

	buf_add_char(m->out, '?');
	while (m->at < m->end) {
		if (*m->at++ != quote)
			continue;
		if (m->at[-2] == '\\')
			give_up(m);
		if (peek(m, 0) != quote)
			return;
		m->at++;
	}
}

/* In some Asian character sets, a character's second byte can be a backquote. */
static void copy_quoted_name(struct masker *m)
{
	const char *start = m->at, *close = memchr(start + 1, *start, m->end - start - 1);
	struct slice name = slice_between(start, close ? close + 1 : m->end);

	if (memchr(name.ptr, '\'', name.len) ||
	    (*start == '`' && memchr(name.ptr, '"', name.len))) {
		give_up(m);
		return;
	}
	buf_add_slice(m->out, name);
	m->at = slice_end(name);
}

static void mask_number(struct masker *m)
{
	buf_add_char(m->out, '?');
	for (m->at++; m->at < m->end; m->at++) {
		bool is_exponent_sign = (*m->at == '-' || *m->at == '+') &&
					(m->at[-1] | 0x20) == 'e' && is_digit(peek(m, 1));

		if (!is_word_part(*m->at) && *m->at != '.' && !is_exponent_sign)
			return;
	}
}

/* MySQL lets a name begin with digits, as in 2024_orders, and has no '_' in numbers. */
static bool is_at_name_with_digits(const struct masker *m)
{
	size_t len = 0;

	while (is_digit(peek(m, len)))
		len++;
	return m->dialect == SQL_MYSQL && len && peek(m, len) == '_';
}

static void copy_word(struct masker *m)
{
	const char *start = m->at;

	while (m->at < m->end && is_word_part(*m->at))
		m->at++;
	buf_add_slice(m->out, slice_between(start, m->at));
}

/* $tag$text$tag$. False if there is none, as at the parameter $1. */
static bool mask_dollar_string(struct masker *m)
{
	size_t len = 1;

	while (peek(m, len) != '$' && is_word_part(peek(m, len)))
		len++;
	if (peek(m, len++) != '$' || is_digit(peek(m, 1)))
		return false;

	const char *close = memmem(m->at + len, rest_of(m).len - len, m->at, len);

	buf_add_char(m->out, '?');
	m->at = close ? close + len : m->end;
	return true;
}

static void mask_block_comment(struct masker *m)
{
	/* The server may run what is in such a comment, and then a string can hide its end. */
	bool may_run =
		m->dialect == SQL_MYSQL && (is_at(m, "/*!") || is_at(m, "/*M!") || is_at(m, "/*+"));
	size_t depth = 1;

	buf_add_text(m->out, "/* ? */");
	for (m->at += 2; depth && m->at < m->end;) {
		if (is_at(m, "*/")) {
			depth--;
			m->at += 2;
		} else if (is_at(m, "/*") && (may_run || m->dialect == SQL_POSTGRESQL)) {
			depth++;
			m->at += 2;
		} else if (may_run && (*m->at == '\'' || *m->at == '"' || *m->at == '`')) {
			give_up(m);
		} else {
			m->at++;
		}
	}
}

static bool is_at_line_comment(const struct masker *m)
{
	if (m->dialect == SQL_POSTGRESQL)
		return is_at(m, "--");
	return *m->at == '#' || (is_at(m, "--") && (is_blank(peek(m, 2)) || peek(m, 2) == 0x7f));
}

static bool skip_space(struct masker *m)
{
	const char *start = m->at;

	while (m->at < m->end) {
		if (is_blank(*m->at))
			m->at++;
		else if (!is_at_line_comment(m))
			break;
		else
			while (m->at < m->end && *m->at != '\n' &&
			       (*m->at != '\r' || m->dialect == SQL_MYSQL))
				m->at++;
	}
	return m->at != start;
}

/* One statement comes with lists of many lengths, which should count together. */
static void shorten_list(struct buf *out)
{
	size_t start = out->len, values = 0;

	while (start && out->data[start - 1] && strchr("?, -", out->data[start - 1]))
		values += out->data[--start] == '?';
	if (values < 2 || !start || out->data[start - 1] != '(')
		return;

	struct slice before = slice_trim((struct slice){ out->data, start - 1 });

	if (before.len < 3 || strncasecmp(slice_end(before) - 3, " in", 3) != 0)
		return;
	out->len = start;
	buf_add_text(out, "?, ...");
}

static void add_token(struct masker *m)
{
	char c = *m->at;

	if (c == ')')
		shorten_list(m->out);
	if (c == '\'' || (c == '"' && m->dialect == SQL_MYSQL))
		mask_string(m);
	else if (c == (m->dialect == SQL_MYSQL ? '`' : '"'))
		copy_quoted_name(m);
	else if ((is_digit(c) && !is_at_name_with_digits(m)) || (c == '.' && is_digit(peek(m, 1))))
		mask_number(m);
	else if (is_at(m, "/*"))
		mask_block_comment(m);
	else if (c == '$' && mask_dollar_string(m))
		return;
	else if (is_word_part(c))
		copy_word(m);
	else
		buf_add_char(m->out, *m->at++);
}

void sql_add_masked(struct buf *out, struct slice sql, enum sql_dialect dialect)
{
	struct masker m = { out, sql.ptr, slice_end(sql), dialect };

	skip_space(&m);
	while (m.at < m.end) {
		add_token(&m);
		if (skip_space(&m) && m.at < m.end)
			buf_add_char(out, ' ');
	}
	shorten_list(out);
}
