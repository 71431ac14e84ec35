#include "unwind/code/data_flow.h"

#include "unwind/arch.h"
#include "unwind/code/data_step.h"

#define MAX_STEPS 6000
#define MAX_PATHS 512
#define MAX_VISITS 8 /* of one branch or its target, each with other values */
#define MAX_STRAIGHT_STEPS 24
#define MAX_ACCESSOR_STEPS 8
#define SPILL_COUNT 12

struct convention {
	bool (*decode)(struct slice code, uint64_t elf_addr, struct data_instruction *out);
	uint8_t arguments[TRACED_ARGUMENTS], results[2];
	const struct arch *arch;
};

struct data_flow_path {
	uint64_t elf_addr;
	struct place registers[DATA_REGISTER_COUNT];
	struct spill {
		uint64_t offset;
		struct place value;
	} spills[SPILL_COUNT];
	size_t spill_count; /* the oldest are overwritten */
};

static const struct convention *convention_of(uint16_t machine)
{
	static const struct convention x86_64 = {
		.decode = x86_64_data_steps,
		.arguments = { X86_64_RDI, X86_64_RSI, X86_64_RDX },
		.results = { X86_64_RAX, X86_64_RDX },
		.arch = &arch_x86_64,
	};
	static const struct convention aarch64 = {
		.decode = aarch64_data_steps,
		.arguments = { 0, 1, 2 },
		.results = { 0, 1 },
		.arch = &arch_aarch64,
	};

	return machine == EM_X86_64 ? &x86_64 : machine == EM_AARCH64 ? &aarch64 : NULL;
}

struct data_flow_trace data_flow_trace_of(struct traced_code code,
					  const struct flow_assumptions *assumptions)
{
	const struct convention *convention = convention_of(code.machine);
	struct data_flow_trace trace = { .code = code };

	if (assumptions)
		trace.assumptions = *assumptions;
	if (!convention || !code.bytes.len)
		return trace;
	trace.steps_left = trace.assumptions.is_straight ? MAX_STRAIGHT_STEPS : MAX_STEPS;
	VEC_PUSH(&trace.paths, { .elf_addr = code.elf_addr });

	struct place *registers = trace.paths.items[0].registers;

	for (size_t i = 0; i < TRACED_ARGUMENTS; i++)
		registers[convention->arguments[i]].base = BASE_ARGUMENT + i;
	if (trace.assumptions.second_argument.base)
		registers[convention->arguments[1]] = trace.assumptions.second_argument;
	registers[convention->arch->sp].base = BASE_STACK;
	registers[DATA_THREAD_POINTER].base = BASE_THREAD_POINTER;
	registers[DATA_PROGRAM].base = BASE_PROGRAM;
	registers[DATA_ZERO].base = BASE_ZERO;
	return trace;
}

void data_flow_trace_deinit(struct data_flow_trace *trace)
{
	VEC_FREE(&trace->paths);
	VEC_FREE(&trace->findings);
	map_deinit(&trace->visits);
	map_deinit(&trace->seen_states);
}

static struct place cut_to(struct place place, uint8_t size)
{
	if (size >= 8 || !place.base)
		return place;
	if (place_is_constant(place))
		return place_constant(place.offsets[0] & ((UINT64_C(1) << 8 * size) - 1));
	if (place_addend(place))
		return (struct place){ 0 };
	place.size = place.size ? MIN(place.size, size) : size;
	return place;
}

static struct place plus(struct place place, uint64_t offset)
{
	return offset ? place_add(place, offset) : place;
}

static struct place value_of(const struct data_flow_trace *trace, const struct data_flow_path *path,
			     const struct data_sum *sum)
{
	struct place base = path->registers[sum->base], index = path->registers[sum->index];
	bool is_index_untold = !index.base || (sum->scale > 1 && !place_is_constant(index));

	if (!sum->scale || (is_index_untold && trace->assumptions.indexes_are_zero))
		return plus(base, sum->constant);
	if (place_is_constant(index))
		return plus(base, index.offsets[0] * sum->scale + sum->constant);
	if (place_is_constant(base) && sum->scale == 1)
		return plus(index, base.offsets[0] + sum->constant);
	return (struct place){ 0 };
}

static struct place masked(struct place one, struct place other)
{
	struct place place = place_is_constant(one) ? other : one;
	struct place mask = place_is_constant(one) ? one : other;

	if (place_is_constant(place))
		return place_constant(place.offsets[0] & mask.offsets[0]);
	if (!place_is_constant(mask) || !mask.offsets[0] || !place.base || place.mask ||
	    place_addend(place))
		return (struct place){ 0 };
	place.mask = mask.offsets[0];
	return place;
}

static bool is_on_stack(struct place address)
{
	return address.base == BASE_STACK && !address.loads;
}

static struct spill *spill_at(struct data_flow_path *path, uint64_t offset)
{
	for (size_t i = 0; i < MIN(path->spill_count, SPILL_COUNT); i++)
		if (path->spills[i].offset == offset)
			return &path->spills[i];
	return NULL;
}

static struct place load(struct data_flow_trace *trace, struct data_flow_path *path,
			 struct place address, uint8_t size)
{
	if (is_on_stack(address)) {
		const struct spill *spill = spill_at(path, address.offsets[0]);

		return spill && size <= 8 ? cut_to(spill->value, size) : (struct place){ 0 };
	}

	/* A vector register's load counts as one of its first word. */
	struct place field = place_load(address, 0, MIN(size, 8));

	if (field.base)
		VEC_PUSH(&trace->findings, { .kind = FOUND_LOAD, .field = field });
	if (places_are_equal(field, trace->assumptions.field))
		return place_constant(trace->assumptions.field_value);
	return size <= 8 ? field : (struct place){ 0 };
}

static void store(struct data_flow_trace *trace, struct data_flow_path *path, struct place address,
		  uint8_t size, struct place value)
{
	struct place field = place_load(address, 0, MIN(size, 8));

	value = cut_to(value, size);
	if (!is_on_stack(address)) {
		if (field.base)
			VEC_PUSH(&trace->findings,
				 { .kind = FOUND_STORE, .field = field, .values = { value } });
		return;
	}

	struct spill *spill = spill_at(path, address.offsets[0]);

	if (!spill && value.base > BASE_ZERO && !trace->assumptions.is_straight)
		spill = &path->spills[path->spill_count++ % SPILL_COUNT];
	if (spill)
		*spill = (struct spill){ .offset = address.offsets[0], .value = value };
}

static void run_steps(struct data_flow_trace *trace, struct data_flow_path *path,
		      const struct data_instruction *insn)
{
	for (const struct data_step *step = insn->steps; step < insn->steps + insn->step_count;
	     step++) {
		struct place value = value_of(trace, path, &step->sum);

		if (step->action == DATA_STORE) {
			store(trace, path, value, step->size, path->registers[step->reg]);
			continue;
		}
		if (step->action == DATA_LOAD)
			value = load(trace, path, value, step->size);
		else if (step->action == DATA_MASK)
			value = masked(path->registers[step->reg], cut_to(value, step->size));
		if (step->reg <= DATA_COMPARED)
			path->registers[step->reg] = cut_to(value, step->size);
	}
	for (size_t reg = 0; reg <= DATA_COMPARED; reg++)
		if (insn->forgotten >> reg & 1)
			path->registers[reg] = (struct place){ 0 };
}

static bool decode_at(const struct traced_code *code, uint64_t elf_addr,
		      struct data_instruction *insn)
{
	uint64_t offset = elf_addr - code->elf_addr;
	struct slice bytes = slice_of("");

	if (offset < code->bytes.len)
		bytes = slice_between(code->bytes.ptr + offset, slice_end(code->bytes));
	else if (code->binary)
		bytes = binary_bytes_at(code->binary, elf_addr);
	return convention_of(code->machine)->decode(bytes, elf_addr, insn);
}

/* Takes the call if it leads to a few instructions without a branch. */
static bool enter_accessor(struct data_flow_trace *trace, struct data_flow_path *path,
			   uint64_t elf_addr)
{
	struct data_instruction insns[MAX_ACCESSOR_STEPS];

	for (size_t count = 0; elf_addr && count < MAX_ACCESSOR_STEPS; count++) {
		if (!decode_at(&trace->code, elf_addr, &insns[count]))
			return false;
		if (insns[count].flow == DATA_RETURNS) {
			for (size_t i = 0; i < count; i++)
				run_steps(trace, path, &insns[i]);
			return true;
		}
		if (insns[count].flow != DATA_GOES_ON)
			return false;
		elf_addr += insns[count].len;
	}
	return false;
}

static void report_registers(struct data_flow_trace *trace, const struct data_flow_path *path,
			     struct finding finding, const uint8_t *registers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		finding.values[i] = path->registers[registers[i]];
	VEC_PUSH(&trace->findings, finding);
}

static void pass_call(struct data_flow_path *path, const struct convention *convention)
{
	uint64_t kept = convention->arch->callee_saved | UINT64_C(1) << convention->arch->sp;

	for (size_t reg = 0; reg <= DATA_COMPARED; reg++)
		if (!(kept >> reg & 1))
			path->registers[reg] = (struct place){ 0 };
	path->registers[convention->results[0]].base = BASE_CALL_RESULT;
}

/* Whether the path may find something new from here on. Only pointers into data count. */
static bool is_worth_following(struct data_flow_trace *trace, const struct data_flow_path *path)
{
	uint64_t digest = path->elf_addr;

	for (size_t reg = 0; reg < DATA_SCRATCH; reg++) {
		const struct place *place = &path->registers[reg];

		if ((place->base < BASE_ARGUMENT || place->base > BASE_THIRD_ARGUMENT) &&
		    (place->base != BASE_PROGRAM || !place->loads))
			continue;
		digest = digest * 1000003 + reg * 8 + place->base;
		for (size_t i = 0; i <= place->loads; i++)
			digest = digest * 1000003 + place->offsets[i];
	}
	return !(*map_slot(&trace->seen_states, digest))++ &&
	       (*map_slot(&trace->visits, path->elf_addr))++ < MAX_VISITS;
}

static void branch_off(struct data_flow_trace *trace, uint64_t elf_addr)
{
	struct data_flow_path other = trace->paths.items[trace->present_path];

	other.elf_addr = elf_addr;
	if (trace->paths.len < MAX_PATHS && is_worth_following(trace, &other))
		VEC_PUSH(&trace->paths, other);
}

/* False when the present path ends. */
static bool advance(struct data_flow_trace *trace)
{
	const struct convention *convention = convention_of(trace->code.machine);
	struct data_flow_path *path = &trace->paths.items[trace->present_path];
	struct data_instruction insn;

	if (!decode_at(&trace->code, path->elf_addr, &insn))
		return false;
	run_steps(trace, path, &insn);
	path->elf_addr += insn.len;
	if (insn.flow == DATA_RETURNS)
		report_registers(trace, path, (struct finding){ .kind = FOUND_RETURN },
				 convention->results, 2);
	if (insn.flow == DATA_GOES_ON || trace->assumptions.is_straight)
		return insn.flow == DATA_GOES_ON;

	enum finding_kind kind = insn.flow == DATA_JUMPS && insn.target ? FOUND_JUMP : FOUND_CALL;

	if (insn.flow == DATA_CALLS || insn.flow == DATA_JUMPS)
		report_registers(trace, path,
				 (struct finding){ .kind = kind, .target = insn.target },
				 convention->arguments, TRACED_ARGUMENTS);
	switch (insn.flow) {
	case DATA_CALLS:
		if (!enter_accessor(trace, path, insn.target))
			pass_call(path, convention);
		/* A last call does not return, and another function follows it. */
		return path->elf_addr != trace->code.elf_addr + trace->code.bytes.len;
	case DATA_JUMPS:
		path->elf_addr = insn.target;
		return insn.target && is_worth_following(trace, path);
	case DATA_BRANCHES:
		branch_off(trace, insn.target);
		return is_worth_following(trace, &trace->paths.items[trace->present_path]);
	default:
		return false;
	}
}

const struct finding *data_flow_next(struct data_flow_trace *trace)
{
	while (trace->findings_given == trace->findings.len) {
		trace->findings_given = trace->findings.len = 0;
		if (trace->present_path == trace->paths.len || !trace->steps_left)
			return NULL;
		trace->steps_left--;
		trace->present_path += !advance(trace);
	}
	return &trace->findings.items[trace->findings_given++];
}
