/*
 * The input is read as a file, and also as the records of a chunk, which gets it past the
 * checksums. What is read must survive being written and read again, and every text report.
 */
#include "samples/pmp/chunk.h"
#include "samples/pmp/reader.h"
#include "samples/pmp/writer.h"
#include "summarize/filter.h"
#include "summarize/report/report.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sample_dump.h"

static int read_into(struct slice file, struct profile *profile, struct sink *sink)
{
	CLEANUP(input_deinit) struct input input;
	struct error err;

	input_init_memory(&input, file);
	return pmp_read(&(struct import){ profile, sink }, &input, "input", &err);
}

static void check_copy(struct slice file, struct slice content)
{
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(sample_dump_deinit) struct sample_dump dump;
	CLEANUP(output_abandon) struct output copy;

	profile_init(&profile);
	sample_dump_init(&dump);
	output_open_memory(&copy);

	struct pmp_writer *writer = pmp_writer_create(&profile, &copy);

	read_into(file, &profile, pmp_writer_sink(writer));
	pmp_writer_destroy(writer);
	read_into(buf_slice(&copy.buf), &dump.profile, &dump.sink);
	FUZZ_CHECK(dump.text.len == content.len);
	FUZZ_CHECK(memcmp(buf_text(&dump.text), content.ptr, content.len) == 0);
}

static void check_report(struct slice file, uint64_t choice)
{
	static const char *const names[] = {
		"summary", "threads", "tree", "top", "folded", "json"
	};
	const struct report_format *format = report_format_named(names[choice % ARRAY_LEN(names)]);
	struct report_options options = { (choice >> 8) % (FRAMES_CLASSIC + 1), true };
	struct filter_options selection = {
		.group_by = (choice >> 16) % (GROUP_QUERY + 1),
		.times.to = { (choice >> 24) % 2 ? LIMIT_RELATIVE : LIMIT_NONE, 1000 }
	};
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(output_abandon) struct output out;
	CLEANUP(filter_deinit) struct filter filter;
	struct error err;

	profile_init(&profile);
	output_open_memory(&out);

	struct report *report = format->create(&profile, &options, &out);

	filter_init(&filter, &profile, &selection, report->sink);
	read_into(file, &profile, &filter.sink);
	FUZZ_CHECK(!report->finish || report->finish(report, &err) == 0);
	report->destroy(report);
}

static void check_file(struct slice file)
{
	CLEANUP(sample_dump_deinit) struct sample_dump dump;

	sample_dump_init(&dump);
	read_into(file, &dump.profile, &dump.sink);
	if (!dump.text.len)
		return;
	check_copy(file, buf_slice(&dump.text));
	check_report(file, hash_bytes(file.ptr, file.len));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buf_deinit) struct buf file = { 0 };

	check_file(fuzz_bytes(data, size));
	chunk_add(&file, &(struct chunk){ PMP_VERSION }, fuzz_bytes(data, size));
	check_file(buf_slice(&file));
	return 0;
}
