/*
 * For a core without a list of mapped files: qemu-user writes none, and the kernel drops one that
 * is too long. The dynamic linker's own list, in the core's memory, stands in for it.
 */
#pragma once

#include "capture/core/core_binaries.h"

/* Adds to core->mappings. Their paths are in the core, or in the options. */
void link_map_add_mappings(struct core_file *core, struct core_binaries *binaries);
