#include "unwind/symbols/sources.h"

#include "unwind/symbols/section.h"

static bool has_dwarf(const struct binary *b)
{
	return b && debug_section_exists(b, ".debug_info");
}

static bool has_symbols(const struct binary *b)
{
	return b && binary_section(b, ".symtab", NULL);
}

void sources_init(struct sources *s, const struct binary *b, const struct debug_dirs *dirs)
{
	*s = (struct sources){ .binary = b, .dirs = dirs };
	if (!has_dwarf(b))
		s->debug = debug_file_find(dirs, b);
}

void sources_deinit(struct sources *s)
{
	symtab_deinit(&s->symtab);
	binary_destroy(s->debug);
	binary_destroy(s->fetched);
	binary_destroy(s->alt);
	binary_destroy(s->mini);
}

struct binary *sources_debug_file(const struct sources *s)
{
	return s->fetched ? s->fetched : s->debug;
}

void sources_find_dwarf(struct sources *s, struct debuginfod *remote)
{
	const struct binary *b = s->binary;
	struct alt_link link;

	/* An image from memory is the kernel's vdso, which no server has. */
	if (remote && S_ISREG(b->status.st_mode) && !has_dwarf(b) && !has_dwarf(s->debug)) {
		s->fetched = debuginfod_fetch(remote, b->build_id, b->path);
		s->has_symtab = s->has_symtab && !s->fetched;
	}

	const struct binary *holder = has_dwarf(b) ? b : sources_debug_file(s);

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

struct symtab *sources_symtab(struct sources *s)
{
	const struct binary *debug = sources_debug_file(s);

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

const struct binary *sources_rewritten_file(const struct sources *s)
{
	const struct binary *files[] = { s->binary, sources_debug_file(s), s->alt };

	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		if (binary_was_rewritten(files[i]))
			return files[i];
	return NULL;
}

bool sources_are_stripped(const struct sources *s)
{
	return !sources_debug_file(s) && !has_symbols(s->binary) && !has_dwarf(s->binary);
}
