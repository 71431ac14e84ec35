/*
 * Loads an embedded BPF object, and says what is missing when that fails. Nothing is pinned, so
 * every program and probe goes when our descriptors close, even at kill -9.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/slice.h"

/* Between the two, the caller may size maps and set constants. Close it with bpf_object__close().
 */
int bpf_loader_open(struct slice image, struct bpf_object **out, struct error *err);
int bpf_loader_load(struct bpf_object *object, struct error *err);
/* For another failure of libbpf, such as an attach: `what` failed with errno `code`. */
int bpf_loader_explain(int code, const char *what, struct error *err);
