/* Finds the places to probe in a process's C library for `locks --hold`, and times a probe. */
#pragma once

#include "capture/bpf/uprobe.h"
#include "capture/bpf/user_stack.h"

struct lock_calls {
	struct binary *binary;
	VEC(struct uprobe_site) sites; /* each cookie is a union lock_probe */
};

/* Free `out->sites` in any case. */
int lock_calls_find(struct unwinder *unwinder, struct space *space, struct lock_calls *out,
		    struct error *err);

/*
 * Probes two instructions of our own with `program`, and times them: ns[0] for one that the kernel
 * emulates, ns[1] for one that it single-steps. Leaves both alone if that fails.
 */
void measure_traps(struct user_stacks *stacks, struct uprobes *probes,
		   const struct bpf_program *program, int64_t ns[2]);
