/* Gives the recorder the sampler that it cannot include itself, since BPF's code uses its parts. */
#pragma once

#include "capture/record/recorder_options.h"

/* Returns the options with BPF's stream in them, if this build has BPF. */
struct recorder_options with_all_samplers(struct recorder_options options);
