#include "unwind/symbols/class_members.h"

#include <dwarf.h>

#include "base/clock.h"
#include "base/confine.h"
#include "base/helper.h"
#include "base/output.h"
#include "unwind/symbols/dwarf_file.h"

#define TIME_LIMIT_NS (60 * NS_PER_S)
#define MAX_BASE_DEPTH 16

static bool is_named(Dwarf_Die *die, struct slice name)
{
	const char *own = dwarf_diename(die);

	return own && slice_is(name, own);
}

static bool is_class_definition(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return (tag == DW_TAG_class_type || tag == DW_TAG_structure_type) &&
	       !dwarf_hasattr(die, DW_AT_declaration);
}

/* Of the global namespace. */
static bool find_class(Dwarf *dwarf, const char *name, Dwarf_Die *found)
{
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL;
	     name && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
		for (int rc = dwarf_child(&root, found); rc == 0;
		     rc = dwarf_siblingof(found, found))
			if (is_class_definition(found) && is_named(found, slice_of(name)))
				return true;
	return false;
}

/* A compiler describes a class in full only in some of the units that use it. */
static bool type_of(Dwarf *dwarf, Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr(die, DW_AT_type, &attribute), type) &&
	       dwarf_peel_type(type, type) == 0 &&
	       (!dwarf_hasattr(type, DW_AT_declaration) ||
		find_class(dwarf, dwarf_diename(type), type));
}

/* A static member, a bit field and a virtual base have no plain offset. */
static bool offset_of(Dwarf_Die *die, Dwarf_Word *offset)
{
	Dwarf_Attribute attribute;

	return !dwarf_hasattr(die, DW_AT_bit_size) &&
	       dwarf_formudata(dwarf_attr(die, DW_AT_data_member_location, &attribute), offset) ==
		       0;
}

/* Makes `type` that of its member, and adds to `offset`. An own member hides an inherited one. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as MAX_BASE_DEPTH */
static bool enter_member(Dwarf *dwarf, Dwarf_Die *type, struct slice name, uint64_t *offset,
			 int depth)
{
	Dwarf_Die child, base;
	Dwarf_Word own;

	for (int rc = dwarf_child(type, &child); rc == 0; rc = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) == DW_TAG_member && is_named(&child, name) &&
		    offset_of(&child, &own)) {
			*offset += own;
			return type_of(dwarf, &child, type);
		}
	}
	for (int rc = dwarf_child(type, &child); rc == 0; rc = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) == DW_TAG_inheritance && depth < MAX_BASE_DEPTH &&
		    offset_of(&child, &own) && type_of(dwarf, &child, &base) &&
		    enter_member(dwarf, &base, name, &own, depth + 1)) {
			*offset += own;
			*type = base;
			return true;
		}
	}
	return false;
}

static void find_member(Dwarf *dwarf, Dwarf_Die type, struct class_member *member)
{
	Dwarf_Word size;

	for (struct slice rest = slice_of(member->path); rest.len;)
		if (!enter_member(dwarf, &type, slice_take_until(&rest, '.'), &member->offset, 0))
			return;
	if (dwarf_aggregate_size(&type, &size) == 0)
		member->size = size;
}

struct search {
	const struct symbol_files *files;
	const char *class_name;
	struct class_member *members;
	size_t count;
};

/* Sends the members back, filled in. */
static int run_search(void *context, int socket)
{
	const struct search *s = context;
	const struct symbol_files *files = s->files;
	struct dwarf_file file = { 0 };
	struct dwarf_image image, alt;
	struct error err;
	Dwarf_Die type;

	/* The symbolizer warns where this fails. */
	confine_process(&err);
	if (dwarf_image_load(&image, files->dwarf, "", 1, &err) < 0 ||
	    (files->alt && dwarf_image_load(&alt, files->alt, "", 1, &err) < 0) ||
	    dwarf_file_open(&file, &image, files->alt ? &alt : NULL, &err) < 0 ||
	    !find_class(file.dwarf, s->class_name, &type))
		return EXIT_FAILURE;
	for (size_t i = 0; i < s->count; i++)
		if (s->members[i].path)
			find_member(file.dwarf, type, &s->members[i]);
	return write_fully(socket, s->members, s->count * sizeof(*s->members)) < 0;
}

void class_members_find(const struct symbol_files *files, const char *class_name,
			struct class_member *members, size_t count)
{
	struct search s = {
		.files = files, .class_name = class_name, .members = members, .count = count
	};
	struct helper_plan plan = { .name = "stackpmp-dwarf",
				    .run = run_search,
				    .context = &s,
				    .socket_type = SOCK_STREAM,
				    .signals = HELPER_SIGNALS_DEFAULT };
	struct class_member found;
	struct error ignored;
	struct helper h;

	if (helper_start(&h, &plan, &ignored) < 0)
		return;
	helper_wait(&h, TIME_LIMIT_NS);
	for (size_t i = 0;
	     i < count && recv(h.socket, &found, sizeof(found), MSG_DONTWAIT) == sizeof(found);
	     i++) {
		members[i].offset = found.offset;
		members[i].size = found.size;
	}
	helper_end(&h);
}
