/* New generations of a profile's ids: what is dropped, what stays, and what a file then holds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "samples/generation.h"
#include "samples/pmp/reader.h"
#include "samples/pmp/writer.h"

enum { STATEMENTS = 1000000, MOST_IN_A_GENERATION = 8192 };

static string_id add_temporary(struct profile *profile, const char *text)
{
	return profile_add_temporary_string(profile, slice_of(text));
}

static bool has_string(const struct profile *profile, const char *text)
{
	return interner_find(&profile->strings, text, strlen(text)) != NOT_INTERNED;
}

static void only_temporary_strings_that_nobody_keeps_are_dropped(void **state)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct generation generation;

	profile_init(&profile);

	const char *lasting = profile_text(&profile, profile_add_text(&profile, "lasting"));
	string_id dropped = add_temporary(&profile, "dropped");
	string_id promoted = add_temporary(&profile, "promoted");
	struct thread thread = { .tid = 7, .name = add_temporary(&profile, "kept") };
	thread_id old_id = profile_add_thread(&profile, &thread);

	assert_ptr_equal(profile_text(&profile, add_temporary(&profile, "lasting")), lasting);
	assert_int_equal(profile_add_text(&profile, "promoted"), promoted);
	generation_begin(&generation, &profile, NULL);

	thread_id new_id = generation_keep_thread(&generation, old_id);

	generation_end(&generation);
	assert_false(has_string(&profile, "dropped"));
	assert_int_equal(add_temporary(&profile, "later"), dropped);
	assert_string_equal(profile_text(&profile, profile_thread(&profile, new_id)->name), "kept");

	generation_begin(&generation, &profile, NULL);
	generation_end(&generation);
	assert_false(has_string(&profile, "kept"));
	assert_int_equal(profile_add_text(&profile, "promoted"), promoted);
	assert_ptr_equal(profile_text(&profile, profile_add_text(&profile, "lasting")), lasting);
}

static void one_sink_that_holds_ids_prevents_a_generation(void **state)
{
	struct sink holds = { 0 }, last = { .forget_ids = sink_holds_no_ids };
	struct sink first = { .forget_ids = sink_holds_no_ids, .next = &last };

	assert_true(sink_can_forget_ids(&first));
	last.next = &holds;
	assert_false(sink_can_forget_ids(&first));
}

struct checker {
	struct sink sink;
	struct profile profile;
	uint64_t count;
};

static void check_statement(struct sink *sink, const struct sample *sample)
{
	struct checker *checker = CONTAINER_OF(sink, struct checker, sink);

	assert_int_equal(sample->connection_id, ++checker->count);
	assert_int_equal(strtoull(profile_text(&checker->profile, sample->query), NULL, 10),
			 checker->count);
}

static void a_million_statements_are_saved_right_from_a_small_table(void **state)
{
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(output_abandon) struct output out;
	CLEANUP(input_deinit) struct input input;
	struct checker checker = { .sink.add = check_statement };
	struct generation generation;
	struct error err;

	profile_init(&profile);
	output_open_memory(&out);

	struct pmp_writer *writer = pmp_writer_create(&profile, &out);

	for (unsigned i = 1; i <= STATEMENTS; i++) {
		char text[16];

		snprintf(text, sizeof(text), "%u", i);
		sink_add(pmp_writer_sink(writer),
			 &(struct sample){ .weight = 1,
					   .stack = profile_add_unread_stack(&profile, "none"),
					   .query = add_temporary(&profile, text),
					   .connection_id = i });
		if (generation_size(&profile) > MOST_IN_A_GENERATION) {
			generation_begin(&generation, &profile, pmp_writer_sink(writer));
			generation_end(&generation);
		}
	}
	pmp_writer_destroy(writer);
	assert_in_range(interner_count(&profile.strings), 1, MOST_IN_A_GENERATION + 10);
	assert_in_range(profile.strings.slot_count, 1, 4 * MOST_IN_A_GENERATION);

	profile_init(&checker.profile);
	input_init_memory(&input, buf_slice(&out.buf));
	assert_int_equal(
		pmp_read(&(struct import){ .profile = &checker.profile, .sink = &checker.sink },
			 &input, "", &err),
		0);
	assert_int_equal(checker.count, STATEMENTS);
	profile_deinit(&checker.profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_temporary_strings_that_nobody_keeps_are_dropped),
		cmocka_unit_test(one_sink_that_holds_ids_prevents_a_generation),
		cmocka_unit_test(a_million_statements_are_saved_right_from_a_small_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
