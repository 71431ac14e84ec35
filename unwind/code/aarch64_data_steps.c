/* The encodings that move addresses have fixed fields, and need no disassembler. */
#include "unwind/code/data_step.h"

enum { SP = 31 };

static uint32_t field(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1U << count) - 1);
}

static uint64_t signed_field(uint32_t word, unsigned low, unsigned count)
{
	return (uint64_t)(int64_t)((int32_t)(word << (32 - low - count)) >> (32 - count));
}

/* For the places where 31 means the zero register, and not sp. */
static uint8_t register_at(uint32_t word, unsigned low)
{
	return field(word, low, 5) == SP ? DATA_ZERO : field(word, low, 5);
}

static uint8_t width_of(uint32_t word)
{
	return word >> 31 ? 8 : 4;
}

static void forget(struct data_instruction *out, uint8_t reg)
{
	out->forgotten |= UINT64_C(1) << reg;
}

/* The immediate of a logical instruction: a rotated run of ones, repeated. */
static uint64_t bit_pattern(uint32_t word)
{
	unsigned key = field(word, 22, 1) << 6 | (~field(word, 10, 6) & 63);
	unsigned size = key ? 1U << (31 - __builtin_clz(key)) : 1;
	unsigned ones = (field(word, 10, 6) & (size - 1)) + 1,
		 turn = field(word, 16, 6) & (size - 1);
	uint64_t pattern = 0;

	for (unsigned bit = 0; bit < 64; bit++)
		pattern |= (uint64_t)((bit + turn) % size < ones) << bit;
	return pattern;
}

/* and, orr, eor and ands, by bits 29 and 30. */
static bool describe_logic(uint32_t word, uint8_t to, struct data_sum operand,
			   struct data_instruction *out)
{
	enum { AND, OR, AND_WITH_FLAGS = 3 };
	unsigned operation = field(word, 29, 2);
	struct data_sum result = { .base = DATA_SCRATCH };

	if (operation == OR && register_at(word, 5) == DATA_ZERO) {
		data_step_add(out, DATA_SET, to, width_of(word), operand);
		return true;
	}
	if (operation != AND && operation != AND_WITH_FLAGS)
		return false;
	data_step_add(out, DATA_SET, DATA_SCRATCH, width_of(word),
		      (struct data_sum){ .base = register_at(word, 5) });
	data_step_add(out, DATA_MASK, DATA_SCRATCH, width_of(word), operand);
	data_step_add(out, DATA_SET, to, width_of(word), result);
	if (operation == AND_WITH_FLAGS)
		data_step_add(out, DATA_SET, DATA_COMPARED, 8, result);
	return true;
}

static bool describe_with_immediate(uint32_t word, uint64_t elf_addr, struct data_instruction *out)
{
	struct data_sum sum = { .base = DATA_ZERO };
	uint8_t to = register_at(word, 0);
	unsigned shift = 16 * field(word, 21, 2), turn = field(word, 16, 6);

	switch (field(word, 23, 3)) {
	case 0: /* adr, adrp */
	case 1:
		sum.base = DATA_PROGRAM;
		sum.constant = signed_field(word, 5, 19) << 2 | field(word, 29, 2);
		sum.constant = word >> 31 ? (sum.constant << 12) + (elf_addr & ~UINT64_C(0xfff))
					  : sum.constant + elf_addr;
		data_step_add(out, DATA_SET, to, 8, sum);
		return true;
	case 2: /* add, sub, cmp */
		sum.base = field(word, 5, 5);
		sum.constant = (uint64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
		sum.constant = field(word, 30, 1) ? -sum.constant : sum.constant;
		if (field(word, 29, 1))
			data_step_add(out, DATA_SET, DATA_COMPARED, width_of(word),
				      sum.constant ? (struct data_sum){ .base = DATA_UNKNOWN }
						   : sum);
		else
			to = field(word, 0, 5);
		break;
	case 4:
		sum.constant = bit_pattern(word);
		return describe_logic(word, to, sum, out);
	case 5: /* movn, movz, movk */
		sum.constant = (uint64_t)field(word, 5, 16) << shift;
		if (field(word, 29, 2) == 0)
			sum.constant = ~sum.constant;
		if (field(word, 29, 2) != 3)
			break;
		data_step_add(out, DATA_MASK, to, 8,
			      (struct data_sum){ .base = DATA_ZERO,
						 .constant = ~(UINT64_C(0xffff) << shift) });
		sum.base = to;
		break;
	case 6: /* lsl, sxtw, sbfiz and ubfiz, of numbers that are small and not negative */
		if (field(word, 29, 2) == 1 || (turn && field(word, 10, 6) >= turn))
			return false;
		sum.index = register_at(word, 5);
		sum.scale = UINT64_C(1) << (turn ? (8 * width_of(word) - turn) & 63 : 0);
		break;
	default:
		return false;
	}
	data_step_add(out, DATA_SET, to, width_of(word), sum);
	return true;
}

static bool describe_with_registers(uint32_t word, struct data_instruction *out)
{
	struct data_sum sum = { .base = register_at(word, 5), .index = register_at(word, 16) };
	uint8_t to = register_at(word, 0);

	if ((word & 0x1fe0fc00) == 0x0a000000) /* logic without a shift, which includes mov */
		return describe_logic(word, to, (struct data_sum){ .base = sum.index }, out);
	if ((word & 0x7fffffe0) == 0x1a9f07e0) { /* cset ne */
		data_step_add(out, DATA_SET, to, 8, (struct data_sum){ .base = DATA_COMPARED });
		return true;
	}
	if ((word & 0x3fc00000) == 0x0b000000) { /* add or sub, shifted left or extended */
		bool is_extended = field(word, 21, 1);

		sum.scale = UINT64_C(1) << field(word, 10, is_extended ? 3 : 6);
		sum.scale = field(word, 30, 1) ? -sum.scale : sum.scale;
		if (is_extended) {
			sum.base = field(word, 5, 5);
			to = field(word, 0, 5);
		}
	} else {
		return false;
	}
	data_step_add(out, DATA_SET, to, width_of(word), sum);
	return true;
}

static void describe_transfer(uint32_t word, unsigned reg_at, bool loads, uint8_t size,
			      struct data_sum address, struct data_instruction *out)
{
	bool is_vector = field(word, 26, 1);

	data_step_add(out, loads ? DATA_LOAD : DATA_STORE,
		      is_vector ? DATA_UNKNOWN : register_at(word, reg_at), size, address);
}

static bool describe_memory_access(uint32_t word, struct data_instruction *out)
{
	enum { UNCHANGED, AFTER, BEFORE = 3 }; /* when the base moves */
	bool is_pair = (word & 0x3a000000) == 0x28000000, is_vector = field(word, 26, 1);
	bool loads = is_pair || is_vector ? field(word, 22, 1) : field(word, 22, 2);
	unsigned log_size = word >> 30, moves = UNCHANGED;
	uint8_t base = field(word, 5, 5);
	struct data_sum address = { .base = DATA_SCRATCH };
	uint64_t offset = 0;

	if (is_vector && !is_pair && field(word, 23, 1))
		log_size = 4;
	if (is_pair) {
		log_size = is_vector ? 2 + log_size : 2 + log_size / 2;
		offset = signed_field(word, 15, 7) << log_size;
		moves = field(word, 23, 2);
	} else if ((word & 0x3b000000) == 0x39000000) {
		offset = (uint64_t)field(word, 10, 12) << log_size;
	} else if ((word & 0x3b200000) == 0x38000000) {
		offset = signed_field(word, 12, 9);
		moves = field(word, 10, 2);
	} else if ((word & 0x3b200c00) == 0x38200800) {
		address.index = register_at(word, 16);
		address.scale = UINT64_C(1) << (field(word, 12, 1) ? log_size : 0);
	} else if ((word & 0x3fa00000) == 0x08800000) { /* ldar, stlr */
		loads = field(word, 22, 1);
	} else {
		return false;
	}
	data_step_add(out, DATA_SET, DATA_SCRATCH, 8, (struct data_sum){ .base = base });
	if (moves == AFTER || moves == BEFORE)
		data_step_add(out, DATA_SET, base, 8,
			      (struct data_sum){ .base = base, .constant = offset });
	address.constant = moves == AFTER ? 0 : offset;
	describe_transfer(word, 0, loads, 1 << log_size, address, out);
	address.constant += 1 << log_size;
	if (is_pair)
		describe_transfer(word, 10, loads, 1 << log_size, address, out);
	return true;
}

static void describe_flow(uint32_t word, uint64_t elf_addr, struct data_instruction *out)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		out->flow = word >> 31 ? DATA_CALLS : DATA_JUMPS;
		out->target = elf_addr + signed_field(word, 0, 26) * 4;
	} else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { /* b.cond, cbz, tbz */
		out->flow = DATA_BRANCHES;
		out->target = elf_addr + signed_field(word, 5, field(word, 25, 1) ? 14 : 19) * 4;
	} else if (word >> 25 == 0x6b) { /* br, blr, ret */
		static const enum data_flow flows[] = { DATA_JUMPS, DATA_CALLS, DATA_RETURNS,
							DATA_STOPS };

		out->flow = flows[field(word, 21, 2)];
	} else if ((word & 0xffffffe0) == 0xd53bd040) { /* mrs tpidr_el0 */
		data_step_add(out, DATA_SET, register_at(word, 0), 8,
			      (struct data_sum){ .base = DATA_THREAD_POINTER });
	} else if (word >> 12 != 0xd5032 &&
		   word >> 12 != 0xd5033) { /* but for hints and barriers */
		out->flow = DATA_STOPS;
	}
}

bool aarch64_data_steps(struct slice code, uint64_t elf_addr, struct data_instruction *out)
{
	uint32_t word;
	bool is_understood = false;

	if (code.len < sizeof(word))
		return false;
	memcpy(&word, code.ptr, sizeof(word));
	*out = (struct data_instruction){ .len = sizeof(word) };
	if (field(word, 26, 3) == 5) {
		describe_flow(word, elf_addr, out);
		return true;
	}
	if (field(word, 26, 3) == 4) {
		is_understood = describe_with_immediate(word, elf_addr, out);
	} else if (field(word, 25, 3) == 5) {
		is_understood = describe_with_registers(word, out);
	} else if ((word & 0x0a000000) == 0x08000000) {
		is_understood = describe_memory_access(word, out);
		/* The rest are atomic, or move the base by a vector's size. */
		for (unsigned low = 5; !is_understood && low <= 16; low += low == 5 ? 5 : 6)
			forget(out, register_at(word, low));
	}
	if (!is_understood) {
		forget(out, register_at(word, 0));
		forget(out, DATA_COMPARED);
	}
	return word != 0;
}
