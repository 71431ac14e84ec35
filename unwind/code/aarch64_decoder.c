/* The few encodings that matter to a frame have fixed fields, and need no disassembler. */
#include "unwind/code/instruction.h"

enum { FP = 29, LINK = 30, SP = 31 };

static unsigned field(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1U << count) - 1);
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned count)
{
	return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

static void go_to(struct instruction *insn, enum effect effect, int32_t words)
{
	insn->effect = effect;
	insn->value = (int64_t)(insn->elf_addr + (uint64_t)words * 4);
}

static void decode_branch(uint32_t word, struct instruction *insn)
{
	bool by_register = (word & 0xfe000000) == 0xd6000000;

	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		go_to(insn, word >> 31 ? EFFECT_CALL : EFFECT_JUMP, signed_field(word, 0, 26));
	} else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		go_to(insn, EFFECT_BRANCH, signed_field(word, 5, 19));
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		go_to(insn, EFFECT_BRANCH, signed_field(word, 5, 14));
	} else if (by_register && field(word, 21, 3) == 1) {
		insn->effect = EFFECT_CALL;
	} else if (by_register && field(word, 21, 3) == 0) { /* a PLT stub ends in br x17 */
		insn->effect = EFFECT_INDIRECT_JUMP;
		insn->leaves_function = word == 0xd61f0220;
	} else if (by_register || (word & 0xffe0001f) == 0xd4200000) { /* ret, brk */
		insn->effect = EFFECT_END;
		insn->leaves_function = word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff;
	}
}

static void note_transfer(struct instruction *insn, unsigned reg, bool loads, int32_t offset)
{
	if (reg == FP) {
		insn->fp_transfer = loads ? TRANSFER_LOAD : TRANSFER_STORE;
		insn->fp_offset = offset;
	} else if (reg == LINK) {
		insn->link_transfer = loads ? TRANSFER_LOAD : TRANSFER_STORE;
		insn->link_offset = offset;
	}
}

static void decode_stack_access(uint32_t word, struct instruction *insn)
{
	enum { UNCHANGED, AFTER, BEFORE = 3 }; /* when sp moves */
	bool is_pair = (word & 0x3a000000) == 0x28000000, is_vector = field(word, 26, 1);
	bool loads = field(word, 22, 1);
	unsigned size = word >> 30, moves = UNCHANGED;
	int32_t offset;

	if (is_pair) {
		moves = field(word, 23, 2);
		offset = signed_field(word, 15, 7) * (is_vector ? 4 << size : size == 2 ? 8 : 4);
	} else if ((word & 0x3b200000) == 0x38000000) {
		moves = field(word, 10, 2);
		offset = signed_field(word, 12, 9);
	} else if ((word & 0x3b000000) == 0x39000000) {
		offset = (int32_t)field(word, 10, 12) * 8;
	} else {
		return;
	}
	if (moves == AFTER || moves == BEFORE) {
		insn->effect = EFFECT_GROW;
		insn->value = -offset;
	}
	if (is_vector || size != (is_pair ? 2 : 3))
		return;
	offset = moves == AFTER ? 0 : offset;
	note_transfer(insn, field(word, 0, 5), loads, offset);
	if (is_pair)
		note_transfer(insn, field(word, 10, 5), loads, offset + 8);
}

static void decode_arithmetic(uint32_t word, struct instruction *insn)
{
	unsigned to = field(word, 0, 5), from = field(word, 5, 5);
	bool adds_constant = (word & 0xbf800000) == 0x91000000;
	int64_t amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));

	insn->value = field(word, 30, 1) ? -amount : amount;
	if (adds_constant && to == SP && from == SP) {
		insn->effect = EFFECT_GROW;
		insn->value = -insn->value;
	} else if (adds_constant && to == SP) {
		insn->effect = from == FP ? EFFECT_SP_FROM_FP : EFFECT_LOSE_SP;
	} else if (to == SP) { /* elsewhere it is the zero register: all but add, and, addvl */
		if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000 ||
		    (word & 0xffa0f800) == 0x04205000)
			insn->effect = EFFECT_LOSE_SP;
	} else if (to == FP) {
		insn->effect = adds_constant && from == SP ? EFFECT_FP_FROM_SP : EFFECT_LOSE_FP;
	} else if (to == LINK) {
		insn->effect = EFFECT_END; /* where it then returns to cannot be followed */
	}
}

bool aarch64_read_instruction(struct slice code, uint64_t elf_addr, struct instruction *out)
{
	uint32_t word;

	if (code.len < sizeof(word))
		return false;
	memcpy(&word, code.ptr, sizeof(word));
	*out = (struct instruction){ .elf_addr = elf_addr, .len = sizeof(word) };
	if (field(word, 26, 3) == 5)
		decode_branch(word, out);
	else if ((word & 0x0a000000) != 0x08000000 && field(word, 25, 3) != 7)
		decode_arithmetic(word, out); /* no load, store or floating point */
	else if ((word & 0x0a000000) == 0x08000000 && field(word, 5, 5) == SP)
		decode_stack_access(word, out);
	return word >> 16 != 0;
}
