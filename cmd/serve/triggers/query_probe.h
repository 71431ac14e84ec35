/* type=perquery: asks for a save for each slow span of the probes of --query. */
#pragma once

#include "cmd/serve/saving/save_queue.h"
#include "cmd/serve/settings.h"

struct query_probe;

/* Finds wrong usage, and a build without BPF. */
int query_probe_check(const struct serve_settings *settings, struct error *err);
/* Attaches the probes. Borrows the settings and the queue. */
int query_probe_create(const struct serve_settings *settings, const struct pids *pids,
		       struct save_queue *queue, struct query_probe **out, struct error *err);
/* Slow spans that have not ended are saved too. Accepts NULL. */
void query_probe_destroy(struct query_probe *probe);

void query_probe_step(struct query_probe *probe);
