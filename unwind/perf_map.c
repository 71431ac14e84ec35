#include "unwind/perf_map.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_UNSORTED 512
#define MAX_NAME_LEN (4 * KIB)
#define MAX_CODE_SIZE (64 * MIB)
#define RETRY_NS (100 * NS_PER_MS)

void perf_map_deinit(struct perf_map *map)
{
	if (map->is_open)
		close(map->fd);
	buf_deinit(&map->text);
	VEC_FREE(&map->entries);
	*map = (struct perf_map){ 0 };
}

static void add_entry(struct perf_map *map, struct slice line)
{
	uint64_t start, size;

	if (!slice_take_hex(&line, &start) || !slice_take(&line, " ") ||
	    !slice_take_hex(&line, &size) || !slice_take(&line, " ") || size > MAX_CODE_SIZE)
		return;
	line = slice_trim(line);
	VEC_PUSH(&map->entries, { .start = start,
				  .end = start + size,
				  .name_at = line.ptr - map->text.data,
				  .name_len = strnlen(line.ptr, MIN(line.len, MAX_NAME_LEN)) });
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct perf_map_entry *)a)->start,
		       ((const struct perf_map_entry *)b)->start);
}

/* A last line without its end is still being written. */
static void parse_new_lines(struct perf_map *map)
{
	const char *line = map->text.data + map->parsed_len, *end = map->text.data + map->text.len;
	uint64_t furthest_end = 0;

	for (const char *stop; (stop = memchr(line, '\n', end - line)); line = stop + 1) {
		if (!map->in_cut_line)
			add_entry(map, slice_between(line, stop));
		map->in_cut_line = false;
	}
	map->parsed_len = line - map->text.data;
	if (map->entries.len - map->sorted_count <= MAX_UNSORTED)
		return;
	VEC_SORT(&map->entries, compare_starts);
	VEC_FOR_EACH (entry, &map->entries)
		entry->furthest_end = furthest_end = MAX(furthest_end, entry->end);
	map->sorted_count = map->entries.len;
}

static void start_over(struct perf_map *map, uint64_t file_size)
{
	map->file_off = file_size > MAX_PERF_MAP_SIZE ? file_size - MAX_PERF_MAP_SIZE / 2 : 0;
	map->in_cut_line = map->file_off > 0;
	map->parsed_len = map->entries.len = map->sorted_count = 0;
	buf_clear(&map->text);
}

/* Some programs write the file anew on request. */
static bool still_ends_alike(const struct perf_map *map)
{
	char tail[128];
	size_t len = MIN(sizeof(tail), map->text.len);

	return !len || (pread(map->fd, tail, len, (off_t)(map->file_off - len)) == (ssize_t)len &&
			memcmp(tail, map->text.data + map->text.len - len, len) == 0);
}

bool perf_map_refresh(struct perf_map *map)
{
	struct stat status;

	if (!map->is_open)
		return monotonic_ns() < map->next_try_ns;
	if (fstat(map->fd, &status) < 0 || !status.st_nlink) {
		perf_map_deinit(map);
		return false;
	}

	uint64_t size = status.st_size;

	if (size == map->file_off)
		return true;
	if (size < map->file_off || map->text.len + (size - map->file_off) > MAX_PERF_MAP_SIZE ||
	    !still_ends_alike(map))
		start_over(map, size);

	size_t wanted = size - map->file_off;
	ssize_t got = pread(map->fd, buf_reserve(&map->text, wanted), wanted, (off_t)map->file_off);

	buf_commit(&map->text, MAX(got, 0));
	map->file_off += MAX(got, 0);
	parse_new_lines(map);
	return true;
}

void perf_map_attach(struct perf_map *map, int fd)
{
	*map = (struct perf_map){ .is_open = fd >= 0,
				  .fd = fd,
				  .next_try_ns = monotonic_ns() + RETRY_NS };
	perf_map_refresh(map);
}

static const struct perf_map_entry *find_entry(const struct perf_map *map, uint64_t addr)
{
	const struct perf_map_entry *entries = map->entries.items, *last = NULL;
	size_t low = 0, high = map->sorted_count;

	for (size_t i = map->entries.len; i-- > map->sorted_count;)
		if (entries[i].start <= addr && addr < entries[i].end)
			return &entries[i];
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (entries[middle].start <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && entries[low].furthest_end > addr)
		if (addr < entries[low].end && (!last || entries[low].name_at > last->name_at))
			last = &entries[low];
	return last;
}

struct perf_map_function perf_map_find(const struct perf_map *map, uint64_t addr)
{
	const struct perf_map_entry *entry = find_entry(map, addr);

	if (!entry)
		return (struct perf_map_function){ .name = slice_of("") };
	return (struct perf_map_function){
		.start = entry->start,
		.end = entry->end,
		.name = { map->text.data + entry->name_at, entry->name_len },
	};
}
