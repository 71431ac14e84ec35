/* The options that say how stacks are walked and named. They fill a struct unwinder_options. */
#pragma once

#include "cmd/options.h"
#include "unwind/unwinder.h"

extern const struct option_group unwind_option_group;

/* What holds before any option is read. */
struct unwinder_options default_unwinder_options(void);
