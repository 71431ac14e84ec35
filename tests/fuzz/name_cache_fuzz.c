/* A cache file whose checksum happens to be right, and a worker's reply. */
#include "tests/fuzz/fuzz.h"
#include "unwind/symbols/frame_runs.h"

/* What is read must survive being stored again. */
static void check_entry(const struct name_cache *cache, uint64_t elf_addr, struct profile *p)
{
	CLEANUP(name_cache_deinit) struct name_cache copy = { 0 };
	struct frame_list first = { 0 }, second = { 0 };

	if (name_cache_find(cache, elf_addr, p, &first)) {
		name_cache_add(&copy, elf_addr, p, first.list.items, first.list.len);
		name_cache_index(&copy);
		FUZZ_CHECK(name_cache_find(&copy, elf_addr, p, &second));
	}
	FUZZ_CHECK(first.list.len == second.list.len);
	for (size_t i = 0; i < first.list.len; i++)
		FUZZ_CHECK(
			!memcmp(&first.list.items[i], &second.list.items[i], sizeof(struct frame)));
	VEC_FREE(&first.list);
	VEC_FREE(&second.list);
}

static void check_reply(struct slice records, struct profile *p)
{
	static const uint64_t elf_addrs[] = { 0, 1, 2 };
	struct frame_run runs[ARRAY_LEN(elf_addrs)] = { 0 };
	struct frame_list frames = { 0 };

	frame_runs_build(p, &(struct symtab){ 0 }, records,
			 (struct batch){ elf_addrs, ARRAY_LEN(elf_addrs) }, &frames, runs);
	for (size_t i = 0; i < ARRAY_LEN(runs); i++)
		FUZZ_CHECK(runs[i].first + runs[i].count <= frames.list.len);
	VEC_FREE(&frames.list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(name_cache_deinit) struct name_cache cache = { 0 };
	struct profile p;

	profile_init(&p);
	buf_add_slice(&cache.entries, fuzz_bytes(data, size));
	name_cache_index(&cache);
	for (size_t i = 0; i < cache.offsets.slot_count; i++)
		if (cache.offsets.slots[i].used)
			check_entry(&cache, cache.offsets.slots[i].key, &p);
	check_reply(fuzz_bytes(data, size), &p);
	profile_deinit(&p);
	return 0;
}
