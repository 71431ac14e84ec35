#include "unwind/walk/hotspot.h"

#include "base/clock.h"
#include "unwind/code/exports.h"

#define MAX_TABLE_ENTRIES 4096
#define MAX_SYMBOL_LEN 1024
#define NAME_LIFE_NS NS_PER_S

struct field_entry {
	uint64_t type_name, field_name, field_type;
	int32_t is_static;
	uint64_t offset, addr;
};

struct type_entry {
	uint64_t name, superclass;
	int32_t is_oop, is_integer, is_unsigned;
	uint64_t size;
};

static const struct {
	const char *type, *field;
} wanted_fields[] = {
	[HOTSPOT_INTERPRETER_CODE] = { "AbstractInterpreter", "_code" },
	[HOTSPOT_CODE_START] = { "StubQueue", "_stub_buffer" },
	[HOTSPOT_CODE_SIZE] = { "StubQueue", "_buffer_limit" },
	[HOTSPOT_METHOD_BODY] = { "Method", "_constMethod" },
	[HOTSPOT_BODY_POOL] = { "ConstMethod", "_constants" },
	[HOTSPOT_BODY_NAME_INDEX] = { "ConstMethod", "_name_index" },
	[HOTSPOT_POOL_CLASS] = { "ConstantPool", "_pool_holder" },
	[HOTSPOT_CLASS_POOL] = { "InstanceKlass", "_constants" },
	[HOTSPOT_CLASS_NAME] = { "Klass", "_name" },
	[HOTSPOT_SYMBOL_LEN] = { "Symbol", "_length" },
	[HOTSPOT_SYMBOL_TEXT] = { "Symbol", "_body" },
};

/* Of `size` bytes. 0 if it cannot be read, so that a chain of reads may be checked at its end. */
static uint64_t number_at(struct space *space, uint64_t addr, size_t size)
{
	uint64_t number = 0;

	return space->read(space, addr, &number, size) == size ? number : 0;
}

static uint64_t field_of(const struct hotspot *vm, struct space *space, uint64_t object,
			 enum hotspot_field field, size_t size)
{
	return object ? number_at(space, object + vm->fields[field], size) : 0;
}

struct table_name {
	uint64_t addr;
	char text[32];
};

static bool name_is(struct space *space, struct table_name *last, uint64_t addr, const char *wanted)
{
	if (addr != last->addr) {
		*last = (struct table_name){ .addr = addr };
		space->read(space, addr, last->text, sizeof(last->text) - 1);
	}
	return strcmp(last->text, wanted) == 0;
}

static bool read_fields(struct hotspot *vm, struct space *space, uint64_t table)
{
	struct table_name type = { 0 }, field = { 0 };
	struct field_entry entry;
	uint32_t missing = (1U << ARRAY_LEN(wanted_fields)) - 1;

	for (size_t i = 0; i < MAX_TABLE_ENTRIES && missing; i++, table += sizeof(entry)) {
		if (space->read(space, table, &entry, sizeof(entry)) != sizeof(entry) ||
		    !entry.type_name)
			break;
		for (size_t j = 0; j < ARRAY_LEN(wanted_fields); j++) {
			if (name_is(space, &type, entry.type_name, wanted_fields[j].type) &&
			    name_is(space, &field, entry.field_name, wanted_fields[j].field)) {
				vm->fields[j] = entry.is_static ? entry.addr : entry.offset;
				missing &= ~(1U << j);
			}
		}
	}
	return !missing;
}

/* 0 if it is not listed. */
static uint64_t size_of_type(struct space *space, uint64_t table, const char *wanted)
{
	struct table_name type = { 0 };
	struct type_entry entry;

	for (size_t i = 0; i < MAX_TABLE_ENTRIES; i++, table += sizeof(entry)) {
		if (space->read(space, table, &entry, sizeof(entry)) != sizeof(entry) ||
		    !entry.name)
			break;
		if (name_is(space, &type, entry.name, wanted))
			return entry.size;
	}
	return 0;
}

void hotspot_read_layout(struct hotspot *vm, struct space *space, uint64_t fields, uint64_t types)
{
	vm->was_sought = true;
	vm->fields[HOTSPOT_POOL_HEADER_SIZE] = size_of_type(space, types, "ConstantPool");
	vm->is_understood = vm->fields[HOTSPOT_POOL_HEADER_SIZE] && read_fields(vm, space, fields);
}

static const struct region *find_libjvm(struct space *space)
{
	VEC_FOR_EACH (region, &space->regions)
		if (region->is_code &&
		    slice_ends_with(profile_string(space->profile, region->path), "/libjvm.so"))
			return space_code_at(space, region->start);
	return NULL;
}

static uint64_t exported_word(struct space *space, const struct region *libjvm, const char *name)
{
	struct exports exports;
	Elf64_Sym symbol;

	exports_init(&exports, libjvm->binary);
	if (!exports_find(&exports, name, &symbol))
		return 0;
	return number_at(space, libjvm->bias + symbol.st_value, sizeof(uint64_t));
}

static void seek(struct hotspot *vm, struct space *space)
{
	const struct region *libjvm = find_libjvm(space);

	vm->was_sought = true;
	if (libjvm && libjvm->binary &&
	    exported_word(space, libjvm, "gHotSpotVMStructEntryArrayStride") ==
		    sizeof(struct field_entry) &&
	    exported_word(space, libjvm, "gHotSpotVMTypeEntryArrayStride") ==
		    sizeof(struct type_entry))
		hotspot_read_layout(vm, space, exported_word(space, libjvm, "gHotSpotVMStructs"),
				    exported_word(space, libjvm, "gHotSpotVMTypes"));
}

bool hotspot_interprets(struct hotspot *vm, struct space *space, uint64_t addr)
{
	if (!vm->was_sought)
		seek(vm, space);
	/* A JVM that is starting runs other generated code before it has an interpreter. */
	if (vm->is_understood && !vm->interpreter_size) {
		uint64_t code = number_at(space, vm->fields[HOTSPOT_INTERPRETER_CODE], 8);

		vm->interpreter_start = field_of(vm, space, code, HOTSPOT_CODE_START, 8);
		vm->interpreter_size = field_of(vm, space, code, HOTSPOT_CODE_SIZE, 4);
	}
	return addr - vm->interpreter_start < vm->interpreter_size;
}

static bool add_symbol(const struct hotspot *vm, struct space *space, uint64_t symbol,
		       struct buf *name)
{
	size_t len = field_of(vm, space, symbol, HOTSPOT_SYMBOL_LEN, 2);
	char text[MAX_SYMBOL_LEN];

	if (!len || len > sizeof(text) ||
	    space->read(space, symbol + vm->fields[HOTSPOT_SYMBOL_TEXT], text, len) != len ||
	    memchr(text, 0, len))
		return false;
	/* As Java spells packages, and the suffix of a hidden class. */
	for (size_t i = 0; i < len; i++) {
		bool begins_suffix = text[i] == '+' && i + 2 < len && text[i + 2] == 'x';

		buf_add_char(name, text[i] == '/' ? '.' : begins_suffix ? '/' : text[i]);
	}
	return true;
}

/* A word that is no Method's address does not lead to a class that points back to its pool. */
static bool read_name(const struct hotspot *vm, struct space *space, uint64_t method,
		      struct buf *name)
{
	uint64_t body = field_of(vm, space, method, HOTSPOT_METHOD_BODY, 8);
	uint64_t pool = field_of(vm, space, body, HOTSPOT_BODY_POOL, 8);
	uint64_t class = field_of(vm, space, pool, HOTSPOT_POOL_CLASS, 8);
	uint64_t index = field_of(vm, space, body, HOTSPOT_BODY_NAME_INDEX, 2);

	if (!class || field_of(vm, space, class, HOTSPOT_CLASS_POOL, 8) != pool ||
	    !add_symbol(vm, space, field_of(vm, space, class, HOTSPOT_CLASS_NAME, 8), name))
		return false;
	buf_add_char(name, '.');
	return add_symbol(vm, space,
			  field_of(vm, space, pool + 8 * index, HOTSPOT_POOL_HEADER_SIZE, 8), name);
}

struct slice hotspot_method_name(struct hotspot *vm, struct space *space, uint64_t method)
{
	int64_t now = monotonic_ns();

	if (now >= vm->names_expire_ns) {
		interner_deinit(&vm->names);
		map_deinit(&vm->name_by_method);
		vm->names_expire_ns = now + NAME_LIFE_NS;
	}

	uint64_t *id_plus_one = map_slot(&vm->name_by_method, method);

	if (!*id_plus_one) {
		CLEANUP(buf_deinit) struct buf name = { 0 };

		if (!read_name(vm, space, method, &name))
			buf_clear(&name);
		*id_plus_one = intern(&vm->names, buf_text(&name), name.len) + 1;
	}
	return interned(&vm->names, *id_plus_one - 1);
}
