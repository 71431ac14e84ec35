/* The files that one binary's names come from. Each is looked for when it is first needed. */
#pragma once

#include "unwind/symbols/debug_file.h"
#include "unwind/symbols/debuginfod.h"
#include "unwind/symbols/symtab.h"

struct symbol_files {
	const struct binary *binary;
	const struct debug_dirs *dirs;
	/* Owned; any may be NULL. */
	struct binary *debug, *fetched, *alt, *mini;
	const struct binary *dwarf; /* the one with usable DWARF, or NULL */
	const char *missing_alt;    /* the path of a dwz file without which there is none */
	struct symtab symtab;
	bool has_symtab;
};

/* Looks on this machine only. Borrows `b` and `dirs`. */
void symbol_files_init(struct symbol_files *s, const struct binary *b,
		       const struct debug_dirs *dirs);
void symbol_files_deinit(struct symbol_files *s);
/* Sets `dwarf` and `alt`. With `remote`, downloads what is missing. Call it once. */
void symbol_files_find_dwarf(struct symbol_files *s, struct debuginfod *remote);

/* The best separate debug file, or NULL. */
struct binary *symbol_files_debug_file(const struct symbol_files *s);
struct symtab *symbol_files_symtab(struct symbol_files *s);
/* Whether nothing tells of the functions that the binary does not export. */
bool symbol_files_are_stripped(const struct symbol_files *s);
/* One of the files that has been overwritten since it was opened, or NULL. */
const struct binary *symbol_files_rewritten_file(const struct symbol_files *s);
