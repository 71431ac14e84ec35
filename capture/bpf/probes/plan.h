/* Turns the user's probes into a list of instructions that get a uprobe. It touches no target. */
#pragma once

#include "capture/bpf/probes/catalog.h"
#include "capture/bpf/probes/records.h"
#include "capture/bpf/uprobe.h"

/* A function or USDT probe that matched one of the user's probes, and gives its events a name. */
struct point {
	const struct probe *probe;
	string_id name, category;
};

struct planned_file {
	VEC(struct uprobe_site) uprobes;
	bool has_points;
};

/* A zeroed one is empty. */
struct plan {
	VEC(struct point) points;
	VEC(struct site) sites;
	VEC(struct planned_file) files; /* as in the catalog */
};

/* Borrows the probes. Warns of the functions that it must leave out, if others remain. */
int plan_make(struct plan *plan, struct catalog *catalog, const struct probes *probes,
	      const struct notices *notices, struct error *err);
void plan_deinit(struct plan *plan);
