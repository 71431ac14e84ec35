#include "samples/import/pasted/markup.h"

#include "base/scan.h"

/* On a line of its own, it ends whatever a format is reading. */
#define FENCE "\r```\r"

static const struct mark {
	const char *start;
	const char *replacement;
	char through; /* the mark goes on to this character, or to the line's end */
} marks[] = {
	{ "```", FENCE },
	{ "{noformat", FENCE, '}' },
	{ "{code}", FENCE },
	{ "{code:", FENCE, '}' },
	{ "[code]", FENCE },
	{ "[/code]", FENCE },
	{ "<pre><code", FENCE, '>' },
	{ "<pre>", FENCE },
	{ "<pre class=", FENCE, '>' },
	{ "</pre>", FENCE },
	{ "</code>", FENCE },
	{ "<br>", "\r" },
	{ "<br/>", "\r" },
	{ "<br />", "\r" },
	{ "\\#", "#" },
	{ "&lt;", "<" },
	{ "&gt;", ">" },
	{ "&amp;", "&" },
	{ "&quot;", "\"" },
	{ "&#39;", "'" },
	{ "&#x27;", "'" },
	{ "&nbsp;", " " },
	{ "\u00a0", " " },
	{ "\u200b", "" },
	{ " <--", "", '\n' },
	{ " <- ", "", '\n' },
	{ " <==", "", '\n' },
	{ " <<<", "", '\n' },
	{ " \u2190", "", '\n' },
};

/* One pass, in which two bytes rule out nearly every place. */
bool has_markup(struct slice text)
{
	_Static_assert(ARRAY_LEN(marks) <= 64, "each mark has a bit");
	uint64_t by_first[UINT8_MAX + 1] = { 0 }, by_second[UINT8_MAX + 1] = { 0 };
	const uint8_t *bytes = (const uint8_t *)text.ptr;

	for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
		by_first[(uint8_t)marks[i].start[0]] |= UINT64_C(1) << i;
		by_second[(uint8_t)marks[i].start[1]] |= UINT64_C(1) << i;
	}
	for (size_t at = 0; at + 1 < text.len; at++)
		for (uint64_t left = by_first[bytes[at]] & by_second[bytes[at + 1]]; left;
		     left &= left - 1)
			if (slice_starts_with(after(text, at), marks[__builtin_ctzll(left)].start))
				return true;
	return false;
}

static bool take_mark(struct slice *text, struct buf *out)
{
	for (const struct mark *mark = marks; mark < marks + ARRAY_LEN(marks); mark++) {
		if (mark->start[0] != text->ptr[0] || !slice_take(text, mark->start))
			continue;
		if (mark->through)
			slice_take_until(text, mark->through);
		buf_add_text(out, mark->replacement);
		if (strcmp(mark->replacement, FENCE) == 0 && !slice_starts_with(*text, "  "))
			slice_take(text, " ");
		return true;
	}
	return false;
}

void remove_markup(struct slice line, struct buf *out)
{
	bool in_string = false;

	while (line.len) {
		char c = line.ptr[0];
		/* In gdb/MI the whole frame is a string, whose blanks suffer like any others. */
		bool may_be_mark = in_string ? slice_starts_with(line, "\u00a0")
					     : !is_letter(c) && !is_digit(c);

		if (may_be_mark && take_mark(&line, out))
			continue;

		size_t len = in_string && c == '\\' ? MIN(line.len, 2) : 1;

		in_string ^= c == '"' && (in_string || !slice_starts_with(line, "\"'"));
		buf_add(out, line.ptr, len);
		line = after(line, len);
	}
}
