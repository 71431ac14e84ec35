#include "base/slice.h"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static void advance(struct slice *s, size_t count)
{
	if (count) {
		s->ptr += count;
		s->len -= count;
	}
}

struct slice slice_trim(struct slice s)
{
	while (s.len && is_blank(s.ptr[0]))
		advance(&s, 1);
	while (s.len && is_blank(s.ptr[s.len - 1]))
		s.len--;
	return s;
}

struct slice slice_take_until(struct slice *s, char separator)
{
	const char *found = s->len ? memchr(s->ptr, separator, s->len) : NULL;
	struct slice taken = found ? slice_between(s->ptr, found) : *s;

	advance(s, taken.len + (found != NULL));
	return taken;
}

struct slice slice_take_word(struct slice *s)
{
	while (s->len && is_blank(s->ptr[0]))
		advance(s, 1);

	struct slice word = { s->ptr, 0 };

	while (word.len < s->len && !is_blank(s->ptr[word.len]))
		word.len++;
	advance(s, word.len);
	return word;
}

static inline unsigned digit_value(unsigned char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10U : 16U;
}

static inline bool take_number(struct slice *s, unsigned base, uint64_t *value)
{
	uint64_t sum = 0;
	size_t count = 0;

	for (; count < s->len && digit_value(s->ptr[count]) < base; count++)
		if (__builtin_mul_overflow(sum, base, &sum) ||
		    __builtin_add_overflow(sum, digit_value(s->ptr[count]), &sum))
			return false;
	if (!count)
		return false;
	advance(s, count);
	*value = sum;
	return true;
}

bool slice_take_decimal(struct slice *s, uint64_t *value)
{
	return take_number(s, 10, value);
}

bool slice_take_hex(struct slice *s, uint64_t *value)
{
	struct slice digits = *s;

	slice_take(&digits, "0x");
	if (!take_number(&digits, 16, value))
		return false;
	*s = digits;
	return true;
}

struct slice slice_basename(struct slice path)
{
	const char *slash = path.len ? memrchr(path.ptr, '/', path.len) : NULL;

	return slash ? slice_between(slash + 1, slice_end(path)) : path;
}

int slice_index_in(struct slice s, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (names[i] && slice_is(s, names[i]))
			return (int)i;
	return -1;
}
