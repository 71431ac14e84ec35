/*
 * HotSpot's tables and methods. The input is the process's memory: the table of types at 8, that of
 * fields at 88, and the address of a Method at 0.
 */
#include "tests/fuzz/fuzz.h"
#include "unwind/walk/hotspot.h"

#define TYPES_ADDR 8
#define FIELDS_ADDR 88

static struct slice memory;

static size_t read_memory(struct space *space, uint64_t addr, void *bytes, size_t len)
{
	if (addr >= memory.len)
		return 0;
	len = MIN(len, memory.len - addr);
	memcpy(bytes, memory.ptr + addr, len);
	return len;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct space space = { .read = read_memory };
	uint64_t method = 0;

	memory = fuzz_bytes(data, size);
	read_memory(&space, 0, &method, sizeof(method));
	hotspot_read_layout(&space.hotspot, &space, FIELDS_ADDR, TYPES_ADDR);
	FUZZ_CHECK(space.hotspot.is_understood ||
		   !hotspot_interprets(&space.hotspot, &space, method));
	hotspot_interprets(&space.hotspot, &space, method);

	struct slice name = hotspot_method_name(&space.hotspot, &space, method);

	FUZZ_CHECK(!name.len || (name.len <= 2 * size + 1 && memchr(name.ptr, '.', name.len) &&
				 !memchr(name.ptr, 0, name.len)));
	space_deinit(&space);
	return 0;
}
