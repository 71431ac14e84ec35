/*
 * usage: probe_places FILE
 *
 * Prints every place where tracing any function of a file would put a probe, as "ADDRESS KIND", for
 * comparing with another disassembler.
 */
#include <inttypes.h>
#include <stdio.h>

#include "unwind/probe_places/probe_places.h"

int main(int argc, char **argv)
{
	static const char *const kinds[] = { "return", "tail", "again" };
	struct binary *binary;
	struct symtab symtab;
	struct symbol symbol;
	struct error err;

	if (argc != 2 ||
	    binary_open_fd(open_regular_file(-1, argv[1]), argv[1], -1, &binary, &err) < 0)
		return 1;
	symtab_init(&symtab, binary, NULL);
	for (size_t position = 0; symtab_next_function(&symtab, &position, &symbol);) {
		CLEANUP(probe_places_deinit) struct probe_places code = { 0 };

		if (probe_places_find(NULL, binary, (struct code_range){ symbol.start, symbol.end },
				      0, &code, &err) < 0)
			printf("%" PRIx64 " refused %s\n", symbol.start, symbol.name);
		else
			printf("%" PRIx64 " entry\n", code.entry);
		VEC_FOR_EACH (exit, &code.exits)
			printf("%" PRIx64 " %s\n", exit->elf_addr, kinds[exit->kind]);
	}
	symtab_deinit(&symtab);
	binary_destroy(binary);
	return 0;
}
