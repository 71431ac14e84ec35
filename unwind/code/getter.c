#include "unwind/code/getter.h"

struct getter getter_follow(struct traced_code code, uint64_t second_argument)
{
	struct flow_assumptions assumptions = { .second_argument = place_constant(second_argument),
						.is_straight = true };
	DATA_FLOW_TRACE(trace, code, &assumptions);

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		if (found->kind == FOUND_STORE)
			break;
		if (found->kind == FOUND_RETURN)
			return (struct getter){ .result = found->values[0],
						.second_result = found->values[1] };
	}
	return (struct getter){ 0 };
}

static bool is_field(struct place place)
{
	return place.base == BASE_ARGUMENT && place.loads == 1;
}

struct place result_loaded_by(struct traced_code code)
{
	DATA_FLOW_TRACE(trace, code, NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));)
		if (found->kind == FOUND_RETURN && found->values[0].base == BASE_ARGUMENT &&
		    found->values[0].loads)
			return found->values[0];
	return (struct place){ 0 };
}

struct place first_field_loaded_by(struct traced_code code, uint8_t size)
{
	DATA_FLOW_TRACE(trace, code, NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));)
		if (found->kind == FOUND_LOAD && is_field(found->field) &&
		    (!size || found->field.size == size))
			return found->field;
	return (struct place){ 0 };
}

struct place lowest_field_used_by(struct traced_code code, enum finding_kind use)
{
	DATA_FLOW_TRACE(trace, code, NULL);
	struct place lowest = { 0 };

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		if (found->kind == FOUND_RETURN && lowest.base)
			break;
		if (found->kind == use && is_field(found->field) && found->field.size >= 4 &&
		    (!lowest.base || found->field.offsets[0] < lowest.offsets[0]))
			lowest = found->field;
	}
	return lowest;
}

struct place field_set_by(struct traced_code code, enum place_base argument)
{
	DATA_FLOW_TRACE(trace, code, NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));)
		if (found->kind == FOUND_STORE && found->values[0].base == argument &&
		    !found->values[0].loads && !place_addend(found->values[0]))
			return found->field;
	return (struct place){ 0 };
}

struct place field_cleared_by(struct traced_code code, uint32_t bits)
{
	DATA_FLOW_TRACE(trace, code, NULL);
	struct place cleared = { 0 };

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		struct place value = found->values[0];

		if (found->kind == FOUND_RETURN && cleared.base)
			break;
		if (found->kind != FOUND_STORE || !is_field(found->field) ||
		    found->field.size != 4 || value.mask != (uint32_t)~bits)
			continue;
		value.mask = 0;
		if (!places_are_equal(value, found->field))
			continue;
		if (cleared.base && !places_are_equal(cleared, value))
			return (struct place){ 0 };
		cleared = value;
	}
	return cleared;
}
