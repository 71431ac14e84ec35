/* Labels in each style, and the saved text that must give the same ones back. */
#include "samples/thread_text.h"

#include "samples/names.h"
#include "tests/unit/recorder.h"

#define TIME_NS INT64_C(1700000000000000500)

static frame_id add_frame(struct profile *p, const char *symbol, const char *file, struct frame f)
{
	frame_set_function(p, &f, slice_of(symbol));
	f.file = profile_add_text(p, file);
	return profile_add_frame(p, &f);
}

static void add_sample(struct recorder *r, const char *thread_name, stack_id stack)
{
	struct thread thread = { 50, 51 + r->samples.len,
				 profile_add_text(&r->profile, thread_name),
				 profile_add_text(&r->profile, "mill") };
	struct sample sample = {
		.time_ns = TIME_NS + r->samples.len,
		.weight = 1,
		.stack = stack,
		.thread = profile_add_thread(&r->profile, &thread),
		.state = STATE_SLEEPING,
		.method = CAPTURE_NO_STOP,
		.syscall = profile_add_text(&r->profile, "futex"),
	};

	sink_add(&r->sink, &sample);
}

static void add_examples(struct recorder *r)
{
	struct profile *p = &r->profile;
	module_id exe = profile_add_module(
		p, &(struct module){ 0x1000, 0x2000, 0x1000, 0, profile_add_text(p, "/opt/mill"),
				     profile_add_text(p, "8c1f"), MODULE_EXECUTABLE });
	module_id lib =
		profile_add_module(p, &(struct module){ 0x7000, 0x8000, 0, 0x7000,
							profile_add_text(p, "/lib/libx.so.1") });
	frame_id frames[] = {
		add_frame(
			p, "", "",
			(struct frame){ 0x7020, 0x10, .module = lib, .flags = FRAME_INTERRUPTED }),
		add_frame(p, "nap@@V1", "", (struct frame){ 0x7100, .module = lib }),
		add_frame(p, "_ZN4GateclEi", "/src/gate.cc",
			  (struct frame){ 0x1100, .line = 8, .column = 3, .module = exe,
					  .flags = FRAME_INLINED }),
		add_frame(p, "pump", "pump.c", (struct frame){ 0x1100, .line = 20, .module = exe }),
		add_frame(p, SIGNAL_FRAME_NAME, "", (struct frame){ .flags = FRAME_SIGNAL }),
		add_frame(p, "main", "",
			  (struct frame){ 0x1200, .module = exe, .flags = FRAME_INTERRUPTED }),
		add_frame(p, "start", "", (struct frame){ 0x7200, .module = lib }),
		add_frame(p, "", "", (struct frame){ 0x9000 }),
	};

	p->origin = (struct origin){ profile_add_text(p, "db1"), profile_add_text(p, "/opt/mill"),
				     UNIT_SAMPLES, TIME_EPOCH };
	add_sample(
		r, "io worker",
		profile_add_stack(p, &(struct stack){ frames, ARRAY_LEN(frames), STACK_NO_RULE }));
	add_sample(r, "mill", profile_add_unread_stack(p, "it exited"));
}

static void write_text(struct recorder *r, enum frame_style style, int snapshots, struct buf *text)
{
	struct output out;

	output_open_memory(&out);

	struct thread_text *writer = thread_text_create(&r->profile, style, &out);

	for (int i = 0; i < snapshots; i++) {
		VEC_FOR_EACH (sample, &r->samples)
			sink_add(thread_text_sink(writer), sample);
		sink_end_snapshot(thread_text_sink(writer), TIME_NS);
	}
	buf_add_slice(text, buf_slice(&out.buf));
	thread_text_destroy(writer);
	assert_int_equal(output_close(&out, &r->error), 0);
}

static void labels_follow_the_style(void **state)
{
	CLEANUP(recorder_deinit) struct recorder r;

	recorder_init(&r);
	add_examples(&r);
	assert_string_equal(recorder_labels(&r, FRAMES_LINE),
			    "?\?(libx.so.1+0x10),nap(libx.so.1),Gate::operator()(gate.cc:8),"
			    "pump(pump.c:20),<signal handler called>,main,start(libx.so.1),??,"
			    "[truncated]\n[no stack: it exited]\n");
	assert_string_equal(recorder_labels(&r, FRAMES_FUNCTION),
			    "[libx.so.1],nap,Gate::operator(),pump,<signal handler called>,main,"
			    "start,??,[truncated]\n[no stack: it exited]\n");
	assert_string_equal(recorder_labels(&r, FRAMES_FULL),
			    "?\?(libx.so.1+0x10),nap@@V1(/lib/libx.so.1),"
			    "Gate::operator()(int)(/src/gate.cc:8:3),pump(pump.c:20),"
			    "<signal handler called>,main(/opt/mill),start(/lib/libx.so.1),??,"
			    "[truncated]\n[no stack: it exited]\n");
	assert_string_equal(recorder_labels(&r, FRAMES_CLASSIC),
			    "libx::?\?(libx.so.1),nap,Gate::operator(gate.cc:8),pump,"
			    "<signal handler called>,main,start(libx.so.1),??,"
			    "[truncated]\n[no stack: it exited]\n");
}

static void writes_what_people_read(void **state)
{
	CLEANUP(recorder_deinit) struct recorder r;
	CLEANUP(buf_deinit) struct buf text = { 0 };

	recorder_init(&r);
	add_examples(&r);
	write_text(&r, FRAMES_LINE, 1, &text);
	assert_string_equal(
		buf_text(&text),
		"Process pid=50 name=mill host=db1 command=/opt/mill\n\n"
		"Thread 1 (LWP 51 \"io worker\"): state=sleeping syscall=futex capture=no-stop\n"
		"#0  0x0000000000007020 in ?? (start=0x10) from libx.so.1\n"
		"#1  0x0000000000007100 in nap () from libx.so.1\n"
		"#2  0x0000000000001100 in Gate::operator() () at gate.cc:8\n"
		"#3  pump () at pump.c:20\n"
		"#4  <signal handler called>\n"
		"#5  0x0000000000001200 in main ()\n"
		"#6  0x0000000000007200 in start () from libx.so.1\n"
		"#7  0x0000000000009000 in ?? ()\n"
		"Backtrace stopped: no unwind information\n\n"
		"Thread 2 (LWP 52 \"mill\"): state=sleeping syscall=futex capture=no-stop\n"
		"[no stack: it exited]\n\n"
		"TS 000000500.1700000000 2023-11-14 22:13:20\n");
}

/* Read into the same profile, equal things have equal ids. */
static void assert_round_trip(struct recorder *r)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct origin origin = r->profile.origin;
	size_t count = r->samples.len;

	write_text(r, FRAMES_FULL, 2, &text);
	for (size_t i = 0; i < text.len; i++)
		assert_true(text.data[i] == '\n' || (text.data[i] >= ' ' && text.data[i] < 0x7f));
	r->profile.origin = (struct origin){ 0 };
	assert_int_equal(recorder_import(r, buf_slice(&text)), 0);
	assert_int_equal(r->samples.len, 3 * count);
	for (size_t i = count; i < r->samples.len; i++)
		assert_memory_equal(&r->samples.items[i], &r->samples.items[i - count],
				    offsetof(struct sample, wait_event) + sizeof(string_id));
	assert_memory_equal(&r->profile.origin, &origin, sizeof(origin));
	assert_int_equal(r->snapshot_times.len, 2);
	assert_int_equal(r->snapshot_times.items[1], TIME_NS);
}

static void saved_text_loses_nothing(void **state)
{
	CLEANUP(recorder_deinit) struct recorder r;

	recorder_init(&r);
	add_examples(&r);
	r.samples.items[0].weight = 1500;
	r.samples.items[0].cpu_plus_one = 1;
	r.profile.origin.unit = UNIT_MICROSECONDS;
	assert_round_trip(&r);
}

static string_id awkward_text(struct profile *p, unsigned *seed)
{
	static const char *const pieces[] = {
		"a",	 " ",  "(",	 ")", " at ", " from ", "\"", "'",   "\\",
		"\\x41", "\n", "\x1b[m", "=", "??",   ":",	":1", "0x1", " in ",
		"):",	 ",",  "\xff",	 "]", "#1 ",  " ()",	"/",  "\r",  SIGNAL_FRAME_NAME,
	};
	CLEANUP(buf_deinit) struct buf text = { 0 };

	for (int count = 1 + rand_r(seed) % 4; count; count--)
		buf_add_text(&text, pieces[rand_r(seed) % ARRAY_LEN(pieces)]);
	return profile_add_string(p, buf_slice(&text));
}

static void any_names_survive_and_none_reaches_the_terminal(void **state)
{
	CLEANUP(recorder_deinit) struct recorder r;
	struct profile *p = &r.profile;
	unsigned seed = 1;

	recorder_init(&r);
	p->origin = (struct origin){ awkward_text(p, &seed), 0, UNIT_SAMPLES, TIME_EPOCH };
	for (int i = 0; i < 5000; i++) {
		struct frame inner = { 0x10, .line = 7,
				       .flags = FRAME_INTERRUPTED | FRAME_INLINED };
		struct frame outer = { 0x10, .flags = FRAME_INTERRUPTED };
		struct module module = { .path = awkward_text(p, &seed) };

		inner.name = awkward_text(p, &seed);
		inner.signature = i % 2 ? awkward_text(p, &seed) : 0;
		inner.file = awkward_text(p, &seed);
		outer.name = awkward_text(p, &seed);
		outer.module = profile_add_module(p, &module);

		frame_id frames[] = { profile_add_frame(p, &inner), profile_add_frame(p, &outer) };
		struct stack stack = { frames, 2, STACK_TRUNCATED, awkward_text(p, &seed) };

		add_sample(&r, profile_text(p, awkward_text(p, &seed)),
			   profile_add_stack(p, &stack));
	}
	assert_round_trip(&r);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(labels_follow_the_style),
		cmocka_unit_test(writes_what_people_read),
		cmocka_unit_test(saved_text_loses_nothing),
		cmocka_unit_test(any_names_survive_and_none_reaches_the_terminal),
	};

	setenv("TZ", "UTC0", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
