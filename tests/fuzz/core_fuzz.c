/* A core file's headers, notes and memory, through the walker. */
#include "capture/core/core.h"
#include "capture/waits/waits.h"
#include "tests/fuzz/fuzz.h"

static void count_sample(struct sink *sink, const struct sample *sample)
{
	FUZZ_CHECK(sample->weight == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The paths in an input lead nowhere but to the files that tests/fuzz/fuzz.mk put there. */
	struct core_options options = { .sysroot = "build/fuzz/core-files" };
	struct unwinder_options unwinder_options = { .symbols.no_lines = true };
	struct sink sink = { .add = count_sample };
	struct error err = { "" };
	struct profile profile;
	struct core core;

	profile_init(&profile);

	struct unwinder *unwinder = unwinder_create(&profile, &unwinder_options);
	struct inspector *inspectors = waits_inspector_create(WAITS_ALL);

	if (core_open(&core, fuzz_bytes(data, size), &options, &profile, unwinder, &err) == 0)
		core_emit(&core, inspectors, &sink);
	else
		FUZZ_CHECK(err.message[0]);
	inspectors_destroy(inspectors);
	core_close(&core);
	unwinder_destroy(unwinder);
	profile_deinit(&profile);
	return 0;
}
