#include "unwind/walk/go_table.h"

#include <ctype.h>

#include "base/cursor.h"
#include "unwind/symbols/section.h"

#define UNKNOWN_VERSION "an unknown version"
#define MODULE_TEXT_OFFSET 176

struct go_layout {
	uint32_t magic;
	uint8_t oldest_version;
	uint8_t entry_size; /* a function's start is an address, or a 4-byte offset from the text */
	uint8_t parts_at;   /* where the header lists the parts; 0 if all count from the header */
	uint8_t more_at; /* where a record's further programs are, counted like the fields below */
};

static const struct go_layout layouts[] = {
	{ .magic = 0xfffffffb, .oldest_version = 2, .entry_size = 8, .more_at = 32 },
	{ .magic = 0xfffffffa,
	  .oldest_version = 16,
	  .entry_size = 8,
	  .parts_at = 24,
	  .more_at = 36 },
	{ .magic = 0xfffffff0,
	  .oldest_version = 18,
	  .entry_size = 4,
	  .parts_at = 32,
	  .more_at = 36 },
	{ .magic = 0xfffffff1,
	  .oldest_version = 20,
	  .entry_size = 4,
	  .parts_at = 32,
	  .more_at = 40 },
};

/* The fields of a function's record, counted from the end of its first, which is its start. */
enum {
	NAME = 0,
	ARGUMENT_BYTES = 4,
	SP_PROGRAM = 12,
	FILE_PROGRAM = 16,
	LINE_PROGRAM = 20,
	MORE_COUNT = 24,
	UNIT = 28,
	KIND_BEFORE_MORE = 4,
	FLAGS_BEFORE_MORE = 3,
	DATA_COUNT_BEFORE_MORE = 1,
};
enum { IS_OUTERMOST = 1, WRITES_SP = 2 };
enum { INLINING_PROGRAM = 2, INLINING_DATA = 3, FIRST_VERSION_WITH_FLAGS = 17 };

struct function {
	uint64_t entry, end;
	struct slice record, name;
};

static struct slice from(struct slice bytes, uint64_t offset)
{
	if (!bytes.ptr)
		return slice_of("");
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

/* In a position-independent program, some linkers leave a pointer in its relocation alone. */
uint64_t go_pointer_at(const struct binary *binary, uint64_t elf_addr)
{
	uint64_t value = uint_at(binary_bytes_at(binary, elf_addr), 0, 8);
	struct slice relocations = section_named_bytes(binary, ".rela.dyn");

	for (size_t at = 0; !value && at < relocations.len; at += sizeof(Elf64_Rela))
		if (uint_at(relocations, at, 8) == elf_addr)
			value = uint_at(relocations, at + offsetof(Elf64_Rela, r_addend), 8);
	return value;
}

struct slice go_version_of(const struct binary *binary)
{
	enum { FLAGS = 15, IS_INLINE = 2, POINTER = 16, INLINE_TEXT = 32, LONGEST = 127 };
	struct slice version = { 0 }, info;
	GElf_Shdr section;

	if (!binary_section(binary, ".go.buildinfo", &section))
		return slice_of(binary_section(binary, ".note.go.buildid", NULL) ||
						binary_section(binary, ".gopclntab", NULL)
					? UNKNOWN_VERSION
					: "");
	info = binary_bytes_at(binary, section.sh_addr);
	if (uint_at(info, FLAGS, 1) & IS_INLINE) {
		version = from(info, INLINE_TEXT + 1);
		version.len = MIN(version.len, uint_at(info, INLINE_TEXT, 1));
	} else if (info.len) {
		uint64_t string = go_pointer_at(binary, section.sh_addr + POINTER);

		version = binary_bytes_at(binary, go_pointer_at(binary, string));
		version.len = MIN(version.len, uint_at(binary_bytes_at(binary, string), 8, 8));
	}
	return version.len && version.len <= LONGEST ? version : slice_of(UNKNOWN_VERSION);
}

/* The N of "go1.N", also inside "devel go1.N-abc"; 0 if there is none. */
static unsigned version_number(struct slice version)
{
	const char *found = memmem(version.ptr, version.len, "go1.", strlen("go1."));
	unsigned number = 0;

	for (const char *at = found ? found + strlen("go1.") : slice_end(version);
	     at < slice_end(version) && isdigit((uint8_t)*at) && number < 1000; at++)
		number = 10 * number + (*at - '0');
	return number;
}

/* Fails unless the index and the record agree on where the function starts. */
static bool function_of(const struct go_table *table, size_t index, struct function *out)
{
	size_t size = table->layout->entry_size;
	uint64_t start = uint_at(table->index, 2 * size * index, size);
	struct slice record =
		from(table->records, uint_at(table->index, 2 * size * index + size, size));

	out->entry = table->text + start;
	out->end = table->text + uint_at(table->index, 2 * size * (index + 1), size);
	out->record = from(record, size);
	out->name = string_at(table->names, uint_at(out->record, NAME, 4));
	return out->record.len && uint_at(record, 0, size) == start;
}

static bool find_function(const struct go_table *table, uint64_t elf_addr, struct function *out)
{
	size_t size = table->layout->entry_size;

	for (size_t low = 0, high = table->function_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (elf_addr < table->text + uint_at(table->index, 2 * size * middle, size))
			high = middle;
		else if (elf_addr >=
			 table->text + uint_at(table->index, 2 * size * (middle + 1), size))
			low = middle + 1;
		else
			return function_of(table, middle, out);
	}
	return false;
}

/* Since Go 1.26 the header no longer has it, but the module's description does. */
static uint64_t find_text(const struct binary *binary, uint64_t header)
{
	uint64_t text = go_pointer_at(binary, header + 24);
	GElf_Shdr module;

	if (text || !binary_section(binary, ".go.module", &module) ||
	    go_pointer_at(binary, module.sh_addr) != header)
		return text;
	return go_pointer_at(binary, module.sh_addr + MODULE_TEXT_OFFSET);
}

static void find_parts(struct go_table *table, struct slice bytes)
{
	struct slice *parts[] = { &table->names, &table->units, &table->files, &table->programs,
				  &table->records };
	size_t at = table->layout->parts_at;

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		*parts[i] = at ? from(bytes, uint_at(bytes, at + 8 * i, 8)) : bytes;
	table->index = at ? table->records : from(bytes, 16);
	/* The oldest layout has one list of files, whose offset follows the index. */
	if (!at)
		table->units =
			from(bytes, uint_at(table->index, 16 * table->function_count + 8, 4));
}

static bool read_header(struct go_table *table, const struct binary *binary, uint64_t header)
{
	struct slice bytes = binary_bytes_at(binary, header);
	struct function first;

	*table = (struct go_table){ .binary = binary,
				    .header = header,
				    .pc_unit = uint_at(bytes, 6, 1),
				    .function_count = uint_at(bytes, 8, 8) };
	for (size_t i = 0; i < ARRAY_LEN(layouts); i++)
		if (uint_at(bytes, 0, 6) == layouts[i].magic && uint_at(bytes, 7, 1) == 8)
			table->layout = &layouts[i];
	if (!table->layout)
		return false;
	find_parts(table, bytes);
	if (table->layout->entry_size == 4 && !(table->text = find_text(binary, header)))
		return false;
	return table->function_count &&
	       table->function_count < table->index.len / 2 / table->layout->entry_size &&
	       function_of(table, 0, &first) && first.entry && first.name.len;
}

/* Before Go 1.26, a C linker merges the table of a position-independent program with other data. */
static bool search_header(struct go_table *table, const struct binary *binary)
{
	GElf_Shdr section;

	if (binary_section(binary, ".gopclntab", &section) ||
	    binary_section(binary, ".data.rel.ro.gopclntab", &section))
		return read_header(table, binary, section.sh_addr);
	if (!binary_section(binary, ".data.rel.ro", &section))
		return false;

	struct slice bytes = section_stored_bytes(binary, &section);

	for (size_t at = 0; at + 8 <= bytes.len; at += 8)
		if (memcmp(bytes.ptr + at + 1, "\xff\xff\xff\0\0", 5) == 0 &&
		    read_header(table, binary, section.sh_addr + at))
			return true;
	return false;
}

static bool find_named(const struct go_table *table, const char *name, struct function *out)
{
	for (size_t i = 0; i < table->function_count; i++)
		if (function_of(table, i, out) && slice_is(out->name, name))
			return true;
	return false;
}

static uint8_t kind_of(const struct go_table *table, const struct function *f)
{
	return uint_at(f->record, table->layout->more_at - KIND_BEFORE_MORE, 1);
}

/* It begins with pointers to the header and to the names. */
static bool is_module(const struct go_table *table, const struct binary *binary, uint64_t elf_addr)
{
	return go_pointer_at(binary, elf_addr) == table->header &&
	       binary_bytes_at(binary, go_pointer_at(binary, elf_addr + 8)).ptr ==
		       table->names.ptr &&
	       go_pointer_at(binary, elf_addr + MODULE_TEXT_OFFSET) == table->text;
}

static uint64_t find_module(const struct go_table *table, const struct binary *binary)
{
	struct slice relocations = section_named_bytes(binary, ".rela.dyn");
	GElf_Shdr section;

	if (!binary_section(binary, ".go.module", &section) &&
	    !binary_section(binary, ".noptrdata", &section))
		return 0;

	struct slice bytes = section_stored_bytes(binary, &section);

	for (size_t at = 0; at < bytes.len; at += 8)
		if (uint_at(bytes, at, 8) == table->header &&
		    is_module(table, binary, section.sh_addr + at))
			return section.sh_addr + at;
	for (size_t at = 0; at < relocations.len; at += sizeof(Elf64_Rela))
		if (uint_at(relocations, at + offsetof(Elf64_Rela, r_addend), 8) == table->header &&
		    is_module(table, binary, uint_at(relocations, at, 8)))
			return uint_at(relocations, at, 8);
	return 0;
}

/* It is the runtime's moduledata, which grew in Go 1.20 and 1.26. */
static void read_module(struct go_table *table, const struct binary *binary)
{
	uint64_t module = find_module(table, binary);
	uint64_t types = module + (table->version < 20 ? 280 : 296);
	uint64_t function_data = types + 24;
	uint64_t links = function_data + (table->version < 26 ? 32 : 40);
	struct function wrapper;

	/* The number of the kind changes with each version, but this function always has it. */
	if (!module || !find_named(table, "runtime.deferreturn", &wrapper))
		return;
	table->wrapper_kind = kind_of(table, &wrapper);
	table->function_data = binary_bytes_at(binary, go_pointer_at(binary, function_data));
	table->types = go_pointer_at(binary, types);
	table->type_links = binary_bytes_at(binary, go_pointer_at(binary, links));
	table->type_links.len =
		MIN(table->type_links.len, 4 * uint_at(binary_bytes_at(binary, links), 8, 4));
}

bool go_table_init(struct go_table *table, const struct binary *binary)
{
	struct slice version = go_version_of(binary);

	if (!version.len || !search_header(table, binary))
		return false;
	table->version = version_number(version) ?: table->layout->oldest_version;
	if (version_number(version) >= GO_OLDEST_WITH_MODULE && table->version <= GO_NEWEST)
		read_module(table, binary);
	return table->version >= GO_OLDEST;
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

static struct slice file_at(const struct go_table *table, const struct function *f,
			    uint64_t elf_addr)
{
	int32_t file = value_at(table, f, FILE_PROGRAM, elf_addr);
	uint64_t first = table->layout->parts_at ? uint_at(f->record, UNIT, 4) : 0;

	return file < 0 ? slice_of("")
			: string_at(table->files, uint_at(table->units, 4 * (first + file), 4));
}

static bool is_assembly(const struct go_table *table, const struct function *f)
{
	return slice_ends_with(file_at(table, f, f->entry), ".s");
}

/* Makes `place` that of the function's inlined call with that index. */
static bool name_inlined_call(const struct go_table *table, const struct function *f, int32_t index,
			      struct go_place *place)
{
	static const struct call_layout {
		uint8_t size, kind, name, call_offset;
	} before_20 = { 20, 2, 12, 16 }, since_20 = { 16, 0, 4, 8 };
	const struct call_layout *layout = table->version < 20 ? &before_20 : &since_20;
	size_t more_at = table->layout->more_at;
	uint64_t calls = uint_at(
		f->record, more_at + 4 * (uint_at(f->record, MORE_COUNT, 4) + INLINING_DATA), 4);
	struct slice call = from(table->function_data, calls + (uint64_t)index * layout->size);

	if (uint_at(f->record, more_at - DATA_COUNT_BEFORE_MORE, 1) <= INLINING_DATA ||
	    call.len < layout->size || uint_at(call, layout->call_offset, 4) >= f->end - f->entry)
		return false;
	place->function = string_at(table->names, uint_at(call, layout->name, 4));
	place->inlined_at = f->entry + uint_at(call, layout->call_offset, 4);
	place->is_wrapper = uint_at(call, layout->kind, 1) == table->wrapper_kind;
	return true;
}

static int32_t inlined_call_at(const struct go_table *table, const struct function *f,
			       uint64_t elf_addr)
{
	return uint_at(f->record, MORE_COUNT, 4) > INLINING_PROGRAM
		       ? value_at(table, f, table->layout->more_at + 4 * INLINING_PROGRAM, elf_addr)
		       : -1;
}

bool go_table_find(const struct go_table *table, uint64_t elf_addr, struct go_place *place)
{
	struct function f;

	if (!find_function(table, elf_addr, &f) || value_at(table, &f, SP_PROGRAM, elf_addr) < 0)
		return false;

	int32_t line = value_at(table, &f, LINE_PROGRAM, elf_addr);
	int32_t call = inlined_call_at(table, &f, elf_addr);

	*place = (struct go_place){ .function = f.name,
				    .file = slice_of(""),
				    .is_wrapper = table->wrapper_kind &&
						  kind_of(table, &f) == table->wrapper_kind };

	struct go_place inlined = *place;

	/* A caller comes before the calls in it, so following `inlined_at` comes to an end. */
	if (call >= 0 && name_inlined_call(table, &f, call, &inlined) &&
	    inlined_call_at(table, &f, inlined.inlined_at) < call)
		*place = inlined;
	if ((call < 0 || place->inlined_at) && line > 0) {
		place->file = file_at(table, &f, elf_addr);
		place->line = line;
	}
	return true;
}

static bool describe_function(const struct go_table *table, const struct function *f,
			      struct go_function *out)
{
	*out = (struct go_function){
		.name = f->name.ptr,
		.start = f->entry,
		.end = f->end,
		.argument_bytes = uint_at(f->record, ARGUMENT_BYTES, 4),
		.is_assembly = is_assembly(table, f),
		.is_generated = slice_ends_with(file_at(table, f, f->entry), "<autogenerated>"),
	};
	return slice_end(f->name) < slice_end(table->names) && f->entry < f->end &&
	       value_at(table, f, SP_PROGRAM, f->entry) >= 0;
}

bool go_table_function_at(const struct go_table *table, uint64_t elf_addr, struct go_function *out)
{
	struct function f;

	return find_function(table, elf_addr, &f) && describe_function(table, &f, out);
}

bool go_table_function_named(const struct go_table *table, const char *name,
			     struct go_function *out)
{
	struct function f;

	return find_named(table, name, &f) && describe_function(table, &f, out);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *out)
{
	struct function f;

	return function_of(table, index, &f) && describe_function(table, &f, out);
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

/* Before there were flags, the runtime knew such functions by their names. */
static uint8_t flags_of(const struct go_table *table, const struct function *f)
{
	if (table->version >= FIRST_VERSION_WITH_FLAGS)
		return uint_at(f->record, table->layout->more_at - FLAGS_BEFORE_MORE, 1);
	if (is_one_of(f->name, "goexit mstart rt0_go"))
		return IS_OUTERMOST;
	return is_assembly(table, f) &&
			       is_one_of(
				       f->name,
				       "gogo mcall morestack systemstack jmpdefer clone asmcgocall "
				       "cgocallback cgocallback_gofunc nanotime nanotime1 walltime "
				       "walltime1 sigfwd callCgoSigaction callCgoMmap callCgoMunmap")
		       ? WRITES_SP
		       : 0;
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

static enum go_switch_kind switch_kind_of(const struct function *f, bool interrupted)
{
	if (is_one_of(f->name, "nanotime1") || slice_is(f->name, "time.now"))
		return GO_SWITCH_CLOCK;
	return !interrupted && is_one_of(f->name, "systemstack asmcgocall") ? GO_SWITCH_SAVED
									    : GO_SWITCH_NONE;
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
	uint8_t flags = flags_of(table, &f);

	rule->source = RULE_CFI;
	/* mcall and morestack leave their goroutine for good, and start the thread's stack anew. */
	if ((flags & IS_OUTERMOST && !is_one_of(f.name, "sigtramp")) ||
	    (!interrupted && is_one_of(f.name, "mcall morestack")))
		return rule;
	describe_frame(rule, arch, depth);
	/* A signal handler makes it look as if these had been called. */
	rule->interrupts_caller = is_one_of(f.name, "asyncPreempt sigpanic sigpanic0");
	if (flags & WRITES_SP && !arch->link && table->types) {
		rule->go_switch = switch_kind_of(&f, interrupted);
		rule->go_depth = rule->cfa.offset;
		rule->entry = f.entry;
	}
	if (flags & WRITES_SP && !arch->link && depth && !interrupted &&
	    table->version >= FIRST_VERSION_WITH_FLAGS &&
	    (switch_kind_of(&f, interrupted) || is_one_of(f.name, "walltime"))) {
		rule->source = RULE_CODE;
		rule->switches_stack = true;
		rule->cfa = register_plus(arch->fp, 16);
	} else if (flags & WRITES_SP || (arch->link && rule->interrupts_caller)) {
		rule->source = RULE_DEAD_END;
	}
	return rule;
}
