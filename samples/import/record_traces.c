/* Backtraces that are one line of structured text: MongoDB's log, and gdb's machine interface. */
#include <jansson.h>

#include "base/scan.h"
#include "samples/import/dialects.h"
#include "samples/import/frame_text.h"
#include "samples/import/pasted/repair.h"

static struct slice json_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return slice_of(text ? text : "");
}

bool mongodb_recognizes(struct slice line)
{
	return is_backtrace_record(line);
}

/* A crash has "bt", and a dump of all threads has a "record" for each. */
bool mongodb_read_line(struct backtraces *b, struct slice line)
{
	if (!mongodb_recognizes(line))
		return false;

	json_t *record = json_loadb(line.ptr, line.len, 0, NULL);
	json_t *attributes = json_object_get(record, "attr"),
	       *thread = json_object_get(attributes, "record");
	json_t *frames =
		json_object_get(thread ? thread : json_object_get(attributes, "bt"), "backtrace");

	if (!json_array_size(frames))
		reader_count_unreadable(b->reader, b->reader->lines.number, line);
	else
		backtrace_begin_thread(
			b, (int32_t)json_integer_value(json_object_get(thread, "tid")),
			thread ? json_text(thread, "name") : json_text(record, "ctx"), DIALECT_ANY);
	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *entry = json_array_get(frames, i);
		struct slice addr = json_text(entry, "a"), name = json_text(entry, "C");
		struct frame frame = { 0 };

		slice_take_hex(&addr, &frame.addr);
		frame_set_symbol(b->profile, &frame, name.len ? name : json_text(entry, "s"));
		backtrace_add_frame(b, i, stack_builder_draft(b->builder, &frame), DIALECT_ANY);
	}
	backtrace_end(b);
	json_decref(record);
	return true;
}

/* Takes a string of C, after its opening quote. */
static void take_c_string(struct slice *text, struct buf *out)
{
	while (text->len && !slice_take(text, "\"")) {
		bool is_escape = text->len > 1 && slice_take(text, "\\");
		char c = text->ptr[0];
		size_t len = 1;

		if (is_escape && c >= '0' && c <= '3' && text->len >= 3) {
			c = (char)((c & 3) << 6 | (text->ptr[1] & 7) << 3 | (text->ptr[2] & 7));
			len = 3;
		} else if (is_escape && (c == 'n' || c == 't' || c == 'r')) {
			c = c == 't' ? '\t' : '\n';
		}
		buf_add_char(out, c);
		*text = after(*text, len);
	}
}

static void add_result_field(struct slice frame, const char *key, const char *before,
			     struct buf *out)
{
	if (!take_through(&frame, key))
		return;
	buf_add_text(out, before);
	take_c_string(&frame, out);
}

/* The answer to -stack-list-frames. */
static void add_listed_frames(struct slice list, struct buf *out)
{
	for (take_through(&list, "frame={"); list.len;) {
		const char *next = find_text(list, ",frame={");
		struct slice frame = list;

		list = next ? cut_at(&frame, next, ",frame={") : slice_of("");
		add_result_field(frame, "level=\"", "#", out);
		add_result_field(frame, ",addr=\"", "  ", out);
		add_result_field(frame, ",func=\"", " in ", out);
		buf_add_text(out, " ()");
		add_result_field(frame, ",file=\"", " at ", out);
		add_result_field(frame, ",line=\"", ":", out);
		add_result_field(frame, ",from=\"", " from ", out);
		buf_add_char(out, '\n');
	}
}

bool gdb_mi_unwrap(struct slice line, struct buf *out)
{
	if (slice_take(&line, "~\"") && has_char(line, '"')) {
		take_c_string(&line, out);
		return true;
	}
	take_digits(&line);
	if (!slice_take(&line, "^done,stack=["))
		return false;
	add_listed_frames(line, out);
	return true;
}
