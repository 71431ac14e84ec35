/* What unwind/walk/hotspot.h has learnt of the JVM in one process. */
#pragma once

#include "base/intern.h"
#include "base/map.h"

enum hotspot_field {
	HOTSPOT_INTERPRETER_CODE, /* an address; the others are offsets, and the last is a size */
	HOTSPOT_CODE_START,
	HOTSPOT_CODE_SIZE,
	HOTSPOT_METHOD_BODY,
	HOTSPOT_BODY_POOL,
	HOTSPOT_BODY_NAME_INDEX,
	HOTSPOT_POOL_CLASS,
	HOTSPOT_CLASS_POOL,
	HOTSPOT_CLASS_NAME,
	HOTSPOT_SYMBOL_LEN,
	HOTSPOT_SYMBOL_TEXT,
	HOTSPOT_POOL_HEADER_SIZE,
	HOTSPOT_FIELD_COUNT,
};

/* A zeroed one knows nothing yet. */
struct hotspot {
	bool was_sought, is_understood;
	uint64_t fields[HOTSPOT_FIELD_COUNT];
	uint64_t interpreter_start, interpreter_size;

	/* Kept only for a moment, since an unloaded class gives up its addresses. */
	int64_t names_expire_ns;
	struct interner names;
	struct map name_by_method; /* ids plus one */
};

static inline void hotspot_deinit(struct hotspot *vm)
{
	interner_deinit(&vm->names);
	map_deinit(&vm->name_by_method);
	*vm = (struct hotspot){ 0 };
}
