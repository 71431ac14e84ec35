/* What `perf script` prints. */
#include "base/scan.h"
#include "samples/import/format.h"
#include "samples/import/frame_text.h"

/* A thread's name has at most 15 bytes. */
#define MAX_NAME_WORDS 8

/* COMM [PID/]TID [[CPU]] [TIME:] [PERIOD] [EVENT:] [REST], with a time or an event. */
struct header {
	struct slice name, event, rest;
	int32_t pid, tid;
	uint32_t cpu_plus_one;
	int64_t time_ns;
	bool has_time;
};

struct perf_reader {
	struct reader *reader;
	struct sample sample; /* its weight is 0 between samples, and for another event's */
	bool is_open, has_header, has_own_frame;
	size_t header_indent;
	draft_id own_frame; /* on the header's line, where there is no call chain */

	struct buf event;
	bool has_other_events;
};

static int32_t take_task_id(struct slice *word)
{
	return slice_take(word, "-1") ? 0 : take_id(word);
}

static bool parse_ids(struct slice word, struct header *header)
{
	if (!is_digit(first_char(word)) && first_char(word) != '-')
		return false;
	header->tid = take_task_id(&word);
	if (slice_take(&word, "/")) {
		header->pid = header->tid;
		header->tid = take_task_id(&word);
	}
	return !word.len;
}

static bool parse_after_name(struct slice text, struct header *header)
{
	struct slice word = slice_take_word(&text);
	uint64_t number;

	if (!parse_ids(word, header))
		return false;
	word = slice_take_word(&text);
	if (slice_take(&word, "[")) {
		if (!slice_take_decimal(&word, &number) || !slice_is(word, "]"))
			return false;
		header->cpu_plus_one = number + 1;
		word = slice_take_word(&text);
	}
	header->has_time =
		last_char(word) == ':' &&
		parse_seconds((struct slice){ word.ptr, word.len - 1 }, &header->time_ns);
	if (header->has_time) {
		header->rest = text;
		word = slice_take_word(&text);
	}
	if (slice_take_decimal(&(struct slice){ word.ptr, word.len }, &number) &&
	    last_char(word) != ':')
		word = slice_take_word(&text);
	if (drop_suffix(&word, ":") && is_letter(first_char(word))) {
		header->event = word;
		header->rest = text;
	}
	return header->has_time || header->event.len;
}

static bool parse_header(struct slice line, struct header *header)
{
	struct slice rest = line;

	for (int words = 0; words <= MAX_NAME_WORDS && rest.len; words++) {
		*header = (struct header){ slice_between(line.ptr, rest.ptr), slice_of(""),
					   slice_of("") };
		/* Without a name it could be a frame: "401010 Builtin: x". */
		if (parse_after_name(slice_trim(rest), header) &&
		    (words || header->has_time || !header->rest.len)) {
			header->rest = slice_trim(header->rest);
			return true;
		}
		slice_take_word(&rest);
	}
	return false;
}

static bool take_frame_address(struct slice *text)
{
	uint64_t addr;

	return !slice_starts_with(*text, "0x") && slice_take_hex(text, &addr) && take_blanks(text);
}

/*
 * Prose can begin with a word like "add", so there must be a module too. A prefix can begin with a
 * number, so no second address may follow.
 */
static bool is_sure_frame(struct slice line)
{
	struct slice module = drop_module(&line);

	return (first_char(module) == '/' || first_char(module) == '[' ||
		slice_is(module, "inlined")) &&
	       take_frame_address(&line) && !has_char(line, '\t') && !find_text(line, " 0x") &&
	       !take_frame_address(&line);
}

static void end_sample(struct perf_reader *perf)
{
	struct stack_builder *builder = &perf->reader->builder;

	if (!perf->is_open)
		return;
	if (perf->has_own_frame && !stack_builder_depth(builder))
		stack_builder_push(builder, perf->own_frame);
	reader_add_stack(perf->reader, perf->sample, STACK_COMPLETE);
	perf->is_open = perf->has_header = perf->has_own_frame = false;
}

static bool is_first_event(struct perf_reader *perf, struct slice event)
{
	if (!perf->event.len)
		buf_add_slice(&perf->event, event);
	if (!event.len || slice_is(event, buf_text(&perf->event)))
		return true;
	if (!perf->has_other_events) {
		CLEANUP(buf_deinit) struct buf name = { 0 };

		buf_add_printable(&name, buf_slice(&perf->event));
		notice_warn(perf->reader->import->notices,
			    "%s: it holds several events; only the first, %s, is counted",
			    perf->reader->name, buf_text(&name));
	}
	perf->has_other_events = true;
	return false;
}

static void begin_sample(struct perf_reader *perf, const struct header *header)
{
	struct reader *r = perf->reader;
	struct profile *p = r->import->profile;
	struct thread thread = { header->pid, header->tid, profile_add_string(p, header->name) };
	struct slice rest = header->rest;

	end_sample(perf);
	if (header->has_time)
		r->origin.time_base = TIME_BOOT;
	perf->sample = (struct sample){ .weight = is_first_event(perf, header->event),
					.time_ns = header->time_ns,
					.thread = profile_add_thread(p, &thread),
					.cpu_plus_one = header->cpu_plus_one };
	perf->is_open = perf->has_header = true;
	/* Without call chains perf aligns the names to the right. */
	perf->header_indent = r->lines.indent;
	perf->has_own_frame = take_frame_address(&rest);
	if (perf->has_own_frame)
		perf->own_frame = reader_draft(r, header->rest, parse_profiler_frame);
}

static void add_frame(struct perf_reader *perf, draft_id draft)
{
	if (!perf->is_open)
		perf->sample = (struct sample){ .weight = 1 };
	perf->is_open = true;
	stack_builder_push(&perf->reader->builder, draft);
}

/* With -F +srcline a frame is followed by "FILE:LINE", or by "MODULE[ADDRESS]". */
static bool read_source_line(struct reader *r, struct slice line)
{
	struct source_text source;

	drop_suffix(&line, " (inlined)");
	if (!parse_source(line, &source))
		return last_char(line) == ']' || slice_is(line, ":0");
	if (stack_builder_depth(&r->builder)) {
		struct frame frame = stack_builder_pop(&r->builder);

		frame_set_source(r->import->profile, &frame, &source);
		stack_builder_push(&r->builder, stack_builder_draft(&r->builder, &frame));
	}
	return true;
}

static void read_new_line(struct perf_reader *perf, struct slice line)
{
	struct reader *r = perf->reader;
	bool is_indented = r->lines.indent > perf->header_indent;
	struct slice rest = line;
	struct header header;

	if (find_text(line, " PERF_RECORD_")) { /* of --show-task-events and its kin */
		end_sample(perf);
	} else if (parse_header(line, &header)) {
		begin_sample(perf, &header);
	} else if (is_sure_frame(line) || (is_indented && take_frame_address(&rest))) {
		add_frame(perf, reader_draft(r, line, parse_profiler_frame));
	} else if (!is_indented && perf->has_header && last_char(line) == ')') {
		/* The end of a frame that was wrapped. */
		reader_count_unreadable(r, r->lines.number, line);
	} else if (!is_indented || !perf->is_open) {
		end_sample(perf);
		reader_skip_line(r, line);
	} else if (!read_source_line(r, line)) {
		reader_count_unreadable(r, r->lines.number, line);
		reader_push_unknown(r);
	}
}

static int read_perf(struct reader *r, struct error *err)
{
	struct perf_reader perf = { .reader = r };
	struct slice line;

	while (reader_next_line(r, &line)) {
		draft_id known = stack_builder_recall(&r->builder, line);

		if (known != NOT_INTERNED)
			add_frame(&perf, known);
		else if (line.len)
			read_new_line(&perf, line);
		else if (!perf.has_header) /* where there are headers, a blank line may be damage */
			end_sample(&perf);
	}
	end_sample(&perf);
	buf_deinit(&perf.event);
	return 0;
}

static bool recognizes_perf(struct slice line)
{
	struct header header;

	if (last_char(line) != ')')
		return false;
	/* A tab begins the frames of a call chain, so what precedes one is a prefix. */
	if (!has_char(line, '\t') && parse_header(line, &header))
		line = header.rest;
	return is_sure_frame(line);
}

static enum likeness resembles_perf(struct slice line)
{
	struct header header;

	return parse_header(line, &header) && header.has_time && header.event.len ? LIKELY : UNLIKE;
}

const struct format perf_script_format = {
	.name = "perf script",
	.recognizes = recognizes_perf,
	.resembles = resembles_perf,
	.read = read_perf,
};
