/* The keys that `why` adds to `-f json`. stackpmp-formats(5) has the schema. */
#pragma once

#include "summarize/why/verdict.h"

/* Adds members of an object, each followed by a comma. */
void add_diagnosis_json(struct buf *out, const struct diagnosis *diagnosis);
