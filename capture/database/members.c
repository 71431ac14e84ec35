#include "capture/database/members.h"

#include <dwarf.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unwind/symbols/dwarf_file.h"

#define TIME_LIMIT_S 60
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

static void find_member(Dwarf *dwarf, Dwarf_Die type, struct member *member)
{
	Dwarf_Word size;

	for (struct slice rest = slice_of(member->path); rest.len;)
		if (!enter_member(dwarf, &type, slice_take_until(&rest, '.'), &member->offset, 0))
			return;
	if (dwarf_aggregate_size(&type, &size) == 0)
		member->size = size;
}

static void search(const struct sources *sources, const char *class_name, struct member *members,
		   size_t count)
{
	struct dwarf_file file = { 0 };
	struct dwarf_image image, alt;
	struct error err;
	Dwarf_Die type;

	if (dwarf_image_load(&image, sources->dwarf, "", 1, &err) < 0 ||
	    (sources->alt && dwarf_image_load(&alt, sources->alt, "", 1, &err) < 0) ||
	    dwarf_file_open(&file, &image, sources->alt ? &alt : NULL, &err) < 0 ||
	    !find_class(file.dwarf, class_name, &type))
		return;
	for (size_t i = 0; i < count; i++)
		if (members[i].path)
			find_member(file.dwarf, type, &members[i]);
}

void members_find(const struct sources *sources, const char *class_name, struct member *members,
		  size_t count)
{
	size_t size = count * sizeof(*members);
	struct member *shared =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		out_of_memory();
	memcpy(shared, members, size);

	pid_t child = fork();
	int status = -1;

	if (child == 0) {
		signal(SIGINT, SIG_DFL);
		signal(SIGALRM, SIG_DFL);
		alarm(TIME_LIMIT_S);
		search(sources, class_name, shared, count);
		_exit(0);
	}
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		;
	if (status == 0)
		memcpy(members, shared, size);
	munmap(shared, size);
}
