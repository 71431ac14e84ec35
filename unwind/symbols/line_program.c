/* Runs the program of a line table, and keeps only the rows that cover wanted addresses. */
#include <dwarf.h>

#include "unwind/symbols/line_table.h"

struct row {
	uint64_t elf_addr;
	struct position position;
};

struct machine {
	const struct line_table *table;
	struct cursor code;
	struct row row, previous;
	bool in_sequence, is_live;
	struct batch batch;
	size_t next; /* the first wanted address that this sequence has not passed */
	struct position *found;
};

static const struct row initial_row = { .position = { .file = 1, .line = 1 } };

static int64_t take_signed(struct cursor *c)
{
	size_t start = c->pos;
	uint64_t value = cursor_varint(c);
	size_t bits = 7 * (c->pos - start);

	if (bits > 0 && bits < 64 && (value >> (bits - 1)))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

/* A row holds until the next one's address, so of several at one address the last counts. */
static void emit_row(struct machine *m)
{
	if (!m->in_sequence) {
		m->in_sequence = true;
		m->is_live = dwarf_file_is_live(m->table->file, m->row.elf_addr);
		m->next = batch_lower_bound(m->batch, m->row.elf_addr);
	}
	for (;
	     m->is_live && m->next < m->batch.len && m->batch.elf_addrs[m->next] < m->row.elf_addr;
	     m->next++)
		if (!m->found[m->next].line)
			m->found[m->next] = m->previous.position;
	m->previous = m->row;
}

static void advance(struct machine *m, uint64_t instructions)
{
	m->row.elf_addr += instructions * m->table->instruction_size;
}

static void run_extended(struct machine *m)
{
	struct slice bytes = cursor_slice(&m->code, cursor_varint(&m->code));
	struct cursor c = cursor_over(bytes.ptr, bytes.len);
	uint64_t opcode = cursor_uint(&c, 1);

	if (opcode == DW_LNE_end_sequence) {
		emit_row(m);
		m->in_sequence = false;
		m->row = initial_row;
	} else if (opcode == DW_LNE_set_address) {
		m->row.elf_addr = cursor_uint(&c, MIN(cursor_left(&c), sizeof(uint64_t)));
	}
}

static void run_standard(struct machine *m, uint8_t opcode)
{
	const struct line_table *t = m->table;

	switch (opcode) {
	case DW_LNS_copy:
		emit_row(m);
		break;
	case DW_LNS_advance_pc:
		advance(m, cursor_varint(&m->code));
		break;
	case DW_LNS_advance_line:
		m->row.position.line += (uint32_t)take_signed(&m->code);
		break;
	case DW_LNS_set_file:
		m->row.position.file = cursor_varint(&m->code);
		break;
	case DW_LNS_set_column:
		m->row.position.column = cursor_varint(&m->code);
		break;
	case DW_LNS_const_add_pc:
		advance(m, (UINT8_MAX - t->opcode_base) / t->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		m->row.elf_addr += cursor_uint(&m->code, 2);
		break;
	default:
		for (size_t i = 0; i < t->operand_counts[opcode - 1]; i++)
			cursor_varint(&m->code);
	}
}

static void run_special(struct machine *m, uint8_t opcode)
{
	const struct line_table *t = m->table;
	int step = opcode - t->opcode_base;

	advance(m, step / t->line_range);
	m->row.position.line += t->line_base + step % t->line_range;
	emit_row(m);
}

void line_table_find(const struct line_table *t, struct batch batch, struct position *found)
{
	struct machine m = {
		.table = t, .code = t->program, .row = initial_row, .batch = batch, .found = found
	};

	while (cursor_left(&m.code)) {
		uint8_t opcode = cursor_uint(&m.code, 1);

		if (opcode >= t->opcode_base)
			run_special(&m, opcode);
		else if (opcode == 0)
			run_extended(&m);
		else
			run_standard(&m, opcode);
	}
}
