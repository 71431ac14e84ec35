/* What differs between processors. Every one is compiled on every host, for cores. */
#pragma once

#include "unwind/snapshot.h"

#define SYSCALL_ARG_COUNT 6
#define MAX_PRSTATUS_WORDS 34

struct arch {
	const char *name;
	uint16_t elf_machine;
	/* DWARF register numbers */
	uint8_t reg_count, sp, fp;
	uint8_t link; /* where a call leaves the return address; 0 if it pushes it */
	uint8_t syscall_args[SYSCALL_ARG_COUNT];
	uint32_t callee_saved;

	uint8_t red_zone;	 /* bytes below sp that a function may use */
	uint64_t code_addr_mask; /* clears the signature of a signed return address */

	/* The kernel's general register set, as ptrace and core files give it. */
	size_t prstatus_words;
	void (*load_prstatus)(struct registers *regs, const uint64_t *words);
};

extern const struct arch arch_x86_64, arch_aarch64;

/* NULL if that processor is not supported. */
const struct arch *arch_of_machine(uint16_t elf_machine);
const struct arch *arch_of_host(void);

enum x86_64_reg {
	X86_64_RAX,
	X86_64_RDX,
	X86_64_RCX,
	X86_64_RBX,
	X86_64_RSI,
	X86_64_RDI,
	X86_64_RBP,
	X86_64_RSP,
	X86_64_R8,
	X86_64_R9,
	X86_64_R10,
	X86_64_R11,
	X86_64_R12,
	X86_64_R13,
	X86_64_R14,
	X86_64_R15,
	X86_64_REG_COUNT,
};
