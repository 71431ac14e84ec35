#include "unwind/symbols/dwarf_record.h"

static void write_text(struct buf *out, struct slice text)
{
	buf_add_varint(out, text.len);
	buf_add_slice(out, text);
}

void dwarf_record_write(struct buf *out, const struct dwarf_record *r)
{
	buf_add_varint(out, r->elf_addr);
	buf_add_varint(out, r->inlined);
	buf_add_varint(out, r->quality);
	write_text(out, r->name);
	write_text(out, r->file);
	buf_add_varint(out, r->line);
	buf_add_varint(out, r->column);
}

bool dwarf_record_read(struct cursor *c, struct dwarf_record *r)
{
	r->elf_addr = cursor_varint(c);
	r->inlined = cursor_varint(c);
	r->quality = (enum name_quality)cursor_varint(c);
	r->name = cursor_slice(c, cursor_varint(c));
	r->file = cursor_slice(c, cursor_varint(c));
	r->line = cursor_varint(c);
	r->column = cursor_varint(c);
	return !c->failed;
}
