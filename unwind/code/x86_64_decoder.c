#include "unwind/code/x86_64_decoder.h"

#include "base/cursor.h"
#include "unwind/arch.h"

enum { VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62, VZEROUPPER = 0x77 };

/* What precedes the ModRM byte of an instruction that is not left to capstone. */
struct opcode {
	size_t len;  /* with the prefixes; 0 for any other instruction */
	uint8_t map; /* of a vector instruction; else 0 */
	uint8_t byte;
	uint8_t reg_extension, rm_extension; /* 0 or 8 */
	uint8_t third_operand;
};

static __thread csh handle;

int x86_64_register_number(x86_reg reg)
{
	static const x86_reg parts[X86_64_R8][5] = {
		{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
		{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
		{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
		{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
		{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
		{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	};
	static const x86_reg r8_parts[] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B };

	for (size_t i = 0; i < ARRAY_LEN(r8_parts); i++)
		if (reg >= r8_parts[i] && reg < r8_parts[i] + 8)
			return X86_64_R8 + (int)(reg - r8_parts[i]);
	for (int number = 0; number < X86_64_R8 && reg != X86_REG_INVALID; number++)
		for (size_t i = 0; i < ARRAY_LEN(parts[0]); i++)
			if (parts[number][i] == reg)
				return number;
	return X86_64_NO_REG;
}

/* VEX and EVEX store register numbers and their extensions inverted. */
static struct opcode read_vector_opcode(const uint8_t *code, size_t prefix_len)
{
	bool is_short = code[0] == VEX2;
	struct opcode op = { .len = prefix_len + 1,
			     .map = is_short ? 1 : code[1] & 7,
			     .byte = code[prefix_len],
			     .reg_extension = ~code[1] >> 4 & 8,
			     .rm_extension = is_short ? 0 : ~code[1] >> 2 & 8,
			     .third_operand = ~code[is_short ? 1 : 2] >> 3 & 15 };

	return op.map == 1 && op.byte == VZEROUPPER ? (struct opcode){ 0 } : op;
}

static bool is_one_of(uint8_t byte, const char *list)
{
	return byte && strchr(list, byte);
}

static struct opcode read_opcode(const uint8_t *code, size_t len)
{
	size_t at = code[0] == VEX2 ? 2 : code[0] == VEX3 ? 3 : code[0] == EVEX ? 4 : 0;

	if (at && at < len)
		return read_vector_opcode(code, at);
	at = code[0] == 0xf3 || code[0] == 0x67;

	uint8_t rex = at < len && (code[at] & 0xf0) == 0x40 ? code[at++] : 0;

	/* The shadow stack's and the protection keys' instructions, and ud1, but not endbr64. */
	if (at + 2 >= len || code[at] != 0x0f || !is_one_of(code[at + 1], "\x01\x1e\xae\xb9") ||
	    (code[at + 1] == 0x1e && code[at + 2] == 0xfa))
		return (struct opcode){ 0 };
	return (struct opcode){ .len = at + 2,
				.byte = code[at + 1],
				.rm_extension = (rex & 1) << 3 };
}

static uint32_t encoded_register_bit(unsigned encoding)
{
	static const uint8_t numbers[] = { X86_64_RAX, X86_64_RCX, X86_64_RDX, X86_64_RBX,
					   X86_64_RSP, X86_64_RBP, X86_64_RSI, X86_64_RDI };

	return REG_BIT(encoding < ARRAY_LEN(numbers) ? numbers[encoding] : encoding);
}

static uint32_t written_by(const struct opcode *op, uint8_t modrm)
{
	unsigned extension = modrm >> 3 & 7;
	uint32_t reg = encoded_register_bit(extension | op->reg_extension);
	uint32_t rm = modrm >> 6 == 3 ? encoded_register_bit((modrm & 7) | op->rm_extension) : 0;
	uint32_t third = encoded_register_bit(op->third_operand);

	switch (op->map) {
	case 0:
		if (op->byte == 0x01) /* xgetbv, rdpkru, rdtscp */
			return REG_BIT(X86_64_RAX) | REG_BIT(X86_64_RCX) | REG_BIT(X86_64_RDX);
		return extension <= 1 ? rm : 0; /* rdssp, rdfsbase, rdgsbase */
	case 1:
	case 5: /* conversions to integers, movmsk, kmov and pextrw; movd */
		if (is_one_of(op->byte, "\x2c\x2d\x50\x78\x79\x93\xc5\xd7"))
			return reg;
		return op->byte == 0x7e ? rm : 0;
	case 2: /* BMI, of which blsr and mulx write the third operand */
		if (op->byte == 0xf3)
			return third;
		return op->byte >= 0xf2 ? reg | (op->byte == 0xf6 ? third : 0) : 0;
	case 3: /* pextr; pcmpistri; rorx */
		if (op->byte >= 0x14 && op->byte <= 0x17)
			return rm;
		return is_one_of(op->byte, "\x61\x63") ? REG_BIT(X86_64_RCX)
		       : op->byte == 0xf0	       ? reg
						       : 0;
	default:
		return 0;
	}
}

static bool measure(struct slice code, const struct opcode *op, struct x86_64_instruction *out)
{
	struct cursor c = cursor_over(code.ptr + op->len, code.len - op->len);
	unsigned modrm = cursor_uint(&c, 1), mode = modrm >> 6, base = modrm & 7;
	bool has_immediate =
		op->map == 3 ||
		(op->map == 1 && is_one_of(op->byte, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6"));

	if (mode != 3 && base == 4)
		base = cursor_uint(&c, 1) & 7;
	cursor_take(&c, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
	cursor_take(&c, has_immediate);
	*out = (struct x86_64_instruction){ .len = op->len + c.pos,
					    .written_without_details = written_by(op, modrm) };
	return !c.failed;
}

bool x86_64_decode(struct slice code, uint64_t elf_addr, struct x86_64_instruction *out)
{
	static __thread cs_insn *insn;
	const uint8_t *bytes = (const uint8_t *)code.ptr;

	if (!code.len)
		return false;

	struct opcode op = read_opcode(bytes, code.len);

	if (op.len)
		return measure(code, &op, out);
	if (!insn && cs_open(CS_ARCH_X86, CS_MODE_64, &handle) == CS_ERR_OK) {
		cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
		insn = cs_malloc(handle);
	}
	if (!insn || !cs_disasm_iter(handle, &bytes, &code.len, &elf_addr, insn))
		return false;
	*out = (struct x86_64_instruction){ .len = insn->size, .details = insn };
	return true;
}

uint32_t x86_64_written_registers(const struct x86_64_instruction *insn)
{
	cs_regs read, written;
	uint8_t read_count, written_count;
	uint32_t bits = 0;

	if (!insn->details)
		return insn->written_without_details;
	if (cs_regs_access(handle, insn->details, read, &read_count, written, &written_count) !=
	    CS_ERR_OK)
		return REG_BIT(X86_64_REG_COUNT) - 1;
	for (size_t i = 0; i < written_count; i++) {
		int number = x86_64_register_number(written[i]);

		bits |= number == X86_64_NO_REG ? 0 : REG_BIT(number);
	}
	return bits;
}

bool x86_64_is_in_group(const cs_insn *insn, cs_group_type group)
{
	return cs_insn_group(handle, insn, group);
}
