/* The content of ELF sections, compressed or not. */
#pragma once

#include "unwind/binary.h"

/* The bytes as they are in the file; empty if the header points outside it. */
struct slice section_stored_bytes(const struct binary *b, const GElf_Shdr *header);
/* The same by name; empty if there is no such section. */
struct slice section_named_bytes(const struct binary *b, const char *name);
/* The text at `offset` of a string section, or NULL if it does not end inside the section. */
const char *section_string(struct slice strings, uint64_t offset);
/* Takes these bytes of a mapped file out of our memory, until they are next read. */
void release_file_pages(struct slice bytes);

/* `name` is like ".debug_info"; its old compressed form, ".zdebug_info", is found too. */
bool debug_section_exists(const struct binary *b, const char *name);
bool debug_section_is_packed(const struct binary *b, const char *name);
/*
 * Inflates the section if it is compressed, into memory that is kept until the process ends.
 * An absent section is empty, and no error. `name` is borrowed for as long.
 */
int debug_section_load(const struct binary *b, const char *name, struct slice *content,
		       struct error *err);
