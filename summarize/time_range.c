#include "summarize/time_range.h"

#include <ctype.h>

#include "base/clock.h"

/* Takes exactly `count` digits whose value is at most `limit`. */
static bool take_digits(struct slice *text, size_t count, int limit, int *value)
{
	struct slice digits = { text->ptr, MIN(text->len, count) };
	uint64_t number;

	if (text->len < count || !slice_take_decimal(&digits, &number) || digits.len ||
	    number > (uint64_t)limit)
		return false;
	*value = (int)number;
	*text = slice_between(text->ptr + count, slice_end(*text));
	return true;
}

/* The same after a separator, which ISO 8601's basic form leaves out. */
static bool take_part(struct slice *text, const char *separator, int limit, int *value)
{
	struct slice rest = *text;

	slice_take(&rest, separator);
	if (!take_digits(&rest, 2, limit, value))
		return false;
	*text = rest;
	return true;
}

static bool take_date(struct slice *text, struct tm *time)
{
	if (!take_digits(text, 4, 2261, &time->tm_year) ||
	    !take_part(text, "-", 12, &time->tm_mon) || !take_part(text, "-", 31, &time->tm_mday))
		return false;
	time->tm_year -= 1900;
	time->tm_mon--;

	/* timegm() moves a day that the month does not have into another month. */
	struct tm normal = *time;

	timegm(&normal);
	return time->tm_year >= 0 && normal.tm_mon == time->tm_mon;
}

static int64_t take_fraction(struct slice *text)
{
	int64_t ns = 0, scale = NS_PER_S;
	int digit;

	if (text->len > 1 && isdigit((uint8_t)text->ptr[1]) &&
	    (slice_take(text, ".") || slice_take(text, ",")))
		while (take_digits(text, 1, 9, &digit))
			ns += digit * (scale /= 10);
	return ns;
}

static bool take_clock(struct slice *text, struct tm *time, int64_t *fraction_ns)
{
	if (!slice_take(text, "T") && !slice_take(text, " "))
		return true;
	if (!take_digits(text, 2, 23, &time->tm_hour))
		return false;
	if (take_part(text, ":", 59, &time->tm_min) && take_part(text, ":", 60, &time->tm_sec))
		*fraction_ns = take_fraction(text);
	return true;
}

static bool parse_zone(struct slice text, int *east_seconds)
{
	int sign = slice_starts_with(text, "-") ? -1 : 1, hours = 0, minutes = 0;

	if (!slice_take(&text, "Z")) {
		if (!slice_take(&text, sign < 0 ? "-" : "+") || !take_digits(&text, 2, 23, &hours))
			return false;
		take_part(&text, ":", 59, &minutes);
	}
	*east_seconds = sign * (hours * 60 + minutes) * 60;
	return !text.len;
}

static bool parse_iso_8601(struct slice text, int64_t *ns)
{
	struct tm time = { .tm_isdst = -1 };
	int64_t fraction_ns = 0;
	int east_seconds = 0;

	if (!take_date(&text, &time) || !take_clock(&text, &time, &fraction_ns) ||
	    (text.len && !parse_zone(slice_trim(text), &east_seconds)))
		return false;
	*ns = (text.len ? timegm(&time) - east_seconds : mktime(&time)) * NS_PER_S + fraction_ns;
	return true;
}

int time_limit_parse(const char *text, struct time_limit *limit, struct error *err)
{
	limit->kind = text[0] == '+' ? LIMIT_RELATIVE : LIMIT_ABSOLUTE;
	if (text[0] == '+' ? duration_parse(text + 1, &limit->ns)
			   : parse_iso_8601(slice_of(text), &limit->ns))
		return 0;
	return error_set(
		err, EINVAL,
		"'%s' is neither a time such as 2025-03-01T14:30:00 nor an offset from the first sample such as +30s",
		text);
}

/* `duration_ns` is not negative. */
static int64_t later_by(int64_t time_ns, int64_t duration_ns)
{
	return time_ns > INT64_MAX - duration_ns ? INT64_MAX : time_ns + duration_ns;
}

static int64_t resolve(const struct time_limit *limit, int64_t first_ns, int64_t if_none)
{
	if (limit->kind == LIMIT_NONE)
		return if_none;
	return limit->kind == LIMIT_RELATIVE ? later_by(first_ns, limit->ns) : limit->ns;
}

enum time_problem time_window_accept(struct time_window *window, int64_t time_ns,
				     enum time_base base)
{
	const struct time_range *range = window->range;
	bool needs_date = range->from.kind == LIMIT_ABSOLUTE || range->to.kind == LIMIT_ABSOLUTE;

	if (!time_ns)
		return TIME_MISSING;
	if ((needs_date && base != TIME_EPOCH) || (window->is_anchored && base != window->base))
		return TIME_ON_OTHER_CLOCK;
	if (!window->is_anchored)
		*window =
			(struct time_window){ .range = range,
					      .is_anchored = true,
					      .base = base,
					      .from_ns = resolve(&range->from, time_ns, INT64_MIN),
					      .to_ns = resolve(&range->to, time_ns, INT64_MAX) };
	return TIME_USABLE;
}

bool time_window_overlaps(const struct time_window *window, int64_t time_ns, int64_t duration_ns)
{
	return MAX(time_ns, window->from_ns) <
	       MIN(later_by(time_ns, MAX(duration_ns, 1)), window->to_ns);
}

/* Rounded from the sample's start, so that the shares of adjoining windows add up to the whole. */
static uint64_t weight_until(const struct sample *sample, int64_t time_ns)
{
	unsigned __int128 product = (unsigned __int128)sample->weight * (time_ns - sample->time_ns);

	return (product + sample->duration_ns / 2) / sample->duration_ns;
}

bool time_window_cut(const struct time_window *window, struct sample *sample)
{
	if (!time_window_overlaps(window, sample->time_ns, sample->duration_ns))
		return false;
	if (sample->duration_ns <= 0)
		return true;

	int64_t start = MAX(sample->time_ns, window->from_ns);
	int64_t end = MIN(later_by(sample->time_ns, sample->duration_ns), window->to_ns);

	if (end - start == sample->duration_ns)
		return true;
	sample->weight = weight_until(sample, end) - weight_until(sample, start);
	if (sample->asleep_ns > 0)
		sample->asleep_ns = later_by(sample->asleep_ns, start - sample->time_ns);
	sample->time_ns = start;
	sample->duration_ns = end - start;
	return sample->weight > 0;
}
