#include "unwind/symbols/answers.h"

#include "samples/names.h"
#include "unwind/symbols/record.h"

static bool symbol_is_better(const struct record *record, const struct symbol *symbol)
{
	if (record->inlined || !symbol->name)
		return false;
	/* Among aliases may be other functions that were folded into this one. */
	if (record->quality == NAME_COMPOSED)
		return !symbol->has_aliases && slice_starts_with(slice_of(symbol->name), "_Z");
	return record->quality == NAME_FALLBACK;
}

static void add_frame(struct profile *p, const struct record *record, const struct symbol *symbol,
		      struct frame_list *frames, struct answer *answer)
{
	struct slice name =
		symbol_is_better(record, symbol) ? slice_of(symbol->name) : record->name;
	struct frame frame = { .line = record->line,
			       .column = record->column,
			       .flags = record->inlined ? FRAME_INLINED : 0 };

	/* Padding between functions has a line, but is nobody's code. */
	if (!name.len && !record->inlined && !answer->count)
		return;
	if (name.len)
		frame_set_function(p, &frame, name);
	if (record->file.len)
		frame.file = profile_add_string(p, record->file);
	if (!answer->count || answer->first + answer->count != frames->list.len)
		*answer = (struct answer){ .first = frames->list.len };
	VEC_PUSH(&frames->list, frame);
	answer->count++;
}

void answers_build(struct profile *p, const struct symtab *symtab, struct slice records,
		   struct batch batch, struct frame_list *frames, struct answer *answers)
{
	AUTO_FREE struct symbol *symbols = must_alloc(batch.len, sizeof(*symbols));
	struct cursor c = cursor_over(records.ptr, records.len);

	symtab_find(symtab, batch, symbols);
	for (struct record record; record_read(&c, &record);)
		BATCH_FOR_RANGE (i, batch, record.elf_addr, record.elf_addr + 1)
			add_frame(p, &record, &symbols[i], frames, &answers[i]);
	for (size_t i = 0; i < batch.len; i++)
		if (!answers[i].count)
			add_frame(p, &(struct record){ .quality = NAME_FALLBACK }, &symbols[i],
				  frames, &answers[i]);
}
