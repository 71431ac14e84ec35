/* Variants of the backtraces and counted stacks that bug reports hold. */
#include "tests/unit/import_checks.h"

struct example {
	const char *text, *result, *warning;
};

static void assert_examples(const struct example *examples, size_t count)
{
	for (const struct example *e = examples; e < examples + count; e++) {
		assert_reads_as(slice_of(e->text), e->result);
		if (e->warning)
			assert_contains(buf_text(&warnings), e->warning);
		else
			assert_string_equal(buf_text(&warnings), "");
	}
}

static void each_tools_other_forms_are_read(void **state)
{
	static const struct example examples[] = {
		{ "Process 7: python svc.py\nPython v3.12.1\n\nThread 7 (idle): \"MainThread\"\n"
		  "    sem_wait (libc.so.6)\n    debit (svc.py:12)\n        Arguments:\n            amount: 5\n"
		  "    <module> (svc.py:30)\nThread 0x7F00AA (active+gil)\n    spin (my app/a.py:3)\n",
		  "1 sem_wait(libc.so.6),debit(svc.py:12),<module>(svc.py:30)\n1 spin(a.py:3)\n" },
		{ "Thread 700 (Clerk)\n#0    0x0000000005495350 in nap(int) at /b/nap.cc:5\n"
		  "#1    0x0000000005495360 in ???\n#2    0x00007f0000000000 in clone from /lib64/libc.so.6\n",
		  "1 nap(nap.cc:5),??,clone(libc.so.6)\n" },
		{ "3.1. inlined from ./src/a.h:9: inner()\n3. ./src/a.cpp:7: outer(int) @ 0x000000000c495350\n"
		  "4. ? @ 0x00007f0000000000 in ?\n",
		  "1 inner(a.h:9),outer(a.cpp:7),??\n" },
		{ "PC: @     0x55d41a695350  (unknown)  nap()\n    @     0x55d41a695350         48  nap()\n"
		  "    @     0x55d41a695360  (unknown)  (unknown)\n    @ ... and at least 2 more frames\n",
		  "1 nap,??,[truncated]\n" },
		{ "\"backtrace\": [\n\"/lib64/libpthread.so.0(+0x12b20) [0x7f0000012b20]\",\n\"gsignal()\",\n"
		  "\"(OSD::tick(int)+0x1a9) [0x55d41a695350]\",\n\"clone()\"\n],\n",
		  "1 ?\?(libpthread.so.0),gsignal,OSD::tick,clone\n" },
		{ "INFO: task jbd2/sda1-8:312 blocked for more than 120 seconds.\nCall Trace:\n"
		  " [<ffffffff8163a909>] schedule+0x29/0x70\n [<ffffffff810a6ae0>] ? wake_up+0x30/0x30\n"
		  " [<ffffffffa01b1d79>] commit.isra.0+0x249/0x260 [jbd2]\n",
		  "1 schedule,commit(jbd2)\n" },
		{ "goroutine 9 gp=0xc0 m=nil [select, 5 minutes]:\nmain.f(...)\n\t/a/f.go:3\n"
		  "...12 frames elided...\nmain.g()\n\t/a/g.go:4 +0x1d\n",
		  "1 main.f(f.go:3),[truncated]\n" },
		{ "redis-server 127.0.0.1:6379 [cluster](nap+0x1)[0x55d41a695350]\n"
		  "redis-server 127.0.0.1:6379 [cluster](+0x9f1)[0x55d41a695360]\n",
		  "1 nap,?\?(redis-server)\n" },
		{ "#0  0x10 in nap () at a.c:1            [390/7275]\n#1  0x20 in main () at a.c:2\n",
		  "1 nap(a.c:1),main(a.c:2)\n" },
		{ "(rr) bt\n#0  0x10 in nap () at a.c:1\n#1  0x20 in main () at a.c:2\n(rr) up\n"
		  "#1  0x20 in main () at a.c:2\n(rr) frame 0\n#0  0x10 in nap () at a.c:1\n",
		  "1 nap(a.c:1),main(a.c:2)\n" },
	};

	assert_examples(examples, ARRAY_LEN(examples));
}

static void counted_stacks_are_read_or_warned_of(void **state)
{
	static const struct example examples[] = {
		{ "main;nap 6.\n", "6 nap,main\n" },
		{ "main;nap 6\nmain;spin six\nmain;eat 2\n", "6 nap,main\n2 eat,main\n",
		  "input:2: cannot read" },
		{ "3 servers\n     41 nap,main\n      2 idle\n2 cents\n", "41 nap,main\n2 idle\n" },
		{ "12 threads:\n41 nap.constprop,main\n", "41 nap,main\n" },
		{ "#0  0x10 in nap ()\n#1  0x20 in main ()\n\n      1 nap,main\n", "1 nap,main\n",
		  "input:4: this summary is not added" },
		{ "m 1 1.0: cycles:\n\t401010 nap+0x1 (/usr/lib/libna\np.so)\n\t401020 main+0x1 (/m)\n",
		  "1 nap+0x1,main\n", "input:3: cannot read" },
	};

	assert_examples(examples, ARRAY_LEN(examples));
}

static void a_wrapped_summary_is_joined_or_warned_of(void **state)
{
	static const char summary[] =
		"     41 futex_wait(futex.c:57),latch_sleep(latch.c:629),bin_reserve,order_place,request_loop,start_thread,clone3\n"
		"      6 fdatasync(libc.so.6),journal_flush(journal.c:749),order_commit,request_loop,start_thread,clone3\n";
	AUTO_FREE char *whole = read_all(slice_of(summary));
	size_t joined = 0;

	for (size_t width = 40; width < 120; width++) {
		CLEANUP(buf_deinit) struct buf wrapped = { 0 };
		size_t column = 0;

		for (const char *c = summary; *c; c++) {
			if (column++ == width && *c != '\n') {
				buf_add_char(&wrapped, '\n');
				column = 1;
			}
			column *= *c != '\n';
			buf_add_char(&wrapped, *c);
		}

		AUTO_FREE char *found = read_all(buf_slice(&wrapped));

		joined += strcmp(found, whole) == 0;
		if (strcmp(found, whole) != 0 && !warnings.len)
			fail_msg("%s\nis read as\n%s", buf_text(&wrapped), found);
	}
	assert_in_range(joined, 60, 80);
}

static void prose_is_no_backtrace(void **state)
{
	assert_refused(slice_of("1: restart()\n2: wait\n3. read it @ home\n@ 5 pm\n1# first\n"),
		       "no stack found");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_tools_other_forms_are_read),
		cmocka_unit_test(counted_stacks_are_read_or_warned_of),
		cmocka_unit_test(a_wrapped_summary_is_joined_or_warned_of),
		cmocka_unit_test(prose_is_no_backtrace),
	};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	buf_deinit(&warnings);
	return failures;
}
