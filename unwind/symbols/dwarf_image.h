/*
 * An ELF image in memory that holds a file's DWARF sections, inflated.
 *
 * libdw inflates every section of a file that it opens, with zlib, whether it is read or not. So
 * it is given an image like this instead, through elf_memory(). An image is never freed: only a
 * helper process makes one, and its exit returns the memory.
 */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/binary.h"

/* All that names and lines need. Locations and macros, which are large, are never inflated. */
enum dwarf_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_ARANGES,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_CU_INDEX, /* only a package of split units has one, and libdw is not shown it */
	DWARF_SECTION_COUNT,
};

struct dwarf_image {
	char *content, *end;
	/* The room before `content` in which each dwarf_image_open() puts a set of ELF headers. */
	char *free_headers, *used_headers;
	struct slice sections[DWARF_SECTION_COUNT]; /* within the content, or empty */
};

/*
 * Reserves addresses for `size` bytes of content, without access, and for `open_count` calls of
 * dwarf_image_open(). The caller maps the content and sets the sections.
 */
int dwarf_image_reserve(struct dwarf_image *image, size_t size, size_t open_count,
			struct error *err);
/*
 * Reserves an image and fills it from `b`, whose sections' names end in `suffix`, "" or ".dwo".
 * The file's mapping moves into the image: afterwards `b` must be neither read nor destroyed.
 */
int dwarf_image_load(struct dwarf_image *image, const struct binary *b, const char *suffix,
		     size_t open_count, struct error *err);
/* The size of those of its sections that dwarf_image_load() takes, once inflated. */
uint64_t dwarf_inflated_size(const struct binary *b);
/* Opens `sections`, which are the image's own or parts of them. Returns NULL on failure. */
Dwarf *dwarf_image_open(struct dwarf_image *image, const struct slice *sections);
