/* A report that a request has asked for, and the making of it. */
#pragma once

#include "cmd/serve/flight.h"
#include "cmd/serve/http/http.h"
#include "summarize/report/report.h"

enum order_kind { ORDER_SNAPSHOT, ORDER_WINDOW, ORDER_CPU_PROFILE, ORDER_WALL_PROFILE };

struct order {
	enum order_kind kind;
	struct request *request;
	const struct report_format *format;
	struct stretch times; /* of the window; zeroed for a snapshot */
};

/* Checks what is quick to check. The values of the filters are left to order_make(). */
int order_read(struct order *order, enum order_kind kind, struct request *request,
	       const struct flight *flight, struct error *err);
/* For a job: writes the report to stdout and any failure to stderr. Returns the exit status. */
int order_make(const struct order *order, struct flight *flight);

/* A parameter that gives a length of the window: from a second up to `most_ns`. */
int read_seconds(const struct parameter *parameter, int64_t most_ns, int64_t *ns,
		 struct error *err);
