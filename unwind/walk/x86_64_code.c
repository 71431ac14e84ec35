#include "unwind/walk/code_reader.h"
#include "unwind/walk/fde_index.h"
#include "unwind/walk/x86_64_flow.h"

#define OPCODE_CALL 0xe8
#define OPCODE_JUMP 0xe9
#define OPCODE_SHORT_JUMP 0xeb
#define OPCODE_INDIRECT 0xff

static int32_t int32_at(const void *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* The length of `call *operand` from its opcode on, or 0 if it is something else. */
static size_t indirect_call_len(const uint8_t *code)
{
	unsigned mode = code[1] >> 6, operation = code[1] >> 3 & 7, base = code[1] & 7;
	bool has_index = mode != 3 && base == 4;

	if (code[0] != OPCODE_INDIRECT || operation != 2)
		return 0;
	if (has_index)
		base = code[2] & 7;
	return 2 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* The interpreter pushes this address and jumps. The code there takes sp from the frame. */
static bool resumes_interpreter(struct space *space, uint64_t addr)
{
	/* mov -16(%rbp), %rsp; movq $0, -16(%rbp) */
	static const uint8_t absolute[] = { 0x48, 0x8b, 0x65, 0xf0, 0x48, 0xc7, 0x45, 0xf0, 0 };
	/* Since JDK 22: mov -16(%rbp), %rcx; lea (%rbp,%rcx,8), %rsp */
	static const uint8_t relative[] = { 0x48, 0x8b, 0x4d, 0xf0, 0x48, 0x8d, 0x64, 0xcd, 0 };
	const struct region *region = space_code_at(space, addr);

	return region && !region->binary &&
	       (code_is(space, addr, absolute, sizeof(absolute)) ||
		code_is(space, addr, relative, sizeof(relative)));
}

/* Not decoded, because HotSpot overwrites a part of an instruction there to retire a method. */
static bool begins_with_frame_record(struct space *space, uint64_t start, uint64_t end)
{
	uint8_t code[96];
	size_t len = MIN(sizeof(code), end - start);

	/* mov %rsp, %rbp has two encodings. */
	return space_read_code(space, start, code, len) &&
	       (memmem(code, len, "\x48\x8b\xec", 3) || memmem(code, len, "\x48\x89\xe5", 3));
}

static enum call_kind call_before(struct space *space, uint64_t return_addr, uint64_t *target)
{
	enum { LONGEST = 7 };
	uint8_t code[LONGEST + 1] = { 0 };
	const uint8_t *end = code + LONGEST;

	if (!space_read_code(space, return_addr - LONGEST, code, LONGEST))
		return CALL_NONE;
	*target = return_addr + int32_at(end - 4);
	if (end[-5] == OPCODE_CALL && space_code_at(space, *target))
		return CALL_DIRECT;
	for (size_t len = 2; len <= LONGEST; len++)
		if (indirect_call_len(end - len) == len)
			return CALL_INDIRECT;
	return resumes_interpreter(space, return_addr) ? CALL_INDIRECT : CALL_NONE;
}

static struct rule *signal_return_rule(struct space *space, uint64_t addr)
{
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	static const uint8_t trampoline[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	/* struct sigcontext, which lies 40 bytes into the ucontext at sp; rip follows these. */
	static const uint8_t saved[X86_64_REG_COUNT] = {
		X86_64_R8,  X86_64_R9,	X86_64_R10, X86_64_R11, X86_64_R12, X86_64_R13,
		X86_64_R14, X86_64_R15, X86_64_RDI, X86_64_RSI, X86_64_RBP, X86_64_RBX,
		X86_64_RDX, X86_64_RAX, X86_64_RCX, X86_64_RSP,
	};

	if (!code_is(space, addr, trampoline, sizeof(trampoline)) &&
	    !code_is(space, addr - 7, trampoline, sizeof(trampoline)))
		return NULL;
	return rule_of_signal_frame(register_plus(X86_64_RSP, 40), saved, X86_64_REG_COUNT);
}

static bool starts_thread(struct space *space, uint64_t return_addr)
{
	/* musl's clone(): xor %ebp, %ebp; pop %rdi; call *%r9 */
	static const uint8_t call[] = { 0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1 };

	return code_is(space, return_addr - sizeof(call), call, sizeof(call));
}

static struct rule *rule_from_code(const struct binary *binary, struct code_range function,
				   uint64_t elf_addr)
{
	struct frame_shape shape;

	if (!x86_64_frame_shape(binary, function, (struct code_range){ 0 }, elf_addr, &shape) ||
	    (!shape.sp && !shape.fp))
		return NULL;

	struct rule *rule = rule_create(1);

	rule->source = RULE_CODE;
	rule->entry = function.start;
	/* In a JavaScript engine's code callees pop their arguments, which the flow does not see.
	 */
	rule->cfa = shape.sp && shape.fp != 16 ? register_plus(X86_64_RSP, shape.sp)
					       : register_plus(X86_64_RBP, shape.fp);
	rule->return_addr = at_cfa(0, -8);
	if (shape.saved_fp)
		rule->saved[rule->saved_count++] = at_cfa(X86_64_RBP, -shape.saved_fp);
	else if (shape.fp_is_callers)
		rule->kept = REG_BIT(X86_64_RBP);
	return rule;
}

/* Goes through every 32 bits of code that, read as a displacement, would point into `wanted`. */
struct reference_search {
	const struct binary *binary;
	struct code_range wanted;
	size_t segment, at;
	/* The one found */
	uint64_t elf_addr;
	const uint8_t *displacement; /* two bytes before it can be read */
};

static bool next_reference(struct reference_search *search)
{
	uint64_t wanted_len = search->wanted.end - search->wanted.start;

	for (; search->segment < search->binary->segments.len; search->segment++, search->at = 0) {
		const GElf_Phdr *segment = &search->binary->segments.items[search->segment];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;

		struct slice code = binary_bytes_at(search->binary, segment->p_vaddr);
		uint64_t origin = segment->p_vaddr + 4 - search->wanted.start;

		for (size_t at = MAX(search->at, 2); at + 4 <= code.len; at++) {
			if (origin + at + int32_at(code.ptr + at) < wanted_len) {
				search->elf_addr = segment->p_vaddr + at;
				search->displacement = (const uint8_t *)code.ptr + at;
				search->at = at + 1;
				return true;
			}
		}
	}
	return false;
}

static bool has_short_jump_to(const struct binary *binary, uint64_t entry)
{
	for (uint64_t at = entry - 129; at != entry + 127; at++) {
		struct slice code = binary_bytes_at(binary, at);
		uint8_t opcode = code.len >= 2 ? code.ptr[0] : 0;

		if ((opcode == OPCODE_SHORT_JUMP || opcode >> 4 == 7) &&
		    at + 2 + (int8_t)code.ptr[1] == entry)
			return true;
	}
	return false;
}

/*
 * Whether nothing but a call instruction refers to the function: it is not exported, its address
 * is not taken, and no tail call leads to it. Bytes that only look like a reference count as one.
 */
static bool is_only_called_directly(const struct binary *binary, uint64_t entry)
{
	struct reference_search search = { .binary = binary,
					   .wanted = { .start = entry, .end = entry + 1 } };

	VEC_FOR_EACH (segment, &binary->segments) {
		struct slice bytes = binary_bytes_at(binary, segment->p_vaddr);

		/* Code can hold an address in 32 bits; symbols, relocations and data take 64. */
		if (segment->p_type == PT_LOAD &&
		    memmem(bytes.ptr, bytes.len, &entry, segment->p_flags & PF_X ? 4 : 8))
			return false;
	}
	while (next_reference(&search))
		if (search.displacement[-1] != OPCODE_CALL)
			return false;
	return !has_short_jump_to(binary, entry);
}

/* A cold part belongs to the function that jumps into it. */
static bool shape_in_cold_part(const struct binary *binary, struct code_range cold,
			       uint64_t elf_addr, struct code_range *function,
			       struct frame_shape *shape)
{
	struct reference_search search = { .binary = binary, .wanted = cold };

	while (next_reference(&search)) {
		const uint8_t *after_opcode = search.displacement;
		bool is_jump = after_opcode[-1] == OPCODE_JUMP ||
			       (after_opcode[-2] == 0x0f && after_opcode[-1] >> 4 == 8);

		if (is_jump && fde_bounds(binary, search.elf_addr, function) &&
		    function->start != cold.start &&
		    x86_64_frame_shape(binary, *function, cold, elf_addr, shape))
			return true;
	}
	return false;
}

static void measure_frame(const struct binary *binary, struct code_range part, bool is_cold,
			  uint64_t elf_addr, struct frame_size *size)
{
	struct code_range function = part;
	struct frame_shape shape;

	if (is_cold ? !shape_in_cold_part(binary, part, elf_addr, &function, &shape)
		    : !x86_64_frame_shape(binary, part, (struct code_range){ 0 }, elf_addr, &shape))
		return;
	size->entry = function.start;
	size->depth = shape.sp;
	size->only_called_directly = !shape.sp && is_only_called_directly(binary, function.start);
}

const struct code_reader x86_64_code_reader = {
	.decode = x86_64_read_instruction,
	.call_before = call_before,
	.starts_thread = starts_thread,
	.signal_return_rule = signal_return_rule,
	.rule_from_code = rule_from_code,
	.measure_frame = measure_frame,
	.begins_with_frame_record = begins_with_frame_record,
	.resumes_interpreter = resumes_interpreter,
};
