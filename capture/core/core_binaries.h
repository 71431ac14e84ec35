/* Finds the files that a core's process had mapped, and refuses any that is not the same. */
#pragma once

#include "capture/core/core_file.h"
#include "unwind/unwinder.h"

struct core_options {
	const char *executable; /* in place of the path in the core; may be NULL */
	const char *sysroot;	/* the folder that stands for that host's "/"; may be NULL */
	const struct notices *notices;
};

/* Set all but the last field, which starts as zero. All are borrowed. */
struct core_binaries {
	const struct core_file *core;
	const struct core_options *options;
	struct unwinder *unwinder;
	struct interner refused_paths;
};

void core_binaries_deinit(struct core_binaries *binaries);

/*
 * The file at `path`, or NULL after a warning. `header_addr` is where the process had its first
 * byte, or 0 if that is not known: the build id is there. The unwinder owns the result.
 */
struct binary *core_binary_open(struct core_binaries *binaries, struct slice path,
				bool is_executable, uint64_t header_addr);
/* The same for the vDSO, which is in the core itself. */
struct binary *core_vdso_open(struct core_binaries *binaries);

/* Program header `index` of the ELF file that `image` is the start of; false past the last. */
bool image_segment(struct slice image, size_t index, Elf64_Phdr *segment);
