/* `-f folded`: FlameGraph's input. Frames from the outermost on, a blank, and the weight. */
#include <inttypes.h>

#include "summarize/report/tally_report.h"

/* The format has no escapes; FlameGraph's own scripts also turn its separator into a colon. */
static void add_label(struct buf *text, struct slice label)
{
	size_t start = text->len;

	buf_add_printable(text, label);
	for (size_t i = start; i < text->len; i++)
		if (text->data[i] == ';')
			text->data[i] = ':';
}

static void write_folded(struct tally *tally, struct output *out)
{
	AUTO_FREE uint32_t *order = tally_sorted_indexes(tally, TALLY_BY_LABELS);

	for (size_t i = 0; i < tally->rows.len; i++) {
		const struct tally_row *row = &tally->rows.items[order[i]];

		for (size_t depth = row->labels.len; depth-- > 0;) {
			add_label(&out->buf,
				  profile_string(tally->labeler.profile, row->labels.items[depth]));
			if (depth)
				buf_add_char(&out->buf, ';');
			output_drain(out);
		}
		buf_format(&out->buf, " %" PRIu64 "\n", row->weight);
	}
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	return tally_report_create(profile, options, out, write_folded);
}

const struct report_format folded_format = {
	.name = "folded",
	.file_ending = ".folded",
	.default_style = FRAMES_FUNCTION,
	.create = create,
};
