/* Percentiles from buckets, against those of all the durations. */
#include "summarize/spans/durations.h"
#include "tests/unit/recorder.h"

static int compare_durations(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void percentiles_are_under_one_percent_high(void **state)
{
	CLEANUP(durations_deinit) struct durations d = { 0 };
	VEC(int64_t) all = { 0 };

	for (uint64_t i = 0; i < 200000; i++) {
		uint64_t random = hash_bytes(&i, sizeof(i));

		VEC_PUSH(&all, (int64_t)(random >> (1 + random % 63)));
		durations_add(&d, all.items[i], 1);
	}
	VEC_SORT(&all, compare_durations);
	for (unsigned percent = 1; percent <= 100; percent++) {
		int64_t exact = all.items[all.len * percent / 100 - 1];

		assert_in_range(durations_percentile(&d, percent) - exact, 0, exact / 100);
	}
	assert_int_equal(durations_percentile(&d, 100), all.items[all.len - 1]);
	assert_in_range(d.buckets.len, 1, 8000);
	VEC_FREE(&all);
}

static void near_durations_keep_their_own_rows(void **state)
{
	CLEANUP(durations_deinit) struct durations d = { 0 };
	CLEANUP(buf_deinit) struct buf text = { 0 };

	durations_add(&d, 1000000, 1);
	durations_add(&d, INT64_C(4) * 999999, 4);
	durations_write_histogram(&d, &text);
	assert_string_equal(
		buf_text(&text),
		"  500 us ..   1 ms         4 ########################################\n"
		"    1 ms ..   2 ms         1 ##########\n");
}

static void a_duration_has_three_digits(void **state)
{
	static const uint64_t durations[] = { 0, 999, 9994, 9996, 99960, 999600, 7200000000000 };
	CLEANUP(buf_deinit) struct buf text = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(durations); i++) {
		add_duration(&text, 0, durations[i]);
		buf_add_char(&text, ',');
	}
	assert_string_equal(buf_text(&text), "0 ns,999 ns,9.99 us,10.0 us,100 us,1.00 ms,7200 s,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_are_under_one_percent_high),
		cmocka_unit_test(near_durations_keep_their_own_rows),
		cmocka_unit_test(a_duration_has_three_digits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
