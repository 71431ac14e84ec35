#include "unwind/symbols/symbolizer.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "samples/c_library.h"
#include "unwind/symbols/dwarf_lookup.h"
#include "unwind/symbols/frame_runs.h"
#include "unwind/symbols/hint.h"
#include "unwind/symbols/section_cache.h"
#include "unwind/symbols/symbol_files.h"

#define DEFAULT_PATIENCE_S 60
#define DEFAULT_DOWNLOAD_TIME_NS (120 * NS_PER_S)
/* Each holds a descriptor and its inflated sections. Any others start anew for each batch. */
#define MAX_KEPT_HELPERS 64
#define MAX_KEPT_HELPERS_OF_SMALL_FILES 8
#define DESCRIPTORS_PER_KEPT_HELPER 32

/* All that is known of one binary. */
struct entry {
	struct binary *binary;
	struct symbol_files files;
	bool is_prepared, has_been_wanted, was_rewritten, is_incomplete;
	struct dwarf_source dwarf; /* its file is NULL if there is no usable DWARF */
	struct helper helper;
	struct dwarf_lookup lookup;
	VEC(uint64_t) wanted;
	struct map runs; /* by elf_addr: a packed struct frame_run, empty until it is resolved */
	size_t unnamed_count;
	struct buf what_to_install;

	struct name_cache cached;
	struct cache_name cache_name;
	bool may_cache; /* false once its frames depend on more than `cache_name` covers */
};

struct symbolizer {
	struct profile *profile;
	struct symbol_options options;
	const char *preferred_hint;
	struct cache cache;
	VEC(struct cache_file) cache_changes; /* made at the end */
	struct debuginfod remote;
	VEC(struct entry *) by_index;
	VEC(struct entry *) pending; /* those of which something is wanted */
	struct frame_list frames;
	size_t kept_helpers, descriptor_limit;
	bool has_warned_of_seccomp;
};

static uint64_t pack_run(struct frame_run run)
{
	return (uint64_t)run.first << 32 | run.count;
}

static struct frame_run unpack_run(uint64_t packed)
{
	return (struct frame_run){ .first = packed >> 32, .count = (uint32_t)packed };
}

static struct entry *entry_for(struct symbolizer *s, struct binary *binary)
{
	struct entry **slot = VEC_SLOT(&s->by_index, binary->index);

	if (!*slot) {
		*slot = must_alloc(1, sizeof(**slot));
		(*slot)->binary = binary;
		symbol_files_init(&(*slot)->files, binary, &s->options.debug_dirs);
	}
	return *slot;
}

static void entry_destroy(struct entry *e)
{
	if (!e)
		return;
	name_cache_deinit(&e->cached);
	buf_deinit(&e->what_to_install);
	dwarf_helper_finish(&e->helper, &e->dwarf);
	symbol_files_deinit(&e->files);
	VEC_FREE(&e->wanted);
	map_deinit(&e->runs);
	free(e);
}

struct symbolizer *symbolizer_create(struct profile *p, const struct symbol_options *options)
{
	struct symbolizer *s = must_alloc(1, sizeof(*s));
	struct rlimit limit;

	s->profile = p;
	s->options = *options;
	if (s->options.patience_s <= 0)
		s->options.patience_s = DEFAULT_PATIENCE_S;
	if (!s->options.download_time_ns)
		s->options.download_time_ns = DEFAULT_DOWNLOAD_TIME_NS;
	s->cache = (struct cache){ .is_in_use = options->use_cache, .notices = options->notices };
	s->remote = (struct debuginfod){ .notices = options->notices,
					 .time_left_ns = s->options.download_time_ns };
	s->descriptor_limit = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : 0;
	return s;
}

static struct cache_file hint_file(struct entry *e)
{
	return (struct cache_file){ .name = cache_name_for("hint", &e->files.binary, 1),
				    .content = &e->what_to_install };
}

void symbolizer_prefer_hint(struct symbolizer *s, const char *hint)
{
	if (hint)
		s->preferred_hint = hint;
}

/* Nearly every stack has frames of the C library, or of Java's launcher, that need no name. */
static bool does_without_names(const struct binary *binary)
{
	struct slice path = slice_of(binary->path);

	return is_c_library(path) || slice_ends_with(path, "/bin/java");
}

static void give_hint(struct symbolizer *s)
{
	struct entry *worst = NULL;

	if (s->preferred_hint) {
		s->options.hint(s->preferred_hint);
		return;
	}
	VEC_FOR_EACH (slot, &s->by_index) {
		struct entry *e = *slot;

		if (e && e->unnamed_count > (worst ? worst->unnamed_count : 0) &&
		    !does_without_names(e->binary) && e->binary->fd >= 0 &&
		    symbol_files_are_stripped(&e->files) &&
		    !binary_section(e->binary, ".gopclntab", NULL)) /* which names Go's frames */
			worst = e;
	}
	if (!worst)
		return;
	if (!worst->what_to_install.len) {
		hint_what_to_install(worst->binary, &worst->what_to_install);
		VEC_PUSH(&s->cache_changes, hint_file(worst));
	}

	AUTO_FREE char *text = must_format(
		"%s has no symbols for some frames: %s, or use --debug-dir or --debuginfod",
		worst->binary->path, buf_text(&worst->what_to_install));

	s->options.hint(text);
}

static void write_cache(struct symbolizer *s)
{
	VEC_FOR_EACH (slot, &s->by_index) {
		struct entry *e = *slot;

		if (!e || !e->cached.has_changed)
			continue;
		name_cache_trim(&e->cached);
		VEC_PUSH(&s->cache_changes,
			 { .name = e->cache_name, .content = &e->cached.entries });
	}
	cache_write(&s->cache, s->cache_changes.items, s->cache_changes.len);
}

void symbolizer_destroy(struct symbolizer *s)
{
	if (!s)
		return;
	/* They free their memory while the cache is written. */
	VEC_FOR_EACH (e, &s->by_index)
		if (*e)
			dwarf_helper_dismiss(&(*e)->helper);
	if (s->options.hint)
		give_hint(s);
	write_cache(s);
	VEC_FOR_EACH (e, &s->by_index)
		entry_destroy(*e);
	debuginfod_deinit(&s->remote);
	VEC_FREE(&s->cache_changes);
	VEC_FREE(&s->by_index);
	VEC_FREE(&s->pending);
	VEC_FREE(&s->frames.list);
	free(s);
}

/* The first names are the commonest, so the cache gets those and no more. */
void symbolizer_forget(struct symbolizer *s)
{
	VEC_FOR_EACH (slot, &s->by_index) {
		struct entry *e = *slot;

		if (!e)
			continue;
		map_deinit(&e->runs);
		e->may_cache = false;
	}
	VEC_FREE(&s->frames.list);
}

void symbolizer_want(struct symbolizer *s, struct binary *binary, uint64_t elf_addr)
{
	struct entry *e = entry_for(s, binary);

	if (map_find(&e->runs, elf_addr))
		return;
	map_slot(&e->runs, elf_addr);
	if (!e->wanted.len)
		VEC_PUSH(&s->pending, e);
	VEC_PUSH(&e->wanted, elf_addr);
}

static struct batch wanted_batch(const struct entry *e)
{
	return (struct batch){ .elf_addrs = e->wanted.items, .len = e->wanted.len };
}

static struct debuginfod *remote_of(struct symbolizer *s)
{
	return s->options.use_debuginfod ? &s->remote : NULL;
}

/* It may download, which takes too long to be done while threads are being read. */
static void prepare(struct symbolizer *s, struct entry *e)
{
	struct symbol_files *files = &e->files;

	if (e->is_prepared)
		return;
	e->is_prepared = true;
	symbol_files_find_dwarf(files, remote_of(s));
	if (s->options.no_lines)
		return;
	e->dwarf = (struct dwarf_source){
		.binary = e->binary, .file = files->dwarf, .alt = files->alt, .dirs = files->dirs
	};
	if (files->missing_alt)
		notice_warn(s->options.notices,
			    "no source lines for %s: its debug information needs %s",
			    e->binary->path, files->missing_alt);
}

static struct cache_name cache_name_of(const struct entry *e)
{
	const struct binary *used[] = { e->binary, symbol_files_debug_file(&e->files),
					e->dwarf.file, e->dwarf.alt };

	return cache_name_for("names", used, ARRAY_LEN(used));
}

/* Reads, in one go, what the cache has for the binaries that are wanted for the first time. */
static void read_cache(struct symbolizer *s)
{
	VEC(struct cache_file) wanted = { 0 };

	VEC_FOR_EACH (pending, &s->pending) {
		struct entry *e = *pending;

		if (e->has_been_wanted || !s->cache.is_in_use ||
		    !S_ISREG(e->binary->status.st_mode))
			continue;
		e->may_cache = true;
		e->cache_name = cache_name_of(e);
		VEC_PUSH(&wanted, { .name = e->cache_name, .content = &e->cached.entries });
		if (s->options.hint && symbol_files_are_stripped(&e->files))
			VEC_PUSH(&wanted, hint_file(e));
	}
	cache_read(&s->cache, wanted.items, wanted.len);
	VEC_FREE(&wanted);
	VEC_FOR_EACH (pending, &s->pending) {
		struct entry *e = *pending;

		if (e->has_been_wanted)
			continue;
		e->has_been_wanted = true;
		name_cache_index(&e->cached);
		e->dwarf.uses_cache =
			section_cache_suits(e->dwarf.file) || section_cache_suits(e->dwarf.alt);
		/* A single run writes kilobytes only. Sections are kept once they are needed again.
		 */
		e->dwarf.saves_sections = e->dwarf.uses_cache && e->cached.entries.len;
		/* It was started on a wrong guess, and would neither use nor save sections. */
		if (e->helper.pid && e->dwarf.saves_sections) {
			helper_end(&e->helper);
			s->kept_helpers--;
		}
	}
}

static void set_run(struct entry *e, uint64_t elf_addr, struct frame_run run)
{
	*map_slot(&e->runs, elf_addr) = pack_run(run);
	e->unnamed_count += !run.count;
}

/* Leaves only the new addresses wanted. */
static void take_from_cache(struct symbolizer *s, struct entry *e)
{
	size_t left = 0;

	VEC_FOR_EACH (elf_addr, &e->wanted) {
		uint32_t first = s->frames.list.len;

		if (name_cache_find(&e->cached, *elf_addr, s->profile, &s->frames))
			set_run(e, *elf_addr,
				(struct frame_run){ .first = first,
						    .count = s->frames.list.len - first });
		else
			e->wanted.items[left++] = *elf_addr;
	}
	e->wanted.len = left;
}

/* Another build's tables would give wrong names, so the new addresses stay without. */
static void drop_wanted_if_rewritten(struct symbolizer *s, struct entry *e)
{
	const struct binary *file = e->wanted.len ? symbol_files_rewritten_file(&e->files) : NULL;

	if (!file)
		return;
	if (!e->was_rewritten)
		notice_warn(s->options.notices, "%s was overwritten, so some frames have no name",
			    file->path);
	e->was_rewritten = true;
	e->wanted.len = 0;
}

static void take_from_files(struct symbolizer *s, struct entry *e)
{
	struct batch batch = wanted_batch(e);
	AUTO_FREE struct frame_run *runs = must_alloc(batch.len, sizeof(*runs));

	frame_runs_build(s->profile, symbol_files_symtab(&e->files), e->lookup.records, batch,
			 &s->frames, runs);
	for (size_t i = 0; i < batch.len; i++) {
		set_run(e, batch.elf_addrs[i], runs[i]);
		if (e->may_cache && s->cache.is_in_use)
			name_cache_add(&e->cached, batch.elf_addrs[i], s->profile,
				       runs[i].count ? &s->frames.list.items[runs[i].first] : NULL,
				       runs[i].count);
	}
}

static int compare_addrs(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool may_keep_helper(const struct symbolizer *s, const struct entry *e)
{
	size_t limit = dwarf_source_is_small(&e->dwarf) ? MAX_KEPT_HELPERS_OF_SMALL_FILES
							: MAX_KEPT_HELPERS;

	return s->kept_helpers < MIN(limit, s->descriptor_limit / DESCRIPTORS_PER_KEPT_HELPER);
}

void symbolizer_expect(struct symbolizer *s, struct binary *binary)
{
	struct error ignored;

	if (s->options.no_lines || remote_of(s) || dwarf_lookup_lanes() < 2)
		return;

	struct entry *e = entry_for(s, binary);

	if (e->is_prepared)
		return;
	prepare(s, e);
	if (!section_cache_suits(e->dwarf.file) || dwarf_source_is_small(&e->dwarf) ||
	    !may_keep_helper(s, e))
		return;

	struct cache_name name = cache_name_of(e);

	/* After a failure, the lookup tries again and reports it. */
	if (!cache_may_have(&s->cache, &name) &&
	    dwarf_helper_start(&e->helper, &e->dwarf, &ignored) == 0)
		s->kept_helpers++;
}

/* Runs a lookup for each pending entry that has had none yet. */
static void read_dwarf(struct symbolizer *s)
{
	VEC(struct dwarf_lookup *) lookups = { 0 };

	VEC_FOR_EACH (pending, &s->pending) {
		struct entry *e = *pending;

		if (!e->dwarf.file || !e->wanted.len || e->lookup.source)
			continue;
		e->lookup = (struct dwarf_lookup){ .source = &e->dwarf, .batch = wanted_batch(e) };
		if (e->helper.pid || may_keep_helper(s, e)) {
			e->lookup.kept_helper = &e->helper;
			s->kept_helpers += !e->helper.pid;
		}
		/* Small files without a helper of their own share one, which cannot open the cache.
		 */
		if (!e->helper.pid && (!s->cache.is_in_use || (!e->lookup.kept_helper &&
							       dwarf_source_is_small(&e->dwarf))))
			e->dwarf.uses_cache = e->dwarf.saves_sections = false;
		VEC_PUSH(&lookups, &e->lookup);
	}
	dwarf_lookups_run(lookups.items, lookups.len, &s->options);
	VEC_FREE(&lookups);
}

/* A helper dies of damage in the cache, or waits for its disk. It then gets a try without it. */
static void retry_without_cache(struct symbolizer *s)
{
	VEC_FOR_EACH (pending, &s->pending) {
		struct entry *e = *pending;

		if (e->lookup.fault == LOOKUP_OTHER_FAULT || !e->dwarf.uses_cache)
			continue;
		if (e->lookup.fault == LOOKUP_STUCK_ON_CACHE)
			cache_give_up(&s->cache);
		VEC_PUSH(&s->cache_changes, { .name = section_cache_name(e->dwarf.file) });
		if (e->dwarf.alt)
			VEC_PUSH(&s->cache_changes, { .name = section_cache_name(e->dwarf.alt) });
		e->dwarf.uses_cache = e->dwarf.saves_sections = false;
		dwarf_lookup_deinit(&e->lookup);
	}
	read_dwarf(s);
}

static void warn_of_lookup(struct symbolizer *s, struct entry *e)
{
	const struct notices *notices = s->options.notices;

	if (e->lookup.failure)
		notice_warn(notices, "no source lines for %s: cannot use its debug information: %s",
			    e->binary->path, e->lookup.failure);
	if (e->lookup.flags & REPLY_INCOMPLETE && !e->is_incomplete) {
		notice_warn(
			notices,
			"no source lines for some frames of %s: a part of its debug information cannot be read",
			e->binary->path);
		e->is_incomplete = true;
	}
	if (e->lookup.flags & REPLY_UNCONFINED && !s->has_warned_of_seccomp) {
		notice_warn(
			notices,
			"seccomp filters are not available, so debug information is read without one");
		s->has_warned_of_seccomp = true;
	}
}

static void end_batch(struct symbolizer *s, struct entry *e)
{
	warn_of_lookup(s, e);
	if (e->lookup.failure)
		e->dwarf.file = NULL;
	if (e->lookup.failure || e->lookup.flags & (REPLY_USED_SPLIT_FILES | REPLY_INCOMPLETE))
		e->may_cache = false;
	drop_wanted_if_rewritten(s, e);
	if (e->wanted.len)
		take_from_files(s, e);
	dwarf_lookup_deinit(&e->lookup);
	e->wanted.len = 0;
}

void symbolizer_resolve(struct symbolizer *s)
{
	/* The time for downloads is limited, and the C library's names matter least. */
	VEC_FOR_EACH (e, &s->pending)
		if (!is_c_library(slice_of((*e)->binary->path)))
			prepare(s, *e);
	VEC_FOR_EACH (e, &s->pending)
		prepare(s, *e);
	read_cache(s);
	VEC_FOR_EACH (e, &s->pending) {
		take_from_cache(s, *e);
		drop_wanted_if_rewritten(s, *e);
		VEC_SORT(&(*e)->wanted, compare_addrs);
	}
	/* First those that need no helper, since one that was started early is at work meanwhile.
	 */
	VEC_FOR_EACH (e, &s->pending)
		if (!(*e)->dwarf.file)
			end_batch(s, *e);
	read_dwarf(s);
	retry_without_cache(s);
	VEC_FOR_EACH (e, &s->pending)
		end_batch(s, *e);
	s->pending.len = 0;
}

size_t symbolizer_frames(struct symbolizer *s, const struct binary *binary, uint64_t elf_addr,
			 const struct frame **frames)
{
	struct entry *e = binary->index < s->by_index.len ? s->by_index.items[binary->index] : NULL;
	const uint64_t *packed = e ? map_find(&e->runs, elf_addr) : NULL;
	struct frame_run run = unpack_run(packed ? *packed : 0);

	*frames = run.count ? &s->frames.list.items[run.first] : NULL;
	return run.count;
}

struct binary *symbolizer_open_by_id(struct symbolizer *s, const char *path, const char *build_id)
{
	struct binary *found = debug_file_find_by_id(&s->options.debug_dirs, path, build_id);

	if (!found && remote_of(s) && path[0] == '/')
		found = debuginfod_fetch(&s->remote, build_id, path);
	return found;
}

bool symbolizer_is_stripped(struct symbolizer *s, struct binary *binary)
{
	return symbol_files_are_stripped(&entry_for(s, binary)->files);
}

struct binary *symbolizer_debug_file(struct symbolizer *s, struct binary *binary)
{
	return symbol_files_debug_file(&entry_for(s, binary)->files);
}

bool symbolizer_function_bounds(struct symbolizer *s, struct binary *binary, uint64_t elf_addr,
				uint64_t *start, uint64_t *end)
{
	return symtab_bounds(symbol_files_symtab(&entry_for(s, binary)->files), elf_addr, start,
			     end);
}

static struct symtab *best_symtab(struct symbolizer *s, struct binary *binary)
{
	struct entry *e = entry_for(s, binary);

	prepare(s, e);
	return symbol_files_symtab(&e->files);
}

bool symbolizer_data_symbol(struct symbolizer *s, struct binary *binary, uint64_t elf_addr,
			    struct symbol *found)
{
	return symtab_find_data(best_symtab(s, binary), elf_addr, found);
}

bool symbolizer_next_function(struct symbolizer *s, struct binary *binary, size_t *position,
			      struct symbol *found)
{
	return symtab_next_function(best_symtab(s, binary), position, found);
}
