#include "unwind/walk/rulebook.h"

#include "base/map.h"
#include "unwind/walk/cfi.h"
#include "unwind/walk/fde_index.h"

struct binary_rules {
	struct map rules; /* elf_addr to struct rule * */
	Dwarf_CFI *eh_frame;
	bool tried_debug_frame;
	Dwarf *debug_frame_owner;
};

void rulebook_deinit(struct rulebook *book)
{
	VEC_FOR_EACH (entry, &book->by_binary) {
		struct binary_rules *known = *entry;

		if (!known)
			continue;
		for (size_t i = 0; i < known->rules.slot_count; i++)
			if (known->rules.slots[i].used)
				rule_destroy((struct rule *)(uintptr_t)known->rules.slots[i].value);
		map_deinit(&known->rules);
		dwarf_cfi_end(known->eh_frame);
		dwarf_end(known->debug_frame_owner);
		free(known);
	}
	VEC_FREE(&book->by_binary);
}

const struct code_reader *code_reader_of(const struct arch *arch)
{
	return arch == &arch_x86_64 ? &x86_64_code_reader : &aarch64_code_reader;
}

static struct binary_rules *rules_of(struct rulebook *book, struct binary *binary)
{
	struct binary_rules **slot = VEC_SLOT(&book->by_binary, binary->index);

	if (!*slot) {
		*slot = must_alloc(1, sizeof(**slot));
		(*slot)->eh_frame = dwarf_getcfi_elf(binary->elf);
		fde_index_prepare(binary);
	}
	return *slot;
}

static bool has_debug_frame(const struct binary *binary)
{
	return binary && (binary_section(binary, ".debug_frame", NULL) ||
			  binary_section(binary, ".zdebug_frame", NULL));
}

static Dwarf_CFI *debug_frame_of(struct rulebook *book, struct binary *binary)
{
	struct binary_rules *known = rules_of(book, binary);

	if (!known->tried_debug_frame) {
		known->tried_debug_frame = true;
		if (!has_debug_frame(binary))
			binary = symbolizer_debug_file(book->symbolizer, binary);
		if (has_debug_frame(binary))
			known->debug_frame_owner = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
	}
	return known->debug_frame_owner ? dwarf_getcfi(known->debug_frame_owner) : NULL;
}

static struct rule *cfi_rule(struct rulebook *book, const struct arch *arch, struct binary *binary,
			     uint64_t elf_addr)
{
	struct rule *rule = rule_from_cfi(rules_of(book, binary)->eh_frame, arch, elf_addr);

	return rule ? rule : rule_from_cfi(debug_frame_of(book, binary), arch, elf_addr);
}

static struct rule *make_rule(struct rulebook *book, struct space *space, struct binary *binary,
			      uint64_t addr, uint64_t elf_addr)
{
	const struct code_reader *reader = code_reader_of(space->arch);
	struct rule *rule = NULL;
	struct code_range function;

	/* Asked first, since the byte before a trampoline can belong to any function's CFI. */
	if (reader->signal_return_rule)
		rule = reader->signal_return_rule(space, addr);
	if (!rule)
		rule = cfi_rule(book, space->arch, binary, elf_addr);
	if (!rule && reader->rule_from_code &&
	    symbolizer_function_bounds(book->symbolizer, binary, elf_addr, &function.start,
				       &function.end))
		rule = reader->rule_from_code(binary, function, elf_addr);
	return rule ? rule : rule_create(0);
}

struct rule *rulebook_find(struct rulebook *book, struct space *space, const struct region *region,
			   uint64_t addr, bool interrupted)
{
	uint64_t elf_addr = lookup_addr(addr, interrupted) - region->bias;
	uint64_t *slot =
		map_slot(&rules_of(book, region->binary)->rules, elf_addr << 1 | interrupted);

	if (!*slot)
		*slot = (uintptr_t)make_rule(book, space, region->binary, addr, elf_addr);
	return (struct rule *)(uintptr_t)*slot;
}

/* A cold part is entered by a jump, when the frame is already there. */
static bool begins_inside_frame(struct rulebook *book, const struct arch *arch,
				struct binary *binary, uint64_t start)
{
	struct rule *rule = cfi_rule(book, arch, binary, start);
	bool inside = rule && (rule->cfa.base != arch->sp || rule->saved_count > 0);

	if (rule)
		rule_destroy(rule);
	return inside;
}

const struct frame_size *rulebook_frame_size(struct rulebook *book, const struct arch *arch,
					     struct binary *binary, uint64_t elf_addr,
					     struct rule *rule)
{
	const struct code_reader *reader = code_reader_of(arch);
	struct code_range part;

	if (!rule->size.examined && reader->measure_frame &&
	    (fde_bounds(binary, elf_addr, &part) ||
	     symbolizer_function_bounds(book->symbolizer, binary, elf_addr, &part.start,
					&part.end)))
		reader->measure_frame(binary, part,
				      begins_inside_frame(book, arch, binary, part.start), elf_addr,
				      &rule->size);
	rule->size.examined = true;
	return &rule->size;
}
