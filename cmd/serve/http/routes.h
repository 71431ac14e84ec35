/* What --listen serves, as a source whose steps must follow those of the flight recorder. */
#pragma once

#include "cmd/serve/flight.h"

struct routes {
	struct source source;
	struct flight *flight;
	struct listen_address address;
	struct buf token;
	struct http *http;
	VEC(struct pending) pending; /* oldest first */
	size_t job_count;
};

/* Borrows the flight recorder, whose settings say where to listen. */
struct routes routes_for(struct flight *flight);
