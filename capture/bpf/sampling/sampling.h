/*
 * News from BPF. It takes one clock on each CPU, one ring and one table, however many threads there
 * are, and adds far less to a context switch than perf does.
 */
#pragma once

#include "capture/record/news_stream.h"

/* The table has room for at least twice `thread_count`. The message of a failure names the cause.
 */
int bpf_stream_create(const struct recorder_options *options, size_t thread_count,
		      struct news_stream **out, struct error *err);
