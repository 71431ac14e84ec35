#include "samples/import/pasted/prefix.h"

#include "base/scan.h"

/* Takes `shape`, in which 9 stands for a digit. */
static bool take_shape(struct slice *text, const char *shape)
{
	size_t len = strlen(shape);

	if (text->len < len)
		return false;
	for (size_t i = 0; i < len; i++)
		if (shape[i] == '9' ? !is_digit(text->ptr[i]) : text->ptr[i] != shape[i])
			return false;
	*text = after(*text, len);
	return true;
}

static bool take_clock(struct slice *text)
{
	if (!take_shape(text, "99:99:99") && !take_shape(text, "9:99:99"))
		return false;
	if (take_shape(text, ".9") || take_shape(text, ",9"))
		take_digits(text);
	if (!slice_take(text, "Z") && (take_shape(text, "+99") || take_shape(text, "-99"))) {
		slice_take(text, ":");
		take_digits(text);
	}
	slice_take(text, " UTC");
	return true;
}

/* Takes one of the three-letter `names` and the blanks after it. */
static bool take_name(struct slice *text, const char *names)
{
	if (text->len < 4 || text->ptr[3] != ' ')
		return false;
	for (; *names; names += 3) {
		if (memcmp(text->ptr, names, 3) == 0) {
			*text = after(*text, 3);
			return take_blanks(text);
		}
	}
	return false;
}

static bool take_time(struct slice *text)
{
	take_name(text, "MonTueWedThuFriSatSun");
	if (take_name(text, "JanFebMarAprMayJunJulAugSepOctNovDec"))
		take_digits(text);
	else if (take_shape(text, "9999-99-99") || take_shape(text, "9999/99/99"))
		slice_take(text, "T");
	take_blanks(text);
	return take_clock(text);
}

/* "[2024-03-01T08:00:00Z]", the kernel's "[  812.000001]" or kubectl's "[pod/db-0/mysql]". */
static bool take_bracketed(struct slice *text)
{
	struct slice inside = { text->ptr, MIN(text->len, MAX_PREFIX_LEN) };

	if (!slice_take(&inside, "[") || !has_char(inside, ']'))
		return false;
	inside = slice_take_until(&inside, ']');
	*text = slice_between(slice_end(inside) + 1, slice_end(*text));
	take_blanks(&inside);

	struct slice seconds = inside;

	return slice_starts_with(inside, "pod/") || take_time(&inside) ||
	       (take_digits(&seconds) && slice_take(&seconds, ".") && take_digits(&seconds));
}

/* Takes the letters, digits and punctuation of a host's or a service's name. */
static bool take_label(struct slice *text)
{
	size_t len = 0;

	while (len < MIN(text->len, MAX_PREFIX_LEN) &&
	       (is_letter(text->ptr[len]) || is_digit(text->ptr[len]) ||
		(text->ptr[len] && strchr("_-./@", text->ptr[len]))))
		len++;
	*text = after(*text, len);
	return len;
}

static bool take_pid(struct slice *text)
{
	return slice_take(text, "[") && take_digits(text) && slice_take(text, "]:");
}

/* "mysqld[50]:", or Compose's "db-1  |". */
static bool take_source(struct slice *text)
{
	if (!take_label(text))
		return false;
	return take_blanks(text) ? slice_take(text, "|") : take_pid(text);
}

/* After a time: "box mysqld[50]:", "box kernel:", or a container runtime's "stdout F". */
static bool take_sender(struct slice *text)
{
	if (slice_take(text, "stdout F") || slice_take(text, "stderr F"))
		return true;
	return take_label(text) && slice_take(text, " ") &&
	       (slice_take(text, "kernel:") || (take_label(text) && take_pid(text)));
}

/* Takes a whole word or nothing. */
static bool try_stamp(struct slice *line, bool (*take)(struct slice *))
{
	struct slice rest = *line;

	take_blanks(&rest);
	if (!take(&rest))
		return false;
	slice_take(&rest, ":");
	if (rest.len && !slice_take(&rest, " ") && !slice_take(&rest, "\t"))
		return false;
	*line = rest;
	return true;
}

/* Mail's ">", or the line number of cat -n. */
static bool take_margin(struct slice *line)
{
	struct slice rest = *line;

	take_blanks(&rest);
	if (slice_take(&rest, ">"))
		slice_take(&rest, " ");
	else if (line->len < 7 || line->ptr[6] != '\t' || !take_digits(&rest) ||
		 !slice_take(&rest, "\t"))
		return false;
	*line = rest;
	return true;
}

/* Every stamp has one of these in its first word, or after it. This spares most lines the rest. */
static bool may_have_stamp(struct slice line)
{
	take_blanks(&line);
	if (slice_starts_with(line, "Thread "))
		return false;
	if (line.len > 3 && line.ptr[3] == ' ')
		return true;
	for (size_t i = 0; i < line.len; i++) {
		char c = line.ptr[i];

		if (c == ' ') {
			line = after(line, i);
			take_blanks(&line);
			return first_char(line) == '|' || is_digit(first_char(line));
		}
		if (c == '[' || c == '>' || c == ':' || c == '\t')
			return true;
	}
	return false;
}

bool take_stamps(struct slice *line)
{
	size_t len = line->len;

	while (may_have_stamp(*line)) {
		if (try_stamp(line, take_time) || try_stamp(line, take_bracketed))
			try_stamp(line, take_sender);
		else if (!take_margin(line) && !try_stamp(line, take_source))
			break;
	}
	return line->len < len;
}

/* Takes letters and digits. Those that hold a digit are all the same, and yield "0". */
static struct slice take_token(struct slice *text)
{
	struct slice token = { text->ptr, 0 };
	bool has_digit = false;

	if (take_blanks(text))
		return slice_of(" ");
	for (; token.len < text->len; token.len++) {
		char c = text->ptr[token.len];

		if (!is_digit(c) && !is_letter(c))
			break;
		has_digit |= is_digit(c);
	}
	token.len = MIN(MAX(token.len, 1), text->len);
	*text = after(*text, token.len);
	if (slice_is(token, "-")) /* grep's, on the lines around a match */
		return slice_of(":");
	return has_digit ? slice_of("0") : token;
}

bool take_prefix_like(struct slice *line, struct slice example)
{
	struct slice rest = *line;

	take_blanks(&rest);
	while (example.len) {
		struct slice wanted = take_token(&example);
		struct slice found = take_token(&rest);

		if (found.len != wanted.len || memcmp(found.ptr, wanted.ptr, found.len) != 0)
			return false;
	}
	slice_take(&rest, " ");
	*line = rest;
	return true;
}
