#include "unwind/walk/code_reader.h"

static enum call_kind call_before(struct space *space, uint64_t return_addr, uint64_t *target)
{
	uint32_t insn;

	if (return_addr % 4 || !space_read_code(space, return_addr - 4, &insn, sizeof(insn)))
		return CALL_NONE;
	if (insn >> 26 == 0x25) { /* bl */
		*target = return_addr - 4 + ((int32_t)(insn << 6) >> 4);
		return CALL_DIRECT;
	}
	return (insn & 0xfefff000) == 0xd63f0000 ? CALL_INDIRECT
						 : CALL_NONE; /* blr, blraa, blrab */
}

const struct code_reader aarch64_code_reader = { .call_before = call_before };
