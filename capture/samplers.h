/* Gives the recorder the parts that it does not include itself. */
#pragma once

#include "capture/record/recorder_options.h"

/* Returns the options with the known servers in them, and BPF's stream if this build has BPF. */
struct recorder_options with_all_samplers(struct recorder_options options);
