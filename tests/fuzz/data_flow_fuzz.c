/* Any bytes as a function's code, for both processors. The trace must end, and stay in its arrays.
 */
#include "tests/fuzz/fuzz.h"
#include "unwind/code/getter.h"

static void trace_as(uint16_t machine, struct slice bytes)
{
	struct traced_code code = { .bytes = bytes, .elf_addr = 0x1000, .machine = machine };
	struct flow_assumptions assumptions = { .indexes_are_zero = bytes.len % 2 };
	DATA_FLOW_TRACE(trace, code, &assumptions);

	for (const struct finding *found; (found = data_flow_next(&trace));)
		FUZZ_CHECK(found->field.loads <= MAX_LOADS && found->field.size <= 8);
	FUZZ_CHECK(getter_follow(code, 1).result.size <= 8);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	trace_as(EM_X86_64, fuzz_bytes(data, size));
	trace_as(EM_AARCH64, fuzz_bytes(data, size));
	return 0;
}
