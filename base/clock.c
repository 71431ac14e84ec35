#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t monotonic_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

int64_t wall_clock_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t process_cpu_ns(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t thread_cpu_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

struct timespec timespec_from_ns(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };
}

bool duration_parse(const char *text, int64_t *ns)
{
	static const struct {
		const char *suffix;
		int64_t ns;
	} units[] = {
		{ "", NS_PER_S },	  { "ns", 1 },	     { "us", NS_PER_US },
		{ "ms", NS_PER_MS },	  { "s", NS_PER_S }, { "m", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
	};
	char *suffix;
	double number = strtod(text, &suffix);

	/* strtod() alone would take signs, "inf" and hexadecimal. */
	if (suffix == text || suffix != text + strspn(text, "0123456789."))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(units); i++) {
		double scaled = number * (double)units[i].ns + 0.5;

		if (strcmp(suffix, units[i].suffix) == 0 && scaled < 4e18) {
			*ns = (int64_t)scaled;
			return true;
		}
	}
	return false;
}

struct duration_text duration_format(int64_t ns)
{
	struct duration_text out;
	double seconds = (double)ns / NS_PER_S;

	if (seconds < 0.9995e-3)
		snprintf(out.text, sizeof(out.text), "%.0f us", seconds * 1e6);
	else if (seconds < 0.9995)
		snprintf(out.text, sizeof(out.text), "%.0f ms", seconds * 1e3);
	else if (seconds < 120)
		snprintf(out.text, sizeof(out.text), "%.*f s", seconds < 9.95, seconds);
	else if (seconds < 7200)
		snprintf(out.text, sizeof(out.text), "%.0f min", seconds / 60);
	else
		snprintf(out.text, sizeof(out.text), "%.0f h", seconds / 3600);
	return out;
}

struct clock_time_text clock_time_format(int64_t time_ns)
{
	struct clock_time_text out;
	struct tm local;

	localtime_r(&(time_t){ time_ns / NS_PER_S }, &local);
	strftime(out.text, sizeof(out.text), "%H:%M:%S", &local);
	return out;
}
