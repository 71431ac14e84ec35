#include "unwind/arch.h"

#include <elf.h>

static void x86_64_load_prstatus(struct registers *regs, const uint64_t *words)
{
	/* Where struct user_regs_struct holds each register. */
	static const uint8_t word_of[X86_64_REG_COUNT] = {
		10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0,
	};

	for (unsigned reg = 0; reg < X86_64_REG_COUNT; reg++)
		register_set(regs, reg, words[word_of[reg]]);
	regs->pc = words[16];
}

const struct arch arch_x86_64 = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.reg_count = X86_64_REG_COUNT,
	.sp = X86_64_RSP,
	.fp = X86_64_RBP,
	.syscall_args = { X86_64_RDI, X86_64_RSI, X86_64_RDX, X86_64_R10, X86_64_R8, X86_64_R9 },
	.callee_saved = REG_BIT(X86_64_RBX) | REG_BIT(X86_64_RBP) | REG_BIT(X86_64_R12) |
			REG_BIT(X86_64_R13) | REG_BIT(X86_64_R14) | REG_BIT(X86_64_R15),
	.red_zone = 128,
	.code_addr_mask = UINT64_MAX,
	.prstatus_words = 27,
	.load_prstatus = x86_64_load_prstatus,
};

static void aarch64_load_prstatus(struct registers *regs, const uint64_t *words)
{
	for (unsigned reg = 0; reg < 32; reg++)
		register_set(regs, reg, words[reg]);
	regs->pc = words[32];
}

const struct arch arch_aarch64 = {
	.name = "aarch64",
	.elf_machine = EM_AARCH64,
	.reg_count = 32,
	.sp = 31,
	.fp = 29,
	.link = 30,
	.syscall_args = { 0, 1, 2, 3, 4, 5 },
	.callee_saved = REG_BIT(30) - REG_BIT(19), /* x19 to x29 */
	.code_addr_mask = (UINT64_C(1) << 48) - 1,
	.prstatus_words = 34,
	.load_prstatus = aarch64_load_prstatus,
};

const struct arch *arch_of_machine(uint16_t elf_machine)
{
	static const struct arch *const all[] = { &arch_x86_64, &arch_aarch64 };

	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		if (all[i]->elf_machine == elf_machine)
			return all[i];
	return NULL;
}

const struct arch *arch_of_host(void)
{
#if defined(__x86_64__)
	return &arch_x86_64;
#elif defined(__aarch64__)
	return &arch_aarch64;
#else
#error "only x86-64 and aarch64 are supported"
#endif
}
