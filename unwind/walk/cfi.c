#include "unwind/walk/cfi.h"

#include <dwarf.h>

#include "base/alloc.h"

static bool fits_offset(Dwarf_Word number)
{
	return (int64_t)number == (int32_t)number;
}

static struct location in_register(Dwarf_Word reg, Dwarf_Word offset)
{
	return (struct location){ .kind = LOCATION_REGISTER,
				  .base = MIN(reg, UINT8_MAX),
				  .offset = (int32_t)offset };
}

static struct location expression(enum location_kind kind, const Dwarf_Op *ops, size_t count)
{
	/* One that is too long is left empty, and fails when it is evaluated. */
	struct location location = { .kind = kind, .op_count = count <= UINT8_MAX ? count : 0 };

	location.ops = must_alloc(location.op_count, sizeof(*ops));
	memcpy(location.ops, ops, location.op_count * sizeof(*ops));
	return location;
}

/* libdw spells every register rule as an expression; the common ones get a faster form. */
static struct location register_location(Dwarf_Frame *frame, int reg)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, reg, storage, &ops, &count) != 0)
		return expression(LOCATION_EXPRESSION, storage, 0);
	if (count == 0)
		return ops ? (struct location){ .kind = LOCATION_UNDEFINED } : in_register(reg, 0);
	if (count == 1 && ops[0].atom == DW_OP_regx)
		return in_register(ops[0].number, 0);
	if (ops[count - 1].atom == DW_OP_stack_value)
		return expression(LOCATION_EXPRESSION, ops, count - 1);
	if (ops[0].atom == DW_OP_call_frame_cfa && count == 1)
		return (struct location){ .kind = LOCATION_AT_CFA };
	if (ops[0].atom == DW_OP_call_frame_cfa && count == 2 && ops[1].atom == DW_OP_plus_uconst &&
	    fits_offset(ops[1].number))
		return (struct location){ .kind = LOCATION_AT_CFA,
					  .offset = (int32_t)ops[1].number };
	return expression(LOCATION_AT_EXPRESSION, ops, count);
}

static bool is_just_cfa(const struct location *location)
{
	return location->kind == LOCATION_EXPRESSION && location->op_count == 1 &&
	       location->ops[0].atom == DW_OP_call_frame_cfa;
}

static void add_register(struct rule *rule, const struct arch *arch, Dwarf_Frame *frame, int reg)
{
	struct location location = register_location(frame, reg);

	/*
	 * libdw's defaults for x86-64 call rax preserved and rbx lost, so for a register that the
	 * CFI does not place, the ABI decides.
	 */
	if (location.kind == LOCATION_UNDEFINED ||
	    (location.kind == LOCATION_REGISTER && location.base == reg)) {
		rule->kept |= REG_BIT(reg) & arch->callee_saved;
	} else if (reg == arch->sp && is_just_cfa(&location)) {
		free(location.ops);
	} else {
		location.reg = reg;
		rule->saved[rule->saved_count++] = location;
	}
}

/*
 * On aarch64, glibc's _dl_runtime_resolve leaves out of its CFA the two words that the PLT pushed,
 * and so shows its return address above it. The caller would appear twice.
 */
static bool is_lazy_binding(const struct rule *rule, const struct arch *arch)
{
	enum { SHOWN_AT = 8 };

	return arch->link && !rule->is_signal_frame && rule->cfa.kind == LOCATION_REGISTER &&
	       rule->cfa.base == arch->sp && rule->cfa.offset <= INT16_MAX &&
	       rule->return_addr.kind == LOCATION_AT_CFA && rule->return_addr.offset == SHOWN_AT;
}

static void mend_lazy_binding(struct rule *rule)
{
	enum { PUSHED = 16 };

	rule->cfa.offset += PUSHED;
	rule->return_addr.offset -= PUSHED;
	for (struct location *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++)
		if (saved->kind == LOCATION_AT_CFA)
			saved->offset = (int32_t)((int64_t)saved->offset - PUSHED);
}

/*
 * Up to glibc 2.19, a lock's slow path is a stub (_L_lock_N) that its function jumps to. The stub's
 * CFI computes from the pc where that function goes on, and no call precedes that place.
 */
static bool is_jumped_to(const struct location *return_addr)
{
	bool uses_pc = false;

	for (size_t i = 0; return_addr->kind == LOCATION_EXPRESSION && i < return_addr->op_count;
	     i++) {
		if (return_addr->ops[i].atom == DW_OP_deref)
			return false;
		uses_pc |= return_addr->ops[i].atom == DW_OP_breg16;
	}
	return uses_pc;
}

static struct rule *rule_as_written(Dwarf_CFI *cfi, const struct arch *arch, uint64_t elf_addr)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *ops;
	size_t count;
	bool is_signal_frame;

	if (!cfi || dwarf_cfi_addrframe(cfi, elf_addr, &frame) != 0)
		return NULL;

	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);

	if (return_column < 0 || dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
		return NULL;

	struct rule *rule = rule_create(arch->reg_count);

	rule->source = RULE_CFI;
	rule->is_signal_frame = rule->interrupts_caller = rule->switches_stack = is_signal_frame;
	if (count == 1 && ops[0].atom == DW_OP_bregx && fits_offset(ops[0].number2))
		rule->cfa = in_register(ops[0].number, ops[0].number2);
	else
		rule->cfa = expression(LOCATION_EXPRESSION, ops, count);
	rule->return_addr = register_location(frame, return_column);
	rule->interrupts_caller |= arch == &arch_x86_64 && is_jumped_to(&rule->return_addr);
	for (int reg = 0; reg < arch->reg_count; reg++)
		if (reg != return_column)
			add_register(rule, arch, frame, reg);
	return must_realloc(rule, 1, sizeof(*rule) + rule->saved_count * sizeof(rule->saved[0]));
}

struct rule *rule_from_cfi(Dwarf_CFI *cfi, const struct arch *arch, uint64_t elf_addr)
{
	struct rule *rule = rule_as_written(cfi, arch, elf_addr);

	if (rule && is_lazy_binding(rule, arch))
		mend_lazy_binding(rule);
	return rule;
}

bool cfi_shows_lazy_binding(Dwarf_CFI *cfi, const struct arch *arch, uint64_t elf_addr)
{
	AUTO_RULE rule = rule_as_written(cfi, arch, elf_addr);

	return rule && is_lazy_binding(rule, arch);
}
