/* GET /metrics, in Prometheus's text format. */
#pragma once

#include "cmd/serve/service.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_write(const struct service *service, uint64_t refused_requests, struct buf *out);
