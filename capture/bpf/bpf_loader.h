/*
 * Loads an embedded BPF object, and says what is missing when that fails. Nothing is pinned, so
 * every program and probe goes when our descriptors close, even at kill -9.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/slice.h"
#include "base/vec.h"

/* A zeroed one is closed. */
struct bpf {
	struct bpf_object *object;
	struct ring_buffer *ring;
	VEC(struct bpf_link *) links;
};

#define map_fd(bpf, name) bpf_object__find_map_fd_by_name((bpf).object, name)
#define program_named(bpf, name) bpf_object__find_program_by_name((bpf).object, name)
/* Sets `key` to each key of a map in turn. The loop's body may not delete it. */
#define FOR_EACH_KEY(fd, key)                                                                      \
	for (void *last = NULL; bpf_map_get_next_key(fd, last, &(key)) == 0; last = &(key))

/* The caller may then size maps and set constants. Close it even if something fails. */
int bpf_loader_open(struct bpf *bpf, struct slice image, struct error *err);
void bpf_loader_close(struct bpf *bpf);
/* `oldest_linux`, such as "5.15", is the version that the message of an older kernel asks for. */
int bpf_loader_load(struct bpf *bpf, const char *oldest_linux, struct error *err);
/* Opens the map that is named "ring". Reading it calls `take` for each record. */
int bpf_loader_open_ring(struct bpf *bpf, ring_buffer_sample_fn take, void *context,
			 struct error *err);
/* `tracepoint` is NULL for a program whose section names one. */
int bpf_loader_attach(struct bpf *bpf, const char *program, const char *tracepoint,
		      struct error *err);
void bpf_loader_detach(struct bpf *bpf);
/* Runs a SEC("raw_tp") program once, in our own thread. */
int bpf_loader_run(struct bpf *bpf, const char *program, uint64_t argument, struct error *err);
/* Words another failure of libbpf, such as an attach: `what` failed with the errno `code`. */
int bpf_loader_explain(int code, const char *what, struct error *err);
/* Loads a probe's program that does nothing. Returns its descriptor, or a negative errno. */
int bpf_loader_idle_program(enum bpf_attach_type attach_type);
