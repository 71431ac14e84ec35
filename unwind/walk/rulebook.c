#include "unwind/walk/rulebook.h"

#include "base/map.h"
#include "unwind/walk/cfi.h"
#include "unwind/walk/fde_index.h"
#include "unwind/walk/way_out.h"

#define MAX_START_CODE 64

struct binary_rules {
	struct map rules; /* elf_addr to struct rule * */
	Dwarf_CFI *eh_frame;
	bool tried_debug_frame;
	Dwarf *debug_frame_owner;
	bool is_go;
	struct go_table go;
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
	generated_places_deinit(&book->generated);
}

static struct binary_rules *rules_of(struct rulebook *book, struct binary *binary)
{
	struct binary_rules **slot = VEC_SLOT(&book->by_binary, binary->index);

	if (!*slot) {
		*slot = must_alloc(1, sizeof(**slot));
		(*slot)->eh_frame = dwarf_getcfi_elf(binary->elf);
		fde_index_prepare(binary);
		(*slot)->is_go = go_table_init(&(*slot)->go, binary);

		struct slice go_version = go_version_of(binary);

		if (go_version.len && !(*slot)->is_go)
			notice_warn(book->notices, GO_NOT_UNDERSTOOD, binary->path,
				    SLICE_ARGS(go_version));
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
	enum { LANDING_PAD_SIZE = 4 };
	Dwarf_CFI *eh_frame = rules_of(book, binary)->eh_frame;
	struct code_range function;

	/* The CFI of _dl_runtime_resolve tells of the PLT's words only after its landing pad. */
	if (arch->link && fde_bounds(binary, elf_addr, &function) && function.start == elf_addr &&
	    function.end > elf_addr + LANDING_PAD_SIZE &&
	    cfi_shows_lazy_binding(eh_frame, arch, elf_addr + LANDING_PAD_SIZE))
		elf_addr += LANDING_PAD_SIZE;

	struct rule *rule = rule_from_cfi(eh_frame, arch, elf_addr);

	return rule ? rule : rule_from_cfi(debug_frame_of(book, binary), arch, elf_addr);
}

const struct go_table *rulebook_go_table(struct rulebook *book, struct binary *binary)
{
	const struct binary_rules *known = rules_of(book, binary);

	return known->is_go ? &known->go : NULL;
}

/* Whether the call before `addr` is the first of the process or of a thread. */
static bool is_first_call(struct space *space, const struct region *region, uint64_t addr)
{
	const struct code_reader *reader = code_reader_of(space->arch);
	struct instruction insn = { 0 };
	GElf_Ehdr header;

	if (reader->starts_thread && reader->starts_thread(space, addr))
		return true;
	if (!region->is_executable_file || !gelf_getehdr(region->binary->elf, &header) ||
	    addr - region->bias - header.e_entry > MAX_START_CODE)
		return false;

	uint64_t at = header.e_entry;

	while (insn.effect < EFFECT_CALL && at < addr - region->bias &&
	       reader->decode(binary_bytes_at(region->binary, at), at, &insn))
		at += insn.len;
	return insn.effect == EFFECT_CALL && at == addr - region->bias;
}

static struct rule *code_rule(struct rulebook *book, struct space *space,
			      const struct region *region, uint64_t addr, bool interrupted)
{
	const struct code_reader *reader = code_reader_of(space->arch);
	uint64_t elf_addr = lookup_addr(addr, interrupted) - region->bias;
	struct code_range function;

	if (!interrupted && is_first_call(space, region, addr)) {
		struct rule *outermost = rule_create(0);

		outermost->source = RULE_CODE;
		return outermost;
	}

	struct rule *rule = rule_from_way_out(space, addr, interrupted);
	bool loses_fp = rule && !rule->saved_count && !rule->kept;

	if ((rule && rule->is_proven && !loses_fp) ||
	    !symbolizer_function_bounds(book->symbolizer, region->binary, elf_addr, &function.start,
					&function.end))
		return rule;

	uint64_t entry = function.start + region->bias;

	if (rule && (rule->is_proven || way_in_agrees(space, entry, addr, rule))) {
		/* V8's handlers of bytecodes restore fp in a way that the search cannot follow. */
		struct rule *way_in =
			loses_fp ? rule_from_way_in(space, entry, addr, interrupted) : NULL;

		if (way_in) {
			rule_destroy(rule);
			rule = way_in;
		}
		rule->is_proven = true;
		return rule;
	}
	/* The way out may have led past a call that never returns. */
	if (rule)
		rule_destroy(rule);
	return reader->rule_from_code ? reader->rule_from_code(region->binary, function, elf_addr)
				      : NULL;
}

static struct rule *make_rule(struct rulebook *book, struct space *space,
			      const struct region *region, uint64_t addr, bool interrupted)
{
	const struct code_reader *reader = code_reader_of(space->arch);
	const struct go_table *go = rulebook_go_table(book, region->binary);
	uint64_t elf_addr = lookup_addr(addr, interrupted) - region->bias, target;
	/* Asked first, since the byte before a trampoline can belong to any function's CFI. */
	struct rule *rule = reader->signal_return_rule(space, addr);

	/* Go's CFI says neither where a stack ends nor where the runtime switches stacks. */
	if (!rule && go)
		rule = rule_from_go_table(go, space->arch, elf_addr, interrupted);
	if (!rule)
		rule = cfi_rule(book, space->arch, region->binary, elf_addr);
	if (!rule)
		rule = code_rule(book, space, region, addr, interrupted);
	if (!rule)
		rule = rule_create(0);

	/* The first frame of a goroutine or coroutine is made up, not left by a call. */
	bool is_outermost =
		rule->source == RULE_CFI && rule->return_addr.kind == LOCATION_UNDEFINED;

	rule->is_no_return_addr = !interrupted && !rule->is_signal_frame && !is_outermost &&
				  reader->call_before(space, addr, &target) == CALL_NONE;
	return rule;
}

struct rule *rulebook_find(struct rulebook *book, struct space *space, const struct region *region,
			   uint64_t addr, bool interrupted)
{
	uint64_t elf_addr = lookup_addr(addr, interrupted) - region->bias;
	uint64_t *slot =
		map_slot(&rules_of(book, region->binary)->rules, elf_addr << 1 | interrupted);

	if (!*slot)
		*slot = (uintptr_t)make_rule(book, space, region, addr, interrupted);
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
