#include "unwind/symbols/section.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/inflate.h"
#include "unwind/symbols/lazy_section.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* Deflate cannot exceed 1032, and real DWARF stays below 20 with zstd too. */
#define MAX_COMPRESSION_RATIO 1032
#define HUGE_PAGE_SIZE (2 * MIB)

struct packed_section {
	uint32_t method; /* ELFCOMPRESS_... */
	uint64_t size;	 /* once inflated */
	struct slice bytes;
};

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

static struct packed_section read_compression_header(const struct binary *b, struct slice stored)
{
	struct cursor c = cursor_over(stored.ptr, stored.len);
	size_t word = gelf_getclass(b->elf) == ELFCLASS64 ? 8 : 4;
	struct packed_section packed = { .method = (uint32_t)cursor_uint(&c, word) };

	packed.size = cursor_uint(&c, word);
	cursor_take(&c, word); /* alignment */
	packed.bytes = cursor_slice(&c, cursor_left(&c));
	return packed;
}

static struct packed_section read_zdebug_header(struct slice stored)
{
	struct cursor c = cursor_over(stored.ptr, stored.len);
	struct packed_section packed = { 0 };

	if (slice_is(cursor_slice(&c, 4), "ZLIB"))
		packed.method = ELFCOMPRESS_ZLIB;
	packed.size = __builtin_bswap64(cursor_uint(&c, 8));
	packed.bytes = cursor_slice(&c, cursor_left(&c));
	return packed;
}

/* Page faults are a large part of the cost of inflating, so this asks for huge pages. */
static void *map_output(size_t size)
{
	size_t slack = size < HUGE_PAGE_SIZE ? 1 : HUGE_PAGE_SIZE;
	char *area = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (area == MAP_FAILED)
		return NULL;
	area += -(uintptr_t)area % slack;
	madvise(area, size, MADV_HUGEPAGE);
	return area;
}

void release_file_pages(struct slice bytes)
{
	size_t page = sysconf(_SC_PAGESIZE);
	size_t skip = -(uintptr_t)bytes.ptr % page;

	if (bytes.len > skip)
		madvise((char *)bytes.ptr + skip, (bytes.len - skip) / page * page, MADV_DONTNEED);
}

static int unpack(const struct binary *b, const char *name, struct packed_section packed,
		  struct slice *content, struct error *err)
{
	if (packed.method != ELFCOMPRESS_ZLIB && packed.method != ELFCOMPRESS_ZSTD)
		return error_set(err, ENOTSUP, "%s is compressed in an unknown way", name);
	if (packed.size / MAX_COMPRESSION_RATIO > packed.bytes.len)
		return error_set(err, EBADMSG, "%s is damaged", name);

	const char *lazy = packed.method == ELFCOMPRESS_ZLIB && b->fd >= 0
				   ? lazy_section_map(name, packed.bytes, packed.size)
				   : NULL;

	if (lazy) {
		*content = (struct slice){ lazy, packed.size };
		return 0;
	}

	char *out = map_output(packed.size);

	if (!out)
		return error_system(err, errno, "cannot inflate %s", name);
	if (!(packed.method == ELFCOMPRESS_ZLIB ? inflate_zlib_exactly : inflate_zstd_exactly)(
		    packed.bytes, out, packed.size))
		return error_set(err, EBADMSG, "%s is damaged", name);
	if (b->fd >= 0)
		release_file_pages(packed.bytes);
	*content = (struct slice){ out, packed.size };
	return 0;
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

int debug_section_load(const struct binary *b, const char *name, struct slice *content,
		       struct error *err)
{
	GElf_Shdr header;
	Elf_Scn *section = binary_section(b, name, &header);
	bool is_zdebug = !section;

	*content = slice_of("");
	if (is_zdebug && !(section = find_zdebug(b, name, &header)))
		return 0;

	struct slice stored = section_stored_bytes(b, &header);

	if (was_inflated_by_libelf(b, section, content))
		return 0;
	if (!stored.len)
		return error_set(err, EBADMSG, "%s lies beyond the end of the file", name);
	if (is_zdebug)
		return unpack(b, name, read_zdebug_header(stored), content, err);
	if (header.sh_flags & SHF_COMPRESSED)
		return unpack(b, name, read_compression_header(b, stored), content, err);
	*content = stored;
	return 0;
}
