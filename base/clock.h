/* Times and durations, always in nanoseconds. */
#pragma once

#include <time.h>

#include "base/compiler.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

int64_t monotonic_ns(void);
/* Since the Unix epoch. */
int64_t wall_clock_ns(void);
/* Time on a CPU, of this process and of the calling thread. */
int64_t process_cpu_ns(void);
int64_t thread_cpu_ns(void);
struct timespec timespec_from_ns(int64_t ns);

/* Reads "500ms", "0.5", "30s", "5m", "2h" or "10us"; a bare number is seconds. */
bool duration_parse(const char *text, int64_t *ns);

struct duration_text {
	char text[32];
};

/* For people: "61 us", "9 ms", "1.5 s", "12 s", "4 min", "3 h". */
struct duration_text duration_format(int64_t ns);

struct clock_time_text {
	char text[16];
};

/* The local time of day, as "14:30:05", of a time since the epoch. */
struct clock_time_text clock_time_format(int64_t time_ns);
