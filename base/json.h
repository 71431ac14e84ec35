/* The one escaping function for JSON, also where a page holds it in a <script> element. */
#pragma once

#include "base/buf.h"

/* Adds users' text in quotes. A byte that is not UTF-8 becomes the four characters \xNN. */
void json_add_string(struct buf *out, struct slice text);
