/*
 * A debug file's sections, kept inflated in the cache and mapped from there. Only for workers:
 * a piece is checked when it is first touched (see pieces.h), and a damaged one ends the process.
 */
#pragma once

#include "unwind/symbols/cache.h"
#include "unwind/symbols/dwarf_file.h"

struct cache_name section_cache_name(const struct binary *b);
bool section_cache_map(int cache_fd, const struct binary *b, struct dwarf_image *image);
void section_cache_save(int cache_fd, const struct binary *b, const struct slice *sections);
