/* What --listen serves, as a source whose steps must follow those of the service. */
#pragma once

#include "cmd/serve/service.h"

struct routes {
	struct source source;
	struct service *service;
	struct listen_address address;
	struct buf token;
	struct http *http;
	VEC(struct pending) pending; /* oldest first */
	size_t running_count;
};

/* Borrows the service, whose settings say where to listen. */
struct routes routes_for(struct service *service);
