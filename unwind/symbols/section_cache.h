/*
 * A debug file's sections, kept inflated in the cache and mapped from there. Only for helper
 * processes: a page is checked when it is first touched (see lazy_pages.h), and a damaged one ends
 * the process.
 */
#pragma once

#include "unwind/symbols/cache.h"
#include "unwind/symbols/dwarf_file.h"

/* Whether it has compressed sections that are worth keeping. `b` may be NULL. */
bool section_cache_suits(const struct binary *b);
struct cache_name section_cache_name(const struct binary *b);
bool section_cache_map(int cache_fd, const struct binary *b, struct dwarf_image *image);
/* Returns an empty file for section_cache_save(), or -1. */
int section_cache_create(int cache_fd, const struct binary *b);
/* `sections` has DWARF_SECTION_COUNT items. */
void section_cache_save(int fd, const struct binary *b, const struct slice *sections);
