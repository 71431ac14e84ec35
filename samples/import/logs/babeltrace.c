#include "samples/import/logs/babeltrace.h"

#include "base/clock.h"
#include "base/scan.h"

#define NS_PER_DAY (86400 * NS_PER_S)

bool parse_trace_line(struct slice line, struct trace_line *parsed)
{
	*parsed = (struct trace_line){ .time = slice_of(""), .host = slice_of("") };
	if (slice_take(&line, "["))
		parsed->time = slice_take_until(&line, ']');
	if (slice_take(&line, " (+"))
		slice_take_until(&line, ')');

	struct slice name = slice_take_word(&line);

	if (last_char(name) != ':') {
		/* With more trace fields it is HOST:PROCESS:(PID). */
		parsed->host = name;
		name = slice_take_word(&line);
	}
	take_blanks(&line);
	parsed->groups = line;
	if (!drop_suffix(&name, ":") || (line.len && first_char(line) != '{'))
		return false;
	parsed->provider = slice_take_until(&name, ':');
	parsed->event = name;
	return parsed->provider.len && (line.len || name.len);
}

/* Where the value ends: at a comma or a brace that is outside its own quotes and brackets. */
static const char *find_value_end(struct slice text)
{
	size_t depth = 0;
	bool is_quoted = false;

	for (size_t i = 0; i < text.len; i++) {
		char c = text.ptr[i];

		if (c == '"')
			is_quoted = !is_quoted;
		else if (is_quoted)
			i += c == '\\';
		else if (!depth && (c == ',' || c == '}'))
			return text.ptr + i;
		else if (c == '[' || c == '{' || c == '(')
			depth++;
		else if (depth && (c == ']' || c == '}' || c == ')'))
			depth--;
	}
	return NULL;
}

static bool take_group(struct slice *text, struct trace_fields *fields)
{
	if (!slice_take(text, "{ "))
		return false;
	while (!slice_take(text, "}")) {
		struct slice name = slice_take_until(text, ' ');
		const char *end = slice_take(text, "= ") ? find_value_end(*text) : NULL;

		if (!end)
			return false;
		if (fields->count < MAX_TRACE_FIELDS)
			fields->all[fields->count++] = (struct trace_field){
				name, without_trailing_blanks(slice_between(text->ptr, end))
			};
		*text = slice_between(end, slice_end(*text));
		slice_take(text, ", ");
	}
	return true;
}

bool parse_trace_fields(struct slice groups, struct trace_fields *fields)
{
	fields->count = 0;
	do {
		if (!take_group(&groups, fields))
			return false;
	} while (slice_take(&groups, ", "));
	return !groups.len;
}

static bool read_date(struct trace_clock *clock, struct slice time, int64_t *time_ns)
{
	const size_t len = sizeof(clock->date) - 1;
	int64_t fraction_ns;

	/* The last digit of the seconds stands in for a whole part. */
	if (time.len <= len || time.ptr[len] != '.' ||
	    !parse_seconds(after(time, len - 1), &fraction_ns))
		return false;
	if (memcmp(clock->date, time.ptr, len) != 0) {
		struct tm local = { .tm_isdst = -1 };

		memcpy(clock->date, time.ptr, len);

		const char *end = strptime(clock->date, "%Y-%m-%d %H:%M:%S", &local);
		time_t seconds = end && !*end ? mktime(&local) : -1;

		clock->date_ns = seconds >= 0 && seconds < MAX_LOG_TIME_NS / NS_PER_S
					 ? seconds * NS_PER_S
					 : -1;
	}
	*time_ns = clock->date_ns + fraction_ns % NS_PER_S;
	return clock->date_ns >= 0;
}

/* It wraps at midnight, so its day is the one that puts it nearest to the time before. */
static bool read_time_of_day(const struct trace_clock *clock, struct slice time, int64_t *time_ns)
{
	uint64_t hours, minutes;

	if (!parse_number(slice_take_until(&time, ':'), 23, &hours) ||
	    !parse_number(slice_take_until(&time, ':'), 59, &minutes) ||
	    !parse_seconds(time, time_ns) || *time_ns >= 61 * NS_PER_S)
		return false;
	*time_ns += (int64_t)(hours * 60 + minutes) * 60 * NS_PER_S;
	if (clock->base == TIME_NONE)
		*time_ns += NS_PER_DAY;
	else
		*time_ns += (clock->last_ns - *time_ns + NS_PER_DAY / 2) / NS_PER_DAY * NS_PER_DAY;
	return true;
}

bool trace_clock_read(struct trace_clock *clock, struct slice time)
{
	bool is_date = has_char(time, ' '), is_time_of_day = !is_date && has_char(time, ':');
	int64_t time_ns;

	if (!time.len)
		return true;

	bool is_read = is_date		? read_date(clock, time, &time_ns)
		       : is_time_of_day ? read_time_of_day(clock, time, &time_ns)
					: parse_seconds(time, &time_ns);

	if (!is_read || time_ns < 0 || time_ns > MAX_LOG_TIME_NS)
		return false;
	clock->last_ns = time_ns;
	clock->base = is_time_of_day ? TIME_BOOT : TIME_EPOCH;
	return true;
}

const struct slice *trace_field(const struct trace_fields *fields, const char *name)
{
	size_t len = strlen(name);

	for (size_t i = fields->count; i--;)
		if (fields->all[i].name.len == len &&
		    memcmp(fields->all[i].name.ptr, name, len) == 0)
			return &fields->all[i].value;
	return NULL;
}

bool trace_number(const struct slice *value, uint64_t *number)
{
	if (!value)
		return false;

	struct slice text = *value;
	bool is_negative = slice_take(&text, "-");

	if (!take_address(&text, number) && !slice_take_decimal(&text, number))
		return false;
	if (is_negative)
		*number = -*number;
	return !text.len;
}

bool trace_string(const struct slice *value, struct buf *text)
{
	static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";

	if (!value)
		return false;

	struct slice rest = *value;

	if (!slice_take(&rest, "\"") || !drop_suffix(&rest, "\""))
		return false;
	buf_clear(text);
	for (;;) {
		buf_add_slice(text, slice_take_until(&rest, '\\'));
		if (!rest.len)
			return true;

		const char *letter = rest.ptr[0] ? strchr(letters, rest.ptr[0]) : NULL;

		buf_add(text, letter ? &meanings[letter - letters] : rest.ptr, 1);
		rest = after(rest, 1);
	}
}

bool parse_discard_warning(struct slice line, enum flaw *flaw, uint64_t *count)
{
	if (!slice_take(&line, "WARNING: Tracer ") || !take_through(&line, "discarded "))
		return false;
	/* "may have discarded" comes with no number. */
	if (!slice_take_decimal(&line, count))
		*count = 1;
	take_blanks(&line);
	*flaw = slice_starts_with(line, "packet") ? FLAW_DISCARDED_PACKETS : FLAW_DISCARDED_EVENTS;
	return true;
}
