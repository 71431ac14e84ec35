/*
 * Loads an embedded BPF object, and says what is missing when that fails. Nothing is pinned, so
 * every program and probe goes when our descriptors close, even at kill -9.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/slice.h"

/* The caller may then size maps and set constants, and must call bpf_object__close(). */
int bpf_loader_open(struct slice image, struct bpf_object **out, struct error *err);
/* `oldest_linux`, such as "5.15", is the version that the message of an older kernel asks for. */
int bpf_loader_load(struct bpf_object *object, const char *oldest_linux, struct error *err);
/* Words another failure of libbpf, such as an attach: `what` failed with the errno `code`. */
int bpf_loader_explain(int code, const char *what, struct error *err);
/* Loads a probe's program that does nothing. Returns its descriptor, or a negative errno. */
int bpf_loader_idle_program(enum bpf_attach_type attach_type);
