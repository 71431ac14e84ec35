#include "capture/bpf/sampling/statements.h"

_Static_assert(SAMPLING_STATEMENT_FIELDS == STATEMENT_FIELD_COUNT &&
		       SAMPLING_TEXT_FIELD == STATEMENT_TEXT &&
		       SAMPLING_TEXT_LEN_FIELD == STATEMENT_TEXT_LEN &&
		       SAMPLING_MAX_LOADS == MAX_LOADS &&
		       SAMPLING_TEXT_SIZE > MAX_STATEMENT_LEN + 1,
	       "both sides read the same");

static struct sampled_place sampled_place_of(const struct place *place)
{
	bool is_narrow = place->loads && place->size < sizeof(uint64_t);
	struct sampled_place sampled = {
		.loads = place->loads,
		.size_mask = is_narrow ? (UINT64_C(1) << 8 * place->size) - 1 : UINT64_MAX,
		.addend = place_addend(*place),
		.mask = place->mask ? place->mask : UINT64_MAX,
	};

	memcpy(sampled.offsets, place->offsets, sizeof(sampled.offsets));
	return place->base ? sampled : (struct sampled_place){ 0 };
}

struct statement_places statement_places_of(const struct statement_source *source)
{
	const struct statement_layout *layout = source->layout;
	struct statement_places places = {
		.session_slot = layout->session_slot,
		.bias = source->bias,
		.has_text_len = layout->fields[STATEMENT_TEXT_LEN].base != BASE_UNKNOWN,
	};

	for (size_t i = 0; i < STATEMENT_FIELD_COUNT; i++)
		places.fields[i] = sampled_place_of(&layout->fields[i]);
	return places;
}

int statement_from_sample(const struct statement_source *source,
			  const struct sampled_statement *sampled, struct statement_copy *copy)
{
	size_t got = MIN(sampled->bytes_read, sizeof(copy->text));

	if (sampled->result < 0)
		return sampled->result;
	memcpy(copy->fields, sampled->fields, sizeof(copy->fields));
	memcpy(copy->text, sampled->text, got);
	return statement_check(source, copy, got);
}
