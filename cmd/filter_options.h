/* The options that select threads and frames. They fill a struct filter_options. */
#pragma once

#include "cmd/options.h"
#include "summarize/filter.h"

extern const struct option_group filter_option_group;
