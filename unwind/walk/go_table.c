#include "unwind/walk/go_table.h"

#include "base/cursor.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Offsets in a function's record. A byte of flags and the further programs come after these. */
enum {
	NAME = 4,
	SP_PROGRAM = 16,
	FILE_PROGRAM = 20,
	LINE_PROGRAM = 24,
	MORE_COUNT = 28,
	UNIT = 32
};
enum { IS_OUTERMOST = 1, WRITES_SP = 2 };
enum { INLINING_PROGRAM = 2 };

struct function {
	uint64_t entry;
	struct slice record, name;
};

static struct slice from(struct slice bytes, uint64_t offset)
{
	return slice_between(bytes.ptr + MIN(offset, bytes.len), slice_end(bytes));
}

static uint64_t uint_at(struct slice bytes, uint64_t offset, size_t size)
{
	struct cursor c = cursor_over(bytes.ptr, bytes.len);

	cursor_take(&c, offset);
	return cursor_uint(&c, size);
}

static struct slice string_at(struct slice strings, uint64_t offset)
{
	struct slice rest = from(strings, offset);

	return slice_take_until(&rest, '\0');
}

bool go_table_init(struct go_table *table, const struct binary *binary)
{
	GElf_Shdr section;

	if (!binary_section(binary, ".gopclntab", &section) &&
	    !binary_section(binary, ".data.rel.ro.gopclntab", &section))
		return false;

	struct slice bytes = binary_bytes_at(binary, section.sh_addr);
	uint32_t magic = uint_at(bytes, 0, 4);

	*table = (struct go_table){ .pc_unit = uint_at(bytes, 6, 1),
				    .flags_at = magic == MAGIC_1_18 ? 37 : 41,
				    .function_count = uint_at(bytes, 8, 8),
				    .text = uint_at(bytes, 24, 8),
				    .names = from(bytes, uint_at(bytes, 32, 8)),
				    .units = from(bytes, uint_at(bytes, 40, 8)),
				    .files = from(bytes, uint_at(bytes, 48, 8)),
				    .programs = from(bytes, uint_at(bytes, 56, 8)),
				    .functions = from(bytes, uint_at(bytes, 64, 8)) };
	return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && uint_at(bytes, 7, 1) == 8 &&
	       table->text && table->function_count < table->functions.len / 8;
}

static bool find_function(const struct go_table *table, uint64_t elf_addr, struct function *out)
{
	for (size_t low = 0, high = table->function_count; low < high;) {
		size_t middle = (low + high) / 2;

		out->entry = table->text + uint_at(table->functions, 8 * middle, 4);
		if (elf_addr < out->entry) {
			high = middle;
		} else if (elf_addr >= table->text + uint_at(table->functions, 8 * middle + 8, 4)) {
			low = middle + 1;
		} else {
			out->record = from(table->functions,
					   uint_at(table->functions, 8 * middle + 4, 4));
			out->name = string_at(table->names, uint_at(out->record, NAME, 4));
			return true;
		}
	}
	return false;
}

/* A program is pairs of a change of the value and a length of code. -1 if it gives none. */
static int32_t value_at(const struct go_table *table, const struct function *function,
			size_t program_field, uint64_t elf_addr)
{
	uint32_t offset = uint_at(function->record, program_field, 4), value = UINT32_MAX;
	struct slice program = from(table->programs, offset);
	struct cursor c = cursor_over(program.ptr, offset ? program.len : 0);

	for (uint64_t end = function->entry; end <= elf_addr;) {
		uint32_t change = cursor_varint(&c);

		if (c.failed || (!change && end != function->entry))
			return -1;
		value += -(change & 1) ^ change >> 1;
		end += cursor_varint(&c) * table->pc_unit;
	}
	return (int32_t)value;
}

bool go_table_find(const struct go_table *table, uint64_t elf_addr, struct go_place *place)
{
	struct function f;

	if (!find_function(table, elf_addr, &f) || value_at(table, &f, SP_PROGRAM, elf_addr) < 0)
		return false;

	int32_t file = value_at(table, &f, FILE_PROGRAM, elf_addr);
	int32_t line = value_at(table, &f, LINE_PROGRAM, elf_addr);
	bool is_inlined =
		uint_at(f.record, MORE_COUNT, 4) > INLINING_PROGRAM &&
		value_at(table, &f, table->flags_at + 3 + 4 * INLINING_PROGRAM, elf_addr) >= 0;

	*place = (struct go_place){ .function = f.name, .file = slice_of("") };
	if (!is_inlined && file >= 0 && line > 0) {
		uint64_t index = uint_at(f.record, UNIT, 4) + file;

		place->file = string_at(table->files, uint_at(table->units, 4 * index, 4));
		place->line = line;
	}
	return true;
}

/* Whether it is a function of the runtime that `names` lists. */
static bool is_one_of(struct slice name, const char *names)
{
	if (!slice_take(&name, "runtime."))
		return false;
	for (struct slice rest = slice_of(names); rest.len;) {
		struct slice word = slice_take_word(&rest);

		if (word.len == name.len && memcmp(word.ptr, name.ptr, name.len) == 0)
			return true;
	}
	return false;
}

static void describe_frame(struct rule *rule, const struct arch *arch, int32_t depth)
{
	rule->cfa = register_plus(arch->sp, depth + (arch->link ? 0 : 8));
	if (arch->link)
		rule->return_addr = depth ? at_cfa(0, -depth) : register_plus(arch->link, 0);
	else
		rule->return_addr = at_cfa(0, -8);
	if (!depth)
		rule->kept = REG_BIT(arch->fp);
	else if (!arch->link)
		rule->saved[rule->saved_count++] = at_cfa(arch->fp, -16);
}

struct rule *rule_from_go_table(const struct go_table *table, const struct arch *arch,
				uint64_t elf_addr, bool interrupted)
{
	struct function f;
	int32_t depth =
		find_function(table, elf_addr, &f) ? value_at(table, &f, SP_PROGRAM, elf_addr) : -1;

	if (depth < 0 || depth > 1 << 30)
		return NULL;

	struct rule *rule = rule_create(1);
	uint8_t flags = uint_at(f.record, table->flags_at, 1);

	rule->source = RULE_CFI;
	/* mcall and morestack leave their goroutine for good, and start the thread's stack anew. */
	if ((flags & IS_OUTERMOST && !is_one_of(f.name, "sigtramp")) ||
	    (!interrupted && is_one_of(f.name, "mcall morestack")))
		return rule;
	describe_frame(rule, arch, depth);
	/* A signal handler makes it look as if these had been called. */
	rule->interrupts_caller = is_one_of(f.name, "asyncPreempt sigpanic sigpanic0");
	if (flags & WRITES_SP && !arch->link && depth && !interrupted &&
	    is_one_of(f.name, "nanotime1 walltime systemstack asmcgocall")) {
		rule->source = RULE_CODE;
		rule->switches_stack = true;
		rule->cfa = register_plus(arch->fp, 16);
	} else if (flags & WRITES_SP || (arch->link && rule->interrupts_caller)) {
		rule->source = RULE_DEAD_END;
	}
	return rule;
}
