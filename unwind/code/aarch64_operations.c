#include "unwind/code/instruction.h"
#include "unwind/code/operation.h"

static uint32_t word_before(const char *code, size_t at, size_t count)
{
	uint32_t word = 0;

	if (at >= 4 * count)
		memcpy(&word, code + at - 4 * count, sizeof(word));
	return word;
}

static void describe_indirect_jump(const char *code, size_t at, struct operation *op)
{
	uint32_t page = word_before(code, at, 3), load = word_before(code, at, 2);
	uint32_t add = word_before(code, at, 1), reg = word_before(code, at, 0) >> 5 & 31;

	if ((page & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211) {
		/* A PLT stub: adrp x16; ldr x17, [x16, #offset]; add x16; br x17 */
		int64_t pages = (int32_t)((page << 8 & 0xffffe000) | (page >> 18 & 0x1800)) >> 11;

		op->flow = FLOW_JUMP_BY_SLOT;
		op->target = ((op->elf_addr - 12) & ~UINT64_C(0xfff)) + pages * 4096 +
			     (uint64_t)(load >> 10 & 0xfff) * 8;
	} else {
		op->flow = add >> 24 == 0x8b && (add & 31) == reg ? FLOW_JUMP_BY_TABLE
								  : FLOW_JUMP_BY_VALUE;
	}
}

bool aarch64_read_operations(struct slice code, uint64_t elf_addr, struct operations *out)
{
	for (size_t at = 0; at + 4 <= code.len; at += 4) {
		struct operation op = { .elf_addr = elf_addr + at, .len = 4 };
		uint32_t word = word_before(code.ptr, at, 0);
		struct instruction insn;

		aarch64_read_instruction((struct slice){ code.ptr + at, 4 }, op.elf_addr, &insn);
		if (insn.effect == EFFECT_CALL)
			op.flow = FLOW_CALL;
		else if (insn.effect == EFFECT_BRANCH)
			op.flow = FLOW_BRANCH;
		else if (insn.effect == EFFECT_JUMP)
			op.flow = FLOW_JUMP;
		else if (insn.effect == EFFECT_INDIRECT_JUMP)
			describe_indirect_jump(code.ptr, at, &op);
		else if (insn.leaves_function)
			op.flow = FLOW_RETURN;
		if (op.flow != FLOW_ON && !op.target)
			op.target = insn.value;
		op.is_emulated = op.flow != FLOW_ON;
		op.loads_sp = (word & 0xfffffc1f) == 0x9100001f; /* mov sp, xN */
		VEC_PUSH(&out->list, op);
	}
	return code.len % 4 == 0;
}
