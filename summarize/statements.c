#include "summarize/statements.h"

#include <inttypes.h>

#include "summarize/tally.h"

struct statement {
	struct statement_key {
		stack_id stack;
		string_id query;
		uint32_t in_transaction; /* told apart only where there is no query */
	} key;
	uint32_t previous_plus_one;
	uint64_t weight;
	VEC(uint64_t) connections;
};

void statements_deinit(struct statements *statements)
{
	VEC_FOR_EACH (statement, &statements->list)
		VEC_FREE(&statement->connections);
	VEC_FREE(&statements->list);
	VEC_FREE(&statements->last_plus_one);
	interner_deinit(&statements->keys);
	interner_deinit(&statements->listed_connections);
}

void statements_add(struct statements *statements, stack_id stack, const struct sample *sample)
{
	struct statement_key key = { .stack = stack,
				     .query = sample->query,
				     .in_transaction = !sample->query &&
						       (sample->flags & SAMPLE_IN_TRANSACTION) };
	uint32_t index = intern(&statements->keys, &key, sizeof(key));

	if (index == statements->list.len) {
		uint32_t *last_plus_one = VEC_SLOT(&statements->last_plus_one, stack);

		VEC_PUSH(&statements->list, { .key = key, .previous_plus_one = *last_plus_one });
		*last_plus_one = index + 1;
	}

	struct statement *statement = &statements->list.items[index];
	uint64_t pair[] = { index, sample->connection_id };
	uint32_t count = interner_count(&statements->listed_connections);

	statement->weight = saturating_sum(statement->weight, sample->weight);
	if (sample->connection_id &&
	    intern(&statements->listed_connections, pair, sizeof(pair)) == count)
		VEC_PUSH(&statement->connections, sample->connection_id);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_statements(const void *a, const void *b)
{
	const struct statement *one = a, *other = b;

	if (one->weight != other->weight)
		return COMPARE(other->weight, one->weight);
	return COMPARE(one->previous_plus_one, other->previous_plus_one);
}

static void write_line(struct statement *statement, const struct profile *profile, struct buf *text)
{
	VEC_SORT(&statement->connections, compare_ids);
	buf_add_text(text, "        connections");
	VEC_FOR_EACH (id, &statement->connections)
		buf_format(text, " %" PRIu64, *id);
	buf_add_text(text, ": ");
	if (statement->key.query)
		buf_add_printable(text, profile_string(profile, statement->key.query));
	else
		buf_add_text(text, statement->key.in_transaction
					   ? "[no statement, in a transaction]"
					   : "[no statement]");
	buf_add_char(text, '\n');
}

void statements_write(struct statements *statements, const struct profile *profile, stack_id stack,
		      struct buf *text)
{
	VEC(struct statement) own = { 0 };

	if (stack >= statements->last_plus_one.len)
		return;
	for (uint32_t next = statements->last_plus_one.items[stack]; next;
	     next = statements->list.items[next - 1].previous_plus_one)
		VEC_PUSH(&own, statements->list.items[next - 1]);
	VEC_SORT(&own, compare_statements);
	VEC_FOR_EACH (statement, &own)
		write_line(statement, profile, text);
	VEC_FREE(&own);
}
