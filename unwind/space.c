#include "unwind/space.h"

#define MAX_MOVED_NEIGHBOURS 4
#define MAX_EMPTY_REGIONS 64
#define COMPARED_BYTES 256

void space_deinit(struct space *space)
{
	VEC_FREE(&space->regions);
	VEC_FREE(&space->code);
	perf_map_deinit(&space->perf_map);
	hotspot_deinit(&space->hotspot);
}

void space_clear(struct space *space)
{
	space->regions.len = 0;
	space->code.len = 0;
	space->empty_count = 0;
}

void space_add(struct space *space, const struct region *region)
{
	size_t count = space->regions.len;

	if (region->start >= region->end ||
	    (count && region->start < space->regions.items[count - 1].end))
		return;
	if (region->is_code)
		VEC_PUSH(&space->code, count);
	VEC_PUSH(&space->regions, *region);
}

/* Counts among the regions that `indexes` lists, or among the first `count` if that is NULL. */
static inline size_t count_ending_by(const struct space *space, const uint32_t *indexes,
				     size_t count, uint64_t addr)
{
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;

		if (space->regions.items[indexes ? indexes[middle] : middle].end <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static inline struct region *search(const struct space *space, const uint32_t *indexes,
				    size_t count, uint64_t addr)
{
	size_t at = count_ending_by(space, indexes, count, addr);
	struct region *region =
		at < count ? &space->regions.items[indexes ? indexes[at] : at] : NULL;

	return region && region->start <= addr ? region : NULL;
}

const struct region *space_region_at(const struct space *space, uint64_t addr)
{
	return search(space, NULL, space->regions.len, addr);
}

static struct region part_of(struct region region, uint64_t start, uint64_t end)
{
	region.file_off += start - region.start;
	region.start = start;
	region.end = end;
	return region;
}

/* Makes room for `added` items at `at`, or takes that many out before `at` if it is negative. */
#define VEC_SHIFT(vec, at, added)                                                                  \
	do {                                                                                       \
		size_t moved_ = (vec)->len - (at), len_ = (vec)->len + (added);                    \
		VEC_RESERVE(vec, len_ + 1);                                                        \
		memmove((vec)->items + (at) + (added), (vec)->items + (at),                        \
			moved_ * sizeof(*(vec)->items));                                           \
		(vec)->len = len_;                                                                 \
	} while (0)

static void drop_empty_regions(struct space *space)
{
	size_t count = space->regions.len;

	space_clear(space);
	for (size_t i = 0; i < count; i++)
		space_add(space, &space->regions.items[i]);
}

/*
 * A map can have 60,000 regions, and libraries tend to come and go at the same few places. So what
 * is replaced by fewer regions leaves empty ones behind, and the next change there moves nothing.
 */
void space_replace(struct space *space, const struct region *region)
{
	const struct region *old = space->regions.items;
	size_t first = count_ending_by(space, NULL, space->regions.len, region->start), end = first;
	size_t code_first =
		       count_ending_by(space, space->code.items, space->code.len, region->start),
	       code_end = code_first;
	struct region parts[3];
	size_t count = 0, code_count = 0;

	if (region->start >= region->end)
		return;
	while (end < space->regions.len && old[end].start < region->end)
		code_end += old[end++].is_code;
	if (first < end && old[first].start < region->start)
		parts[count++] = part_of(old[first], old[first].start, region->start);
	parts[count++] = *region;
	if (first < end && old[end - 1].end > region->end)
		parts[count++] = part_of(old[end - 1], region->end, old[end - 1].end);
	while (end < space->regions.len && old[end].start == old[end].end)
		end++;
	for (size_t i = first; i < end; i++)
		space->empty_count -= old[i].start == old[i].end;
	if (first + count > end) {
		VEC_SHIFT(&space->regions, end, first + count - end);
		for (size_t i = code_end; i < space->code.len; i++)
			space->code.items[i] += first + count - end;
	}
	for (size_t i = 0; i < count; i++)
		code_count += parts[i].is_code;
	if (code_first + code_count != code_end)
		VEC_SHIFT(&space->code, code_end, (ptrdiff_t)(code_first + code_count - code_end));
	for (size_t i = 0; i < MAX(count, end - first); i++) {
		struct region empty = { .start = parts[count - 1].end,
					.end = parts[count - 1].end };

		space->regions.items[first + i] = i < count ? parts[i] : empty;
		if (i < count && parts[i].is_code)
			space->code.items[code_first++] = first + i;
		space->empty_count += i >= count;
	}
	if (space->empty_count > MAX_EMPTY_REGIONS)
		drop_empty_regions(space);
}

/*
 * The segment of `binary` that `region` maps. Segments can share a page of the file, so only one
 * with code can explain a region of code.
 */
static const GElf_Phdr *segment_of(const struct binary *binary, const struct region *region)
{
	uint64_t file_end = region->file_off + (region->end - region->start);

	VEC_FOR_EACH (segment, &binary->segments)
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_X) == !region->is_code &&
		    segment->p_offset < file_end &&
		    region->file_off < segment->p_offset + segment->p_filesz)
			return segment;
	return NULL;
}

/* Sets the region's binary and bias, if it maps a usable one. */
static void open_region(struct space *space, struct region *region)
{
	struct binary *binary = space->open_binary(space, region);
	const GElf_Phdr *segment = binary && binary->machine == space->arch->elf_machine
					   ? segment_of(binary, region)
					   : NULL;

	region->binary = segment ? binary : NULL;
	region->bias = region->start - region->file_off -
		       (segment ? segment->p_vaddr - segment->p_offset : 0);
}

static bool memory_equals_file(struct space *space, const struct region *file, uint64_t addr,
			       size_t len)
{
	struct slice expected = binary_bytes_at(file->binary, addr - file->bias);
	char found[COMPARED_BYTES];

	return expected.len >= len && space->read(space, addr, found, len) == len &&
	       memcmp(found, expected.ptr, len) == 0;
}

/* Makes `region` a mapping of the file that `file` maps, if it holds that file's code in its place.
 */
static bool adopt_file(struct space *space, struct region *region, const struct region *file)
{
	VEC_FOR_EACH (segment, &file->binary->segments) {
		uint64_t start = MAX(region->start, file->bias + segment->p_vaddr);
		uint64_t end = MIN(region->end, file->bias + segment->p_vaddr + segment->p_filesz);
		size_t len = MIN(end - start, COMPARED_BYTES);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end ||
		    !memory_equals_file(space, file, start, len) ||
		    !memory_equals_file(space, file, end - len, len))
			continue;
		region->file_off =
			region->start - file->bias - (segment->p_vaddr - segment->p_offset);
		region->path = file->path;
		region->is_executable_file = file->is_executable_file;
		region->binary = file->binary;
		region->bias = file->bias;
		return true;
	}
	return false;
}

/*
 * For huge pages, servers move their code into anonymous memory, a memfd or a file of hugetlbfs.
 * The program's other segments stay mapped beside it, and tell which file it came from.
 */
static void find_moved_code(struct space *space, struct region *region)
{
	const struct space *map = space->full_map ? space->full_map(space) : space;

	for (int step = -1; map && step <= 1; step += 2) {
		size_t at = count_ending_by(map, NULL, map->regions.len, region->start);

		for (int i = 0; i < MAX_MOVED_NEIGHBOURS && (at += step) < map->regions.len; i++) {
			struct region file = map->regions.items[at];

			if (!file.inode || file.path == region->path ||
			    !(file.is_executable_file ||
			      strstr(profile_text(space->profile, file.path), ".so")))
				continue;
			open_region(space, &file);
			if (file.binary && adopt_file(space, region, &file))
				return;
			if (file.binary)
				break;
		}
	}
}

static void load(struct space *space, struct region *region)
{
	region->loaded = true;
	open_region(space, region);
	/* A copy of a whole first segment begins like an ELF file, but has none of its sections. */
	if (space->read && (!region->binary || !elf_nextscn(region->binary->elf, NULL)))
		find_moved_code(space, region);
	if (!region->path)
		return;

	struct module module = {
		.start = region->start,
		.end = region->end,
		.file_off = region->file_off,
		.bias = region->bias,
		.path = region->path,
		.build_id = region->binary
				    ? profile_add_text(space->profile, region->binary->build_id)
				    : 0,
		.flags = region->is_executable_file ? MODULE_EXECUTABLE : 0,
		.version = region->binary && !region->binary->build_id[0]
				   ? region->binary->index + 1
				   : 0,
	};

	region->module = profile_add_module(space->profile, &module);
}

const struct region *space_code_at(struct space *space, uint64_t addr)
{
	struct region *region = search(space, space->code.items, space->code.len, addr);

	if (region && !region->loaded)
		load(space, region);
	return region;
}

bool space_read_code(struct space *space, uint64_t addr, void *bytes, size_t len)
{
	const struct region *region = space_code_at(space, addr);

	if (!region)
		return false;
	if (!region->binary)
		return space->read(space, addr, bytes, len) == len;

	struct slice code = binary_bytes_at(region->binary, addr - region->bias);

	if (code.len >= len)
		memcpy(bytes, code.ptr, len);
	return code.len >= len;
}

void space_refresh_perf_map(struct space *space)
{
	if (space->open_perf_map && !perf_map_refresh(&space->perf_map))
		perf_map_attach(&space->perf_map, space->open_perf_map(space));
}
