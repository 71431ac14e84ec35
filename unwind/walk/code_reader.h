/*
 * What machine code tells where CFI is missing, or needs a register that was not captured. None
 * of it is taken on trust: the walker checks each step that rests on it.
 */
#pragma once

#include "unwind/code/instruction.h"
#include "unwind/space.h"
#include "unwind/walk/rule.h"

enum call_kind { CALL_NONE, CALL_INDIRECT, CALL_DIRECT };

/* The functions after signal_return_rule may be NULL. */
struct code_reader {
	bool (*decode)(struct slice code, uint64_t elf_addr, struct instruction *out);
	/* The call instruction that ends at `return_addr`. *target is set for a direct one. */
	enum call_kind (*call_before)(struct space *space, uint64_t return_addr, uint64_t *target);
	/* A new rule if `addr` is in the code that returns from a signal handler, else NULL. */
	struct rule *(*signal_return_rule)(struct space *space, uint64_t addr);
	/* Whether the call before `return_addr` is the first of a new thread. */
	bool (*starts_thread)(struct space *space, uint64_t return_addr);
	/* A new rule for `elf_addr`, read off the function around it, or NULL. */
	struct rule *(*rule_from_code)(const struct binary *binary, struct code_range function,
				       uint64_t elf_addr);
	/* Fills `size` for `elf_addr`. `part` holds it, and is the function itself unless
	 * `is_cold`. */
	void (*measure_frame)(const struct binary *binary, struct code_range part, bool is_cold,
			      uint64_t elf_addr, struct frame_size *size);
	/* These two go together. Whether generated code points fp at a new frame as it begins; */
	bool (*begins_with_frame_record)(struct space *space, uint64_t start, uint64_t end);
	/* and whether `addr` is where HotSpot's interpreter goes on when a method returns. */
	bool (*resumes_interpreter)(struct space *space, uint64_t addr);
};

extern const struct code_reader x86_64_code_reader, aarch64_code_reader;

static inline const struct code_reader *code_reader_of(const struct arch *arch)
{
	return arch == &arch_x86_64 ? &x86_64_code_reader : &aarch64_code_reader;
}

static inline bool code_is(struct space *space, uint64_t addr, const void *wanted, size_t len)
{
	uint8_t code[16];

	return len <= sizeof(code) && space_read_code(space, addr, code, len) &&
	       memcmp(code, wanted, len) == 0;
}
