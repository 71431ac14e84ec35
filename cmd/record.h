/* `stackpmp record`: continuous sampling. */
#pragma once

#include "capture/record/recorder.h"
#include "cmd/source.h"

/* For other commands that record. */
option_setter set_record_hz; /* uint32_t */

/* The recorder as a source. */
struct recording {
	struct source source;
	struct recorder_options options;
	struct recorder *recorder;
	int64_t cpu_at_start_ns, cpu_ns; /* our own */
	struct recorder_stats stats;
};

struct recording recording_with(const struct recorder_options *options);
