/* An entry is an address, a length, and that many bytes of frames. */
#include "unwind/symbols/name_cache.h"

#include "base/cursor.h"

void name_cache_deinit(struct name_cache *c)
{
	buf_deinit(&c->entries);
	map_deinit(&c->offsets);
}

static struct slice take_text(struct cursor *c)
{
	return cursor_slice(c, cursor_varint(c));
}

static void add_text(struct buf *out, struct slice text)
{
	buf_add_varint(out, text.len);
	buf_add_slice(out, text);
}

void name_cache_index(struct name_cache *c)
{
	for (struct cursor all = cursor_over(c->entries.data, c->entries.len); cursor_left(&all);) {
		uint64_t elf_addr = cursor_varint(&all);
		size_t offset = all.pos;

		take_text(&all);
		if (!all.failed)
			*map_slot(&c->offsets, elf_addr) = offset;
	}
}

void name_cache_trim(struct name_cache *c)
{
	struct cursor newest = cursor_over(c->entries.data, c->entries.len);

	while (cursor_left(&newest) > CACHE_MAX_SMALL_FILE_SIZE) {
		cursor_varint(&newest);
		take_text(&newest);
	}
	memmove(c->entries.data, c->entries.data + newest.pos, cursor_left(&newest));
	buf_truncate(&c->entries, cursor_left(&newest));
	map_deinit(&c->offsets);
}

static struct frame take_frame(struct cursor *c, struct profile *p)
{
	struct frame frame = { 0 };

	frame.name = profile_add_string(p, take_text(c));
	frame.signature = profile_add_string(p, take_text(c));
	frame.file = profile_add_string(p, take_text(c));
	frame.line = cursor_varint(c);
	frame.column = cursor_varint(c);
	frame.flags = cursor_varint(c);
	return frame;
}

static void add_frame(struct buf *out, const struct profile *p, const struct frame *frame)
{
	add_text(out, profile_string(p, frame->name));
	add_text(out, profile_string(p, frame->signature));
	add_text(out, profile_string(p, frame->file));
	buf_add_varint(out, frame->line);
	buf_add_varint(out, frame->column);
	buf_add_varint(out, frame->flags);
}

bool name_cache_find(const struct name_cache *c, uint64_t elf_addr, struct profile *p,
		     struct frame_list *frames)
{
	const uint64_t *offset = map_find(&c->offsets, elf_addr);
	size_t len_before = frames->list.len;

	if (!offset)
		return false;

	struct cursor rest = cursor_over(c->entries.data + *offset, c->entries.len - *offset);
	struct slice bytes = take_text(&rest);
	struct cursor entry = cursor_over(bytes.ptr, bytes.len);

	while (cursor_left(&entry))
		VEC_PUSH(&frames->list, take_frame(&entry, p));
	if (entry.failed)
		frames->list.len = len_before;
	return !entry.failed;
}

void name_cache_add(struct name_cache *c, uint64_t elf_addr, const struct profile *p,
		    const struct frame *frames, size_t count)
{
	CLEANUP(buf_deinit) struct buf entry = { 0 };

	/* By now this run's entries alone fill the file. */
	if (c->entries.len > 2 * CACHE_MAX_SMALL_FILE_SIZE)
		return;
	for (size_t i = 0; i < count; i++)
		add_frame(&entry, p, &frames[i]);
	buf_add_varint(&c->entries, elf_addr);
	add_text(&c->entries, buf_slice(&entry));
	c->has_changed = true;
}
