#include "capture/bpf/probes/plan.h"

#include "capture/bpf/probes/arguments.h"
#include "unwind/code/exports.h"
#include "unwind/probe_places/probe_places.h"

/* A glob that takes in more would bring a busy server to a crawl. */
#define MAX_FUNCTIONS 500
#define MAX_IMPORT_DEPTH 4

/* A tail call to these is not followed: they take no time, and all other callers would pay. */
#define BRIEF_IMPORTS                                                                              \
	" free malloc calloc realloc _Znwm _Znam _ZdlPv _ZdlPvm _ZdaPv _ZdaPvm memcpy memmove "    \
	"memset memcmp strlen strcmp strncmp strchr pthread_getspecific pthread_mutex_unlock "     \
	"pthread_rwlock_unlock "

struct planner {
	struct plan *plan;
	struct catalog *catalog;
	struct profile *profile;
	const struct notices *notices;
	struct map code_sites; /* by place_of(): the index of a function's site, plus one */
	struct map functions;  /* by place_of(): those that have a point */
	struct map usdt_begun; /* by place_of() and name */
	size_t function_count;
	bool has_spans;
};

static struct binary *binary_of(const struct planner *p, size_t file)
{
	return p->catalog->files.items[file].binary;
}

static uint64_t place_of(size_t file, uint64_t elf_addr)
{
	return (uint64_t)file << 48 ^ elf_addr;
}

/* The pointer lasts until the next site is added. */
static struct site *add_site(struct planner *p, size_t file, uint64_t elf_addr, uint64_t semaphore)
{
	const struct binary *binary = binary_of(p, file);
	size_t index = p->plan->sites.len;
	struct site *site = VEC_SLOT(&p->plan->sites, index);

	VEC_PUSH(&p->plan->files.items[file].uprobes,
		 { .file_off = code_file_offset(binary, elf_addr),
		   .semaphore_off = semaphore ? code_file_offset(binary, semaphore) : 0,
		   .cookie = index });
	return site;
}

/* Functions share exits, and the order of two uprobes at one place is not defined. */
static struct site *code_site(struct planner *p, size_t file, uint64_t elf_addr)
{
	uint64_t *index_plus_one = map_slot(&p->code_sites, place_of(file, elf_addr));

	if (!*index_plus_one) {
		add_site(p, file, elf_addr, 0);
		*index_plus_one = p->plan->sites.len;
	}
	return &p->plan->sites.items[*index_plus_one - 1];
}

static void add_roles(struct site *site, uint32_t roles,
		      const struct calling_convention *convention)
{
	site->roles |= roles | (convention->has_goroutine ? SITE_IS_GO : 0);
	site->goroutine_offset = convention->goroutine_offset;
}

static uint32_t add_point(struct planner *p, size_t file, struct point point)
{
	p->plan->files.items[file].has_points = true;
	p->has_spans |= point.probe->kind != PROBE_USDT_INSTANT;
	VEC_PUSH(&p->plan->points, point);
	return p->plan->points.len - 1;
}

static bool find_export(const struct planner *p, size_t file, const char *name,
			struct code_range *range)
{
	struct exports exports;
	Elf64_Sym symbol;

	exports_init(&exports, binary_of(p, file));
	if (!exports_find(&exports, name, &symbol))
		return false;
	*range = (struct code_range){ .start = symbol.st_value,
				      .end = symbol.st_value + symbol.st_size };
	return true;
}

static void add_exits(struct planner *p, size_t file, const struct probe_places *code,
		      const struct calling_convention *convention, int depth);

/* Which definition a call is bound to, we cannot tell: all of them, in all versions, are probed. */
static bool follow_import(struct planner *p, const char *name, int depth)
{
	struct symbolizer *symbolizer = catalog_symbolizer(p->catalog);
	bool is_followed = false;
	struct code_range range;
	struct symbol symbol;
	struct error ignored;

	for (size_t file = 0; file < p->catalog->files.len; file++) {
		if (!find_export(p, file, name, &range))
			continue;
		for (size_t position = 0; symbolizer_next_function(symbolizer, binary_of(p, file),
								   &position, &symbol);) {
			CLEANUP(probe_places_deinit) struct probe_places code = { 0 };

			if (strcmp(symbol.name, name) != 0)
				continue;
			range = (struct code_range){ .start = symbol.start, .end = symbol.end };
			if (symbol.type == STT_GNU_IFUNC ||
			    probe_places_find(symbolizer, binary_of(p, file), range, 0, &code,
					      &ignored) < 0)
				return false;
			add_exits(p, file, &code, &(struct calling_convention){ 0 }, depth + 1);
			is_followed = true;
		}
	}
	return is_followed;
}

static bool is_brief(const char *import)
{
	AUTO_FREE char *word = must_format(" %s ", import ?: "");

	return strstr(BRIEF_IMPORTS, word);
}

static void add_exits(struct planner *p, size_t file, const struct probe_places *code,
		      const struct calling_convention *convention, int depth)
{
	VEC_FOR_EACH (exit, &code->exits) {
		uint32_t roles = ROLE_EXIT;

		if (exit->kind == EXIT_TO_ENTRY)
			roles = depth ? 0 : ROLE_AGAIN;
		else if (exit->kind == EXIT_TAIL_CALL && !is_brief(exit->import))
			roles = exit->import && depth < MAX_IMPORT_DEPTH &&
						follow_import(p, exit->import, depth)
					? 0
					: ROLE_EXIT | SITE_IS_TAIL_CALL;
		if (!roles)
			continue;

		struct site *site = code_site(p, file, exit->elf_addr);

		add_roles(site, roles, convention);
		if (roles & ROLE_EXIT) {
			site->exit_word = register_word(exit->cfa_register);
			site->exit_offset = exit->cfa_offset;
			site->exit_when |= exit->when;
		}
	}
}

static int add_function(struct planner *p, const struct probe *probe,
			const struct found_function *function, struct error *err)
{
	CLEANUP(probe_places_deinit) struct probe_places code = { 0 };
	const struct symbol *symbol = &function->symbol;
	struct binary *binary = binary_of(p, function->file);
	struct calling_convention convention;
	uint64_t place = place_of(function->file, symbol->start);

	if (map_find(&p->functions, place))
		return 0;
	if (symbol->type == STT_GNU_IFUNC)
		return error_set(
			err, ENOTSUP,
			"it only chooses among versions for each processor; probe one of those");

	int rc = calling_convention_of(&p->catalog->files.items[function->file], symbol,
				       &convention, err);

	if (rc == 0)
		rc = probe_places_find(
			catalog_symbolizer(p->catalog), binary,
			(struct code_range){ .start = symbol->start, .end = symbol->end },
			argument_registers(probe, convention.arguments), &code, err);
	if (rc < 0)
		return rc;

	struct site *site = code_site(p, function->file, code.entry);

	site->depth = code.entry_depth;
	site->field_count = 0;
	if ((rc = site_read_arguments(site, probe, binary, code.entry, &convention, err)) < 0)
		return rc;
	map_slot(&p->functions, place);
	add_roles(site, ROLE_ENTRY, &convention);
	site->point =
		add_point(p, function->file,
			  (struct point){ .probe = probe,
					  .name = function->name,
					  .category = profile_add_text(p->profile, "function") });
	add_exits(p, function->file, &code, &convention, 0);
	return 0;
}

static int add_functions(struct planner *p, const struct probe *probe, struct error *err)
{
	struct found_functions found = { 0 };
	int rc = 0;

	catalog_find_functions(p->catalog, probe, &found);
	p->function_count += found.list.len;
	if (p->function_count > MAX_FUNCTIONS)
		rc = error_set(
			err, E2BIG,
			"with '%s', %zu functions match, and at most %d are probed; --list shows them",
			probe->pattern, p->function_count, MAX_FUNCTIONS);
	else if (!found.list.len && !probe->is_optional)
		rc = catalog_refuse(p->catalog, probe, probe->pattern, err);
	for (size_t i = 0; i < found.list.len && rc == 0; i++) {
		const struct found_function *function = &found.list.items[i];

		if ((rc = add_function(p, probe, function, err)) == 0)
			continue;
		error_prefix(err, rc, "cannot probe %s", profile_text(p->profile, function->name));
		if (probe->is_optional || strpbrk(probe->pattern, "*?[")) {
			notice_warn(p->notices, "%s", err->message);
			rc = 0;
		}
	}
	if (!found.list.len && probe->is_optional)
		notice_warn(p->notices, "left out: no function matches '%s'", probe->pattern);
	VEC_FREE(&found.list);
	return rc;
}

static int add_usdt_site(struct planner *p, const struct probe *probe, size_t file,
			 const struct usdt_probe *usdt, struct site site, struct error *err)
{
	const struct binary *binary = binary_of(p, file);

	if (!usdt_is_in_place(binary, usdt)) /* the linker dropped its function */
		return 0;
	if (site.roles != ROLE_END) {
		AUTO_FREE char *name =
			must_format("%s%s%s", usdt->name, probe->end_pattern ? ".." : "",
				    probe->end_pattern ? probe->end_pattern : "");
		struct point point = { .probe = probe,
				       .name = profile_add_text(p->profile, name),
				       .category = profile_add_text(p->profile, usdt->provider) };
		const uint64_t key[] = { file, usdt->elf_addr, point.name };
		uint64_t *is_taken = map_slot(&p->usdt_begun, hash_bytes(key, sizeof(key)));
		int rc = site_read_usdt_arguments(&site, probe, binary, usdt, err);

		if (rc < 0 || *is_taken)
			return rc;
		*is_taken = true;
		site.point = add_point(p, file, point);
	}
	*add_site(p, file, usdt->elf_addr, usdt->semaphore) = site;
	return 0;
}

/* Returns how many match. With no roles in `site`, it only counts. */
static int add_usdt_sites(struct planner *p, const struct probe *probe, const char *pattern,
			  struct site site, struct error *err)
{
	struct usdt_probe usdt;
	int count = 0, rc;

	for (size_t file = 0; file < p->catalog->files.len; file++) {
		for (size_t position = 0;
		     catalog_file_matches(&p->catalog->files.items[file], probe) &&
		     usdt_next(binary_of(p, file), &position, &usdt);) {
			if (!usdt_matches(&usdt, probe, pattern))
				continue;
			if (site.roles &&
			    (rc = add_usdt_site(p, probe, file, &usdt, site, err)) < 0)
				return rc;
			count++;
		}
	}
	return count;
}

static int add_usdt(struct planner *p, const struct probe *probe, uint32_t pair, struct error *err)
{
	const char *const patterns[] = { probe->pattern, probe->end_pattern };
	const uint32_t roles[] = { probe->end_pattern ? ROLE_BEGIN : ROLE_INSTANT, ROLE_END };
	size_t count = probe->end_pattern ? 2 : 1;
	int rc = 0;

	for (size_t i = 0; i < count; i++) {
		if (add_usdt_sites(p, probe, patterns[i], (struct site){ 0 }, err))
			continue;
		if (!probe->is_optional)
			return catalog_refuse(p->catalog, probe, patterns[i], err);
		notice_warn(p->notices, "left out: no USDT probe matches '%s'", patterns[i]);
		return 0;
	}
	for (size_t i = 0; i < count && rc >= 0; i++)
		rc = add_usdt_sites(p, probe, patterns[i],
				    (struct site){ .roles = roles[i], .pair = pair }, err);
	return MIN(rc, 0);
}

static void add_landing(struct planner *p, size_t file, const struct symbol *symbol)
{
	CLEANUP(probe_places_deinit) struct probe_places code = { 0 };
	struct code_range range = { .start = symbol->start, .end = symbol->end };
	struct error ignored;

	/* A catch block calls it first. */
	if (strcmp(symbol->name, "__cxa_begin_catch") == 0)
		probe_places_find(NULL, binary_of(p, file), range, 0, &code, &ignored);
	else if (strcmp(symbol->name, "longjmp") == 0 || strcmp(symbol->name, "__longjmp_chk") == 0)
		code.entry = find_long_jump(binary_of(p, file), range);
	if (!code.entry)
		return;

	struct site *site = code_site(p, file, code.entry);

	/* If longjmp itself is traced, its jump looks like a tail call. */
	if (!(site->roles & ROLE_ENTRY))
		*site = (struct site){ .roles = ROLE_LANDING, .depth = code.entry_depth };
}

/* Without these, a span that was left would be closed only at its thread's next probe. */
static void add_landings(struct planner *p)
{
	static const char *const names[] = { "__cxa_begin_catch", "longjmp", "__longjmp_chk" };
	struct code_range range;
	struct symbol symbol;

	for (size_t file = 0; file < p->catalog->files.len; file++) {
		/* A program that is linked statically does not export them. */
		if (p->catalog->files.items[file].is_executable)
			for (size_t position = 0;
			     symbolizer_next_function(catalog_symbolizer(p->catalog),
						      binary_of(p, file), &position, &symbol);)
				add_landing(p, file, &symbol);
		for (size_t i = 0; i < ARRAY_LEN(names); i++)
			if (find_export(p, file, names[i], &range))
				add_landing(p, file,
					    &(struct symbol){ .name = names[i],
							      .start = range.start,
							      .end = range.end });
	}
}

/* A function's probe can lie on a USDT probe's nop, and the kernel wants one semaphore for both. */
static void share_semaphores(struct planned_file *file)
{
	CLEANUP(map_deinit) struct map semaphores = { 0 };

	VEC_FOR_EACH (uprobe, &file->uprobes)
		if (uprobe->semaphore_off)
			*map_slot(&semaphores, uprobe->file_off) = uprobe->semaphore_off;
	VEC_FOR_EACH (uprobe, &file->uprobes)
		uprobe->semaphore_off = *map_slot(&semaphores, uprobe->file_off);
}

int plan_make(struct plan *plan, struct catalog *catalog, const struct probes *probes,
	      const struct notices *notices, struct error *err)
{
	struct planner p = { .plan = plan,
			     .catalog = catalog,
			     .profile = catalog->stacks->profile,
			     .notices = notices };
	int rc = 0;

	(void)VEC_SLOT(&plan->files, catalog->files.len - 1);
	for (size_t i = 0; i < probes->list.len && rc == 0; i++) {
		const struct probe *probe = &probes->list.items[i];

		rc = probe->kind == PROBE_FUNCTION ? add_functions(&p, probe, err)
						   : add_usdt(&p, probe, i, err);
	}
	if (rc == 0 && !plan->points.len)
		rc = error_set(err, ENOENT,
			       "nothing is left to probe; --list shows what the target has");
	if (rc == 0 && p.has_spans)
		add_landings(&p);
	VEC_FOR_EACH (file, &plan->files)
		share_semaphores(file);
	map_deinit(&p.code_sites);
	map_deinit(&p.functions);
	map_deinit(&p.usdt_begun);
	return rc;
}

void plan_deinit(struct plan *plan)
{
	VEC_FOR_EACH (file, &plan->files)
		VEC_FREE(&file->uprobes);
	VEC_FREE(&plan->files);
	VEC_FREE(&plan->sites);
	VEC_FREE(&plan->points);
}
