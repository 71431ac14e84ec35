#include "unwind/symbols/die_name.h"

#include <dwarf.h>

/* Bounds on what a damaged file can make of references and nesting. */
#define MAX_REFERENCES 16
#define MAX_QUALIFIERS 64

struct child_list {
	VEC(Dwarf_Die) dies;
};

static const char *inherited_text(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

/* Other linkage names are assembler labels, like glibc's __GI___poll, which no source shows. */
static const char *mangled_name(Dwarf_Die *die)
{
	const char *name = inherited_text(die, DW_AT_linkage_name);

	if (!name)
		name = inherited_text(die, DW_AT_MIPS_linkage_name);
	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') ? name : NULL;
}

/* The DIE that stands where the source declares the thing. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute link;
	Dwarf_Die target;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
		     !dwarf_attr(&die, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &target))
			break;
		die = target;
	}
	return die;
}

static const struct child_list *children_of(struct die_namer *namer, Dwarf_Die *parent)
{
	uint64_t *slot = map_slot(&namer->list_of_parent, (uintptr_t)parent->addr);

	if (!*slot) {
		struct child_list list = { 0 };
		Dwarf_Die die;

		for (int rc = dwarf_child(parent, &die); rc == 0; rc = dwarf_siblingof(&die, &die))
			if (dwarf_haschildren(&die) > 0)
				VEC_PUSH(&list.dies, die);
		VEC_PUSH(&namer->lists, list);
		*slot = namer->lists.len;
	}
	return &namer->lists.items[*slot - 1];
}

/* The child of `scope` that has `die` somewhere below it. */
static bool step_toward(struct die_namer *namer, Dwarf_Die *scope, const Dwarf_Die *die)
{
	const struct child_list *list = children_of(namer, scope);
	size_t low = 0, high = list->dies.len;
	Dwarf_Die next;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->dies.items[middle].addr <= die->addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return false;

	Dwarf_Die *child = &list->dies.items[low - 1];

	if (child->addr == die->addr ||
	    (dwarf_siblingof(child, &next) == 0 && next.addr <= die->addr))
		return false;
	*scope = *child;
	return true;
}

static bool is_qualifier(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram;
}

/* The nearest namespace, type or function around `die`. */
static bool find_qualifier(struct die_namer *namer, Dwarf_Die *die, Dwarf_Die *qualifier)
{
	Dwarf_Die scope;
	bool found = false;

	if (!dwarf_diecu(die, &scope, NULL, NULL))
		return false;
	while (step_toward(namer, &scope, die)) {
		if (is_qualifier(dwarf_tag(&scope))) {
			*qualifier = scope;
			found = true;
		}
	}
	return found;
}

/* DWARF does not hold the number that tells a function's lambdas apart. */
static const char *qualifier_name(Dwarf_Die *qualifier, const char *member)
{
	const char *name = inherited_text(qualifier, DW_AT_name);

	if (name)
		return name;
	if (dwarf_tag(qualifier) == DW_TAG_namespace)
		return "(anonymous namespace)";
	if (slice_starts_with(slice_of(member), "operator()") || strcmp(member, "_FUN") == 0)
		return "{lambda}";
	return "{unnamed type}";
}

static void add_qualified(struct die_namer *namer, Dwarf_Die *die, const char *own_name, int depth,
			  struct buf *name)
{
	Dwarf_Die declaration = declaration_of(*die), qualifier;

	if (depth < MAX_QUALIFIERS && find_qualifier(namer, &declaration, &qualifier)) {
		add_qualified(namer, &qualifier, qualifier_name(&qualifier, own_name), depth + 1,
			      name);
		buf_add_text(name, "::");
	}
	buf_add_text(name, own_name);
}

static int language_of(Dwarf_Die *die)
{
	Dwarf_Die declaration = declaration_of(*die), root;

	return dwarf_diecu(&declaration, &root, NULL, NULL) ? (int)die_number(&root, DW_AT_language)
							    : 0;
}

enum name_quality die_name(struct die_namer *namer, Dwarf_Die *function, struct buf *name)
{
	const char *text = mangled_name(function);

	if (text) {
		buf_add_text(name, text);
		return NAME_FINAL;
	}
	text = inherited_text(function, DW_AT_name);
	if (!text)
		return NAME_FALLBACK;
	switch (language_of(function)) {
	case DW_LANG_Mips_Assembler: /* what every assembler calls its language */
		buf_add_text(name, text);
		return NAME_FALLBACK;
	case DW_LANG_C:
	case DW_LANG_C89:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_Go:
		buf_add_text(name, text);
		return NAME_FINAL;
	default:
		add_qualified(namer, function, text, 0, name);
		return NAME_COMPOSED;
	}
}
