/* Files that people send, and that another program must turn into text first. */
#pragma once

#include "base/slice.h"

/* What to do with a file that begins so, or NULL if it may be text. */
const char *advice_for_foreign_file(struct slice head);
