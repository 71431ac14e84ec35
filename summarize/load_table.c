#include "summarize/load_table.h"

#define SHARE_WIDTH 4 /* "100%" */

void load_add(struct load *load, enum activity kind, double amount)
{
	load->total += amount;
	load->by_kind[kind] += amount;
}

void load_table_deinit(struct load_table *table)
{
	VEC_FREE(&table->rows);
	map_deinit(&table->index_plus_one);
	*table = (struct load_table){ 0 };
}

void load_table_add(struct load_table *table, const struct profile *profile, string_id name,
		    enum activity kind, double amount)
{
	uint64_t *index_plus_one = map_slot(&table->index_plus_one, name);

	if (!*index_plus_one) {
		VEC_PUSH(&table->rows, { .name = profile_string(profile, name) });
		*index_plus_one = table->rows.len;
	}
	load_add(&table->rows.items[*index_plus_one - 1].load, kind, amount);
	load_add(&table->all, kind, amount);
}

static int compare_rows(const void *a, const void *b)
{
	const struct load_row *one = a, *other = b;

	if (one->rank != other->rank)
		return COMPARE(other->rank, one->rank);
	if (one->load.total != other->load.total)
		return COMPARE(other->load.total, one->load.total);
	return strcmp(one->name.ptr, other->name.ptr);
}

void load_table_sort(struct load_table *table, enum activity kind)
{
	VEC_FOR_EACH (row, &table->rows)
		row->rank = kind < ACTIVE_KINDS ? row->load.by_kind[kind] : row->load.total;
	VEC_SORT(&table->rows, compare_rows);
}

static int share_width(enum activity kind)
{
	return MAX((int)strlen(activity_name(kind)), SHARE_WIDTH);
}

void add_load_columns(struct buf *line, const struct load *load, double one_thread)
{
	buf_format(line, "%7.2f", load->total / one_thread);
	for (enum activity kind = 0; kind < ACTIVE_KINDS; kind++)
		if (load->by_kind[kind] > 0)
			buf_format(line, " %*.0f%%", share_width(kind) - 1,
				   100 * load->by_kind[kind] / load->total);
		else
			buf_format(line, " %*s", share_width(kind), "-");
	buf_add_text(line, "  ");
}

void add_load_headings(struct buf *line)
{
	buf_add_text(line, "threads");
	for (enum activity kind = 0; kind < ACTIVE_KINDS; kind++)
		buf_format(line, " %*s", share_width(kind), activity_name(kind));
	buf_add_text(line, "  ");
}

string_id statement_row_name(struct profile *profile, const struct sample *sample)
{
	if (sample->query)
		return sample->query;
	return profile_add_text(profile,
				sample->connection_id ? "[no statement]" : "[no connection]");
}
