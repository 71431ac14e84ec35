#include "unwind/runtimes/go/runtime.h"

#include "unwind/code/x86_64_decoder.h"
#include "unwind/runtimes/go/types.h"

#define WORD 8

struct struct_reader {
	const struct go_table *table;
	uint64_t type;
	uint64_t start; /* of this struct, within the one from which offsets count */
	uint64_t limit;
	bool *fits;
};

/* Since Go 1.26 some pointers are structs, whose last word has the address. */
static uint16_t offset_of(struct struct_reader r, const char *name, size_t size)
{
	struct go_field field = go_type_field(r.table, r.type, name);
	uint64_t offset = r.start + field.offset + field.size - size;

	*r.fits &= (field.size == size || (size == WORD && field.size == 2 * size)) &&
		   offset <= r.limit - size;
	return offset;
}

static struct struct_reader inside(struct struct_reader r, const char *name)
{
	struct go_field field = go_type_field(r.table, r.type, name);

	r.type = field.type;
	r.start += field.offset;
	return r;
}

static struct struct_reader behind(struct struct_reader r, const char *name, uint64_t limit)
{
	r.type = go_type_target(r.table, go_type_field(r.table, r.type, name).type);
	r.limit = limit;
	return r;
}

static bool read_offsets(const struct go_table *table, struct go_offsets *out)
{
	bool fits = true;
	const struct struct_reader g = { .table = table,
					 .type = go_type_target(table,
								go_type_named(table, "*runtime.g")),
					 .limit = GO_MAX_G_SIZE,
					 .fits = &fits };
	const struct struct_reader m = behind(g, "m", UINT16_MAX);
	const struct struct_reader sudog = behind(g, "waiting", GO_MAX_SUDOG_SIZE);

	*out = (struct go_offsets){
		.g = { .stack_low = offset_of(inside(g, "stack"), "lo", WORD),
		       .stack_high = offset_of(inside(g, "stack"), "hi", WORD),
		       .thread = offset_of(g, "m", WORD),
		       .saved_sp = offset_of(inside(g, "sched"), "sp", WORD),
		       .saved_pc = offset_of(inside(g, "sched"), "pc", WORD),
		       .status = offset_of(g, "atomicstatus", 4),
		       .id = offset_of(g, "goid", WORD),
		       .wait_reason = offset_of(g, "waitreason", 1),
		       .run_count = offset_of(g, "trackingSeq", 1),
		       .waiter = offset_of(g, "waiting", WORD) },
		.m = { .system_goroutine = offset_of(m, "g0", WORD),
		       .goroutine = offset_of(m, "curg", WORD),
		       .next = offset_of(m, "alllink", WORD),
		       .clock_sp = offset_of(m, "vdsoSP", WORD) },
		.sudog = { .goroutine = offset_of(sudog, "g", WORD),
			   .left = offset_of(sudog, "prev", WORD),
			   .right = offset_of(sudog, "next", WORD),
			   .next = offset_of(sudog, "waitlink", WORD),
			   .element = offset_of(sudog, "elem", WORD),
			   .channel = offset_of(sudog, "c", WORD) },
	};
	return fits;
}

int go_runtime_init(struct go_runtime *go, const struct region *code, struct error *err)
{
	struct slice version = code && code->binary ? go_version_of(code->binary) : slice_of("");

	if (!version.len)
		return error_set(err, ENOENT, "it is no Go program");
	go->bias = code->bias;
	if (code->binary->machine != EM_X86_64)
		return error_set(err, ENOTSUP, "Go's runtime is read only on x86-64");
	if (!go_table_init(&go->table, code->binary) || !read_offsets(&go->table, &go->offsets))
		return error_set(
			err, ENOTSUP,
			"its runtime (%.*s) is not understood; those of Go 1.%d to 1.%d are",
			SLICE_ARGS(version), GO_OLDEST_WITH_MODULE, GO_NEWEST);
	return 0;
}

static const struct region *code_of_program(struct space *space)
{
	VEC_FOR_EACH (index, &space->code) {
		const struct region *region = &space->regions.items[*index];

		if (region->is_executable_file)
			return space_code_at(space, region->start);
	}
	return NULL;
}

int go_runtime_find(struct go_runtime *go, struct space *space, struct error *err)
{
	return go_runtime_init(go, code_of_program(space), err);
}

bool go_is_program(struct space *space)
{
	const struct region *code = code_of_program(space);

	return code && code->binary && go_version_of(code->binary).len;
}

struct code_cursor {
	const struct binary *binary;
	uint64_t next, end;
};

static struct code_cursor code_of(const struct go_runtime *go, const char *name)
{
	struct go_function function;

	if (!go_table_function_named(&go->table, name, &function))
		return (struct code_cursor){ 0 };
	return (struct code_cursor){ .binary = go->table.binary,
				     .next = function.start,
				     .end = function.end };
}

/* NULL at the end. */
static const cs_x86 *next_instruction(struct code_cursor *c)
{
	struct x86_64_instruction insn;

	while (c->next < c->end &&
	       x86_64_decode(binary_bytes_at(c->binary, c->next), c->next, &insn)) {
		c->next += insn.len;
		if (insn.details)
			return &insn.details->detail->x86;
	}
	return NULL;
}

static bool is_writable(const struct binary *binary, uint64_t elf_addr)
{
	VEC_FOR_EACH (segment, &binary->segments)
		if (segment->p_type == PT_LOAD && elf_addr - segment->p_vaddr < segment->p_memsz)
			return segment->p_flags & PF_W;
	return false;
}

static void add_variable(struct go_variables *variables, uint64_t addr)
{
	for (size_t i = 0; i < variables->count; i++)
		if (variables->addrs[i] == addr)
			return;
	if (variables->count < GO_MAX_VARIABLES)
		variables->addrs[variables->count++] = addr;
}

void go_add_variables(const struct go_runtime *go, const char *function, struct go_variables *out)
{
	struct code_cursor code = code_of(go, function);

	for (const cs_x86 *insn; (insn = next_instruction(&code));)
		for (const cs_x86_op *op = insn->operands; op < insn->operands + insn->op_count;
		     op++)
			if (op->type == X86_OP_MEM && op->mem.base == X86_REG_RIP &&
			    is_writable(code.binary, code.next + op->mem.disp))
				add_variable(out, code.next + op->mem.disp + go->bias);
}

/* A position-independent program puts the offset into a register first. */
int32_t go_thread_local_offset(const struct go_runtime *go)
{
	struct code_cursor code = code_of(go, "runtime.morestack");
	cs_x86_op loaded = { 0 }, constant = { 0 };

	for (const cs_x86 *insn; (insn = next_instruction(&code));) {
		const cs_x86_op *source = &insn->operands[1];

		if (insn->op_count == 2 && source->type == X86_OP_MEM &&
		    source->mem.segment == X86_REG_FS) {
			if (source->mem.base == X86_REG_INVALID)
				return (int32_t)source->mem.disp;
			return loaded.type == X86_OP_REG && loaded.reg == source->mem.base &&
					       constant.type == X86_OP_IMM
				       ? (int32_t)constant.imm
				       : 0;
		}
		loaded = insn->operands[0];
		constant = *source;
	}
	return 0;
}
