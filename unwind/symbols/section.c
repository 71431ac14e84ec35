#include "unwind/symbols/section.h"

#include "base/cursor.h"

/* Deflate cannot exceed 1032, and real DWARF stays below 20 with zstd too. */
#define MAX_COMPRESSION_RATIO 1032

struct slice section_stored_bytes(const struct binary *b, const GElf_Shdr *header)
{
	if (header->sh_type == SHT_NOBITS || header->sh_offset > b->size ||
	    header->sh_size > b->size - header->sh_offset)
		return slice_of("");
	return (struct slice){ (const char *)b->bytes + header->sh_offset, header->sh_size };
}

struct slice section_named_bytes(const struct binary *b, const char *name)
{
	GElf_Shdr header;

	return binary_section(b, name, &header) ? section_stored_bytes(b, &header) : slice_of("");
}

const char *section_string(struct slice strings, uint64_t offset)
{
	if (offset >= strings.len || !memchr(strings.ptr + offset, 0, strings.len - offset))
		return NULL;
	return strings.ptr + offset;
}

static Elf_Scn *find_zdebug(const struct binary *b, const char *name, GElf_Shdr *header)
{
	AUTO_FREE char *old_name = must_format(".z%s", name + 1);

	return binary_section(b, old_name, header);
}

bool debug_section_exists(const struct binary *b, const char *name)
{
	return binary_section(b, name, NULL) || find_zdebug(b, name, NULL);
}

bool debug_section_is_packed(const struct binary *b, const char *name)
{
	GElf_Shdr header;

	return binary_section(b, name, &header) ? header.sh_flags & SHF_COMPRESSED
						: find_zdebug(b, name, NULL) != NULL;
}

static struct stored_section read_compression_header(const struct binary *b, struct slice stored)
{
	struct cursor c = cursor_over(stored.ptr, stored.len);
	size_t word = gelf_getclass(b->elf) == ELFCLASS64 ? 8 : 4;
	struct stored_section section = { .is_packed = true };

	section.method = (uint32_t)cursor_uint(&c, word);
	section.size = cursor_uint(&c, word);
	cursor_take(&c, word); /* alignment */
	section.bytes = cursor_slice(&c, cursor_left(&c));
	return section;
}

static struct stored_section read_zdebug_header(struct slice stored)
{
	struct cursor c = cursor_over(stored.ptr, stored.len);
	struct stored_section section = { .is_packed = true };

	if (slice_is(cursor_slice(&c, 4), "ZLIB"))
		section.method = ELFCOMPRESS_ZLIB;
	section.size = __builtin_bswap64(cursor_uint(&c, 8));
	section.bytes = cursor_slice(&c, cursor_left(&c));
	return section;
}

/* Once libdw has opened the file, the header describes libelf's copy, not the file's bytes. */
static bool was_inflated_by_libelf(const struct binary *b, Elf_Scn *section, struct slice *content)
{
	Elf_Data *data = elf_rawdata(section, NULL);

	if (!data || !data->d_buf || (uintptr_t)data->d_buf - (uintptr_t)b->bytes < b->size)
		return false;
	*content = (struct slice){ data->d_buf, data->d_size };
	return true;
}

int debug_section_find(const struct binary *b, const char *name, struct stored_section *found,
		       struct error *err)
{
	GElf_Shdr header;
	Elf_Scn *section = binary_section(b, name, &header);
	bool is_zdebug = !section;

	*found = (struct stored_section){ .bytes = slice_of("") };
	if (is_zdebug && !(section = find_zdebug(b, name, &header)))
		return 0;
	if (was_inflated_by_libelf(b, section, &found->bytes))
		return 0;
	found->bytes = section_stored_bytes(b, &header);
	if (!found->bytes.len)
		return error_set(err, EBADMSG, "%s lies beyond the end of the file", name);
	if (!is_zdebug && !(header.sh_flags & SHF_COMPRESSED))
		return 0;
	*found = is_zdebug ? read_zdebug_header(found->bytes)
			   : read_compression_header(b, found->bytes);
	if (found->method != ELFCOMPRESS_ZLIB && found->method != ELFCOMPRESS_ZSTD)
		return error_set(err, ENOTSUP, "%s is compressed in an unknown way", name);
	if (found->size / MAX_COMPRESSION_RATIO > found->bytes.len)
		return error_set(err, EBADMSG, "%s is damaged", name);
	return 0;
}
