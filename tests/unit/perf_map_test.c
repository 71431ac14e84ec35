#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#include "unwind/perf_map.h"

static struct perf_map map;
static char path[32];
static int fd;

static int set_up(void **state)
{
	snprintf(path, sizeof(path), "/tmp/perf-map-test.XXXXXX");
	fd = mkstemp(path);
	perf_map_attach(&map, dup(fd));
	return fd < 0;
}

static int tear_down(void **state)
{
	perf_map_deinit(&map);
	unlink(path);
	return close(fd);
}

static void expect_name(uint64_t addr, const char *name)
{
	assert_true(perf_map_refresh(&map));
	assert_true(slice_is(perf_map_find(&map, addr).name, name));
}

static void it_follows_a_growing_file(void **state)
{
	dprintf(fd, "1000 100 old name\nnonsense\n0x1010 10 ne");
	expect_name(0x1010, "old name");
	dprintf(fd, "w\n");
	expect_name(0x1010, "new");
	expect_name(0x1020, "old name");
	expect_name(0x1100, "");
}

static void the_last_of_many_entries_counts(void **state)
{
	for (int i = 0; i < 2000; i++)
		dprintf(fd, "%x 20 f%d\n", 0x10000 - 16 * i, i);
	expect_name(0x10000, "f1");
	expect_name(0x10010, "f0");
}

static void a_rewritten_file_is_read_anew(void **state)
{
	dprintf(fd, "1000 10 old\n");
	expect_name(0x1000, "old");
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	dprintf(fd, "2000 10 longer\n");
	expect_name(0x1000, "");
	expect_name(0x2000, "longer");
}

static void only_the_end_of_a_huge_file_is_read(void **state)
{
	dprintf(fd, "1000 10 first\n");
	assert_true(lseek(fd, (off_t)MAX_PERF_MAP_SIZE * 16, SEEK_SET) > 0);
	dprintf(fd, "\n2000 10 last\n");
	expect_name(0x2000, "last");
	assert_true(map.text.len <= MAX_PERF_MAP_SIZE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(it_follows_a_growing_file),
		TEST(the_last_of_many_entries_counts),
		TEST(a_rewritten_file_is_read_anew),
		TEST(only_the_end_of_a_huge_file_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
