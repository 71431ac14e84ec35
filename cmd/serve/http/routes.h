/* What --listen serves. */
#pragma once

#include "cmd/serve/flight.h"

struct routes;

/* Borrows the flight recorder, whose settings say where to listen. */
int routes_create(struct flight *flight, struct routes **out, struct error *err);
/* Accepts NULL. */
void routes_destroy(struct routes *routes);

/* A step is due when this is readable, at this monotonic time, and after one of the recorder's. */
int routes_fd(const struct routes *routes);
int64_t routes_deadline(struct routes *routes);
void routes_step(struct routes *routes, bool is_readable);
