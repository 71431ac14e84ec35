/* Each case runs in a child, since a lazy section takes over SIGSEGV for good. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "base/buf.h"
#include "base/inflate_stream.h"
#include "unwind/symbols/lazy_pages.h"
#include "unwind/symbols/lazy_section.h"

enum outcome { SAME, WRONG = 10, DAMAGED };

static struct buf plain, packed;

static int make_section(void **state)
{
	for (uint32_t i = 0; plain.len < 9 * MIB; i++)
		buf_format(&plain, "name_%u ", i * i % 100003);

	uLongf len = compressBound(plain.len);
	int rc = compress2((Bytef *)buf_reserve(&packed, len), &len, (Bytef *)plain.data, plain.len,
			   1);

	buf_commit(&packed, len);
	return rc;
}

static void on_damage(const char *name)
{
	_exit(DAMAGED);
}

static size_t page_count(void)
{
	return howmany(plain.len, LAZY_PAGE_SIZE);
}

static void check_page(const char *section, size_t index)
{
	size_t at = index * LAZY_PAGE_SIZE;

	if (memcmp(section + at, plain.data + at, MIN(LAZY_PAGE_SIZE, plain.len - at)) != 0)
		_exit(WRONG);
}

/* Reads `count` pages, each `stride` after the one before, and verifies after the first. */
static int read_pages(struct slice bytes, size_t size, size_t stride, size_t count)
{
	int status;

	if (!inflate_stream_size())
		skip();
	if (fork() == 0) {
		FILE *file = tmpfile();

		fwrite(bytes.ptr, 1, bytes.len, file);
		fflush(file);
		bytes.ptr = mmap(NULL, bytes.len, PROT_READ, MAP_PRIVATE, fileno(file), 0);
		lazy_sections_allow(on_damage);

		char *section = mmap(NULL, size + LAZY_PAGE_SIZE, PROT_NONE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		lazy_section_map(".debug_str", bytes, section, size);
		for (size_t i = 0; i < count; i++) {
			check_page(section, i * stride % page_count());
			if (i == 0)
				lazy_sections_verify();
		}
		_exit(SAME);
	}
	wait(&status);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void any_order_gives_the_same_bytes(void **state)
{
	const size_t strides[] = { 1, page_count() - 1, 17, 37 };

	for (size_t i = 0; i < ARRAY_LEN(strides); i++)
		assert_int_equal(
			read_pages(buf_slice(&packed), plain.len, strides[i], page_count()), SAME);
}

static void damage_is_found_where_nothing_is_read(void **state)
{
	const size_t places[] = { packed.len / 2, packed.len - 1 };

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		packed.data[places[i]] ^= 1;

		int outcome = read_pages(buf_slice(&packed), plain.len, 1, 1);

		packed.data[places[i]] ^= 1;
		assert_int_equal(outcome, DAMAGED);
	}
}

static void a_wrong_size_is_damage(void **state)
{
	assert_int_equal(read_pages(buf_slice(&packed), plain.len - 1, 1, 1), DAMAGED);
	assert_int_equal(read_pages(buf_slice(&packed), plain.len + 1, 1, 1), DAMAGED);
	assert_int_equal(read_pages((struct slice){ packed.data, packed.len - 2 }, plain.len, 1, 1),
			 DAMAGED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_order_gives_the_same_bytes),
		cmocka_unit_test(damage_is_found_where_nothing_is_read),
		cmocka_unit_test(a_wrong_size_is_damage),
	};

	return cmocka_run_group_tests(tests, make_section, NULL);
}
