/* Finds processes by the script that they run. */
#pragma once

#include "capture/process/find.h"

/*
 * Replaces `out` with the interpreters (Python, Node.js, Ruby, Perl) whose script has this name or
 * path, or which run it as `python -m NAME`. Only their command lines are read.
 */
void find_scripts(const char *name, struct pids *out);
