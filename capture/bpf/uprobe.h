/*
 * Attaches a BPF program to places in a file's code. Nothing is pinned or written to tracefs, so
 * the kernel removes every probe when our descriptors close, even at kill -9.
 *
 *     uprobe_prepare(program), bpf_loader_load(), uprobes_attach()..., uprobes_detach()
 *
 * A probe in the middle of an instruction crashes the target: take places from unwind/code/ only.
 */
#pragma once

#include <sys/types.h>

#include "capture/bpf/bpf_loader.h"
#include "unwind/binary.h"

#define EVERY_PROCESS 0
/* The first version that gives a probe its cookie. */
#define UPROBES_OLDEST_LINUX "5.15"

struct uprobe_site {
	uint64_t file_off;	/* see code_file_offset() */
	uint64_t semaphore_off; /* of a USDT probe's counter in the file, or 0 */
	uint64_t cookie;	/* what bpf_get_attach_cookie() gives there */
};

/* A zeroed one is empty. */
struct uprobes {
	VEC(int) fds;
};

/* For each SEC("uprobe") program, before its object is loaded. */
void uprobe_prepare(struct bpf_program *program);
/* Spares most of the wait of a uprobes_attach() that follows in 10 to 20 ms. Touches no process. */
void uprobe_warm_up(void);
/*
 * For all threads of `pid`, but not its children; also if it maps `binary` only later. Fails with
 * -ESRCH if it has exited. What was attached before a failure stays in `probes`.
 */
int uprobes_attach(struct uprobes *probes, const struct bpf_program *program,
		   const struct binary *binary, pid_t pid, const struct uprobe_site *sites,
		   size_t count, struct error *err);
void uprobes_detach(struct uprobes *probes);
