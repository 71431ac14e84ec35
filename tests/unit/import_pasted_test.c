/* Logging, saving, mailing and pasting a dump must not change what is read from it. */
#include <fcntl.h>
#include <glob.h>

#include "tests/unit/import_checks.h"

static void for_each_file(const char *pattern, void (*check)(struct slice text, const char *result))
{
	glob_t paths;

	seed = 1;
	assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &paths), 0);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		CLEANUP(buf_deinit) struct buf text = { 0 };

		assert_int_equal(buf_read_file(&text, AT_FDCWD, paths.gl_pathv[i], MIB), 0);

		AUTO_FREE char *result = read_all(buf_slice(&text));

		assert_false(slice_starts_with(slice_of(result), "error"));
		assert_string_equal(buf_text(&warnings), "");
		check(buf_slice(&text), result);
	}
	globfree(&paths);
}

#define DUMPS "tests/data/{dumps,tickets}/*.txt"
#define ALL_FILES "tests/data/{dumps,pasted,tickets}/*.txt"

/* In `before`, each 9 becomes a random digit. */
static void assert_survives(struct slice text, const char *result, const char *before,
			    const char *after)
{
	CLEANUP(buf_deinit) struct buf damaged = { 0 };

	while (text.len) {
		for (const char *c = before; *c; c++)
			buf_add_char(&damaged, *c == '9' ? (char)('0' + below(10)) : *c);

		struct slice line = slice_take_until(&text, '\n');

		buf_add(&damaged, line.ptr, line.len - slice_ends_with(line, "\r"));
		buf_add_text(&damaged, after);
	}
	assert_reads_as(buf_slice(&damaged), result);
}

static void check_stamps(struct slice text, const char *result)
{
	static const char *const stamps[] = {
		"    ",
		"> ",
		">> > ",
		"2029-09-19T09:59:59.9999999Z ",
		"[2029-09-19 09:59:59,999] ",
		"[  999.999999] ",
		"Mar  9 09:59:59 box mysqld[999]: ",
		"Mar 19 09:59:59 box kernel: ",
		"2029-09-19T09:59:59+0100 db9.example.org sh[99]: ",
		"2029-09-19T09:59:59.999999999Z stderr F ",
		"db-9  | ",
		"[pod/db-9/mysql] ",
		"> db_9 | 09:59:59 ",
		"    99\t",
		"\033[32m",
	};

	for (size_t i = 0; i < ARRAY_LEN(stamps); i++)
		assert_survives(text, result, stamps[i], "\n");
}

static void known_stamps_change_nothing(void **state)
{
	for_each_file(ALL_FILES, check_stamps);
}

static void check_random_prefixes(struct slice text, const char *result)
{
	static const char *const words[] = { "job",   "INFO", "[worker-9]", "<99>",
					     "node9", "999",  "(x 9.9)",    "--",
					     "a=9",   "//",   "I9999" };
	static const char *const endings[] = { ": ", " | ", "] ", "> " };

	for (int round = 0; round < 40; round++) {
		CLEANUP(buf_deinit) struct buf prefix = { 0 };

		for (unsigned i = 0, count = 1 + below(4); i < count; i++)
			buf_format(&prefix, "%s%s", i ? " " : "", words[below(ARRAY_LEN(words))]);
		buf_add_text(&prefix, endings[below(ARRAY_LEN(endings))]);
		assert_survives(text, result, buf_text(&prefix), "\n");
	}
}

static void any_prefix_changes_nothing(void **state)
{
	for_each_file(DUMPS, check_random_prefixes);
}

static void assert_survives_utf16(struct slice text, const char *result, bool is_big_endian,
				  bool has_mark)
{
	CLEANUP(buf_deinit) struct buf wide = { 0 };

	if (has_mark)
		buf_add_text(&wide, is_big_endian ? "\xfe\xff" : "\xff\xfe");
	for (size_t i = 0; i < text.len; i++) {
		char unit[2] = { 0 };

		unit[is_big_endian] = text.ptr[i];
		buf_add(&wide, unit, sizeof(unit));
	}
	assert_reads_as(buf_slice(&wide), result);
}

static void check_saving(struct slice text, const char *result)
{
	static const char *const ends[] = { "\r\n", "\r", "\r\r\n", " \t\n", "\033[0m\033[K\n" };
	AUTO_FREE char *ticket = must_format("Hello,\n\n3 servers hang; see ticket 12 (a,b).\n"
					     "#1 priority: add more logs\n\n```text\n%.*s\n```\n\n"
					     "2 cents\nRegards 1\n",
					     SLICE_ARGS(text));

	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		assert_survives(text, result, "", ends[i]);
	for (int i = 0; i < 4; i++)
		assert_survives_utf16(text, result, i & 1, i & 2);
	assert_reads_as(slice_of(ticket), result);
}

static void saving_and_pasting_change_nothing(void **state)
{
	for_each_file(ALL_FILES, check_saving);
}

static void check_markup(struct slice text, const char *result)
{
	static const char *const fences[][2] = {
		{ "Here: ```", "``` Thanks" },
		{ "{noformat}", "{noformat}" },
		{ "See {code:java}", "{code}" },
		{ "<pre><code class=\"text\">", "</code></pre>" },
	};
	CLEANUP(buf_deinit) struct buf escaped = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(fences); i++) {
		AUTO_FREE char *fenced = must_format("%s%.*s%s\n", fences[i][0], (int)text.len - 1,
						     text.ptr, fences[i][1]);

		assert_reads_as(slice_of(fenced), result);
	}
	for (const char *c = text.ptr; c < slice_end(text); c++) {
		static const char plain[] = "<>&\" \n";
		static const char *const spelt[] = { "&lt;",   "&gt;",	 "&amp;",
						     "&quot;", "\u00a0", "<br>\n" };
		const char *found = strchr(plain, *c);

		if (found)
			buf_add_text(&escaped, spelt[found - plain]);
		else
			buf_add_char(&escaped, *c);
	}
	assert_reads_as(buf_slice(&escaped), result);
}

static void markup_changes_nothing(void **state)
{
	for_each_file(DUMPS, check_markup);
}

static void mail_may_wrap_any_tool(void **state)
{
#define LONG_NAME "Replication_observer<Map<Channel_id, Set<unsigned long> > >::wait"
	static const char *const stacks[] = {
		"#0  0x10 in nap ()\n#1  " LONG_NAME
		" (a=1, b=2) at /src/r.cc:5\n#2  0x30 in main ()\n",
		"#0  0x0000000000401010 nap\n#1  0x0000000000401020 void " LONG_NAME
		"(int, long) - /m /src/r.cc:5\n#2  0x0000000000401030 main\n",
		"frame #0: 0x0000000000401010 m`nap\nframe #1: 0x0000000000401020 m`void " LONG_NAME
		"(a=1, b=2) at r.cc:5:1\nframe #2: 0x0000000000401030 m`main\n",
		"/m(nap+0x1) [0x401010]\n/src/r.cc:5(void " LONG_NAME
		"(int, long)) [0x401020]\n/m(main+0x1) [0x401030]\n",
	};

	for (size_t i = 0; i < 2 * ARRAY_LEN(stacks); i++) {
		for (size_t width = 72; width < 100; width++) {
			CLEANUP(buf_deinit) struct buf mail = { 0 };

			for (struct slice rest = slice_of(stacks[i / 2]); rest.len;) {
				const char *end = strchr(rest.ptr, '\n');

				if (end > rest.ptr + width)
					end = memrchr(rest.ptr, ' ', width);
				buf_format(&mail, "%s%.*s\n", i % 2 ? "> " : "",
					   (int)(end - rest.ptr), rest.ptr);
				rest = slice_between(end + 1, slice_end(rest));
			}
			assert_reads_as(buf_slice(&mail),
					"1 nap,Replication_observer::wait(r.cc:5),main\n");
		}
	}
	assert_reads_as(slice_of("#0  nap ()\n#1\nmain\n() at m.c:2\n"), "1 nap,main(m.c:2)\n");
}

static void check_prompts(struct slice text, const char *result)
{
	for (int round = 0; round < 200; round++) {
		size_t at = below(text.len);
		AUTO_FREE char *paged = must_format(
			"%.*s--Type <RET> for more, q to quit, c to continue without paging--%s\n%.*s",
			(int)at, text.ptr, round % 2 ? "c" : "", (int)(text.len - at),
			text.ptr + at);

		assert_reads_as(slice_of(paged), result);
	}
}

static void a_prompt_anywhere_changes_nothing(void **state)
{
	for_each_file("tests/data/dumps/gdb*.txt", check_prompts);
}

static void check_cuts(struct slice text, const char *result)
{
	for (size_t len = 0; len < text.len; len++) {
		AUTO_FREE char *copy = must_realloc(NULL, len + !len, 1); /* for ASan */
		AUTO_FREE char *found =
			read_all((struct slice){ memcpy(copy, text.ptr, len), len });

		if (slice_starts_with(slice_of(found), "error"))
			assert_contains(found, "no stack found");
	}
}

static void text_cut_at_any_byte_is_read_or_has_no_stack(void **state)
{
	for_each_file(ALL_FILES, check_cuts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_stamps_change_nothing),
		cmocka_unit_test(any_prefix_changes_nothing),
		cmocka_unit_test(saving_and_pasting_change_nothing),
		cmocka_unit_test(markup_changes_nothing),
		cmocka_unit_test(mail_may_wrap_any_tool),
		cmocka_unit_test(a_prompt_anywhere_changes_nothing),
		cmocka_unit_test(text_cut_at_any_byte_is_read_or_has_no_stack),
	};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	buf_deinit(&warnings);
	return failures;
}
