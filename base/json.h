/* The one escaping function for JSON, also where a page holds it in a <script> element. */
#pragma once

#include "base/buf.h"

/* Adds users' text in quotes. A byte that is not UTF-8 becomes the four characters \xNN. */
void json_add_string(struct buf *out, struct slice text);

/* Adds a comma unless an object or an array has just begun, and then `space`, as is usual there. */
void json_separate(struct buf *text, const char *space);
void json_add_key(struct buf *text, const char *key);
/* These three add a member to the open object, unless its value is empty or 0. */
void json_add_text(struct buf *text, const char *key, struct slice value);
void json_add_number(struct buf *text, const char *key, uint64_t value);
void json_add_seconds(struct buf *text, const char *key, int64_t ns);
