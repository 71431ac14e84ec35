#include "capture/database/mysql/source_files.h"

#include "unwind/code/data_flow.h"

#define MAX_PATH_LEN 256
#define MAX_WRAPPERS 64

static struct traced_code code_at(const struct binary *program, uint64_t elf_addr)
{
	return (struct traced_code){ .bytes = binary_bytes_at(program, elf_addr),
				     .elf_addr = elf_addr,
				     .machine = program->machine,
				     .binary = program };
}

static bool passes_file(const struct binary *program, const struct finding *call, const char *file)
{
	for (size_t i = 0; i < TRACED_ARGUMENTS; i++) {
		struct place value = call->values[i];

		/* A program that is not position-independent has addresses as constants. */
		if ((value.base != BASE_PROGRAM && value.base != BASE_ZERO) || value.loads)
			continue;

		struct slice text = binary_bytes_at(program, value.offsets[0]);

		text.len = text.len ? strnlen(text.ptr, MIN(text.len, MAX_PATH_LEN)) : 0;
		if (slice_ends_with(text, file))
			return true;
	}
	return false;
}

/* The compiler makes a copy of the instrumentation's wrapper for each file, with the name in it. */
static bool is_wrapper_for(const struct binary *program, uint64_t elf_addr, const char *file)
{
	DATA_FLOW_TRACE(trace, code_at(program, elf_addr), NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));)
		if (found->kind != FOUND_LOAD && found->kind != FOUND_STORE)
			return found->kind != FOUND_RETURN && passes_file(program, found, file);
	return false;
}

bool function_is_from(const struct binary *program, uint64_t elf_addr, const char *file)
{
	DATA_FLOW_TRACE(trace, code_at(program, elf_addr), NULL);
	CLEANUP(map_deinit) struct map called = { 0 };

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		if (found->kind != FOUND_CALL)
			continue;
		if (passes_file(program, found, file))
			return true;
		if (found->target && called.len < MAX_WRAPPERS &&
		    !(*map_slot(&called, found->target))++ &&
		    is_wrapper_for(program, found->target, file))
			return true;
	}
	return false;
}
