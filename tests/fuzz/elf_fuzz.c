/* All that is read of an ELF file outside a worker: headers, links, symbols and MiniDebugInfo. */
#include "tests/fuzz/fuzz.h"
#include "unwind/symbols/symbol_files.h"

static void read_symbols(struct symtab *symtab)
{
	static const uint64_t elf_addrs[] = { 0, 0x1040, 0x1130, 0x4010, 0x401000, UINT64_MAX };
	struct symbol found[ARRAY_LEN(elf_addrs)] = { 0 }, symbol;
	uint64_t start, end;

	symtab_find(symtab, (struct batch){ elf_addrs, ARRAY_LEN(elf_addrs) }, found);
	for (size_t i = 0; i < ARRAY_LEN(elf_addrs); i++) {
		bool has_bounds = symtab_bounds(symtab, elf_addrs[i], &start, &end);

		FUZZ_CHECK(!found[i].name || (has_bounds && found[i].start <= elf_addrs[i] &&
					      elf_addrs[i] < found[i].end));
		if (symtab_find_data(symtab, elf_addrs[i], &symbol))
			FUZZ_CHECK(symbol.start <= elf_addrs[i] && elf_addrs[i] < symbol.end);
	}
	for (size_t at = 0; symtab_next_function(symtab, &at, &symbol);)
		FUZZ_CHECK(strlen(symbol.name) > 0 && symbol.start < symbol.end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	void *image = memcpy(must_alloc(size, 1), fuzz_bytes(data, size).ptr, size);
	struct symbol_files files;
	struct alt_link link;
	struct binary *b;
	struct error err;

	if (binary_open_image(image, size, "/nonexistent/program", -1, &b, &err) < 0)
		return 0;
	/* symbol_files_find_dwarf() is left out, since it opens whatever path the input names. */
	symbol_files_init(&files, b, &(struct debug_dirs){ 0 });
	if (debug_file_alt_link(b, &link))
		FUZZ_CHECK(strlen(link.path) < size && strlen(link.build_id) % 2 == 0);
	read_symbols(symbol_files_symtab(&files));
	FUZZ_CHECK(binary_bytes_at(b, 0x1040).len <= size);
	symbol_files_deinit(&files);
	binary_destroy(b);
	return 0;
}
