/* The flame graph page: the files in page/, and the data that page/profile.js describes. */
#pragma once

#include "summarize/report/report.h"

extern const struct report_format flame_format;

/*
 * Makes a report of flame_format a comparison: what it has been given so far is "before", and the
 * rest is "after". Borrows the names.
 */
void flame_start_after(struct report *report, const char *before_name, const char *after_name);
