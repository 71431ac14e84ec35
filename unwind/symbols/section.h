/* The content of ELF sections, compressed or not. */
#pragma once

#include "unwind/binary.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

struct stored_section {
	struct slice bytes; /* without the header of a compressed section */
	bool is_packed;
	uint32_t method; /* if it is packed: ELFCOMPRESS_ZLIB or ELFCOMPRESS_ZSTD */
	uint64_t size;	 /* if it is packed: once inflated */
};

/* The bytes as they are in the file; empty if the header points outside it. */
struct slice section_stored_bytes(const struct binary *b, const GElf_Shdr *header);
/* The same by name; empty if there is no such section. */
struct slice section_named_bytes(const struct binary *b, const char *name);
/* The text at `offset` of a string section, or NULL if it does not end inside the section. */
const char *section_string(struct slice strings, uint64_t offset);

/* `name` is like ".debug_info"; its old compressed form, ".zdebug_info", is found too. */
bool debug_section_exists(const struct binary *b, const char *name);
bool debug_section_is_packed(const struct binary *b, const char *name);
/* An absent section is empty, and no error. */
int debug_section_find(const struct binary *b, const char *name, struct stored_section *found,
		       struct error *err);
