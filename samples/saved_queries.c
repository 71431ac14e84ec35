#include "samples/saved_queries.h"

#include "samples/sql_mask.h"
#include "samples/wait.h"

static enum sql_dialect dialect_of(const struct profile *profile)
{
	const char *path = profile_text(profile, profile->origin.command);
	const char *slash = strrchr(path, '/');

	return slice_starts_with(slice_of(slash ? slash + 1 : path), "postgres") ? SQL_POSTGRESQL
										 : SQL_MYSQL;
}

/* Masking what was saved masked changes nothing. */
static string_id masked(struct saved_queries *saved, string_id query)
{
	enum sql_dialect dialect = dialect_of(saved->profile);
	uint64_t *plus_one = map_slot(&saved->masked_plus_one, (uint64_t)dialect << 32 | query);

	if (!*plus_one) {
		CLEANUP(buf_deinit) struct buf text = { 0 };

		sql_add_masked(&text, profile_string(saved->profile, query), dialect);
		*plus_one = profile_add_string(saved->profile, buf_slice(&text)) + 1;
	}
	return *plus_one - 1;
}

static void add(struct sink *sink, const struct sample *whole)
{
	struct saved_queries *saved = CONTAINER_OF(sink, struct saved_queries, sink);
	struct sample sample = *whole;

	saved->saw_connection |= sample.query || sample.connection_id;
	if (sample.query && saved->mode == QUERIES_MASKED)
		sample.query = masked(saved, sample.query);
	sink_add(sink->next, &sample);
}

static void add_event(struct sink *sink, const struct event *whole)
{
	struct saved_queries *saved = CONTAINER_OF(sink, struct saved_queries, sink);
	struct event event = *whole;

	saved->fields.len = 0;
	for (size_t i = 0; i < event.field_count; i++) {
		struct event_field field = event.fields[i];

		if (saved->mode == QUERIES_MASKED &&
		    is_statement_field(saved->profile, &event, &field))
			field.value = masked(saved, (string_id)field.value);
		VEC_PUSH(&saved->fields, field);
	}
	event.fields = saved->fields.items;
	sink_add_event(sink->next, &event);
}

void saved_queries_init(struct saved_queries *saved, struct profile *profile, enum query_mode mode,
			struct sink *next)
{
	*saved = (struct saved_queries){
		.sink = { .add = add, .add_event = add_event, .next = next, .is_filter = true },
		.profile = profile,
		.mode = mode
	};
}

void saved_queries_deinit(struct saved_queries *saved)
{
	map_deinit(&saved->masked_plus_one);
	VEC_FREE(&saved->fields);
}
