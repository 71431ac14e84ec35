/* Loads spans.bpf.c, tells it which processes to trace, and reads its records. */
#pragma once

#include "capture/bpf/probes/records.h"
#include "capture/bpf/uprobe.h"

struct spans_options {
	struct span_settings settings;
	bool follows_children;
	const struct site *sites;
	size_t site_count;
	/* `record` is borrowed, and begins with a struct record_header. */
	void (*take)(void *context, struct slice record);
	void *context;
};

struct spans {
	struct spans_options options;
	struct bpf bpf;
	struct bpf_program *at_sites; /* for uprobes_attach() */
	int64_t pause_ns;	      /* when the present drain must end */
};

/* It records nothing before spans_switch_on(). Close `bpf` even if this fails. */
int spans_open(struct spans *spans, const struct spans_options *options, struct error *err);

void spans_add_target(struct spans *spans, pid_t pid);
bool spans_has_target(const struct spans *spans, pid_t pid);
int spans_switch_on(struct spans *spans, struct error *err);
/* Hands over the records that wait. Returns in a moment, even if they come faster than that. */
void spans_drain(struct spans *spans);
/* Hands over all that is left, and the spans that are still open. */
void spans_switch_off(struct spans *spans);
struct span_losses spans_losses(const struct spans *spans);
