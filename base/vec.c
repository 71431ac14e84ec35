#include "base/vec.h"

#include <string.h>

void *vec_grow(void *items, size_t *cap, size_t wanted, size_t item_size)
{
	if (items && wanted <= *cap)
		return items;
	*cap = MAX(MAX(wanted, 8), *cap * 2);
	return must_realloc(items, *cap, item_size);
}

void *vec_extend(void *items, size_t *len, size_t *cap, size_t wanted, size_t item_size)
{
	char *grown = vec_grow(items, cap, wanted, item_size);

	memset(grown + *len * item_size, 0, (wanted - *len) * item_size);
	*len = wanted;
	return grown;
}

void vec_sort(void *items, size_t len, size_t item_size, int (*compare)(const void *, const void *))
{
	if (len > 1)
		qsort(items, len, item_size, compare);
}
