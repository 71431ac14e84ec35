/* The report of spans, for those that choose it by what the input holds. */
#pragma once

#include "summarize/report/report.h"

extern const struct report_format spans_format;

/* Whether a report of that format has seen a span, an instant, a counter or a flow. */
bool spans_report_has_content(struct report *report);
