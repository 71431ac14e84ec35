/*
 * News from perf. Each thread has an event on each online CPU, since only events of one CPU can
 * share a ring, and only those are inherited.
 */
#pragma once

#include "capture/record/news_stream.h"

/* The message of a failure says what would allow perf. */
int perf_stream_create(const struct recorder_options *options, struct news_stream **out,
		       struct error *err);
