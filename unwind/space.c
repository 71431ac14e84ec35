#include "unwind/space.h"

void space_deinit(struct space *space)
{
	VEC_FREE(&space->regions);
	VEC_FREE(&space->code);
	perf_map_deinit(&space->perf_map);
}

void space_clear(struct space *space)
{
	space->regions.len = 0;
	space->code.len = 0;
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

/* Searches the regions that `indexes` lists, or the first `count` if that is NULL. */
static inline struct region *search(const struct space *space, const uint32_t *indexes,
				    size_t count, uint64_t addr)
{
	for (size_t low = 0, high = count; low < high;) {
		size_t middle = (low + high) / 2;
		struct region *region = &space->regions.items[indexes ? indexes[middle] : middle];

		if (addr < region->start)
			high = middle;
		else if (addr >= region->end)
			low = middle + 1;
		else
			return region;
	}
	return NULL;
}

const struct region *space_region_at(const struct space *space, uint64_t addr)
{
	return search(space, NULL, space->regions.len, addr);
}

/* Segments can share a page of the file, so only one with code can explain a region of code. */
static bool find_bias(const struct binary *binary, struct region *region)
{
	uint64_t file_end = region->file_off + (region->end - region->start);

	VEC_FOR_EACH (segment, &binary->segments) {
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    segment->p_offset < file_end &&
		    region->file_off < segment->p_offset + segment->p_filesz) {
			region->bias = region->start - region->file_off -
				       (segment->p_vaddr - segment->p_offset);
			return true;
		}
	}
	return false;
}

static void load(struct space *space, struct region *region)
{
	struct binary *binary = space->open_binary(space, region);

	region->loaded = true;
	region->bias = region->start - region->file_off;
	if (binary && binary->machine == space->arch->elf_machine && find_bias(binary, region))
		region->binary = binary;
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
