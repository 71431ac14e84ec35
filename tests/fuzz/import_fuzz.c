/* Whatever a file may hold: decompression, detection, the line reader and every format. */
#include "samples/import/import.h"
#include "samples/label.h"
#include "tests/fuzz/fuzz.h"

struct checker {
	struct sink sink;
	struct profile profile;
	struct labeler labeler;
	size_t count;
};

static void check_sample(struct sink *sink, const struct sample *sample)
{
	struct checker *c = CONTAINER_OF(sink, struct checker, sink);

	FUZZ_CHECK(sample->stack < interner_count(&c->profile.stacks));
	FUZZ_CHECK(sample->thread < interner_count(&c->profile.threads));
	stack_labels(&c->labeler, sample->stack);
	c->count++;
}

static void check_event(struct sink *sink, const struct event *event)
{
	struct checker *c = CONTAINER_OF(sink, struct checker, sink);

	FUZZ_CHECK(event->name < interner_count(&c->profile.strings));
	FUZZ_CHECK(event->at.thread < interner_count(&c->profile.threads));
	c->count++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct checker c = { .sink = { .add = check_sample, .add_event = check_event } };
	struct import import = { &c.profile, &c.sink };
	CLEANUP(input_deinit) struct input input;
	struct error err = { "" };

	profile_init(&c.profile);
	c.labeler = (struct labeler){ &c.profile, size % (FRAMES_CLASSIC + 1) };
	input_init_memory(&input, fuzz_bytes(data, size));
	input.decoded_limit = MIB;

	int rc = import_input(&import, &input, "input", &err);

	FUZZ_CHECK(rc < 0 ? err.message[0] != '\0' : c.count > 0);
	labeler_deinit(&c.labeler);
	profile_deinit(&c.profile);
	return 0;
}
