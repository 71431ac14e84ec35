/* The inputs that are known by their first bytes. */
#pragma once

#include "samples/import/format.h"

/* NULL for what may be text. Takes nothing from the input. */
const struct binary_format *binary_format_of(struct input *input);
