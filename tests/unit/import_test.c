/* What the text formats read, what they warn of, and their limits. */
#include "samples/import/lines.h"
#include "tests/unit/import_checks.h"

#define HEADER "Thread 1 (LWP 51):\n"
#define NAP_MAIN "#0  0x10 in nap () at n.c:1\n#1  0x20 in main () at m.c:2\n"

/* How a tool prints a stack. N is the frame's number, F its function and W the weight. */
static const struct printer {
	const char *start, *frame, *separator, *end;
	bool is_outermost_first;
} printers[] = {
	{ "Thread 1 (LWP 5):\n", "#N  0x0000000000401000 in F (a=1)\n", "", "\n" },
	{ "TID 5:\n", "#N  0x0000000000401000 F\n", "", "" },
	{ "Stack trace of thread 5:\n", "#N  0x0000000000401000 F (mill + 0x10)\n", "", "" },
	{ "  thread #1\n", "    frame #N: 0x0000000000401000 mill`F + 4\n", "", "" },
	{ "stack_bottom = 0\n", "mill(F+0x10) [0x401000]\n", "", "" },
	{ "a b 5 1.5: 9 cycles:\n", "\t401000 F+0x10 (/opt/mill)\n", "", "\n" },
	{ "@[\n", "    F+16\n", "", "]: W\n" },
	{ "", "    F\n", "", "    -                mill (5)\n        W\n\n" },
	{ "", "F", ";", " W\n", true },
	{ "      W ", "F", ",", "\n" },
};

static const char *const functions[][2] = {
	{ "main", "main" },
	{ "add", "add" },
	{ "_ZN4Gate4waitEi", "Gate::wait" },
	{ "Dial<(Mode)2, int>::spin", "Dial::spin" },
	{ "kv::(anonymous namespace)::load", "kv::(anonymous namespace)::load" },
	{ "Job::run()::{lambda(int)#1}::operator()", "Job::run::{lambda#1}::operator()" },
	{ "Sum::operator+", "Sum::operator+" },
	{ "_ZN4core3mem4swap17hcb834a1162e5ad6cE", "core::mem::swap" },
	{ "net/http.(*conn).serve", "net/http.(*conn).serve" },
};

static void print(struct buf *out, const char *template, unsigned number, const char *function)
{
	for (; *template; template ++) {
		if (*template == 'N' || (*template == 'W' && template[1] != 'P'))
			buf_format(out, "%u", number);
		else if (*template == 'F')
			buf_add_text(out, function);
		else
			buf_add_char(out, *template);
	}
}

static void write_stack(const struct printer *printer, struct buf *text, struct buf *expected)
{
	bool has_weight = strchr(printer->end, 'W') || strstr(printer->start, "W ");
	unsigned weight = has_weight ? 1 + below(999) : 1, depth = 2 + below(6), picks[8];

	buf_format(expected, "%u ", weight);
	for (unsigned i = 0; i < depth; i++) {
		picks[i] = below(ARRAY_LEN(functions));
		buf_format(expected, "%s%c", functions[picks[i]][1], i + 1 < depth ? ',' : '\n');
	}
	print(text, printer->start, weight, "");
	for (unsigned i = 0; i < depth; i++) {
		buf_add_text(text, i ? printer->separator : "");
		print(text, printer->frame, i,
		      functions[picks[printer->is_outermost_first ? depth - 1 - i : i]][0]);
	}
	print(text, printer->end, weight, "");
}

static void what_is_written_is_read(void **state)
{
	seed = 1;
	for (size_t round = 0; round < 50 * ARRAY_LEN(printers); round++) {
		CLEANUP(buf_deinit) struct buf text = { 0 };
		CLEANUP(buf_deinit) struct buf expected = { 0 };

		for (unsigned count = 1 + below(5); count--;)
			write_stack(&printers[round % ARRAY_LEN(printers)], &text, &expected);
		assert_reads_as(buf_slice(&text), buf_text(&expected));
	}
}

static void reads_rarer_damage(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"log\":\"#0  0x10 in A\\u003cB\\u003e::f (s=\\\"x\\\") at a.c:1\\r\\n\",\"stream\":"
		  "\"stderr\"}\n",
		  "1 A::f(a.c:1)\n" },
		{ "Mar  1 08:00:00 box systemd-coredump[9]: Dumped.#012#012Stack trace of thread 5:"
		  "#012#0  0x10 nap (libx.so)#012#1  0x20 main (mill)\n",
		  "1 nap(libx.so),main\n" },
		{ "#0 \xc2\xa0"
		  "0x10 in\xc2\xa0nap () at n.c:1\n",
		  "1 nap(n.c:1)\n" },
		/* Wrapped by mail, and by a terminal of 60 columns. */
		{ "> #0  0x10 in\n> Map<int,\n> long>::find (k=1) at\n> m.h:1\n> #1  0x20 in main () "
		  "from\n> /lib/libx.so\n",
		  "1 Map::find(m.h:1),main(libx.so)\n" },
		{ "#0  0x0000000000401010 in wait_for_the_replica_to_confirm_it\ns_log () at r.c:1\n"
		  "#1  0x0000000000401020 in main (argc=1) at /src/server/appli\ncation.c:9\n",
		  "1 wait_for_the_replica_to_confirm_its_log(r.c:1),main(application.c:9)\n" },
		{ "#0  0x10 in nap () at n.c:1--More--\n#1  0x20 in main ()\n",
		  "1 nap(n.c:1),main\n" },
		{ "TID 5:\n#0  0x10 nap\neu-stack: tid 5: shown max number of frames (1)\nTID 6:\n"
		  "eu-stack: dwfl_thread_getframes tid 6: No such process\n",
		  "1 nap,[truncated]\n1 [no stack: No such process]\n" },
		{ "   dd 7 1.5: 9 cycles:  4010 nap+0x8 (/opt/dd)\n", "1 nap\n" },
		{ "dd 7 1.5: cycles:\n\t4010 nap\n  n.c:3\n\t4020 main\n", "1 nap(n.c:3),main\n" },
		{ "Tracing off-CPU time (us)\n\n    schedule\n    nap\n    mill\n        70\n",
		  "70 schedule,nap\n" },
		{ "#0  0x10 in nap () at n.c:1  <-- here\n", "1 nap(n.c:1)\n" },
		{ "#0  0x10 in nap () from /lib/libx.so <== here\n#1  0x20 in main () <- and here\n",
		  "1 nap(libx.so),main\n" },
		{ "#0  0x10 in nap () at /src/serv", "1 nap\n" },
		{ "\\#0  0x10 in nap ()\n\\#1  0x20 in main ()\n", "1 nap,main\n" },
		{ "Thread 1 (LWP 5):\n#0  0x10 in nap (q=\"``` &quot; <-- x\") at n.c:1\n",
		  "1 nap(n.c:1)\n" },
		{ "{ \"_PID\" : \"9\", \"MESSAGE\" : \"Stack trace of thread 5:\\n#0  0x10 nap (libx.so)\\n"
		  "#1  0x20 main (mill)\\n\" }\n",
		  "1 nap(libx.so),main\n" },
		{ "a.log:Thread 1 (LWP 5):\na.log-#0  0x10 in nap ()\na.log-#1  0x20 in main ()\n",
		  "1 nap,main\n" },
		/* bt, bt full, and then all threads; and a loop of bt. */
		{ NAP_MAIN NAP_MAIN HEADER NAP_MAIN, "1 nap(n.c:1),main(m.c:2)\n" },
		{ NAP_MAIN NAP_MAIN, "1 nap(n.c:1),main(m.c:2)\n1 nap(n.c:1),main(m.c:2)\n" },
		{ "frame #0: 0x10 m`Job::operator(this=0x1, s=\")\")(int) const at j.cc:1:2\n"
		  "frame #1: 0x20 m`run(this=0x1)::$_0::operator()() const at j.cc:2\n"
		  "frame #2: 0x30 m`main [inlined] call<void ((null)=0x1)()>(F&&) at j.cc:3\n",
		  "1 Job::operator()(j.cc:1),run::$_0::operator()(j.cc:2),call(j.cc:3)\n" },
		{ " #0 0x10 _ZN20Replication_observer24wait_for_acknowledgementEv\n"
		  "2024-03-01T08:00:00Z 9 [Note] Aborted connection\n #1 0x20 main\n",
		  "1 Replication_observer::wait_for_acknowledgement,main\n" },
		{ "/opt/my sql/mysqld(nap+0x1)[0x401010]\n/opt/my sql/mysqld(main+0x1)[0x401020]\n",
		  "1 nap,main\n" },
		{ "m 5 1.4: PERF_RECORD_COMM: m:5/5\nm 5 1.5: a:\n\t10 f (/m)\n  :0\n\t20 g (/m)\n",
		  "1 f,g\n" },
		{ "nap 3\nmain 1\n", "3 nap\n1 main\n" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_reads_as(slice_of(cases[i][0]), cases[i][1]);
}

static void what_is_left_out_is_told(void **state)
{
	static const char *const cases[][3] = {
		{ "m 5 1.5: a:\n\t10 f (/m)\n\nm 5 1.6: b:\n\t20 g (/m)\n", "1 f\n",
		  "the first, a," },
		{ "m 5 1.5: a:\n\t10 f (/m)\n\t?!\n\t20 g (/m)\n", "1 f,??,g\n", "input:3: " },
		{ "@a[\n f+1\n]: 2\n@b[\n g+1\n]: 3\n", "2 f\n", "the first, @a," },
		{ "@[\n f+1\n]: 2\n@[\n g+1\n", "2 f\n", "input:4: " },
		{ NAP_MAIN "...\n#7  0x30 in start ()\n", "1 nap(n.c:1),main(m.c:2),start\n",
		  "input:4: the frames before this one are missing" },
		{ "/m(f+0x1)[0x401010]\n/m(cut+0x\n/m(g+0x1)[0x401020]\n", "1 f,??,g\n",
		  "input:2: " },
		{ NAP_MAIN "m 5 1.5: a:\n\t10 f (/m)\n", "1 nap(n.c:1),main(m.c:2)\n",
		  "input:4: " },
		{ NAP_MAIN "x: #0  0x10 in f ()\nx: #1  0x20 in g ()\n",
		  "1 nap(n.c:1),main(m.c:2)\n", "input:3: cannot read this frame (2 in all)" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_reads_as(slice_of(cases[i][0]), cases[i][1]);
		assert_contains(buf_text(&warnings), cases[i][2]);
	}
}

static void a_stack_is_found_at_any_distance(void **state)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	for (int i = 0; i < 40000; i++)
		buf_format(&text, "2024-03-01 8:00:00 %d [Note] Aborted connection %d\n", i, i);
	assert_refused(buf_slice(&text), "no stack found");

	size_t log_len = text.len;

	buf_add_text(&text, "job 7: #0  0x10 in nap ()\njob 7: #1  0x20 in main ()\n");
	assert_reads_as(buf_slice(&text), "1 nap,main\n");
	/* Also across the ends of the windows that are judged. */
	for (size_t len = 768 * KIB - 200; len < 768 * KIB + 100; len += 20) {
		const char *end = memrchr(text.data, '\n', len);
		AUTO_FREE char *near =
			must_format("%.*s\n%*s\nm 5 1.5: a:\n\t10 f (/m)\n\t20 g (/m)\n%.*s",
				    (int)(end - text.data), text.data, (int)(text.data + len - end),
				    "", 999, text.data);

		assert_reads_as(slice_of(near), "1 f,g\n");
	}
	buf_truncate(&text, log_len);
	buf_add_text(&text, HEADER NAP_MAIN "#2  0x3 i\n");
	assert_reads_as(buf_slice(&text), "1 nap(n.c:1),main(m.c:2),??\n");
	assert_contains(buf_text(&warnings), "input:40004: ");
}

static void limits_are_named(void **state)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	for (int i = 0; i <= MAX_STACK_DEPTH; i++)
		buf_add_text(&text, "f;");
	buf_add_text(&text, "g 1\n");
	assert_refused(buf_slice(&text), "deeper than the limit");
	memset(buf_reserve(&text, MAX_LINE_LEN + 1), 'x', MAX_LINE_LEN + 1);
	assert_refused((struct slice){ text.data + text.len, MAX_LINE_LEN + 1 },
		       "line 1 is longer than the limit");
}

static void decompression_stops_at_its_limit(void **state)
{
	/* Frames of one block of 1,024 equal bytes: one that states its size, one that does not. */
	static const struct slice frames[] = {
		{ "\x28\xb5\x2f\xfd\x60\x00\x03\x03\x20\x00x", 11 },
		{ "\x28\xb5\x2f\xfd\x00\x00\x03\x20\x00x", 10 },
	};

	for (size_t i = 0; i < 2 * ARRAY_LEN(frames); i++) {
		CLEANUP(input_deinit) struct input input;
		struct error err;

		input_init_memory(&input, frames[i / 2]);
		input.decoded_limit = 1023 + i % 2;
		assert_true(input_decompress(&input));
		input_peek(&input, MIB);
		assert_int_equal(input_result(&input, &err), i % 2 ? 0 : -EFBIG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read),
		cmocka_unit_test(reads_rarer_damage),
		cmocka_unit_test(what_is_left_out_is_told),
		cmocka_unit_test(a_stack_is_found_at_any_distance),
		cmocka_unit_test(limits_are_named),
		cmocka_unit_test(decompression_stops_at_its_limit),
	};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	buf_deinit(&warnings);
	return failures;
}
