/* What logs and mail put before each line. For the line reader. */
#pragma once

#include "base/slice.h"

#define MAX_PREFIX_LEN 256

/*
 * Takes the prefixes that are known by their look, in any number: times, the host and tag of
 * syslog and the journal, containers' names and streams, mail quoting and line numbers. Returns
 * whether there was one.
 */
bool take_stamps(struct slice *line);

/*
 * Takes a prefix of the same shape as `example`: equal, but for the words that hold a digit and
 * the number of blanks.
 */
bool take_prefix_like(struct slice *line, struct slice example);
