/*
 * Large zlib sections, of which only the pieces that are touched are kept (see pieces.h). Clearing
 * fresh memory for a whole section takes as long as inflating it, and the host may be short of it.
 */
#pragma once

#include "base/slice.h"

/* Told the name of a section that turns out to be damaged. It does not return. */
typedef void damage_handler(const char *name);

/* From now on lazy_section_map() works in this process. */
void lazy_sections_allow(damage_handler *on_damage);
/*
 * `packed` lies in a mapped file and, like `name`, is borrowed. Returns NULL if the section is
 * better inflated whole.
 */
const char *lazy_section_map(const char *name, struct slice packed, size_t size);
/* A checksum covers a whole section: trust nothing that was read before this has returned. */
void lazy_sections_verify(void);
