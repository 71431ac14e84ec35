/* usage: made_up_samples NAME >FILE.pmp   Writes the scene of that name, for tests of reports. */
#include <stdio.h>

#include "base/clock.h"
#include "samples/pmp/writer.h"

#define START_NS (INT64_C(1700000000) * NS_PER_S + 123)
#define PERIOD_NS (10 * NS_PER_MS)
#define MS(ms) (START_NS + (ms)*NS_PER_MS)
#define PID 100

static struct profile profile;
static struct sink *sink;

static string_id text(const char *value)
{
	return profile_add_text(&profile, value);
}

static thread_id thread(const char *name, int32_t tid)
{
	return profile_add_thread(&profile, &(struct thread){ PID, tid, text(name), text("shop") });
}

/* Names from the outermost on, between commas. One that begins with + is inlined. */
static stack_id stack_ending(const char *names, enum stack_end end)
{
	struct module module = { 0x1000,	   0x9000,	     0, 0, text("/opt/shop"),
				 text("0123abcd"), MODULE_EXECUTABLE };
	struct frame frame = { 0x1000, .file = text("/src/shop.c"),
			       .module = profile_add_module(&profile, &module) };
	frame_id frames[64];
	uint32_t depth = 0;

	for (struct slice rest = slice_of(names); rest.len;) {
		struct slice name = slice_take_until(&rest, ',');

		frame.flags = slice_take(&name, "+") ? FRAME_INLINED : 0;
		frame.name = profile_add_string(&profile, name);
		frame.addr += frame.flags ? 0 : 16;
		frame.line += 10;
		frames[ARRAY_LEN(frames) - ++depth] = profile_add_frame(&profile, &frame);
	}
	return profile_add_stack(&profile,
				 &(struct stack){ frames + ARRAY_LEN(frames) - depth, depth, end });
}

static stack_id stack(const char *names)
{
	return stack_ending(names, STACK_COMPLETE);
}

static void sample(thread_id who, int64_t ms, uint64_t weight, stack_id where,
		   enum thread_state state, uint32_t cpu)
{
	sink_add(sink, &(struct sample){ MS(ms), weight, where, who, state, .cpu_plus_one = cpu + 1,
					 .duration_ns = weight * PERIOD_NS });
}

/* 300 samples in a second. The worker parses on core 0, then sorts on core 1. */
static void recording(void)
{
	for (int ms = 0; ms < 1000; ms += 10)
		sample(thread("worker", 101), ms, 1,
		       stack(ms < 400 ? "main,serve,parse,+next_token" : "main,serve,sort"),
		       STATE_RUNNING, ms >= 400);
	sample(thread("flusher", 102), 0, 100, stack("main,flush,wait"), STATE_SLEEPING, 0);
	sample(thread("reader", 103), 0, 50, stack("main,serve,read"), STATE_DISK, 0);
	sample(thread("reader", 103), 500, 50, stack_ending("read", STACK_NO_RULE), STATE_RUNNABLE,
	       0);
}

static void names(void)
{
	static const char *const awkward[] = {
		"</script><script>throw 1</script>",
		"<!--<script>",
		"a\"b'c\\d",
		"semi;colon",
		"new\nline",
		"bad\xff\xc3",
		"&amp;]]>",
		"\x1b[2J\xef\xbf\xbf",
		"größe<int>::operator()",
	};

	profile.origin.host = profile.origin.command = text(awkward[0]);
	for (size_t i = 0; i < ARRAY_LEN(awkward); i++)
		sample(thread(awkward[i], 101 + i), 0, 1, stack(awkward[i]), STATE_RUNNING, i);
}

static void event(enum event_kind kind, const char *name, thread_id who, int from_ms, int to_ms,
		  struct event rest)
{
	rest.kind = kind;
	rest.name = text(name);
	rest.at.time_ns = MS(from_ms);
	rest.at.thread = who;
	rest.duration_ns = (to_ms - from_ms) * NS_PER_MS;
	sink_add_event(sink, &rest);
}

/* Out of order, and across the stacks of the recording and each other. */
static void events(void)
{
	thread_id worker = thread("worker", 101), other = thread("other", 104);
	struct event_field fields[] = {
		{ text("sql"), FIELD_TEXT, text("SELECT \"x\"") },
		{ text("rows"), FIELD_INT, -3 },
		{ text("handle"), FIELD_HEX, 0xbeef },
		{ text("huge"), FIELD_INT, INT64_MAX },
	};

	recording();
	event(EVENT_SPAN, "inner", worker, 300, 350, (struct event){ 0 });
	event(EVENT_SPAN, "query", worker, 300, 500,
	      (struct event){
		      .at.cpu_plus_one = 1, .fields = fields, .field_count = ARRAY_LEN(fields) });
	event(EVENT_LOCK_HOLD, "mutex", worker, 450, 600, (struct event){ .id = 0x10 });
	event(EVENT_LOCK_WAIT, "mutex", other, 460, 601,
	      (struct event){ .id = 0x10,
			      .peer = { MS(600), worker, 0, stack("main,unlock") + 1 } });
	event(EVENT_LOCK_WAIT, "", other, 900, 1000,
	      (struct event){ .flags = EVENT_OPEN_END, .id = 0x20, .peer.thread = worker });
	event(EVENT_SPAN, "many", other, 700, 5000, (struct event){ .count = 7 });
	event(EVENT_INSTANT, "tick", other, 10, 10, (struct event){ 0 });
	event(EVENT_COUNTER, "depth", other, 20, 20, (struct event){ .value = 5 });
	event(EVENT_FLOW, "message", worker, 30, 30, (struct event){ .peer = { MS(40), other } });
	event(EVENT_FLOW, "overwritten", worker, 50, 50, (struct event){ .flags = EVENT_DROPPED });
	event(EVENT_ON_CPU, "", worker, 0, 400, (struct event){ .at.cpu_plus_one = 1 });
	event(EVENT_ON_CPU, "", worker, 400, 1000, (struct event){ .at.cpu_plus_one = 2 });
	sink_add_event(sink, &(struct event){ EVENT_LOSS, .name = text("samples"), .value = 9 });
}

/* As `trace --stacks` gives them. */
static void calls(void)
{
	thread_id worker = thread("worker", 101);
	struct event_field sql = { text("sql"), FIELD_TEXT, text("SELECT\n1") };

	event(EVENT_SPAN, "scan", worker, 300, 350,
	      (struct event){ .flags = EVENT_UNWOUND,
			      .at.stack_plus_one = stack("main,query,plan") + 1 });
	event(EVENT_SPAN, "query", worker, 300, 500,
	      (struct event){
		      .at.stack_plus_one = stack("main") + 1, .fields = &sql, .field_count = 1 });
}

/* With --hz and --sched too. */
static void sampled_calls(void)
{
	recording();
	calls();
	event(EVENT_ON_CPU, "", thread("worker", 101), 0, 400, (struct event){ 0 });
}

/* Each 100 us long, in an order far from that of time. */
static void many_spans(void)
{
	const int64_t count = 1000000;
	struct event_field field = { text("index") };
	struct event span = { EVENT_SPAN,
			      .name = text("step"),
			      .at.thread = thread("worker", 101),
			      .duration_ns = 100 * NS_PER_US,
			      .fields = &field,
			      .field_count = 1 };

	sample(thread("other", 104), 0, 1, stack("main"), STATE_RUNNING, 0);
	for (int64_t i = 0; i < count; i++) {
		field.value = i * 7919 % count;
		span.at.time_ns = START_NS + field.value * span.duration_ns;
		sink_add_event(sink, &span);
	}
}

/* 100,000 distinct stacks, 20 deep. A tenth of them have the frame f4_7. */
static void many_stacks(void)
{
	CLEANUP(buf_deinit) struct buf path = { 0 };

	for (int i = 0; i < 100000; i++) {
		buf_clear(&path);
		for (int depth = 0; depth < 15; depth++)
			buf_format(&path, "outer%d,", depth);
		for (int depth = 0, rest = i; depth < 5; depth++, rest /= 10)
			buf_format(&path, "f%d_%d,", depth, rest % 10);
		sample(thread("worker", 101 + i % 50), i / 50 * 10, 1, stack(buf_text(&path)),
		       i % 3 ? STATE_RUNNING : STATE_SLEEPING, 0);
	}
}

/*
 * A second of a server. Two threads run a SELECT throughout. Two run an UPDATE in the second half,
 * of which one waits for a lock. One waits for a disk, and one is idle.
 */
static void statements(void)
{
	static const struct {
		int32_t tid, from_ms;
		const char *name, *stack, *query, *syscall;
		enum thread_state state;
	} threads[] = {
		{ .tid = 24793,
		  .name = "mariadbd",
		  .stack = "main,select,scan,scan,copy",
		  .query = "SELECT <b>?</b>",
		  .state = STATE_RUNNING },
		{ .tid = 247931,
		  .name = "mariadbd",
		  .stack = "main,select,scan",
		  .query = "SELECT <b>?</b>",
		  .state = STATE_RUNNABLE },
		{ .tid = 25073,
		  .from_ms = 500,
		  .name = "mariadbd",
		  .stack = "main,update,copy",
		  .query = "UPDATE t",
		  .state = STATE_RUNNING },
		{ .tid = 25074,
		  .from_ms = 500,
		  .name = "mariadbd",
		  .stack = "main,update,lock_row,pthread_mutex_lock",
		  .query = "UPDATE t",
		  .syscall = "futex",
		  .state = STATE_SLEEPING },
		{ .tid = 25075,
		  .from_ms = 750,
		  .name = "io",
		  .stack = "main,[liburing.so.2.3]",
		  .syscall = "io_uring_enter",
		  .state = STATE_DISK },
		{ .tid = 25076,
		  .from_ms = 250,
		  .name = "mariadbd",
		  .stack = "main,do_command,my_net_read,my_real_read,vio_read",
		  .syscall = "poll",
		  .state = STATE_SLEEPING },
	};

	for (size_t i = 0; i < ARRAY_LEN(threads); i++)
		sink_add(sink,
			 &(struct sample){
				 .time_ns = MS(threads[i].from_ms),
				 .weight = (1000 - threads[i].from_ms) / 10,
				 .stack = stack(threads[i].stack),
				 .thread = thread(threads[i].name, threads[i].tid),
				 .state = threads[i].state,
				 .syscall = text(threads[i].syscall ? threads[i].syscall : ""),
				 .query = text(threads[i].query ? threads[i].query : "") });
}

/*
 * 32 threads that are somewhere else at each sample, in one of 50,000 stacks, of which the first
 * are the commonest. From half to three quarters of the time all wait in `stall`. Another only
 * sleeps.
 */
static void busy_for(int64_t total_ms)
{
	enum { THREADS = 32, STACKS = 50000, STATEMENTS = 10 };
	static stack_id stacks[STACKS];
	CLEANUP(buf_deinit) struct buf name = { 0 };
	stack_id stall = stack("main,stall");
	string_id queries[STATEMENTS];
	thread_id threads[THREADS];
	uint64_t seed = 1;

	for (int i = 0; i < STACKS; i++) {
		buf_clear(&name);
		buf_format(&name, "main,serve,run%d,", i % STATEMENTS);
		for (int depth = 0, rest = i / STATEMENTS; depth < 4; depth++, rest /= 10)
			buf_format(&name, "f%d_%d,step%d,", depth, rest % 10, depth);
		stacks[i] = stack(buf_text(&name));
	}
	for (int i = 0; i < STATEMENTS; i++) {
		buf_clear(&name);
		buf_format(&name, "SELECT c FROM t%d", i);
		queries[i] = text(buf_text(&name));
	}
	for (int i = 0; i < THREADS; i++)
		threads[i] = thread("worker", 101 + i);
	sample(thread("flusher", 99), 0, total_ms / 10, stack("main,flush"), STATE_SLEEPING, 0);
	for (int64_t i = 0; i < total_ms / 10 * THREADS; i++) {
		int64_t ms = i / THREADS * 10;
		bool stalls = ms >= total_ms / 2 && ms < total_ms / 4 * 3;

		seed = seed * 6364136223846793005U + 1442695040888963407U;

		uint32_t index =
			(seed >> 40) % (1 + (STACKS - 1) / (1 << (seed >> 32 & 0xff) % 12));

		sink_add(sink,
			 &(struct sample){ .time_ns = MS(ms),
					   .weight = 1,
					   .stack = stalls ? stall : stacks[index],
					   .thread = threads[i % THREADS],
					   .state = stalls ? STATE_SLEEPING : STATE_RUNNING,
					   .query = queries[stalls ? 0 : index % STATEMENTS] });
	}
}

static void busy_minutes(void)
{
	busy_for(INT64_C(120) * 1000);
}

static void busy_hour(void)
{
	busy_for(INT64_C(3600) * 1000);
}

/* 200,000 statements of 100 bytes that all differ, and then one that lasts half a second. */
static void many_statements(void)
{
	CLEANUP(buf_deinit) struct buf query = { 0 };
	struct sample one = { .weight = 1,
			      .stack = stack("main,select"),
			      .thread = thread("worker", 101),
			      .state = STATE_RUNNING };

	for (int64_t i = 0; i < 200050; i++) {
		buf_clear(&query);
		buf_format(&query, "SELECT %093d", (int)i);
		one.time_ns = MS(10 * i);
		one.query = text(i < 200000 ? buf_text(&query) : "DROP TABLE late");
		sink_add(sink, &one);
	}
}

static void waits(void)
{
	profile.origin = (struct origin){ .unit = UNIT_MICROSECONDS };
	sink_add(sink, &(struct sample){ .weight = 2500, .stack = stack("main,lock") });
}

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "recording", recording },
	{ "names", names },
	{ "events", events },
	{ "many_spans", many_spans },
	{ "many_stacks", many_stacks },
	{ "statements", statements },
	{ "many_statements", many_statements },
	{ "busy_minutes", busy_minutes },
	{ "busy_hour", busy_hour },
	{ "waits", waits },
	{ "calls", calls },
	{ "sampled_calls", sampled_calls },
};

static int write_scene(void (*play)(void))
{
	struct output out;
	struct error err;

	if (output_open(&out, NULL, OUTPUT_APPEND, COMPRESSION_NONE, &err) < 0)
		return 1;
	profile_init(&profile);
	profile.origin =
		(struct origin){ text("db1"), text("shop"), UNIT_SAMPLES, TIME_EPOCH, PERIOD_NS };

	struct pmp_writer *writer = pmp_writer_create(&profile, &out);

	sink = pmp_writer_sink(writer);
	play();
	pmp_writer_destroy(writer);
	profile_deinit(&profile);
	return output_close(&out, &err) < 0;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < ARRAY_LEN(scenes); i++)
		if (strcmp(argv[1], scenes[i].name) == 0)
			return write_scene(scenes[i].play);
	fputs("made_up_samples: no such scene\n", stderr);
	return 2;
}
