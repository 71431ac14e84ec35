#include "samples/import/frame_text.h"
#include "samples/import/lines.h"
#include "tests/unit/recorder.h"

#define HEADER "Thread 1 (Thread 0x7f00 (LWP 51)):\n"
#define NAP "#0  0x10 in nap () from /lib/libx.so\n"
#define MAIN "#1  0x20 in main (n=1) at /src/app.c:9\n"
#define NAP_MAIN "nap(libx.so),main(app.c:9)"

static const char *const cases[][2] = {
	{ NAP MAIN, NAP_MAIN "\n" },
	{ NAP, "nap(libx.so)\n" },
	{ NAP MAIN NAP MAIN, NAP_MAIN "\n" NAP_MAIN "\n" },
	{ "\xef\xbb\xbf#0  nap () at n.c:1 \r\n  #1  0x20 in main ()", "nap(n.c:1),main\n" },
	/* The frame shown on attaching, and a `bt` that is repeated, are no threads. */
	{ NAP "* 1 Thread 0x7f00 (LWP 51) nap () at n.c:3\n" HEADER NAP MAIN NAP, NAP_MAIN "\n" },
	{ NAP MAIN "(gdb) up\n" MAIN "(gdb) thread apply all bt\n" HEADER NAP MAIN, NAP_MAIN "\n" },
	{ HEADER HEADER NAP, "[no stack: empty]\nnap(libx.so)\n" },
	{ HEADER NAP "Backtrace stopped: corrupt stack?\n", "nap(libx.so),[truncated]\n" },
	{ HEADER NAP "(More stack frames follow...)\n", "nap(libx.so),[truncated]\n" },
	{ HEADER NAP "Cannot access memory at address 0x4\n", "nap(libx.so),[truncated]\n" },
	{ HEADER NAP "Cannot access memory at address 0x4\n" MAIN, NAP_MAIN "\n" },
	/* Wrapped */
	{ "#0  0x10 in nap ()\n   from /lib/libx.so\n#1  0x20 in main (\n    n=1,\n    m=2)\n"
	  "    at /src/app.c:9\n",
	  NAP_MAIN "\n" },
	{ NAP "#1  0x20 in main\n    (q=0x1 \"count(*) from t\", \n    m=2) at /src/app.c:9\n",
	  NAP_MAIN "\n" },
	{ NAP "#1  0x20 in main (n=Variable \"n\" is not available.\n) at app.c:9\n",
	  NAP_MAIN "\n" },
	/* bt full */
	{ NAP "No symbol table info available.\n#1  0x20 in main ()\n        at = 3\n",
	  "nap(libx.so),main\n" },
	/* Names and arguments that look like something else */
	{ "#0  f (s=0x1 \"x) at a.c:1 \\\"(\", c=40 '(', e=<can't read>) from /l.so\n",
	  "f(l.so)\n" },
	{ "#0  A::operator= (this=0x1) at a.cc:2\n#1  0x2 in B<void ()>::operator==(B) const ()\n",
	  "A::operator=(a.cc:2),B::operator==\n" },
	{ "#0  0x1 in _ZN1A1fEv (...) at C:\\a (x86)\\a.cc:2\n", "A::f(a.cc:2)\n" },
	{ "#0  0x1 in  () at /lib/libx.so\n#1  <signal handler called>\n#2  0x0 in ?? ()\n",
	  "?\?(libx.so),<signal handler called>,??\n" },
	{ "Process pid=1 new=1\nThread 1 (LWP 1): age=3 query=\"a state=disk\"\n"
	  "#0  f (new=\"x\") at a.c:1\n",
	  "f(a.c:1)\n" },
};

static void reads_each_form(void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		CLEANUP(recorder_deinit) struct recorder r;

		recorder_init(&r);
		assert_int_equal(recorder_import(&r, slice_of(cases[i][0])), 0);
		assert_string_equal(recorder_labels(&r, FRAMES_LINE), cases[i][1]);
		assert_int_equal(r.samples.items[0].state, STATE_UNKNOWN);
	}
}

static void input_cut_anywhere_is_read_or_has_no_stack(void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		for (size_t len = 0; len < strlen(cases[i][0]); len++) {
			CLEANUP(recorder_deinit) struct recorder r;

			recorder_init(&r);

			int rc = recorder_import(&r, (struct slice){ cases[i][0], len });

			assert_int_equal(rc, r.samples.len ? 0 : -ENODATA);
		}
	}
}

static void finds_thread_ids_and_names(void **state)
{
	static const struct {
		const char *line, *name;
		int tid;
	} headers[] = {
		{ "Thread 2 (Thread 0x7f00 (LWP 52) \"a \"b\" (LWP 9)\"):", "a \"b\" (LWP 9)", 52 },
		{ "Thread 1.2 (Thread -123 (LWP 52)):", "", 52 },
		{ "Thread 2 (process 52 \"mill\"):", "mill", 52 },
		{ "Thread 2 (Thread 4100.0x34):", "", 52 },
		{ "Thread 2 (Thread 123):", "", 0 },
		{ "[Current thread is 1 (LWP 52)]", "", 52 },
	};

	for (size_t i = 0; i < ARRAY_LEN(headers); i++) {
		CLEANUP(recorder_deinit) struct recorder r;
		AUTO_FREE char *text = must_format("%s\n" NAP MAIN, headers[i].line);

		recorder_init(&r);
		assert_int_equal(recorder_import(&r, slice_of(text)), 0);
		assert_int_equal(recorder_thread(&r, 0)->tid, headers[i].tid);
		assert_string_equal(profile_text(&r.profile, recorder_thread(&r, 0)->name),
				    headers[i].name);
	}
}

static void ts_lines_date_the_threads_before_them(void **state)
{
	CLEANUP(recorder_deinit) struct recorder r;
	const char *text =
		HEADER NAP HEADER NAP "TS 000000007.1700000000 2023-11-14 22:13:20\n" HEADER NAP
				      "TS 1700000001.000000008\n";

	recorder_init(&r);
	assert_int_equal(recorder_import(&r, slice_of(text)), 0);
	assert_int_equal(r.samples.len, 3);
	assert_int_equal(r.samples.items[1].time_ns, 1700000000000000007);
	assert_int_equal(r.samples.items[2].time_ns, 1700000001000000008);
	assert_int_equal(r.snapshot_times.len, 2);
	assert_int_equal(r.profile.origin.time_base, TIME_EPOCH);
}

static struct error warning;

static void keep_warning(const char *message)
{
	error_set(&warning, 0, "%s", message);
}

static void an_unreadable_frame_keeps_its_place_and_is_reported(void **state)
{
	CLEANUP(recorder_deinit) struct recorder r;
	const struct notices notices = { keep_warning };

	recorder_init(&r);
	r.import.notices = &notices;
	assert_int_equal(recorder_import(&r, slice_of(HEADER NAP "#1  0x3 i\n#2  0x4 in f ()\n")),
			 0);
	assert_string_equal(recorder_labels(&r, FRAMES_FUNCTION), "nap,??,f\n");
	assert_contains(warning.message, "input:3: ");
}

static void failures_name_their_cause(void **state)
{
	CLEANUP(recorder_deinit) struct recorder r;
	CLEANUP(buf_deinit) struct buf text = { 0 };

	recorder_init(&r);
	assert_int_equal(recorder_import(&r, slice_of("#1 priority: fix it\n")), -ENODATA);
	assert_contains(r.error.message, "input: no stack found; looked for gdb");
	assert_int_equal(import_fd(&r.import, -1, "input", &r.error), -EBADF);

	buf_add_text(&text, HEADER NAP);
	memset(buf_reserve(&text, MAX_LINE_LEN + 1), 'x', MAX_LINE_LEN + 1);
	buf_commit(&text, MAX_LINE_LEN + 1);
	assert_int_equal(recorder_import(&r, buf_slice(&text)), -EFBIG);
	assert_contains(r.error.message, "line 3 is longer");
	assert_int_equal(r.samples.len, 1);
}

static void reads_past_every_buffer(void **state)
{
	CLEANUP(recorder_deinit) struct recorder r;
	CLEANUP(buf_deinit) struct buf text = { 0 };
	const int count = 140000;

	recorder_init(&r);
	for (int i = 0; i < count; i++)
		buf_format(&text, "Thread 1 (LWP 5):\n#0  0x%x in nap () at /src/nap.c:1\n", i);
	assert_int_equal(recorder_import(&r, buf_slice(&text)), 0);
	assert_int_equal(r.samples.len, count);
	for (int i = 0; i < count; i++) {
		struct stack stack = profile_stack(&r.profile, r.samples.items[i].stack);

		assert_int_equal(profile_frame(&r.profile, stack.frames[0])->addr, i);
	}
}

static void a_library_name_may_end_in_one_blank(void **state)
{
	/* The parenthesis lies past the text, and must not be seen. */
	struct slice text = { .ptr = "libx.so (", .len = strlen("libx.so ") };

	assert_true(slice_is(without_remark_on_library(text), "libx.so"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_each_form),
		cmocka_unit_test(input_cut_anywhere_is_read_or_has_no_stack),
		cmocka_unit_test(finds_thread_ids_and_names),
		cmocka_unit_test(ts_lines_date_the_threads_before_them),
		cmocka_unit_test(an_unreadable_frame_keeps_its_place_and_is_reported),
		cmocka_unit_test(failures_name_their_cause),
		cmocka_unit_test(reads_past_every_buffer),
		cmocka_unit_test(a_library_name_may_end_in_one_blank),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
