/* Compares an address space that is changed at random with a table of its pages. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "capture/process/memory_image.h"
#include "unwind/space.h"

enum { PAGES = 48 };

struct page {
	uint64_t inode, file_off; /* an inode of 0 is not mapped */
	bool is_code;
};

static void assert_agrees(struct space *space, const struct page *pages)
{
	for (uint64_t addr = 0; addr < PAGES; addr++) {
		const struct region *region = space_region_at(space, addr);

		assert_int_equal(region ? region->inode : 0, pages[addr].inode);
		assert_ptr_equal(space_code_at(space, addr), pages[addr].is_code ? region : NULL);
		if (region)
			assert_int_equal(region->file_off + addr - region->start,
					 pages[addr].file_off);
	}
	assert_true(space->regions.len <= (size_t)4 * PAGES);
}

static void a_region_replaces_what_it_overlaps(void **state)
{
	for (unsigned round = 0, seed = 1; round < 100; round++) {
		CLEANUP(space_deinit) struct space space = { 0 };
		struct page pages[PAGES] = { 0 };

		for (uint64_t inode = 1; inode < 400; inode++) {
			uint64_t start = rand_r(&seed) % PAGES,
				 len = 1 + rand_r(&seed) % (1 + round % 12);
			struct region region = { .start = start,
						 .end = MIN(start + len, PAGES),
						 .file_off = 100,
						 .inode = inode,
						 .is_code = rand_r(&seed) % 2,
						 .loaded = true };

			space_replace(&space, &region);
			for (uint64_t addr = start; addr < region.end; addr++)
				pages[addr] = (struct page){ .inode = inode,
							     .file_off = 100 + addr - start,
							     .is_code = region.is_code };
			assert_agrees(&space, pages);
		}
	}
}

static void a_copy_of_a_region_leads_to_the_start_of_its_file(void **state)
{
	CLEANUP(space_deinit) struct space space = { 0 };
	struct region header = { .start = 0x1000, .end = 0x2000, .inode = 7 };
	struct region data = { .start = 0x2000, .end = 0x3000, .inode = 7, .file_off = 0x1000 };

	space_replace(&space, &header);
	space_replace(&space, &data);
	assert_ptr_equal(first_region_of_file(&space, &data),
			 space_region_at(&space, header.start));
	data.start = 0x9000;
	assert_null(first_region_of_file(&space, &data));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_of_a_region_leads_to_the_start_of_its_file),
		cmocka_unit_test(a_region_replaces_what_it_overlaps)
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
