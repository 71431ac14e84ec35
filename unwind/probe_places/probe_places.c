#include "unwind/probe_places/probe_places.h"

#include <inttypes.h>

#include "unwind/code/imports.h"
#include "unwind/probe_places/early_exit.h"
#include "unwind/symbols/section.h"
#include "unwind/walk/cfi.h"
#include "unwind/walk/fde_index.h"
#include "unwind/walk/go_table.h"

#define MAX_PASSED 16
#define LONG_JUMP_CALL_DEPTH 2

struct reader {
	struct symbolizer *symbolizer;
	struct binary *binary;
	struct parts parts;
	bool is_go;
	uint64_t first_inner_target; /* the lowest address after the entry that a jump leads to */
	struct probe_places *out;
};

static bool decode(const struct binary *binary, struct code_range range, struct operations *out)
{
	struct slice code = binary_bytes_at(binary, range.start);
	bool is_whole = code.len >= range.end - range.start;

	code.len = MIN(code.len, range.end - range.start);
	return (binary->machine == EM_X86_64 ? x86_64_read_operations
					     : aarch64_read_operations)(code, range.start, out) &&
	       is_whole && code.len;
}

/*
 * Hand-written code may keep data among its instructions, which a probe would change. Only a call
 * (by way of an exception) or an indirect jump leads to code that no direct jump does.
 */
static void disarm_unreachable(const struct binary *binary, struct part *part, uint64_t way_in)
{
	struct operation *ops = part->ops.list.items;
	AUTO_FREE bool *reached = must_alloc(part->ops.list.len, sizeof(bool));
	VEC(uint64_t) starts = { 0 };
	bool has_hidden_ways = false;

	VEC_PUSH(&starts, part->range.start);
	VEC_PUSH(&starts, way_in);
	while (starts.len) {
		const struct operation *op = operation_at(binary, part, starts.items[--starts.len]);

		for (; op && op < ops + part->ops.list.len && !reached[op - ops];
		     op = goes_on(op) ? op + 1 : NULL) {
			reached[op - ops] = true;
			has_hidden_ways |= op->flow == FLOW_CALL ||
					   op->flow == FLOW_JUMP_BY_TABLE ||
					   op->flow == FLOW_JUMP_BY_VALUE;
			if (is_direct_jump(op) && holds(part->range, op->target))
				VEC_PUSH(&starts, op->target);
			else if (op->flow == FLOW_BRANCH) /* a cold part, which may come back */
				has_hidden_ways = true;
		}
	}
	VEC_FREE(&starts);
	for (size_t i = 0; i < part->ops.list.len && !has_hidden_ways; i++)
		if (!reached[i])
			ops[i].flow = FLOW_STOP;
}

static bool add_part(struct reader *r, struct code_range range, uint64_t way_in)
{
	if (r->parts.count == MAX_PARTS)
		return false;

	struct part part = { .range = range };
	bool is_sound =
		decode(r->binary, range, &part.ops) && operation_at(r->binary, &part, way_in);

	if (is_sound && way_in == range.start)
		disarm_unreachable(r->binary, &part, way_in);
	VEC_FOR_EACH (op, &part.ops.list)
		if (is_direct_jump(op) && holds(range, op->target))
			is_sound = is_sound && operation_at(r->binary, &part, op->target);
	if (is_sound)
		r->parts.items[r->parts.count++] = part;
	else
		VEC_FREE(&part.ops.list);
	return is_sound;
}

/* CFA - sp before a function has made its frame, and after it has taken it down. */
static int32_t bare_depth(const struct reader *r)
{
	return r->parts.arch->link ? 0 : sizeof(uint64_t);
}

static void add_exit(struct reader *r, struct code_exit exit)
{
	exit.cfa_register = r->parts.arch->sp;
	exit.cfa_offset = bare_depth(r);
	exit.when = ALWAYS;
	VEC_FOR_EACH (known, &r->out->exits)
		if (known->elf_addr == exit.elf_addr && known->kind == exit.kind)
			return;
	VEC_PUSH(&r->out->exits, exit);
}

static void add_jump_by_slot(struct reader *r, uint64_t elf_addr, uint64_t slot)
{
	add_exit(r, (struct code_exit){ .elf_addr = elf_addr,
					.kind = EXIT_TAIL_CALL,
					.import = import_in_slot(r->binary, slot) });
}

static bool find_bounds(const struct reader *r, uint64_t elf_addr, struct code_range *range)
{
	return fde_bounds(r->binary, elf_addr, range) ||
	       (r->symbolizer && symbolizer_function_bounds(r->symbolizer, r->binary, elf_addr,
							    &range->start, &range->end));
}

static void follow_jump(struct reader *r, const struct operation *op)
{
	struct code_range function = r->parts.items[0].range, range;
	struct operation stub;

	if (op->target == function.start)
		add_exit(r, (struct code_exit){ .elf_addr = op->elf_addr, .kind = EXIT_TO_ENTRY });
	else if (holds(function, op->target))
		r->first_inner_target = MIN(r->first_inner_target, op->target);
	for (size_t i = 0; i < r->parts.count; i++)
		if (holds(r->parts.items[i].range, op->target))
			return;
	if (import_read_stub(r->binary, op->target, &stub))
		add_jump_by_slot(r, op->flow == FLOW_JUMP ? op->elf_addr : stub.elf_addr,
				 stub.target);
	else if (!(find_bounds(r, op->target, &range) && add_part(r, range, op->target)) &&
		 op->flow == FLOW_JUMP)
		add_exit(r, (struct code_exit){ .elf_addr = op->elf_addr, .kind = EXIT_TAIL_CALL });
}

/* A computed goto can be an interpreter's hottest instruction, but it leaves the frame standing. */
static bool may_be_tail_call(const struct reader *r, const struct operation *op)
{
	AUTO_RULE rule = rule_from_cfi(r->parts.cfi, r->parts.arch, op->elf_addr);

	if (!rule)
		return !r->is_go;
	return rule->cfa.kind == LOCATION_REGISTER && rule->cfa.base == r->parts.arch->sp &&
	       rule->cfa.offset == bare_depth(r);
}

static void follow_jumps(struct reader *r, const struct part *part)
{
	VEC_FOR_EACH (op, &part->ops.list) {
		if (is_direct_jump(op))
			follow_jump(r, op);
		else if (op->flow == FLOW_JUMP_BY_SLOT)
			add_jump_by_slot(r, op->elf_addr, op->target);
		else if (op->flow == FLOW_JUMP_BY_VALUE && may_be_tail_call(r, op))
			add_exit(r, (struct code_exit){ .elf_addr = op->elf_addr,
							.kind = EXIT_TAIL_CALL });
	}
}

static void add_returns(struct reader *r, const struct part *part)
{
	struct code_exit early[MAX_EARLY_EXITS];

	VEC_FOR_EACH (op, &part->ops.list) {
		if (op->flow != FLOW_RETURN)
			continue;

		size_t count = find_early_exits(&r->parts, part, op, early);

		for (size_t i = 0; i < count; i++)
			VEC_PUSH(&r->out->exits, early[i]);
		if (!count)
			add_exit(r, (struct code_exit){ .elf_addr = op->elf_addr,
							.kind = EXIT_RETURN });
	}
}

/*
 * Every call passes the chosen instruction once: nothing branches before it or jumps to it. False
 * if none is fit for a probe.
 */
static bool choose_entry(const struct reader *r, uint32_t kept)
{
	const struct operations *ops = &r->parts.items[0].ops;
	struct probe_places *out = r->out;
	uint32_t depth = bare_depth(r);

	for (size_t i = 0; i < MIN(ops->list.len, MAX_PASSED); i++) {
		const struct operation *op = &ops->list.items[i];
		/* A return with nothing to emulate before it has a probe anyway. */
		bool is_best = op->is_emulated || op->flow == FLOW_RETURN;

		if (op->elf_addr >= r->first_inner_target)
			break;
		if (is_best || (!out->entry && !op->is_unfit)) {
			out->entry = op->elf_addr;
			out->entry_depth = depth;
			out->entry_is_emulated = op->is_emulated;
		}
		/* A vector instruction may write any register, but a compiler's leaves sp alone. */
		bool may_pass = op->is_passable ? !(op->written & kept)
						: op->is_unfit && !out->entry && !kept;

		if (is_best || !may_pass)
			break;
		depth += op->growth;
	}
	return out->entry;
}

int probe_places_find(struct symbolizer *symbolizer, struct binary *binary, struct code_range range,
		      uint32_t kept, struct probe_places *out, struct error *err)
{
	struct go_table go;
	struct reader r = { .symbolizer = symbolizer,
			    .binary = binary,
			    .parts = { .binary = binary, .arch = arch_of_machine(binary->machine) },
			    .is_go = go_table_init(&go, binary),
			    .first_inner_target = range.end,
			    .out = out };

	*out = (struct probe_places){ 0 };
	if (!r.parts.arch || gelf_getclass(binary->elf) != ELFCLASS64)
		return error_set(err, ENOEXEC, "%s is for another processor", binary->path);
	if (!add_part(&r, range, range.start))
		return error_set(err, ENOEXEC,
				 "the code at %#" PRIx64
				 " in %s does not decode cleanly, so a probe there is not safe",
				 range.start, binary->path);
	fde_index_prepare(binary);
	r.parts.cfi = dwarf_getcfi_elf(binary->elf);
	for (size_t i = 0; i < r.parts.count; i++)
		follow_jumps(&r, &r.parts.items[i]);
	for (size_t i = 0; i < r.parts.count; i++)
		add_returns(&r, &r.parts.items[i]);

	bool has_entry = choose_entry(&r, kept);

	for (size_t i = 0; i < r.parts.count; i++)
		VEC_FREE(&r.parts.items[i].ops.list);
	dwarf_cfi_end(r.parts.cfi);
	return has_entry ? 0
			 : error_set(err, ENOTSUP,
				     "its first instruction, at %#" PRIx64
				     " in %s, is not safe to probe",
				     range.start, binary->path);
}

void probe_places_deinit(struct probe_places *code)
{
	VEC_FREE(&code->exits);
}

static uint64_t find_long_jump_within(const struct binary *binary, struct code_range range,
				      int calls_left)
{
	struct operations ops = { 0 };
	uint64_t found = 0;
	bool has_new_sp = false;

	if (!decode(binary, range, &ops))
		ops.list.len = 0;
	for (size_t i = 0; i < ops.list.len && !found; i++) {
		const struct operation *op = &ops.list.items[i];
		struct code_range callee;

		if (has_new_sp && op->flow == FLOW_JUMP_BY_VALUE)
			found = op->elf_addr;
		else if (calls_left && (op->flow == FLOW_CALL || op->flow == FLOW_JUMP) &&
			 fde_bounds(binary, op->target, &callee) && callee.start == op->target)
			found = find_long_jump_within(binary, callee, calls_left - 1);
		has_new_sp = op->flow == FLOW_ON && (has_new_sp || op->loads_sp);
	}
	VEC_FREE(&ops.list);
	return found;
}

uint64_t find_long_jump(struct binary *binary, struct code_range range)
{
	fde_index_prepare(binary);
	return find_long_jump_within(binary, range, LONG_JUMP_CALL_DEPTH);
}

uint64_t code_file_offset(const struct binary *binary, uint64_t elf_addr)
{
	struct slice bytes = binary_bytes_at(binary, elf_addr);

	return bytes.len ? (uint64_t)((const uint8_t *)bytes.ptr - binary->bytes) : 0;
}
