#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/vec.h"

static void varints_round_trip(void **state)
{
	static const uint64_t values[] = { 0, 1, 127, 128, 16383, 16384, UINT32_MAX, UINT64_MAX };
	struct buf b = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(values); i++)
		buf_add_varint(&b, values[i]);

	struct cursor c = cursor_over(b.data, b.len);

	for (size_t i = 0; i < ARRAY_LEN(values); i++)
		assert_int_equal(cursor_varint(&c), values[i]);
	assert_false(c.failed);
	assert_int_equal(cursor_left(&c), 0);
	buf_deinit(&b);
}

static void cursor_stays_failed_after_the_end(void **state)
{
	static const uint8_t bytes[] = { 1, 2, 3 };
	struct cursor c = cursor_over(bytes, sizeof(bytes));

	assert_int_equal(cursor_uint(&c, 2), 0x201);
	assert_null(cursor_take(&c, SIZE_MAX));
	assert_int_equal(cursor_uint(&c, 1), 0);
	assert_true(c.failed);
}

static void printable_text_escapes_what_a_terminal_obeys(void **state)
{
	struct buf b = { 0 };

	buf_add_printable(&b, slice_of("\033[2J \xc3\xa9 \xff\n"));
	assert_string_equal(buf_text(&b), "\\x1b[2J \xc3\xa9 \\xff\\x0a");
	buf_deinit(&b);
}

static void numbers_that_overflow_are_not_taken(void **state)
{
	struct slice largest = slice_of("18446744073709551615,");
	struct slice too_large = slice_of("18446744073709551616");
	struct slice hex = slice_of("0x1fZ");
	uint64_t value = 0;

	assert_true(slice_take_decimal(&largest, &value));
	assert_int_equal(value, UINT64_MAX);
	assert_true(slice_is(largest, ","));
	assert_false(slice_take_decimal(&too_large, &value));
	assert_int_equal(too_large.len, 20);
	assert_true(slice_take_hex(&hex, &value));
	assert_int_equal(value, 0x1f);
}

static void durations_are_read_with_their_unit(void **state)
{
	static const char *const refused[] = { "", "s", "-1", "1x", "nan", "inf", "1 s" };
	int64_t ns = 0;

	assert_true(duration_parse("0.5", &ns));
	assert_int_equal(ns, 500 * NS_PER_MS);
	assert_true(duration_parse("10us", &ns));
	assert_int_equal(ns, 10 * NS_PER_US);
	assert_true(duration_parse("5m", &ns));
	assert_int_equal(ns, 300 * NS_PER_S);
	for (size_t i = 0; i < ARRAY_LEN(refused); i++)
		assert_false(duration_parse(refused[i], &ns));
}

static void errors_gain_context(void **state)
{
	struct error err;
	int rc = error_system(&err, ENOENT, "cannot open %s", "x");

	assert_int_equal(error_prefix(&err, rc, "line %d", 3), -ENOENT);
	assert_string_equal(err.message, "line 3: cannot open x: No such file or directory");
}

static void interned_copies_keep_their_id_and_place(void **state)
{
	struct interner in = { 0 };

	assert_int_equal(intern(&in, "first", 5), 0);

	const char *first = interned(&in, 0).ptr;

	for (uint32_t i = 1; i < 50000; i++)
		assert_int_equal(intern(&in, &i, sizeof(i)), i);
	for (uint32_t i = 1; i < 50000; i++)
		assert_int_equal(interner_find(&in, &i, sizeof(i)), i);
	assert_ptr_equal(interned(&in, intern(&in, "first", 5)).ptr, first);
	assert_int_equal(interner_find(&in, "absent", 6), NOT_INTERNED);
	interner_deinit(&in);
}

static void map_keeps_the_neighbours_of_removed_keys(void **state)
{
	struct map m = { 0 };

	for (uint64_t i = 0; i < 3000; i++)
		*map_slot(&m, i << 12) = i;
	for (uint64_t i = 0; i < 3000; i += 3)
		map_remove(&m, i << 12);
	assert_int_equal(m.len, 2000);
	for (uint64_t i = 0; i < 3000; i++) {
		const uint64_t *value = map_find(&m, i << 12);

		assert_int_equal(value ? *value : UINT64_MAX, i % 3 ? i : UINT64_MAX);
	}
	map_deinit(&m);
}

static void vec_slot_extends_with_zeros(void **state)
{
	VEC(int) v = { 0 };
	int sum = 0;

	VEC_PUSH(&v, 1);
	*VEC_SLOT(&v, 99) = 2;
	VEC_FOR_EACH (item, &v)
		sum += *item;
	assert_int_equal(v.len, 100);
	assert_int_equal(sum, 3);
	VEC_FREE(&v);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(varints_round_trip),
		cmocka_unit_test(cursor_stays_failed_after_the_end),
		cmocka_unit_test(printable_text_escapes_what_a_terminal_obeys),
		cmocka_unit_test(numbers_that_overflow_are_not_taken),
		cmocka_unit_test(durations_are_read_with_their_unit),
		cmocka_unit_test(errors_gain_context),
		cmocka_unit_test(interned_copies_keep_their_id_and_place),
		cmocka_unit_test(map_keeps_the_neighbours_of_removed_keys),
		cmocka_unit_test(vec_slot_extends_with_zeros),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
