/* What every capture yields and the walker reads: a thread's known registers and its stack. */
#pragma once

#include <string.h>

#include "base/compiler.h"
#include "unwind/runtimes/go/switch.h"

#define MAX_REGS 32
#define REG_BIT(reg) (UINT32_C(1) << (reg))

struct registers {
	uint64_t pc;
	uint64_t values[MAX_REGS]; /* by DWARF register number */
	uint32_t known;		   /* REG_BIT(n) is set when values[n] was observed */
};

static inline bool register_is_known(const struct registers *regs, uint64_t reg)
{
	return reg < MAX_REGS && (regs->known & REG_BIT(reg));
}

static inline void register_set(struct registers *regs, unsigned reg, uint64_t value)
{
	regs->values[reg] = value;
	regs->known |= REG_BIT(reg);
}

struct memory_copy {
	uint64_t addr; /* of bytes[0], in the process */
	const uint8_t *bytes;
	size_t len;
};

/* A thread has more than one stack when a signal handler runs on an alternate one. */
#define MAX_STACK_COPIES 4

struct snapshot {
	struct registers regs;
	struct memory_copy copies[MAX_STACK_COPIES]; /* borrowed */
	size_t copy_count;
	struct go_switch go;
	bool is_in_call; /* pc is a return address, as that of a parked goroutine is */
};

/* False if the word was not copied. */
static inline bool snapshot_read_word(const struct snapshot *snap, uint64_t addr, uint64_t *word)
{
	for (size_t i = 0; i < snap->copy_count; i++) {
		const struct memory_copy *copy = &snap->copies[i];

		if (copy->len >= sizeof(*word) && addr - copy->addr <= copy->len - sizeof(*word)) {
			memcpy(word, copy->bytes + (addr - copy->addr), sizeof(*word));
			return true;
		}
	}
	return false;
}
