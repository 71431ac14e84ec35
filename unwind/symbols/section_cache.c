/*
 * The file is a header, a checksum for each page, and then the sections. Each section begins a
 * page, and zeros fill its last one. The header is written last.
 */
#include "unwind/symbols/section_cache.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/output.h"
#include "unwind/symbols/lazy_pages.h"
#include "unwind/symbols/section.h"

struct header {
	uint64_t checksum; /* of `sizes` */
	uint64_t sizes[DWARF_SECTION_COUNT];
	uint64_t page_checksums[];
};

struct mapping {
	struct lazy_pages pages;
	const struct header *header;
};

bool section_cache_suits(const struct binary *b)
{
	return b && (debug_section_is_packed(b, ".debug_info") ||
		     debug_section_is_packed(b, ".debug_str"));
}

struct cache_name section_cache_name(const struct binary *b)
{
	return cache_name_for("dwarf", &b, 1);
}

static size_t count_pages(const struct header *header)
{
	size_t count = 0;

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		count += howmany(MIN(header->sizes[i], CACHE_MAX_SIZE), LAZY_PAGE_SIZE);
	return count;
}

static size_t header_size(size_t page_count)
{
	return roundup(sizeof(struct header) + page_count * sizeof(uint64_t), LAZY_PAGE_SIZE);
}

static bool check_page(struct lazy_pages *pages, size_t index)
{
	const struct header *header = CONTAINER_OF(pages, struct mapping, pages)->header;
	char *page = pages->start + index * LAZY_PAGE_SIZE;

	return mprotect(page, LAZY_PAGE_SIZE, PROT_READ) == 0 &&
	       hash_bytes(page, LAZY_PAGE_SIZE) == header->page_checksums[index];
}

bool section_cache_map(int cache_fd, const struct binary *b, struct dwarf_image *image)
{
	struct cache_name name = section_cache_name(b);
	struct error ignored;
	AUTO_CLOSE int fd = cache_find(cache_fd, &name);
	struct header header;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    read(fd, &header, sizeof(header)) != sizeof(header) ||
	    header.checksum != cache_checksum(&name, header.sizes, sizeof(header.sizes)))
		return false;

	size_t count = count_pages(&header), skip = header_size(count);

	if ((uint64_t)status.st_size != skip + count * LAZY_PAGE_SIZE ||
	    (uint64_t)status.st_size > CACHE_MAX_SIZE ||
	    dwarf_image_reserve(image, status.st_size, 1, &ignored) < 0)
		return false;

	char *file =
		mmap(image->content, status.st_size, PROT_NONE, MAP_PRIVATE | MAP_FIXED, fd, 0);

	if (file == MAP_FAILED || mprotect(file, skip, PROT_READ) < 0)
		return false;

	struct mapping *mapping = must_alloc(1, sizeof(*mapping));

	*mapping = (struct mapping){
		.pages = { .start = file + skip, .count = count, .prepare = check_page },
		.header = (const void *)file
	};
	lazy_pages_guard(&mapping->pages);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		image->sections[i] = (struct slice){ file + skip, header.sizes[i] };
		skip += roundup(header.sizes[i], LAZY_PAGE_SIZE);
	}
	return true;
}

/* Advances *checksums past those of this section's pages. */
static bool write_section(int fd, struct slice section, uint64_t **checksums)
{
	AUTO_FREE char *last_page = must_alloc(LAZY_PAGE_SIZE, 1);
	size_t rest = section.len % LAZY_PAGE_SIZE, whole = section.len - rest;

	for (size_t at = 0; at < whole; at += LAZY_PAGE_SIZE)
		*(*checksums)++ = hash_bytes(section.ptr + at, LAZY_PAGE_SIZE);
	if (write_fully(fd, section.ptr, whole) < 0)
		return false;
	if (!rest)
		return true;
	memcpy(last_page, section.ptr + whole, rest);
	*(*checksums)++ = hash_bytes(last_page, LAZY_PAGE_SIZE);
	return write_fully(fd, last_page, LAZY_PAGE_SIZE) == 0;
}

int section_cache_create(int cache_fd, const struct binary *b)
{
	struct cache_name name = section_cache_name(b);
	uint64_t size = dwarf_inflated_size(b) + (DWARF_SECTION_COUNT + 1) * LAZY_PAGE_SIZE;

	return cache_make_room(cache_fd, size, 1) ? cache_create(cache_fd, &name) : -1;
}

void section_cache_save(int fd, const struct binary *b, const struct slice *sections)
{
	struct cache_name name = section_cache_name(b);
	struct header fixed_part;

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		fixed_part.sizes[i] = sections[i].len;
	fixed_part.checksum = cache_checksum(&name, fixed_part.sizes, sizeof(fixed_part.sizes));

	size_t skip = header_size(count_pages(&fixed_part));
	AUTO_FREE struct header *header = must_alloc(skip, 1);
	uint64_t *checksums = header->page_checksums;
	bool is_sound = lseek(fd, (off_t)skip, SEEK_SET) >= 0;

	*header = fixed_part;
	for (size_t i = 0; is_sound && i < DWARF_SECTION_COUNT; i++)
		is_sound = write_section(fd, sections[i], &checksums);
	if (is_sound && lseek(fd, 0, SEEK_SET) == 0)
		write_fully(fd, header, skip);
}
