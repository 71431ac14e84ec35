#include "unwind/code/exports.h"

#include "base/cursor.h"

static struct slice section_bytes(const struct binary *binary, const char *name)
{
	GElf_Shdr header;

	if (!binary_section(binary, name, &header))
		return slice_of("");

	struct cursor file = cursor_over(binary->bytes, binary->size);

	cursor_take(&file, header.sh_offset);
	return cursor_slice(&file, header.sh_size);
}

void exports_init(struct exports *exports, const struct binary *binary)
{
	*exports = (struct exports){ .binary = binary,
				     .symbols = section_bytes(binary, ".dynsym"),
				     .names = section_bytes(binary, ".dynstr"),
				     .hash_table = section_bytes(binary, ".gnu.hash") };
}

void exports_init_unexported(struct exports *exports, const struct binary *binary)
{
	*exports = (struct exports){ .binary = binary,
				     .symbols = section_bytes(binary, ".symtab"),
				     .names = section_bytes(binary, ".strtab"),
				     .hash_table = slice_of("") };
}

static bool defines_at(const struct exports *exports, size_t index, const char *name,
		       Elf64_Sym *symbol)
{
	struct cursor names = cursor_over(exports->names.ptr, exports->names.len);
	size_t size = strlen(name) + 1;

	if (index >= exports->symbols.len / sizeof(*symbol))
		return false;
	memcpy(symbol, exports->symbols.ptr + index * sizeof(*symbol), sizeof(*symbol));
	cursor_take(&names, symbol->st_name);

	const uint8_t *found = cursor_take(&names, size);

	return symbol->st_shndx != SHN_UNDEF && found && memcmp(found, name, size) == 0;
}

/* Touches a few pages, where a search of all names would touch megabytes. */
static bool find_by_hash(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	struct cursor table = cursor_over(exports->hash_table.ptr, exports->hash_table.len);
	uint64_t bucket_count = cursor_uint(&table, 4), first_symbol = cursor_uint(&table, 4);
	uint64_t bloom_words = cursor_uint(&table, 4);
	uint32_t hash = 5381;

	if (!bucket_count)
		return false;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	cursor_take(&table, 4 + bloom_words * 8);

	struct cursor chain = table;

	cursor_take(&table, hash % bucket_count * 4);

	uint64_t index = cursor_uint(&table, 4);

	if (index < first_symbol)
		return false;
	cursor_take(&chain, (bucket_count + index - first_symbol) * 4);
	for (uint64_t entry = 0; !(entry & 1) && !chain.failed; index++) {
		entry = cursor_uint(&chain, 4);
		if ((entry | 1) == (hash | 1) && defines_at(exports, index, name, symbol))
			return true;
	}
	return false;
}

bool exports_find(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	if (exports->hash_table.len)
		return find_by_hash(exports, name, symbol);
	for (size_t i = 0; i < exports->symbols.len / sizeof(*symbol); i++)
		if (defines_at(exports, i, name, symbol))
			return true;
	return false;
}
