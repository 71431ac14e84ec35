#include "unwind/symbols/symbol_files.h"

#include "unwind/symbols/section.h"

static bool has_dwarf(const struct binary *b)
{
	return b && debug_section_exists(b, ".debug_info");
}

static bool has_symbols(const struct binary *b)
{
	return b && binary_section(b, ".symtab", NULL);
}

void symbol_files_init(struct symbol_files *s, const struct binary *b,
		       const struct debug_dirs *dirs)
{
	*s = (struct symbol_files){ .binary = b, .dirs = dirs };
	if (!has_dwarf(b))
		s->debug = debug_file_find(dirs, b);
}

void symbol_files_deinit(struct symbol_files *s)
{
	symtab_deinit(&s->symtab);
	binary_destroy(s->debug);
	binary_destroy(s->fetched);
	binary_destroy(s->alt);
	binary_destroy(s->mini);
}

struct binary *symbol_files_debug_file(const struct symbol_files *s)
{
	return s->fetched ? s->fetched : s->debug;
}

void symbol_files_find_dwarf(struct symbol_files *s, struct debuginfod *remote)
{
	const struct binary *b = s->binary;
	struct alt_link link;

	/* An image from memory is the kernel's vdso, which no server has. */
	if (remote && S_ISREG(b->status.st_mode) && !has_dwarf(b) && !has_dwarf(s->debug)) {
		s->fetched = debuginfod_fetch(remote, b->build_id, b->path);
		s->has_symtab = s->has_symtab && !s->fetched;
	}

	const struct binary *holder = has_dwarf(b) ? b : symbol_files_debug_file(s);

	if (!has_dwarf(holder))
		return;
	if (debug_file_alt_link(holder, &link)) {
		s->alt = debug_file_find_alt(s->dirs, b, holder, &link);
		if (!s->alt && remote)
			s->alt = debuginfod_fetch(remote, link.build_id, link.path);
		if (!s->alt)
			s->missing_alt = link.path;
	}
	s->dwarf = s->missing_alt ? NULL : holder;
}

struct symtab *symbol_files_symtab(struct symbol_files *s)
{
	const struct binary *debug = symbol_files_debug_file(s);

	if (s->has_symtab)
		return &s->symtab;
	if (!has_symbols(debug) && !has_symbols(s->binary)) {
		if (!s->mini)
			s->mini = debug_file_unpack_mini(s->binary);
		debug = s->mini;
	}
	symtab_deinit(&s->symtab);
	symtab_init(&s->symtab, s->binary, debug);
	s->has_symtab = true;
	return &s->symtab;
}

const struct binary *symbol_files_rewritten_file(const struct symbol_files *s)
{
	const struct binary *files[] = { s->binary, symbol_files_debug_file(s), s->alt };

	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		if (binary_was_rewritten(files[i]))
			return files[i];
	return NULL;
}

bool symbol_files_are_stripped(const struct symbol_files *s)
{
	return !symbol_files_debug_file(s) && !has_symbols(s->binary) && !has_dwarf(s->binary);
}
