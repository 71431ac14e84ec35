#include "capture/database/statement_copy.h"

#define LONGEST_POSSIBLE_STATEMENT (UINT64_C(1) << 31)

static int find_base(const struct statement_source *source, uint64_t *base)
{
	struct place thread = { .base = BASE_ARGUMENT };
	struct place places[] = { place_load(thread, 0, 8),
				  place_load(thread, source->layout->session_slot, 8) };
	uint64_t values[ARRAY_LEN(places)];

	*base = source->bias;
	if (!source->layout->session_slot)
		return source->layout->session_key.base ? -EINVAL : 0;
	if (!source->thread_pointer || !remote_places(&source->remote, source->thread_pointer,
						      places, ARRAY_LEN(places), values))
		return -ENOENT;
	if (source->layout->machine == EM_X86_64 && values[0] != source->thread_pointer)
		return -EINVAL;
	*base = values[1];
	return *base ? 0 : -ENOENT;
}

static bool read_fields(const struct statement_source *source, uint64_t base,
			uint64_t fields[STATEMENT_FIELD_COUNT])
{
	return remote_places(&source->remote, base, source->layout->fields, STATEMENT_FIELD_COUNT,
			     fields);
}

static bool is_plausible(const struct statement_source *source, const struct statement_copy *copy)
{
	const struct statement_layout *layout = source->layout;
	uint64_t vtable = copy->fields[STATEMENT_VTABLE] - source->bias;

	return (!layout->vtable_end ||
		(vtable >= layout->vtable_start && vtable < layout->vtable_end)) &&
	       copy->fields[STATEMENT_TEXT_LEN] < LONGEST_POSSIBLE_STATEMENT;
}

static uint64_t stated_len(const struct statement_source *source, const struct statement_copy *copy)
{
	if (!copy->fields[STATEMENT_TEXT])
		return 0;
	return source->layout->fields[STATEMENT_TEXT_LEN].base ? copy->fields[STATEMENT_TEXT_LEN]
							       : UINT64_MAX;
}

int statement_check(const struct statement_source *source, struct statement_copy *copy, size_t got)
{
	uint64_t len = stated_len(source, copy);
	size_t wanted = MIN(len, MAX_STATEMENT_LEN);

	if (!is_plausible(source, copy))
		return -EINVAL;
	copy->text_len = 0;
	copy->is_cut = copy->is_torn = false;
	if (!len)
		return 0;
	if (len == UINT64_MAX)
		len = strnlen(copy->text, got);
	copy->text_len = MIN(MIN(len, wanted), got);
	copy->is_cut = len > MAX_STATEMENT_LEN;
	/* Address and length are not stored at once. One of several statements has no NUL. */
	copy->is_torn = got <= MIN(len, wanted) ||
			(!copy->is_cut && (uint8_t)copy->text[len] > ' ' && copy->text[len] != ';');
	return 0;
}

int statement_read(const struct statement_source *source, struct statement_copy *copy)
{
	int rc = find_base(source, &copy->base);

	if (rc < 0)
		return rc;
	if (!read_fields(source, copy->base, copy->fields) || !is_plausible(source, copy))
		return -EINVAL;

	uint64_t len = stated_len(source, copy);

	return statement_check(source, copy,
			       remote_read(&source->remote, copy->fields[STATEMENT_TEXT],
					   copy->text, len ? MIN(len, MAX_STATEMENT_LEN) + 1 : 0));
}

/*
 * A server publishes a statement after it has its stamp and its text, and withdraws it before
 * the text is freed. So the text is whole if the same fields were seen before and after it.
 */
bool statement_is_unchanged(const struct statement_source *source,
			    const struct statement_copy *copy)
{
	uint64_t base, fields[STATEMENT_FIELD_COUNT];
	char text[MAX_STATEMENT_LEN];
	size_t len = copy->text_len;

	/* A statement may begin or end a transaction, and still be the same. */
	return remote_read(&source->remote, copy->fields[STATEMENT_TEXT], text, len) == len &&
	       memcmp(text, copy->text, len) == 0 && read_fields(source, copy->base, fields) &&
	       memcmp(fields, copy->fields, STATEMENT_IN_TRANSACTION * sizeof(*fields)) == 0 &&
	       find_base(source, &base) == 0 && base == copy->base;
}

string_id statement_intern(struct profile *profile, struct slice text, bool is_cut,
			   enum query_mode mode, enum sql_dialect dialect)
{
	CLEANUP(buf_deinit) struct buf shown = { 0 };

	if (!text.len)
		return 0;
	if (mode == QUERIES_RAW)
		buf_add_slice(&shown, text);
	else
		sql_add_masked(&shown, text, dialect);
	if (is_cut)
		buf_add_text(&shown, " ...");
	return profile_add_temporary_string(profile, buf_slice(&shown));
}

static bool has_client(const struct statement_layout *layout, const struct statement_copy *copy,
		       bool seems_connected)
{
	if (layout->fields[STATEMENT_CLIENT].base)
		return copy->fields[STATEMENT_CLIENT];
	return seems_connected ||
	       (copy->fields[STATEMENT_IN_TRANSACTION] && copy->fields[STATEMENT_CONNECTION_ID]);
}

void statement_describe(struct profile *profile, enum query_mode mode,
			const struct statement_layout *layout, const struct statement_copy *copy,
			bool seems_connected, struct sample *sample)
{
	sample->query = statement_intern(profile, (struct slice){ copy->text, copy->text_len },
					 copy->is_cut, mode, layout->dialect);
	if (!sample->query && !has_client(layout, copy, seems_connected))
		return;
	sample->connection_id = copy->fields[STATEMENT_CONNECTION_ID];
	if (copy->fields[STATEMENT_IN_TRANSACTION])
		sample->flags |= SAMPLE_IN_TRANSACTION;
}
