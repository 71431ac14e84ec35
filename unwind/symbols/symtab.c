#include "unwind/symbols/symtab.h"

#include "unwind/symbols/section.h"

#define FILTER_BLOCK (2 * KIB)
#define FILTER_SIZE (16 * KIB)

struct symbol_section {
	struct slice entries, names;
	bool is_64_bit;
};

struct extent {
	uint64_t start, end;
	uint64_t furthest_end; /* of this and all earlier ones: symbols can nest */
};

static bool add_section(struct symtab *t, const struct binary *b, const char *name)
{
	GElf_Shdr header, names_header;

	if (!b || !binary_section(b, name, &header) || (header.sh_flags & SHF_COMPRESSED) ||
	    !gelf_getshdr(elf_getscn(b->elf, header.sh_link), &names_header))
		return false;

	struct symbol_section section = { .entries = section_stored_bytes(b, &header),
					  .names = section_stored_bytes(b, &names_header),
					  .is_64_bit = gelf_getclass(b->elf) == ELFCLASS64 };

	VEC_PUSH(&t->sections, section);
	return true;
}

void symtab_init(struct symtab *t, const struct binary *b, const struct binary *debug)
{
	*t = (struct symtab){ 0 };
	if (!add_section(t, debug, ".symtab"))
		add_section(t, b, ".symtab");
	/* A partly stripped .symtab need not repeat the exported symbols. */
	add_section(t, b, ".dynsym");
}

void symtab_deinit(struct symtab *t)
{
	VEC_FREE(&t->sections);
	VEC_FREE(&t->extents);
}

static size_t entry_count(const struct symbol_section *section)
{
	return section->entries.len / (section->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
}

static inline void copy_entry(const struct symbol_section *section, size_t index, Elf64_Sym *entry)
{
	if (section->is_64_bit) {
		memcpy(entry, section->entries.ptr + index * sizeof(*entry), sizeof(*entry));
	} else {
		Elf32_Sym small;

		memcpy(&small, section->entries.ptr + index * sizeof(small), sizeof(small));
		*entry = (Elf64_Sym){ .st_name = small.st_name,
				      .st_info = small.st_info,
				      .st_shndx = small.st_shndx,
				      .st_value = small.st_value,
				      .st_size = small.st_size };
	}
}

/* False unless the entry covers some addresses. */
static inline bool read_entry(const struct symbol_section *section, size_t index, Elf64_Sym *entry)
{
	copy_entry(section, index, entry);
	return entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS && entry->st_value &&
	       entry->st_value + entry->st_size > entry->st_value;
}

/* False unless the entry can name code. Hand-written assembly often leaves the type out. */
static bool read_function(const struct symbol_section *section, size_t index, Elf64_Sym *entry)
{
	if (!read_entry(section, index, entry))
		return false;

	int type = ELF64_ST_TYPE(entry->st_info);

	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
}

/* False if the entry has no name. */
static bool make_symbol(const struct symbol_section *section, const Elf64_Sym *entry,
			struct symbol *symbol)
{
	*symbol = (struct symbol){ .name = section_string(section->names, entry->st_name),
				   .start = entry->st_value,
				   .end = entry->st_value + entry->st_size,
				   .binding = ELF64_ST_BIND(entry->st_info),
				   .type = ELF64_ST_TYPE(entry->st_info) };
	return symbol->name && symbol->name[0];
}

static size_t unversioned_len(const char *name)
{
	return strcspn(name, "@");
}

static bool same_but_for_version(const char *a, const char *b)
{
	size_t len = unversioned_len(a);

	return len == unversioned_len(b) && memcmp(a, b, len) == 0;
}

/* 0 for name@@DEFAULT, 1 for a bare name, 2 for name@OLD. */
static int version_rank(const char *name)
{
	const char *at = strchr(name, '@');

	return !at ? 1 : at[1] == '@' ? 0 : 2;
}

/*
 * Negative if `a` is the better name. Underscores count before weakness, because a C library
 * exports `poll` as a weak alias of `__poll`.
 */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
	int order = COMPARE(a->binding == STB_LOCAL, b->binding == STB_LOCAL);

	if (!order)
		order = COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	if (!order)
		order = COMPARE(unversioned_len(a->name), unversioned_len(b->name));
	if (!order)
		order = COMPARE(a->binding == STB_WEAK, b->binding == STB_WEAK);
	if (!order)
		order = COMPARE(version_rank(a->name), version_rank(b->name));
	return order ? order : strcmp(a->name, b->name);
}

static void offer(struct symbol *best, const struct symbol *candidate)
{
	if (!best->name || candidate->start > best->start) {
		*best = *candidate;
	} else if (candidate->start == best->start) {
		bool has_aliases =
			best->has_aliases || !same_but_for_version(best->name, candidate->name);

		if (compare_aliases(candidate, best) < 0)
			*best = *candidate;
		best->has_aliases = has_aliases;
	}
}

/* Rules out most symbols with no search, whose branches a processor cannot predict. */
struct block_filter {
	bool is_wanted[FILTER_SIZE]; /* for each block of addresses, modulo the size */
};

static void block_filter_fill(struct block_filter *filter, struct batch batch)
{
	/* A symbol that is no larger than a block begins in that of the address, or just before. */
	for (size_t i = 0; i < batch.len; i++) {
		uint64_t block = batch.elf_addrs[i] / FILTER_BLOCK;

		filter->is_wanted[block % FILTER_SIZE] = true;
		filter->is_wanted[(block - 1) % FILTER_SIZE] = true;
	}
}

static bool block_filter_passes(const struct block_filter *filter, const Elf64_Sym *entry)
{
	return filter->is_wanted[entry->st_value / FILTER_BLOCK % FILTER_SIZE] ||
	       entry->st_size > FILTER_BLOCK;
}

static void find_in_section(const struct symbol_section *section, struct batch batch,
			    const struct block_filter *filter, struct symbol *found)
{
	struct symbol symbol;
	Elf64_Sym entry;

	for (size_t index = 0, count = entry_count(section); index < count; index++) {
		copy_entry(section, index, &entry);
		if (block_filter_passes(filter, &entry) && read_function(section, index, &entry))
			BATCH_FOR_RANGE (i, batch, entry.st_value, entry.st_value + entry.st_size)
				if (make_symbol(section, &entry, &symbol))
					offer(&found[i], &symbol);
	}
}

void symtab_find(const struct symtab *t, struct batch batch, struct symbol *found)
{
	struct block_filter filter = { 0 };

	block_filter_fill(&filter, batch);
	VEC_FOR_EACH (section, &t->sections)
		find_in_section(section, batch, &filter, found);
}

bool symtab_find_data(const struct symtab *t, uint64_t elf_addr, struct symbol *found)
{
	struct symbol symbol;
	Elf64_Sym entry;

	*found = (struct symbol){ 0 };
	VEC_FOR_EACH (section, &t->sections)
		for (size_t index = 0, count = entry_count(section); index < count; index++)
			if (read_entry(section, index, &entry) &&
			    ELF64_ST_TYPE(entry.st_info) == STT_OBJECT &&
			    elf_addr - entry.st_value < entry.st_size &&
			    make_symbol(section, &entry, &symbol))
				offer(found, &symbol);
	return found->name;
}

bool symtab_next_function(const struct symtab *t, size_t *position, struct symbol *found)
{
	size_t first = 0; /* the position of a section's first entry */
	Elf64_Sym entry;

	VEC_FOR_EACH (section, &t->sections) {
		while (*position < first + entry_count(section))
			if (read_function(section, (*position)++ - first, &entry) &&
			    make_symbol(section, &entry, found))
				return true;
		first += entry_count(section);
	}
	return false;
}

static int compare_extents(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

static void sort_extents(struct symtab *t)
{
	uint64_t furthest_end = 0;
	Elf64_Sym entry;

	VEC_FOR_EACH (section, &t->sections)
		for (size_t index = 0, count = entry_count(section); index < count; index++)
			if (read_function(section, index, &entry))
				VEC_PUSH(&t->extents,
					 (struct extent){ .start = entry.st_value,
							  .end = entry.st_value + entry.st_size });
	VEC_SORT(&t->extents, compare_extents);
	VEC_FOR_EACH (extent, &t->extents)
		extent->furthest_end = furthest_end = MAX(furthest_end, extent->end);
	t->has_extents = true;
}

bool symtab_bounds(struct symtab *t, uint64_t elf_addr, uint64_t *start, uint64_t *end)
{
	if (!t->has_extents)
		sort_extents(t);

	const struct extent *extents = t->extents.items;
	size_t low = 0, high = t->extents.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (extents[middle].start <= elf_addr)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && extents[low].furthest_end > elf_addr) {
		if (extents[low].end > elf_addr) {
			*start = extents[low].start;
			*end = extents[low].end;
			return true;
		}
	}
	return false;
}
