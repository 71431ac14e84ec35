#include "unwind/code/imports.h"

#include "unwind/symbols/section.h"

#define MAX_STUB_LEN 24

bool import_read_stub(const struct binary *binary, uint64_t elf_addr, struct operation *jump)
{
	bool is_x86_64 = binary->machine == EM_X86_64;
	struct slice code = binary_bytes_at(binary, elf_addr);
	size_t most_before = is_x86_64 ? 1 : 4;
	struct operations ops = { 0 };
	size_t i = 0;

	code.len = MIN(code.len, MAX_STUB_LEN);
	(is_x86_64 ? x86_64_read_operations : aarch64_read_operations)(code, elf_addr, &ops);
	while (i < MIN(ops.list.len, most_before) && ops.list.items[i].flow == FLOW_ON)
		i++;
	*jump = i < ops.list.len ? ops.list.items[i] : (struct operation){ 0 };
	VEC_FREE(&ops.list);
	return jump->flow == FLOW_JUMP_BY_SLOT;
}

static const char *import_in(const struct binary *binary, const char *section, uint64_t slot)
{
	struct slice relocations = section_named_bytes(binary, section);
	struct slice symbols = section_named_bytes(binary, ".dynsym");
	Elf64_Rela relocation;
	Elf64_Sym symbol;

	for (size_t at = 0; at + sizeof(relocation) <= relocations.len; at += sizeof(relocation)) {
		memcpy(&relocation, relocations.ptr + at, sizeof(relocation));

		size_t index = ELF64_R_SYM(relocation.r_info),
		       type = ELF64_R_TYPE(relocation.r_info);

		/* Any other kind fills a variable, which the program may change. */
		if (relocation.r_offset != slot || index >= symbols.len / sizeof(symbol) ||
		    (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
		     type != R_AARCH64_JUMP_SLOT))
			continue;
		memcpy(&symbol, symbols.ptr + index * sizeof(symbol), sizeof(symbol));
		return section_string(section_named_bytes(binary, ".dynstr"), symbol.st_name);
	}
	return NULL;
}

const char *import_in_slot(const struct binary *binary, uint64_t slot)
{
	const char *import = import_in(binary, ".rela.plt", slot);

	return import ? import : import_in(binary, ".rela.dyn", slot);
}

static const char *import_behind_stub(const struct binary *binary, uint64_t elf_addr)
{
	struct operation jump;

	return import_read_stub(binary, elf_addr, &jump) ? import_in_slot(binary, jump.target)
							 : NULL;
}

const char *import_called_before(const struct binary *binary, uint64_t return_elf_addr)
{
	enum { LONGEST_CALL = 6, X86_64_CALL = 0xe8, AARCH64_BL = 0x25 };
	struct slice code = binary_bytes_at(binary, return_elf_addr - LONGEST_CALL);
	int32_t last_word;

	if (code.len < LONGEST_CALL)
		return NULL;
	memcpy(&last_word, code.ptr + LONGEST_CALL - sizeof(last_word), sizeof(last_word));
	if (binary->machine == EM_AARCH64 && (uint32_t)last_word >> 26 == AARCH64_BL)
		return import_behind_stub(
			binary, return_elf_addr - 4 + ((int32_t)((uint32_t)last_word << 6) >> 4));
	if (binary->machine != EM_X86_64)
		return NULL;
	if ((uint8_t)code.ptr[1] == X86_64_CALL)
		return import_behind_stub(binary, return_elf_addr + last_word);
	/* With -fno-plt: call *slot(%rip) */
	if (slice_starts_with(code, "\xff\x15"))
		return import_in_slot(binary, return_elf_addr + last_word);
	return NULL;
}
