/* Builds the report that an HTTP request asks for. */
#pragma once

#include "cmd/serve/http/http.h"
#include "cmd/serve/service.h"
#include "summarize/report/report.h"

enum report_kind {
	REPORT_SNAPSHOT,
	REPORT_WHY,
	REPORT_WINDOW,
	REPORT_CPU_PROFILE,
	REPORT_WALL_PROFILE
};

static inline bool report_is_snapshot(enum report_kind kind)
{
	return kind == REPORT_SNAPSHOT || kind == REPORT_WHY;
}

struct report_request {
	enum report_kind kind;
	struct request *request;
	const struct report_format *format;
	struct time_interval times; /* of the window; zeroed for a snapshot */
};

/* Checks what is quick to check. The values of the filters are left to report_request_build(). */
int report_request_parse(struct report_request *wanted, enum report_kind kind,
			 struct request *request, const struct service *service, struct error *err);
/* In a forked process: writes the report to stdout and any failure to stderr. Returns the exit
 * status. */
int report_request_build(const struct report_request *wanted, struct service *service);

/* A parameter that gives a length of the window: from a second up to `most_ns`. */
int read_seconds(const struct parameter *parameter, int64_t most_ns, int64_t *ns,
		 struct error *err);
