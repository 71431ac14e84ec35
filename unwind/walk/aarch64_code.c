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

static struct rule *signal_return_rule(struct space *space, uint64_t addr)
{
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	static const uint32_t trampoline[] = { 0xd2801168, 0xd4000001 };
	/* x0 to x30, sp and pc, in the ucontext that follows the siginfo at sp. */
	enum { SAVED_AT = 128 + 184, SAVED_COUNT = 32 };

	if (!code_is(space, addr, trampoline, sizeof(trampoline)) &&
	    !code_is(space, addr - 4, trampoline, sizeof(trampoline)))
		return NULL;
	return rule_of_signal_frame(register_plus(arch_aarch64.sp, SAVED_AT), NULL, SAVED_COUNT);
}

const struct code_reader aarch64_code_reader = {
	.decode = aarch64_read_instruction,
	.call_before = call_before,
	.signal_return_rule = signal_return_rule,
};
