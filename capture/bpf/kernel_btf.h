/*
 * Looks up a few things in the kernel's description of its own types, BTF. libbpf's loader takes
 * some 15 ms to copy and search all of it, which is more than a whole snapshot.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

/* A zeroed one is closed. */
struct kernel_btf {
	struct slice types, names;
	VEC(uint32_t) offset_by_id; /* into `types` */
	struct slice mapping;
	struct buf copy; /* where the kernel does not let the file be mapped */
};

/* Both return 0 or a negative errno. Close it even if they fail. The second borrows `data`. */
int kernel_btf_open(struct kernel_btf *btf);
int kernel_btf_parse(struct kernel_btf *btf, struct slice data);
void kernel_btf_close(struct kernel_btf *btf);

/* These return a type's id, or 0 if there is no such type. */
uint32_t kernel_btf_struct(const struct kernel_btf *btf, const char *name);
uint32_t kernel_btf_function(const struct kernel_btf *btf, const char *name);

struct kernel_member {
	uint32_t offset, size; /* in bytes; for an array, the size is that of one element */
	uint32_t type;	       /* for a pointer its target, and for an array its element */
};

/* `path` is as in C, such as "se.exec_start". False if it is missing, or is a bit field. */
bool kernel_btf_member(const struct kernel_btf *btf, uint32_t struct_id, const char *path,
		       struct kernel_member *found);
