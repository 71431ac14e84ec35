/*
 * The file is a header, a checksum for each piece, and then the sections. Each section begins a
 * piece, and zeros fill its last one.
 */
#include "unwind/symbols/section_cache.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/output.h"
#include "unwind/symbols/pieces.h"

struct header {
	uint64_t checksum; /* of `sizes` */
	uint64_t sizes[DWARF_SECTION_COUNT];
	uint64_t piece_checksums[];
};

struct mapping {
	struct pieces pieces;
	const struct header *header;
};

struct cache_name section_cache_name(const struct binary *b)
{
	return cache_name_for("dwarf", &b, 1);
}

static size_t count_pieces(const struct header *header)
{
	size_t count = 0;

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		count += howmany(MIN(header->sizes[i], CACHE_MAX_SIZE), PIECE_SIZE);
	return count;
}

static size_t header_size(size_t piece_count)
{
	return roundup(sizeof(struct header) + piece_count * sizeof(uint64_t), PIECE_SIZE);
}

static bool check_piece(struct pieces *pieces, size_t index)
{
	const struct header *header = CONTAINER_OF(pieces, struct mapping, pieces)->header;
	char *piece = pieces->start + index * PIECE_SIZE;

	return mprotect(piece, PIECE_SIZE, PROT_READ) == 0 &&
	       hash_bytes(piece, PIECE_SIZE) == header->piece_checksums[index];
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

	size_t count = count_pieces(&header), skip = header_size(count);

	if ((uint64_t)status.st_size != skip + count * PIECE_SIZE ||
	    (uint64_t)status.st_size > CACHE_MAX_SIZE ||
	    dwarf_image_reserve(image, status.st_size, 1, &ignored) < 0)
		return false;

	char *file =
		mmap(image->content, status.st_size, PROT_NONE, MAP_PRIVATE | MAP_FIXED, fd, 0);

	if (file == MAP_FAILED || mprotect(file, skip, PROT_READ) < 0)
		return false;

	struct mapping *mapping = must_alloc(1, sizeof(*mapping));

	*mapping = (struct mapping){ { file + skip, count, check_piece }, (const void *)file };
	pieces_guard(&mapping->pieces);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		image->sections[i] = (struct slice){ file + skip, header.sizes[i] };
		skip += roundup(header.sizes[i], PIECE_SIZE);
	}
	return true;
}

/* Advances *checksums past those of this section's pieces. */
static bool write_section(int fd, struct slice section, uint64_t **checksums)
{
	AUTO_FREE char *last_piece = must_alloc(PIECE_SIZE, 1);
	size_t rest = section.len % PIECE_SIZE, whole = section.len - rest;

	for (size_t at = 0; at < whole; at += PIECE_SIZE)
		*(*checksums)++ = hash_bytes(section.ptr + at, PIECE_SIZE);
	if (write_fully(fd, section.ptr, whole) < 0)
		return false;
	if (!rest)
		return true;
	memcpy(last_piece, section.ptr + whole, rest);
	*(*checksums)++ = hash_bytes(last_piece, PIECE_SIZE);
	return write_fully(fd, last_piece, PIECE_SIZE) == 0;
}

static bool write_file(int fd, const struct header *fixed_part, const struct slice *sections)
{
	size_t skip = header_size(count_pieces(fixed_part));
	AUTO_FREE struct header *header = must_alloc(skip, 1);
	uint64_t *checksums = header->piece_checksums;

	*header = *fixed_part;
	if (lseek(fd, (off_t)skip, SEEK_SET) < 0)
		return false;
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		if (!write_section(fd, sections[i], &checksums))
			return false;
	return lseek(fd, 0, SEEK_SET) == 0 && write_fully(fd, header, skip) == 0;
}

void section_cache_save(int cache_fd, const struct binary *b, const struct slice *sections)
{
	struct cache_name name = section_cache_name(b);
	struct cache_draft draft;
	struct header header;

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		header.sizes[i] = sections[i].len;
	header.checksum = cache_checksum(&name, header.sizes, sizeof(header.sizes));

	size_t count = count_pieces(&header);

	if (cache_draft_begin(&draft, cache_fd, header_size(count) + count * PIECE_SIZE))
		cache_draft_end(&draft, &name, write_file(draft.fd, &header, sections));
}
