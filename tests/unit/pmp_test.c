/* The .pmp file: seeded random content written, cut, damaged, interleaved and read again. */
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "samples/pmp/append.h"
#include "samples/pmp/chunk.h"
#include "samples/pmp/reader.h"
#include "samples/pmp/records.h"
#include "samples/pmp/writer.h"
#include "tests/unit/recorder.h"
#include "tests/unit/sample_dump.h"

/* A field that is added to one of these must be added to the file, the dump and the generator. */
_Static_assert(sizeof(struct sample) == 80 && sizeof(struct event) == 112 &&
		       sizeof(struct origin) == 24 && sizeof(struct module) == 48 &&
		       sizeof(struct frame) == 48 && sizeof(struct thread) == 24,
	       "does a .pmp file still hold every field?");

#define CHUNKS 4
#define CHOICES 4

/* Makes up items, and gives each to both a writer and a dump. */
struct source {
	uint64_t state;
	struct sample_dump dump;
	struct output out;
	struct pmp_writer *writer;
	stack_id stacks[CHOICES];
	thread_id threads[CHOICES];
	size_t file_ends[CHUNKS + 1], dump_ends[CHUNKS + 1]; /* after so many chunks */
};

static uint64_t below(struct source *s, uint64_t limit)
{
	s->state++;
	return hash_bytes(&s->state, sizeof(s->state)) % limit;
}

/* Often 0, and else of any size. */
static uint64_t any(struct source *s)
{
	return below(s, 3) ? below(s, UINT64_MAX) >> below(s, 64) : 0;
}

static string_id any_string(struct source *s)
{
	uint64_t bytes = any(s);

	return profile_add_string(&s->dump.profile, (struct slice){ (char *)&bytes, below(s, 9) });
}

static stack_id any_stack(struct source *s)
{
	struct profile *p = &s->dump.profile;
	frame_id frames[3];

	for (size_t i = 0; i < ARRAY_LEN(frames); i++) {
		struct module module = { any(s),	any(s),	       any(s), any(s),
					 any_string(s), any_string(s), any(s) };
		struct frame frame = {
			any(s),	       any(s),
			any_string(s), any_string(s),
			any_string(s), any(s),
			any(s),	       below(s, 2) ? profile_add_module(p, &module) : 0,
			any(s)
		};

		frames[i] = profile_add_frame(p, &frame);
	}
	return profile_add_stack(p,
				 &(struct stack){ frames, below(s, 4),
						  below(s, STACK_BAD_ADDRESS + 1), any_string(s) });
}

static struct event_place any_place(struct source *s)
{
	return (struct event_place){ (int64_t)any(s), s->threads[below(s, CHOICES)], any(s),
				     below(s, 2) ? s->stacks[below(s, CHOICES)] + 1 : 0 };
}

static void add_any_sample(struct source *s)
{
	struct sample sample = { (int64_t)any(s),
				 any(s),
				 s->stacks[below(s, CHOICES)],
				 s->threads[below(s, CHOICES)],
				 below(s, STATE_RUNNABLE + 1),
				 below(s, CAPTURE_BPF + 1),
				 any_string(s),
				 any(s),
				 any(s),
				 any_string(s),
				 (int64_t)(any(s) / 2),
				 (int64_t)(any(s) / 2),
				 any(s),
				 any_string(s) };

	sink_add(&s->dump.sink, &sample);
	sink_add(pmp_writer_sink(s->writer), &sample);
}

static void add_any_event(struct source *s)
{
	struct event_field fields[] = { { any_string(s), FIELD_TEXT, any_string(s) },
					{ any_string(s), FIELD_INT, (int64_t)~any(s) },
					{ any_string(s), FIELD_HEX, (int64_t)any(s) } };
	struct event event = { 1 + below(s, EVENT_LOCK_HOLD),
			       any(s),
			       any_string(s),
			       any_string(s),
			       any_place(s),
			       any_place(s),
			       (int64_t)(any(s) / 2),
			       any(s),
			       any(s),
			       (int64_t)~any(s),
			       fields,
			       below(s, 4) };

	sink_add_event(&s->dump.sink, &event);
	sink_add_event(pmp_writer_sink(s->writer), &event);
}

static void add_any_items(struct source *s, size_t count)
{
	while (count--) {
		if (!below(s, 4))
			s->dump.profile.origin =
				(struct origin){ any_string(s), any_string(s), UNIT_MICROSECONDS,
						 below(s, TIME_BOOT + 1), (int64_t)(any(s) / 2) };
		if (!below(s, 8))
			s->stacks[below(s, CHOICES)] = any_stack(s);
		(below(s, 3) ? add_any_sample : add_any_event)(s);
	}
}

static void source_init(struct source *s, uint64_t seed)
{
	*s = (struct source){ .state = seed << 32 };
	sample_dump_init(&s->dump);
	s->dump.profile.origin.unit = UNIT_MICROSECONDS;
	output_open_memory(&s->out);
	s->writer = pmp_writer_create(&s->dump.profile, &s->out);
	for (size_t i = 0; i < CHOICES; i++) {
		struct thread thread = { (int32_t)any(s), (int32_t)any(s), any_string(s),
					 any_string(s), any(s) };

		s->stacks[i] = any_stack(s);
		s->threads[i] = i ? profile_add_thread(&s->dump.profile, &thread) : 0;
	}
}

static void source_deinit(struct source *s)
{
	pmp_writer_destroy(s->writer);
	output_abandon(&s->out);
	sample_dump_deinit(&s->dump);
}

static void write_chunks(struct source *s, uint64_t seed, size_t items_each)
{
	source_init(s, seed);
	for (size_t i = 1; i <= CHUNKS; i++) {
		int64_t time_ns = (int64_t)any(s);

		add_any_items(s, items_each);
		/* Sooner, it could end the run. */
		if (i == CHUNKS) {
			sink_end_snapshot(&s->dump.sink, time_ns);
			sink_end_snapshot(pmp_writer_sink(s->writer), time_ns);
		}
		pmp_writer_sync(s->writer);
		s->file_ends[i] = s->out.buf.len;
		s->dump_ends[i] = s->dump.text.len;
	}
}

static struct slice file_part(const struct source *s, size_t from, size_t to)
{
	return (struct slice){ s->out.buf.data + s->file_ends[from],
			       s->file_ends[to] - s->file_ends[from] };
}

static struct slice dump_part(const struct source *s, size_t from, size_t to)
{
	return (struct slice){ s->dump.text.data + s->dump_ends[from],
			       s->dump_ends[to] - s->dump_ends[from] };
}

static size_t whole_chunks_in(const struct source *s, size_t len)
{
	size_t count = 0;

	while (count < CHUNKS && s->file_ends[count + 1] <= len)
		count++;
	return count;
}

static unsigned warnings;
static struct error last_error;

static void count_warning(const char *message)
{
	warnings++;
}

static const struct notices notices = { count_warning };

/* Returns what the reader did. */
static int expect_content(struct slice file, struct slice expected)
{
	CLEANUP(sample_dump_deinit) struct sample_dump dump;
	CLEANUP(input_deinit) struct input input;

	sample_dump_init(&dump);
	input_init_memory(&input, file);
	warnings = 0;

	int rc = pmp_read(&(struct import){ &dump.profile, &dump.sink, &notices }, &input, "x",
			  &last_error);

	assert_int_equal(dump.text.len, expected.len);
	assert_memory_equal(buf_text(&dump.text), expected.ptr, expected.len);
	return rc;
}

static void what_is_written_is_read(void **state)
{
	for (uint64_t seed = 0; seed < 50; seed++) {
		CLEANUP(source_deinit) struct source s;

		/* The first fills its chunks. */
		write_chunks(&s, seed, seed ? 20 : 6000);
		assert_int_equal(expect_content(buf_slice(&s.out.buf), buf_slice(&s.dump.text)), 0);
		assert_int_equal(warnings, 0);
	}
}

static void a_cut_at_any_byte_leaves_the_whole_chunks(void **state)
{
	CLEANUP(source_deinit) struct source s;

	write_chunks(&s, 1, 3);
	for (size_t len = 0; len <= s.out.buf.len; len++) {
		size_t whole = whole_chunks_in(&s, len);

		assert_int_equal(expect_content((struct slice){ s.out.buf.data, len },
						dump_part(&s, 0, whole)),
				 whole ? 0 : -ENODATA);
		assert_int_equal(warnings, len != s.file_ends[whole]);
	}
}

static void damage_to_any_byte_costs_only_the_rest_of_its_run(void **state)
{
	CLEANUP(source_deinit) struct source s, next;
	CLEANUP(buf_deinit) struct buf file = { 0 }, expected = { 0 };

	write_chunks(&s, 2, 2);
	write_chunks(&next, 3, 1);
	buf_add_slice(&file, buf_slice(&s.out.buf));
	buf_add_slice(&file, file_part(&next, 0, 1));
	for (size_t at = 0; at < s.out.buf.len; at++) {
		/* The frame's header has bits that a decoder ignores; all eight never are. */
		file.data[at] = (char)~file.data[at];
		buf_clear(&expected);
		buf_add_slice(&expected, dump_part(&s, 0, whole_chunks_in(&s, at)));
		buf_add_slice(&expected, dump_part(&next, 0, 1));
		assert_int_equal(expect_content(buf_slice(&file), buf_slice(&expected)), 0);
		assert_true(warnings > 0);
		file.data[at] = (char)~file.data[at];
	}
}

static void chunks_of_mostly_samples_are_independent(void **state)
{
	CLEANUP(source_deinit) struct source s;

	source_init(&s, 10);
	for (size_t i = 1; i <= CHUNKS; i++) {
		for (int64_t time_ns = 0; time_ns < 5000; time_ns++) {
			struct sample sample = { time_ns, 1, s.stacks[below(&s, CHOICES)] };

			sink_add(&s.dump.sink, &sample);
			sink_add(pmp_writer_sink(s.writer), &sample);
		}
		pmp_writer_sync(s.writer);
		s.file_ends[i] = s.out.buf.len;
		s.dump_ends[i] = s.dump.text.len;
		assert_int_equal(expect_content(file_part(&s, i - 1, i), dump_part(&s, i - 1, i)),
				 0);
	}
}

static void two_writers_may_interleave(void **state)
{
	CLEANUP(source_deinit) struct source one, other;
	CLEANUP(buf_deinit) struct buf file = { 0 }, expected = { 0 };

	write_chunks(&one, 4, 9);
	write_chunks(&other, 5, 9);
	for (size_t i = 0; i < CHUNKS; i++) {
		buf_add_slice(&file, file_part(&one, i, i + 1));
		buf_add_slice(&file, file_part(&other, i, i + 1));
		buf_add_slice(&expected, dump_part(&one, i, i + 1));
		buf_add_slice(&expected, dump_part(&other, i, i + 1));
	}
	assert_int_equal(expect_content(buf_slice(&file), buf_slice(&expected)), 0);
	assert_int_equal(warnings, 0);
}

/* While another writer has the file, the cut chunk stays, and the reader must step over it. */
static void append_after_every_cut(bool has_other_writer)
{
	CLEANUP(source_deinit) struct source s, next;
	CLEANUP(buf_deinit) struct buf file = { 0 }, expected = { 0 };
	AUTO_CLOSE int fd = memfd_create("samples", MFD_CLOEXEC);
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);
	struct output out, other;

	write_chunks(&s, 6, 1);
	write_chunks(&next, 7, 1);
	assert_int_equal(pmp_open_for_append(&other, has_other_writer ? path : "/dev/null", NULL,
					     &last_error),
			 0);
	for (size_t len = 0; len <= s.file_ends[2]; len++) {
		size_t whole = whole_chunks_in(&s, len);

		if (has_other_writer && len < CHUNK_HEADER_SIZE)
			continue;
		assert_int_equal(ftruncate(fd, 0), 0);
		assert_int_equal(pwrite(fd, s.out.buf.data, len, 0), len);
		assert_int_equal(pmp_open_for_append(&out, path, NULL, &last_error), 0);
		buf_add_slice(&out.buf, file_part(&next, 0, 1));
		assert_int_equal(close_appended(&out, &last_error), 0);
		assert_int_equal(buf_read_file(&file, AT_FDCWD, path, MIB), 0);
		buf_clear(&expected);
		buf_add_slice(&expected, dump_part(&s, 0, whole));
		buf_add_slice(&expected, dump_part(&next, 0, 1));
		assert_int_equal(expect_content(buf_slice(&file), buf_slice(&expected)), 0);
		assert_int_equal(warnings, has_other_writer && len != s.file_ends[whole]);
	}
	output_abandon(&other);
}

static void appending_after_a_cut_loses_nothing_whole(void **state)
{
	append_after_every_cut(false);
	append_after_every_cut(true);
}

static void version_1_stays_readable(void **state)
{
	CLEANUP(buf_deinit) struct buf file = { 0 }, expected = { 0 };

	assert_int_equal(buf_read_file(&file, AT_FDCWD, "tests/data/pmp/version1.pmp", MIB), 0);
	assert_int_equal(buf_read_file(&expected, AT_FDCWD, "tests/data/pmp/version1.dump", MIB),
			 0);
	assert_int_equal(expect_content(buf_slice(&file), buf_slice(&expected)), 0);
	assert_int_equal(warnings, 0);
}

static void expect_refusal(uint16_t version, struct slice records, const char *message)
{
	CLEANUP(buf_deinit) struct buf file = { 0 };

	chunk_add(&file, &(struct chunk){ version }, records);
	assert_true(expect_content(buf_slice(&file), slice_of("")) < 0);
	assert_contains(last_error.message, message);
}

#define BYTES(...) ((struct slice){ (char[]){ __VA_ARGS__ }, sizeof((char[]){ __VA_ARGS__ }) })

static void refusals_name_the_cause(void **state)
{
	expect_refusal(2, slice_of("new"), "version 2, which needs a newer stackpmp");
	expect_refusal(1, BYTES(RECORD_SAMPLE, 4, 0, 0, 1, 1), "type 7 is malformed");
	expect_refusal(1, BYTES(RECORD_STRING, 2, 'a'), "type 1 is malformed");
	expect_refusal(1, BYTES(RECORD_ORIGIN, 3, 0, 0, 1, RECORD_ORIGIN, 3, 0, 0, 2),
		       "microseconds");
}

static void a_recorded_sample_takes_a_few_bytes(void **state)
{
	CLEANUP(source_deinit) struct source s;
	const size_t count = 200000;
	int64_t time_ns = 1700000000 * NS_PER_S;

	source_init(&s, 8);
	for (size_t i = 0; i < count; i++) {
		time_ns += NS_PER_MS + (int64_t)below(&s, 20000);
		sink_add(pmp_writer_sink(s.writer),
			 &(struct sample){ time_ns, 1, s.stacks[below(&s, CHOICES)],
					   s.threads[below(&s, CHOICES)], STATE_RUNNING,
					   CAPTURE_PERF, .cpu_plus_one = 1 + below(&s, 2),
					   .duration_ns = 10 * NS_PER_MS });
	}
	pmp_writer_sync(s.writer);
	assert_in_range(s.out.buf.len, count, 6 * count);
}

static void flush_writes_about_once_a_second(void **state)
{
	CLEANUP(source_deinit) struct source s;
	int64_t start = monotonic_ns();

	source_init(&s, 9);
	add_any_sample(&s);
	sink_flush(pmp_writer_sink(s.writer));

	size_t first_len = s.out.buf.len;
	int64_t deadline = monotonic_ns() + NS_PER_S;

	assert_true(first_len > 0);
	add_any_sample(&s);
	for (bool is_due = false; s.out.buf.len == first_len; usleep(10000)) {
		assert_false(is_due);
		is_due = monotonic_ns() > deadline;
		sink_flush(pmp_writer_sink(s.writer));
	}
	assert_true(monotonic_ns() - start >= NS_PER_S);
	assert_int_equal(expect_content(buf_slice(&s.out.buf), buf_slice(&s.dump.text)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read),
		cmocka_unit_test(a_cut_at_any_byte_leaves_the_whole_chunks),
		cmocka_unit_test(damage_to_any_byte_costs_only_the_rest_of_its_run),
		cmocka_unit_test(chunks_of_mostly_samples_are_independent),
		cmocka_unit_test(two_writers_may_interleave),
		cmocka_unit_test(appending_after_a_cut_loses_nothing_whole),
		cmocka_unit_test(version_1_stays_readable),
		cmocka_unit_test(refusals_name_the_cause),
		cmocka_unit_test(a_recorded_sample_takes_a_few_bytes),
		cmocka_unit_test(flush_writes_about_once_a_second),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
