#include "unwind/code/place.h"

struct place place_add(struct place place, uint64_t offset)
{
	if (!place.base || place.mask || (place.size && place.size != 8))
		return (struct place){ 0 };
	place.offsets[place.loads] += offset;
	return place;
}

struct place place_load(struct place address, uint64_t offset, uint8_t size)
{
	struct place place = place_add(address, offset);

	if (!place.base || place.loads == MAX_LOADS || !size || size > 8)
		return (struct place){ 0 };
	place.loads++;
	place.size = size;
	return place;
}

struct place place_object(struct place field)
{
	if (!field.loads)
		return (struct place){ 0 };
	field.offsets[field.loads--] = 0;
	field.offsets[field.loads] = 0;
	field.size = field.loads ? 8 : 0;
	field.mask = 0;
	return field;
}

bool places_are_equal(struct place one, struct place other)
{
	if (!one.base || one.base != other.base || one.loads != other.loads ||
	    one.size != other.size || one.mask != other.mask)
		return false;
	for (size_t i = 0; i <= one.loads; i++)
		if (one.offsets[i] != other.offsets[i])
			return false;
	return true;
}
