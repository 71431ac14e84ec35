/* bpftrace's maps that have stacks in their keys: "@name[", frames, and "]: COUNT". */
#include "base/scan.h"
#include "samples/import/format.h"
#include "samples/import/frame_text.h"

enum place { OUTSIDE, IN_KEY, IN_HISTOGRAM };

struct bpftrace_reader {
	struct reader *reader;
	enum place place;
	struct sample sample;
	uint64_t first_line;
	struct buf map, first_map;
	bool has_first_map, has_other_maps;
};

/* Takes "@name[". */
static bool take_map(struct slice *line, struct slice *name)
{
	size_t len = 1;

	if (first_char(*line) != '@')
		return false;
	while (len < line->len &&
	       (is_letter(line->ptr[len]) || is_digit(line->ptr[len]) || line->ptr[len] == '_'))
		len++;
	if (first_char(after(*line, len)) != '[')
		return false;
	*name = (struct slice){ line->ptr, len };
	*line = after(*line, len + 1);
	return true;
}

/* Different maps count different things. */
static bool is_first_map(struct bpftrace_reader *b)
{
	if (!b->has_first_map)
		buf_add_slice(&b->first_map, buf_slice(&b->map));
	b->has_first_map = true;
	if (slice_is(buf_slice(&b->map), buf_text(&b->first_map)))
		return true;
	if (!b->has_other_maps)
		notice_warn(b->reader->import->notices,
			    "%s: it holds several maps of stacks; only the first, %s, is counted",
			    b->reader->name, buf_text(&b->first_map));
	b->has_other_maps = true;
	return false;
}

static void end_entry(struct bpftrace_reader *b)
{
	if (b->place == IN_KEY)
		reader_count_unreadable(b->reader, b->first_line,
					slice_of("a stack without a count"));
	if (b->place == IN_HISTOGRAM && is_first_map(b))
		reader_add_stack(b->reader, b->sample, STACK_COMPLETE);
	stack_builder_discard(&b->reader->builder);
	b->place = OUTSIDE;
}

/* Of the keys beside the stacks, one that is no number is nearly always the thread's name. */
static void read_other_keys(struct bpftrace_reader *b, struct slice keys)
{
	struct profile *p = b->reader->import->profile;

	while (keys.len) {
		struct slice key = slice_trim(slice_take_until(&keys, ','));
		struct slice rest = key;

		take_digits(&rest);
		if (rest.len)
			b->sample.thread = profile_add_thread(
				p, &(struct thread){ .name = profile_add_string(p, key) });
	}
}

/* Reads "KEYS]: VALUE". Without a value a histogram follows; stats() gives "count N, ...". */
static bool read_closing(struct bpftrace_reader *b, struct slice line)
{
	const char *close = find_last_text(line, "]:");

	if (!close)
		return false;

	struct slice value = slice_trim(cut_at(&line, close, "]:"));
	bool is_histogram = !value.len;

	read_other_keys(b, line);
	if (!slice_take(&value, "count "))
		slice_take(&value, "{ .count = ");
	if (is_histogram ||
	    (slice_take_decimal(&value, &b->sample.weight) && b->sample.weight < MAX_WEIGHT))
		b->place = IN_HISTOGRAM;
	if (!is_histogram)
		end_entry(b);
	return true;
}

/* "[4, 8)   12 |@@@    |" */
static bool read_histogram_row(struct bpftrace_reader *b, struct slice line)
{
	struct slice row = without_trailing_blanks(slice_take_until(&line, '|'));
	uint64_t count;

	if (last_char(line) != '|' || !drop_decimal(&row, &count) ||
	    count >= MAX_WEIGHT - b->sample.weight)
		return false;
	b->sample.weight += count;
	return true;
}

/* An empty stack leaves an empty key. */
static bool has_empty_key(struct slice rest)
{
	return first_char(rest) == ',' || first_char(rest) == ']' || find_text(rest, ", ]:") ||
	       find_text(rest, ", ,");
}

static void begin_entry(struct bpftrace_reader *b, struct slice map, struct slice rest)
{
	end_entry(b);
	if (find_text(rest, "]:") && !has_empty_key(rest))
		return;
	buf_clear(&b->map);
	buf_add_slice(&b->map, map);
	b->place = IN_KEY;
	b->first_line = b->reader->lines.number;
	b->sample = (struct sample){ 0 };
	if (!read_closing(b, rest))
		read_other_keys(b, rest);
}

static void read_key_line(struct bpftrace_reader *b, struct slice line)
{
	struct reader *r = b->reader;

	if (first_char(line) != ',' && first_char(line) != ']')
		stack_builder_push(&r->builder, reader_draft(r, line, parse_profiler_frame));
	else if (!read_closing(b, line))
		read_other_keys(b, line);
}

static int read_bpftrace(struct reader *r, struct error *err)
{
	struct bpftrace_reader b = { .reader = r };
	struct slice line, map;

	while (reader_next_line(r, &line)) {
		if (!line.len)
			continue;
		if (take_map(&line, &map)) {
			begin_entry(&b, map, line);
		} else if (b.place == IN_KEY) {
			read_key_line(&b, line);
		} else if (b.place == OUTSIDE || !read_histogram_row(&b, line)) {
			end_entry(&b);
			reader_skip_line(r, line);
		}
	}
	end_entry(&b);
	buf_deinit(&b.map);
	buf_deinit(&b.first_map);
	return 0;
}

static bool recognizes_bpftrace(struct slice line)
{
	struct slice map;

	return take_map(&line, &map) && (!line.len || last_char(line) == ',');
}

const struct format bpftrace_format = {
	.name = "bpftrace's maps",
	.recognizes = recognizes_bpftrace,
	.read = read_bpftrace,
};
