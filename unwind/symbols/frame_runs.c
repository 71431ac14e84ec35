#include "unwind/symbols/frame_runs.h"

#include "samples/names.h"
#include "unwind/symbols/dwarf_record.h"

static bool symbol_is_better(const struct dwarf_record *record, const struct symbol *symbol)
{
	if (record->inlined || !symbol->name)
		return false;
	/* Among aliases may be other functions that were folded into this one. */
	if (record->quality == NAME_COMPOSED)
		return !symbol->has_aliases && slice_starts_with(slice_of(symbol->name), "_Z");
	return record->quality == NAME_FALLBACK;
}

static void add_frame(struct profile *p, const struct dwarf_record *record,
		      const struct symbol *symbol, struct frame_list *frames, struct frame_run *run)
{
	struct slice name =
		symbol_is_better(record, symbol) ? slice_of(symbol->name) : record->name;
	struct frame frame = { .line = record->line,
			       .column = record->column,
			       .flags = record->inlined ? FRAME_INLINED : 0 };

	/* Padding between functions has a line, but is nobody's code. */
	if (!name.len && !record->inlined && !run->count)
		return;
	if (name.len)
		frame_set_function(p, &frame, name);
	if (record->file.len)
		frame.file = profile_add_string(p, record->file);
	if (!run->count || run->first + run->count != frames->list.len)
		*run = (struct frame_run){ .first = frames->list.len };
	VEC_PUSH(&frames->list, frame);
	run->count++;
}

void frame_runs_build(struct profile *p, const struct symtab *symtab, struct slice records,
		      struct batch batch, struct frame_list *frames, struct frame_run *runs)
{
	AUTO_FREE struct symbol *symbols = must_alloc(batch.len, sizeof(*symbols));
	struct cursor c = cursor_over(records.ptr, records.len);

	symtab_find(symtab, batch, symbols);
	for (struct dwarf_record record; dwarf_record_read(&c, &record);)
		BATCH_FOR_RANGE (i, batch, record.elf_addr, record.elf_addr + 1)
			add_frame(p, &record, &symbols[i], frames, &runs[i]);
	for (size_t i = 0; i < batch.len; i++)
		if (!runs[i].count)
			add_frame(p, &(struct dwarf_record){ .quality = NAME_FALLBACK },
				  &symbols[i], frames, &runs[i]);
}
