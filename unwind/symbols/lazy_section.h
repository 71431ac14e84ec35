/*
 * Large zlib sections, of which only the pages that are touched are kept (see lazy_pages.h).
 * Clearing fresh memory for a whole section takes as long as inflating it, and the host may be
 * short of it.
 */
#pragma once

#include "base/slice.h"

#define MIN_LAZY_SIZE (8 * MIB)

/* Told the name of a section that turns out to be damaged. It does not return. */
typedef void damage_handler(const char *name);

/* From now on lazy_section_map() works in this process. It may load a library. */
void lazy_sections_allow(damage_handler *on_damage);
/*
 * `packed` lies in a mapped file and, like `name`, is borrowed. `start` is mapped without access,
 * up to a whole number of pages. Returns false if the section is better inflated whole.
 */
bool lazy_section_map(const char *name, struct slice packed, char *start, size_t size);
/* A checksum covers a whole section: trust nothing that was read before this has returned. */
void lazy_sections_verify(void);

/* Takes these bytes of a mapped file out of our memory, until they are next read. */
void release_file_pages(struct slice bytes);
