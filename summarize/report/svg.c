/* `-f svg`. It has no script, so that ticket systems accept it; a <title> is each frame's tip. */
#include "summarize/report/svg.h"

#include "summarize/report/report.h"
#include "summarize/tally.h"

#define WIDTH 1200
#define MARGIN 10
#define HEADER_HEIGHT 52
#define ROW_HEIGHT 17
#define GLYPH_WIDTH 7.3 /* of a monospace font at 12px */
#define MIN_BOX_WIDTH 0.2
#define MAX_ROWS 1000

struct box {
	size_t first, end; /* its stacks */
	size_t depth;	   /* 0 is "all" */
	double x;
	struct svg_amounts amounts;
};

struct drawing {
	const struct svg_graph *graph;
	struct buf *out;
	VEC(struct box) boxes; /* by depth */
	double scale;
	size_t rows;
};

static string_id label_at(const struct svg_stack *stack, size_t depth)
{
	return stack->labels.items[stack->labels.len - depth];
}

static int compare_stacks(const void *a, const void *b, void *profile)
{
	const struct svg_stack *one = a, *other = b;

	for (size_t depth = 1; depth <= MIN(one->labels.len, other->labels.len); depth++) {
		string_id left = label_at(one, depth), right = label_at(other, depth);

		if (left != right) {
			int order =
				strcmp(profile_text(profile, left), profile_text(profile, right));

			return order ? order : COMPARE(left, right);
		}
	}
	return COMPARE(other->labels.len, one->labels.len);
}

static void add_amounts(struct svg_amounts *sum, const struct svg_amounts *more)
{
	sum->width += more->width;
	sum->runnable += more->runnable;
	sum->blocked += more->blocked;
	sum->before += more->before;
	sum->after += more->after;
}

static void add_children(struct drawing *d, struct box parent)
{
	const struct svg_stack *stacks = d->graph->stacks;
	struct box box = {
		.first = parent.first, .end = parent.first, .depth = parent.depth + 1, .x = parent.x
	};

	while (box.first < parent.end && stacks[box.first].labels.len >= box.depth) {
		string_id label = label_at(&stacks[box.first], box.depth);

		while (box.end < parent.end && stacks[box.end].labels.len >= box.depth &&
		       label_at(&stacks[box.end], box.depth) == label)
			add_amounts(&box.amounts, &stacks[box.end++].amounts);

		double width = box.amounts.width * d->scale;

		if (width >= MIN_BOX_WIDTH)
			VEC_PUSH(&d->boxes, box);
		box = (struct box){
			.first = box.end, .end = box.end, .depth = box.depth, .x = box.x + width
		};
	}
}

static void lay_out(struct drawing *d)
{
	const struct svg_graph *graph = d->graph;
	struct box all = { .first = 0, .end = graph->stack_count, .depth = 0, .x = MARGIN };

	if (graph->stack_count)
		qsort_r(graph->stacks, graph->stack_count, sizeof(*graph->stacks), compare_stacks,
			(void *)graph->profile);
	for (size_t i = 0; i < graph->stack_count; i++)
		add_amounts(&all.amounts, &graph->stacks[i].amounts);
	d->scale = all.amounts.width > 0 ? (WIDTH - 2 * MARGIN) / all.amounts.width : 0;
	VEC_PUSH(&d->boxes, all);
	for (size_t i = 0; i < d->boxes.len; i++) {
		d->rows = d->boxes.items[i].depth + 1;
		if (d->rows < MAX_ROWS)
			add_children(d, d->boxes.items[i]);
	}
}

/* Users' text as XML, cut to `limit` columns. */
static void add_text(struct buf *out, struct slice text, size_t limit)
{
	CLEANUP(buf_deinit) struct buf printable = { 0 };
	size_t columns = 0, cut = out->len;

	buf_add_printable(&printable, text);
	for (struct slice rest = buf_slice(&printable); rest.len;) {
		struct slice one = { rest.ptr, utf8_char_len(rest) };

		if (columns < limit)
			cut = out->len;
		columns += one.len > 2 ? 2 : 1;
		if (columns > limit) {
			buf_truncate(out, cut);
			buf_add_text(out, "…");
			return;
		}
		if (strchr("<>&\"'", *one.ptr))
			buf_format(out, "&#%d;", *one.ptr);
		else if (slice_is(one, "\xef\xbf\xbe") || slice_is(one, "\xef\xbf\xbf"))
			buf_add_text(out, "\xef\xbf\xbd"); /* XML has no way to write those two */
		else
			buf_add_slice(out, one);
		rest = slice_between(slice_end(one), slice_end(rest));
	}
}

static void add_rect(struct buf *out, double x, size_t y, double width, const int rgb[3])
{
	buf_format(
		out,
		"<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" fill=\"#%02x%02x%02x\"/>",
		x, y, width, ROW_HEIGHT - 1, rgb[0], rgb[1], rgb[2]);
}

static void add_change_rect(struct buf *out, const struct box *box, size_t y, double width)
{
	double before = box->amounts.before, after = box->amounts.after;
	double change = before + after > 0 ? (after - before) / MAX(before, after) : 0;
	int grew[] = { 228 + 16 * change, 228 - 112 * change, 228 - 128 * change };
	int shrank[] = { 228 + 128 * change, 228 + 66 * change, 228 - 12 * change };

	add_rect(out, box->x, y, width, change > 0 ? grew : shrank);
}

static void add_state_rects(struct buf *out, const struct box *box, size_t y, double width,
			    struct slice name)
{
	const struct svg_amounts *amounts = &box->amounts;
	int shade = hash_bytes(name.ptr, name.len) % 36;
	const struct {
		double amount;
		int rgb[3];
	} parts[] = {
		{ amounts->width - amounts->runnable - amounts->blocked,
		  { 248, 148 + shade, 100 + shade / 2 } },
		{ amounts->runnable, { 232, 206 + shade / 3, 104 + shade } },
		{ amounts->blocked, { 134 + shade, 182 + shade / 2, 232 } },
	};
	double x = box->x, scale = width / MAX(amounts->width, 1);

	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		if (parts[i].amount > 0)
			add_rect(out, x, y, parts[i].amount * scale, parts[i].rgb);
		x += parts[i].amount * scale;
	}
}

static void add_tip(const struct drawing *d, const struct svg_amounts *amounts, struct slice name)
{
	bool is_time = d->graph->profile->origin.unit == UNIT_MICROSECONDS;

	buf_add_text(d->out, "<title>");
	add_text(d->out, name, SIZE_MAX);
	if (d->graph->is_comparison)
		buf_format(d->out, " (%.2f%% before, %.2f%% after", 100 * amounts->before,
			   100 * amounts->after);
	else
		buf_format(d->out, " (%.0f %s, %.2f%%", amounts->width,
			   is_time		 ? "us"
			   : amounts->width == 1 ? "sample"
						 : "samples",
			   100 * amounts->width * d->scale / (WIDTH - 2 * MARGIN));
	if (amounts->runnable)
		buf_format(d->out, "; %.0f waiting for a CPU", amounts->runnable);
	if (amounts->blocked)
		buf_format(d->out, "; %.0f blocked", amounts->blocked);
	buf_add_text(d->out, ")</title>");
}

static void add_box(const struct drawing *d, const struct box *box)
{
	const struct svg_graph *graph = d->graph;
	struct slice name = slice_of("all");
	double whole_width = box->amounts.width * d->scale;
	double width = whole_width > 2 ? whole_width - 0.5 : whole_width;
	size_t y = HEADER_HEIGHT + (d->rows - 1 - box->depth) * ROW_HEIGHT;

	if (box->depth)
		name = profile_string(graph->profile,
				      label_at(&graph->stacks[box->first], box->depth));
	buf_add_text(d->out, "<g>");
	add_tip(d, &box->amounts, name);
	if (graph->is_comparison)
		add_change_rect(d->out, box, y, width);
	else
		add_state_rects(d->out, box, y, width, name);
	if (width > 4 * GLYPH_WIDTH) {
		buf_format(d->out, "<text x=\"%.1f\" y=\"%zu\">", box->x + 3, y + ROW_HEIGHT - 5);
		add_text(d->out, name, (width - 5) / GLYPH_WIDTH);
		buf_add_text(d->out, "</text>");
	}
	buf_add_text(d->out, "</g>\n");
}

static void add_header(const struct drawing *d)
{
	size_t height = HEADER_HEIGHT + d->rows * ROW_HEIGHT + MARGIN;
	const char *key = "";

	if (d->graph->is_comparison)
		key = "Red grew, blue shrank. The width is the mean of both shares. ";
	else if (d->boxes.items[0].amounts.runnable || d->boxes.items[0].amounts.blocked)
		key = "Orange ran, yellow waited for a CPU, blue was blocked. ";
	buf_format(d->out,
		   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		   "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"12\">\n"
		   "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		   "<text x=\"%d\" y=\"22\" font-size=\"16\" font-weight=\"bold\">",
		   WIDTH, height, WIDTH, height, MARGIN);
	add_text(d->out, slice_of(d->graph->title), 120);
	buf_format(d->out,
		   "</text>\n<text x=\"%d\" y=\"40\" fill=\"#555\">%sCallers are below.%s</text>\n",
		   MARGIN, key, d->rows == MAX_ROWS ? " The deepest frames are left out." : "");
}

void svg_write(const struct svg_graph *graph, struct output *out)
{
	struct drawing d = { .graph = graph, .out = &out->buf };

	lay_out(&d);
	add_header(&d);
	VEC_FOR_EACH (box, &d.boxes) {
		add_box(&d, box);
		output_drain(out);
	}
	buf_add_text(&out->buf, "</svg>\n");
	VEC_FREE(&d.boxes);
}

struct svg {
	struct report report;
	struct sink sink;
	struct output *out;
	struct tally tally;
	VEC(struct svg_stack) stacks; /* by row of the tally */
};

static void add(struct sink *sink, const struct sample *sample)
{
	struct svg *svg = CONTAINER_OF(sink, struct svg, sink);
	uint32_t row = tally_add(&svg->tally, sample);
	struct svg_stack *stack = VEC_SLOT(&svg->stacks, row);

	stack->labels = svg->tally.rows.items[row].labels;
	stack->amounts.width += sample->weight;
	if (sample->state == STATE_RUNNABLE)
		stack->amounts.runnable += sample->weight;
	else if (sample->state != STATE_RUNNING && sample->state != STATE_UNKNOWN)
		stack->amounts.blocked += sample->weight;
}

static int finish(struct report *report, struct error *err)
{
	struct svg *svg = CONTAINER_OF(report, struct svg, report);
	const struct profile *profile = svg->tally.labeler.profile;
	const struct origin *origin = &profile->origin;
	AUTO_FREE char *title = must_format(
		"%s%s%s", origin->command ? profile_text(profile, origin->command) : "Flame graph",
		origin->host ? " on " : "", profile_text(profile, origin->host));

	svg_write(&(struct svg_graph){ .profile = profile,
				       .title = title,
				       .is_comparison = false,
				       .stacks = svg->stacks.items,
				       .stack_count = svg->stacks.len },
		  svg->out);
	return 0;
}

static void destroy(struct report *report)
{
	struct svg *svg = CONTAINER_OF(report, struct svg, report);

	tally_deinit(&svg->tally);
	VEC_FREE(&svg->stacks);
	free(svg);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct svg *svg = must_alloc(1, sizeof(*svg));

	*svg = (struct svg){ .report = { .sink = &svg->sink, .finish = finish, .destroy = destroy },
			     .sink = { .add = add },
			     .out = out };
	tally_init(&svg->tally, profile, options->style, false);
	return &svg->report;
}

const struct report_format svg_format = {
	.name = "svg",
	.file_ending = ".svg",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.media_type = "image/svg+xml",
	.create = create,
	.create_comparison = diff_create_svg,
};
