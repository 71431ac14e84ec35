#include "unwind/symbols/symbolizer.h"

#include "base/clock.h"
#include "samples/c_library.h"
#include "unwind/symbols/answers.h"
#include "unwind/symbols/hint.h"
#include "unwind/symbols/jobs.h"
#include "unwind/symbols/section_cache.h"
#include "unwind/symbols/sources.h"

#define DEFAULT_PATIENCE_S 60
#define DEFAULT_DOWNLOAD_TIME_NS (120 * NS_PER_S)
/* Each holds a descriptor and its inflated sections. Any others start anew for each batch. */
#define MAX_KEPT_WORKERS 64

/* All that is known of one binary. */
struct entry {
	struct binary *binary;
	struct sources sources;
	bool is_prepared, was_rewritten, is_incomplete;
	struct worker worker; /* its file is NULL if there is no usable DWARF */
	struct job job;
	VEC(uint64_t) wanted;
	struct map answers; /* by elf_addr: a packed struct answer, empty until it is resolved */
	size_t unnamed_count;

	struct name_cache cached;
	struct cache_name cache_name;
	bool may_cache; /* false once its answers depend on more than `cache_name` covers */
};

struct symbolizer {
	struct profile *profile;
	struct symbol_options options;
	int cache_fd;
	struct debuginfod remote;
	VEC(struct entry *) by_index;
	VEC(struct entry *) pending; /* those of which something is wanted */
	struct frame_list frames;
	size_t kept_workers;
};

static uint64_t pack_answer(struct answer answer)
{
	return (uint64_t)answer.first << 32 | answer.count;
}

static struct answer unpack_answer(uint64_t packed)
{
	return (struct answer){ packed >> 32, (uint32_t)packed };
}

static struct entry *entry_for(struct symbolizer *s, struct binary *binary)
{
	struct entry **slot = VEC_SLOT(&s->by_index, binary->index);

	if (!*slot) {
		*slot = must_alloc(1, sizeof(**slot));
		(*slot)->binary = binary;
		sources_init(&(*slot)->sources, binary, &s->options.debug_dirs);
	}
	return *slot;
}

static void entry_destroy(struct symbolizer *s, struct entry *e)
{
	if (!e)
		return;
	name_cache_save(&e->cached, s->cache_fd, &e->cache_name);
	name_cache_deinit(&e->cached);
	worker_finish(&e->worker);
	sources_deinit(&e->sources);
	VEC_FREE(&e->wanted);
	map_deinit(&e->answers);
	free(e);
}

struct symbolizer *symbolizer_create(struct profile *p, const struct symbol_options *options)
{
	struct symbolizer *s = must_alloc(1, sizeof(*s));

	s->profile = p;
	s->options = *options;
	if (s->options.patience_s <= 0)
		s->options.patience_s = DEFAULT_PATIENCE_S;
	s->cache_fd = options->use_cache ? cache_open() : -1;
	s->remote = (struct debuginfod){ options->notices, options->download_time_ns
								   ? options->download_time_ns
								   : DEFAULT_DOWNLOAD_TIME_NS };
	return s;
}

static void give_hint(const struct symbolizer *s)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	const struct entry *worst = NULL;

	VEC_FOR_EACH (slot, &s->by_index) {
		const struct entry *e = *slot;

		/* Nearly every stack has frames of the C library that do well without a name. */
		if (e && e->unnamed_count > (worst ? worst->unnamed_count : 0) &&
		    !is_c_library(slice_of(e->binary->path)) && e->binary->fd >= 0 &&
		    sources_are_stripped(&e->sources))
			worst = e;
	}
	if (!worst)
		return;
	hint_for_stripped(worst->binary, s->cache_fd, &text);
	s->options.hint(buf_text(&text));
}

void symbolizer_destroy(struct symbolizer *s)
{
	if (!s)
		return;
	if (s->options.hint)
		give_hint(s);
	VEC_FOR_EACH (e, &s->by_index)
		entry_destroy(s, *e);
	debuginfod_deinit(&s->remote);
	close_indirect(&s->cache_fd);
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
		map_deinit(&e->answers);
		e->may_cache = false;
	}
	VEC_FREE(&s->frames.list);
}

void symbolizer_want(struct symbolizer *s, struct binary *binary, uint64_t elf_addr)
{
	struct entry *e = entry_for(s, binary);

	if (map_find(&e->answers, elf_addr))
		return;
	map_slot(&e->answers, elf_addr);
	if (!e->wanted.len)
		VEC_PUSH(&s->pending, e);
	VEC_PUSH(&e->wanted, elf_addr);
}

static struct batch wanted_batch(const struct entry *e)
{
	return (struct batch){ e->wanted.items, e->wanted.len };
}

static struct debuginfod *remote_of(struct symbolizer *s)
{
	return s->options.use_debuginfod ? &s->remote : NULL;
}

static void load_cached_names(struct symbolizer *s, struct entry *e)
{
	const struct binary *files[] = { e->binary, sources_debug_file(&e->sources), e->worker.file,
					 e->worker.alt };

	e->may_cache = s->cache_fd >= 0 && e->binary->fd >= 0;
	if (!e->may_cache)
		return;
	e->cache_name = cache_name_for("names", files, ARRAY_LEN(files));
	/* A single run writes kilobytes only. Sections are kept once they are needed again. */
	e->worker.saves_sections = name_cache_load(&e->cached, s->cache_fd, &e->cache_name);
}

/* Not done while threads are being read, since a download can take long. */
static void prepare(struct symbolizer *s, struct entry *e)
{
	struct sources *sources = &e->sources;

	if (e->is_prepared)
		return;
	e->is_prepared = true;
	sources_find_dwarf(sources, remote_of(s));
	if (!s->options.no_lines) {
		e->worker = (struct worker){ .binary = e->binary,
					     .file = sources->dwarf,
					     .alt = sources->alt,
					     .dirs = sources->dirs,
					     .uses_cache = s->cache_fd >= 0 };
		if (sources->missing_alt)
			notice_warn(s->options.notices,
				    "no source lines for %s: its debug information needs %s",
				    e->binary->path, sources->missing_alt);
	}
	load_cached_names(s, e);
}

static void set_answer(struct entry *e, uint64_t elf_addr, struct answer answer)
{
	*map_slot(&e->answers, elf_addr) = pack_answer(answer);
	e->unnamed_count += !answer.count;
}

/* Leaves only the new addresses wanted. */
static void answer_from_cache(struct symbolizer *s, struct entry *e)
{
	size_t left = 0;

	VEC_FOR_EACH (elf_addr, &e->wanted) {
		uint32_t first = s->frames.list.len;

		if (name_cache_find(&e->cached, *elf_addr, s->profile, &s->frames))
			set_answer(e, *elf_addr,
				   (struct answer){ first, s->frames.list.len - first });
		else
			e->wanted.items[left++] = *elf_addr;
	}
	e->wanted.len = left;
}

/* Another build's tables would give wrong names, so the new addresses stay without. */
static void drop_wanted_if_rewritten(struct symbolizer *s, struct entry *e)
{
	const struct binary *file = e->wanted.len ? sources_rewritten_file(&e->sources) : NULL;

	if (!file)
		return;
	if (!e->was_rewritten)
		notice_warn(s->options.notices, "%s was overwritten, so some frames have no name",
			    file->path);
	e->was_rewritten = true;
	e->wanted.len = 0;
}

static void answer_from_files(struct symbolizer *s, struct entry *e)
{
	struct batch batch = wanted_batch(e);
	AUTO_FREE struct answer *answers = must_alloc(batch.len, sizeof(*answers));

	answers_build(s->profile, sources_symtab(&e->sources), e->job.records, batch, &s->frames,
		      answers);
	for (size_t i = 0; i < batch.len; i++) {
		set_answer(e, batch.elf_addrs[i], answers[i]);
		if (e->may_cache)
			name_cache_add(&e->cached, batch.elf_addrs[i], s->profile,
				       answers[i].count ? &s->frames.list.items[answers[i].first]
							: NULL,
				       answers[i].count);
	}
}

static int compare_addrs(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int largest_file_first(const void *left, const void *right)
{
	const struct job *const *a = left, *const *b = right;

	return COMPARE((*b)->worker->file->size, (*a)->worker->file->size);
}

static void clear_job(struct entry *e)
{
	job_deinit(&e->job);
	e->job = (struct job){ 0 };
}

/* Runs a job for each pending entry that has none yet. */
static void read_dwarf(struct symbolizer *s)
{
	VEC(struct job *) jobs = { 0 };

	VEC_FOR_EACH (pending, &s->pending) {
		struct entry *e = *pending;

		if (!e->worker.file || !e->wanted.len || e->job.worker)
			continue;
		e->job = (struct job){ .worker = &e->worker,
				       .batch = wanted_batch(e),
				       .keep_worker = e->worker.pid ||
						      s->kept_workers++ < MAX_KEPT_WORKERS };
		VEC_PUSH(&jobs, &e->job);
	}
	VEC_SORT(&jobs, largest_file_first);
	if (jobs.len)
		jobs_run(jobs.items, jobs.len, &s->options);
	VEC_FREE(&jobs);
}

static void drop_cached_sections(const struct symbolizer *s, const struct binary *file)
{
	if (!file)
		return;

	struct cache_name name = section_cache_name(file);

	cache_remove(s->cache_fd, &name);
}

/* A worker dies of damage in the cache. It then gets another try, with the files themselves. */
static void retry_without_cache(struct symbolizer *s)
{
	VEC_FOR_EACH (pending, &s->pending) {
		struct entry *e = *pending;

		if (!e->job.has_crashed || !e->worker.uses_cache)
			continue;
		drop_cached_sections(s, e->worker.file);
		drop_cached_sections(s, e->worker.alt);
		e->worker.uses_cache = e->worker.saves_sections = false;
		clear_job(e);
	}
	read_dwarf(s);
}

static void end_batch(struct symbolizer *s, struct entry *e)
{
	if (e->job.failure) {
		notice_warn(s->options.notices,
			    "no source lines for %s: cannot use its debug information: %s",
			    e->binary->path, e->job.failure);
		e->worker.file = NULL;
	}
	if (e->job.is_incomplete && !e->is_incomplete)
		notice_warn(
			s->options.notices,
			"no source lines for some frames of %s: a part of its debug information cannot be read",
			e->binary->path);
	e->is_incomplete |= e->job.is_incomplete;
	if (e->job.failure || e->job.used_split_files || e->is_incomplete)
		e->may_cache = false;
	drop_wanted_if_rewritten(s, e);
	if (e->wanted.len)
		answer_from_files(s, e);
	clear_job(e);
	e->wanted.len = 0;
}

void symbolizer_resolve(struct symbolizer *s)
{
	/* The time for downloads is limited, and the C library's names matter least. */
	VEC_FOR_EACH (e, &s->pending)
		if (!is_c_library(slice_of((*e)->binary->path)))
			prepare(s, *e);
	VEC_FOR_EACH (e, &s->pending) {
		prepare(s, *e);
		answer_from_cache(s, *e);
		drop_wanted_if_rewritten(s, *e);
		VEC_SORT(&(*e)->wanted, compare_addrs);
	}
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
	const uint64_t *packed = e ? map_find(&e->answers, elf_addr) : NULL;
	struct answer answer = unpack_answer(packed ? *packed : 0);

	*frames = answer.count ? &s->frames.list.items[answer.first] : NULL;
	return answer.count;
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
	return sources_are_stripped(&entry_for(s, binary)->sources);
}

struct binary *symbolizer_debug_file(struct symbolizer *s, struct binary *binary)
{
	return sources_debug_file(&entry_for(s, binary)->sources);
}

bool symbolizer_function_bounds(struct symbolizer *s, struct binary *binary, uint64_t elf_addr,
				uint64_t *start, uint64_t *end)
{
	return symtab_bounds(sources_symtab(&entry_for(s, binary)->sources), elf_addr, start, end);
}

static struct symtab *best_symtab(struct symbolizer *s, struct binary *binary)
{
	struct entry *e = entry_for(s, binary);

	prepare(s, e);
	return sources_symtab(&e->sources);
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
