#include "summarize/why/verdict_screen.h"

#include "summarize/why/findings.h"

void add_paragraphs(struct screen *screen, const struct buf *lines)
{
	for (struct slice rest = buf_slice(lines); rest.len;) {
		struct slice line = slice_take_until(&rest, '\n');

		if (slice_starts_with(line, CURE_PREFIX)) {
			buf_format(&screen->text, "%.*s\n", SLICE_ARGS(line));
			screen->lines++;
		} else {
			screen_add_paragraph(screen, 0, "", line);
		}
	}
}

void add_stall_with_advice(const struct chain_screen *chains, const struct diagnosis *diagnosis,
			   size_t index)
{
	const struct buf *advice = &diagnosis->advice.items[index];

	chain_screen_add_stall(chains, diagnosis->stalls.list.items[index]);
	if (advice->len)
		screen_end_line(chains->screen, "");
	add_paragraphs(chains->screen, advice);
}
