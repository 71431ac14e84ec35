/* A rule file, applied to a stack that is made of the file's own words. */
#include "summarize/rules/rules.h"
#include "tests/fuzz/fuzz.h"

#define MAX_FRAMES 40

static stack_id stack_of_last_line(struct profile *profile, struct slice text)
{
	const char *line_end = memrchr(text.ptr, '\n', text.len);
	frame_id frames[MAX_FRAMES];
	struct stack stack = { frames };

	if (line_end)
		text = slice_between(line_end + 1, slice_end(text));
	for (struct slice word; stack.depth < MAX_FRAMES && (word = slice_take_word(&text)).len;) {
		struct frame frame = { .name = profile_add_string(profile, word) };

		if (slice_is(word, "k") || slice_is(word, "s"))
			frame.flags = *word.ptr == 'k' ? FRAME_KERNEL : FRAME_SYNTHETIC;
		if (!slice_is(word, "<"))
			frames[stack.depth++] = profile_add_frame(profile, &frame);
	}
	return profile_add_stack(profile, &stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice text = fuzz_bytes(data, size);
	struct error err = { "" };
	struct profile profile;

	profile_init(&profile);

	struct rules *rules = rules_create(&profile);

	if (rules_add_text(rules, "input", text, &err) < 0)
		FUZZ_CHECK(slice_starts_with(slice_of(err.message), "input:"));

	stack_id stack = stack_of_last_line(&profile, slice_trim(text));
	struct judgement verdict = rules_judge(rules, stack);

	FUZZ_CHECK(verdict.first <= verdict.end);
	FUZZ_CHECK(verdict.end <= profile_stack(&profile, stack).depth);
	FUZZ_CHECK(verdict.waits || verdict.idleness == NOT_IDLE);
	rules_advice(rules, stack);
	rules_destroy(rules);
	profile_deinit(&profile);
	return 0;
}
