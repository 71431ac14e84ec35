/*
 * Reads .pmp files: every whole chunk, with a warning of those that are cut or damaged. Fails
 * with -ENODATA if there is no sample and no event.
 */
#pragma once

#include "samples/import/format.h"

extern const struct binary_format pmp_format;
