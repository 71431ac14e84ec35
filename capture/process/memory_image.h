/*
 * Rebuilds an ELF file from what a process has mapped of it. It is the last resort for a library
 * that an upgrade has deleted, which only CAP_SYS_ADMIN may open. The image has the unwind tables,
 * the exported symbols, and the build id that leads to a debug file.
 */
#pragma once

#include "unwind/space.h"

#define FIRST_PAGE_SIZE 4096

/* The mapping of the first page of the file that `region` maps a part of, or NULL. */
const struct region *first_region_of_file(const struct space *space, const struct region *region);
/* Returns memory from malloc(), or NULL if `region` is not part of an ELF file. */
void *memory_image_read(struct space *space, const struct region *region, size_t *size);
