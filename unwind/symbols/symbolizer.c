#include "unwind/symbols/symbolizer.h"

#include "base/map.h"
#include "samples/names.h"
#include "unwind/symbols/debug_file.h"
#include "unwind/symbols/jobs.h"
#include "unwind/symbols/record.h"
#include "unwind/symbols/section.h"
#include "unwind/symbols/symtab.h"

#define DEFAULT_PATIENCE_S 60
/* Each holds a descriptor and its inflated sections. Any others start anew for each batch. */
#define MAX_KEPT_WORKERS 64

/* A run of the symbolizer's frames. */
struct answer {
	uint32_t first, count;
};

/* All that is known of one binary. */
struct entry {
	struct binary *binary;
	struct binary *debug, *alt; /* owned; either may be NULL */
	struct symtab symtab;
	struct worker worker; /* its file is NULL if there is no usable DWARF */
	struct job job;
	VEC(uint64_t) wanted;
	struct map answers; /* by elf_addr: a packed struct answer, empty until it is resolved */
};

struct symbolizer {
	struct profile *profile;
	struct symbol_options options;
	VEC(struct entry *) by_index;
	VEC(struct entry *) pending; /* those of which something is wanted */
	VEC(struct frame) frames;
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

static struct entry *entry_create(struct binary *binary, bool no_lines)
{
	struct entry *e = must_alloc(1, sizeof(*e));
	const struct binary *dwarf_holder = binary;

	e->binary = binary;
	if (!debug_section_exists(binary, ".debug_info"))
		dwarf_holder = e->debug = debug_file_find(binary);
	symtab_init(&e->symtab, binary, e->debug);
	if (!no_lines && dwarf_holder && debug_section_exists(dwarf_holder, ".debug_info")) {
		e->alt = debug_file_find_alt(binary, dwarf_holder);
		e->worker = (struct worker){ .file = dwarf_holder, .alt = e->alt };
	}
	return e;
}

static void entry_destroy(struct entry *e)
{
	if (!e)
		return;
	worker_stop(&e->worker);
	symtab_deinit(&e->symtab);
	binary_destroy(e->debug);
	binary_destroy(e->alt);
	VEC_FREE(&e->wanted);
	map_deinit(&e->answers);
	free(e);
}

static struct entry *entry_for(struct symbolizer *s, struct binary *binary)
{
	struct entry **slot = VEC_SLOT(&s->by_index, binary->index);

	if (!*slot)
		*slot = entry_create(binary, s->options.no_lines);
	return *slot;
}

struct symbolizer *symbolizer_create(struct profile *p, const struct symbol_options *options)
{
	struct symbolizer *s = must_alloc(1, sizeof(*s));

	s->profile = p;
	s->options = *options;
	if (s->options.patience_s <= 0)
		s->options.patience_s = DEFAULT_PATIENCE_S;
	return s;
}

void symbolizer_destroy(struct symbolizer *s)
{
	if (!s)
		return;
	VEC_FOR_EACH (e, &s->by_index)
		entry_destroy(*e);
	VEC_FREE(&s->by_index);
	VEC_FREE(&s->pending);
	VEC_FREE(&s->frames);
	free(s);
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

static bool symbol_is_better(const struct record *record, const struct symbol *symbol)
{
	if (record->inlined || !symbol->name)
		return false;
	/* Among aliases may be other functions that were folded into this one. */
	if (record->quality == NAME_COMPOSED)
		return !symbol->has_aliases && slice_starts_with(slice_of(symbol->name), "_Z");
	return record->quality == NAME_FALLBACK;
}

static void add_frame(struct symbolizer *s, const struct record *record,
		      const struct symbol *symbol, struct answer *answer)
{
	struct slice name =
		symbol_is_better(record, symbol) ? slice_of(symbol->name) : record->name;
	struct frame frame = { .line = record->line,
			       .column = record->column,
			       .flags = record->inlined ? FRAME_INLINED : 0 };

	/* Padding between functions has a line, but is nobody's code. */
	if (!name.len && !record->inlined && !answer->count)
		return;
	if (name.len)
		frame_set_function(s->profile, &frame, name);
	if (record->file.len)
		frame.file = profile_add_string(s->profile, record->file);
	if (!answer->count || answer->first + answer->count != s->frames.len)
		*answer = (struct answer){ .first = s->frames.len };
	VEC_PUSH(&s->frames, frame);
	answer->count++;
}

static void store_answers(struct symbolizer *s, struct entry *e)
{
	struct batch batch = wanted_batch(e);
	AUTO_FREE struct symbol *symbols = must_alloc(batch.len, sizeof(*symbols));
	AUTO_FREE struct answer *answers = must_alloc(batch.len, sizeof(*answers));
	struct cursor records = cursor_over(e->job.records.ptr, e->job.records.len);

	symtab_find(&e->symtab, batch, symbols);
	for (struct record record; record_read(&records, &record);)
		BATCH_FOR_RANGE (i, batch, record.elf_addr, record.elf_addr + 1)
			add_frame(s, &record, &symbols[i], &answers[i]);
	for (size_t i = 0; i < batch.len; i++) {
		if (!answers[i].count)
			add_frame(s, &(struct record){ .quality = NAME_FALLBACK }, &symbols[i],
				  &answers[i]);
		*map_slot(&e->answers, batch.elf_addrs[i]) = pack_answer(answers[i]);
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

static void read_dwarf(struct symbolizer *s)
{
	VEC(struct job *) jobs = { 0 };

	VEC_FOR_EACH (pending, &s->pending) {
		struct entry *e = *pending;

		if (!e->worker.file)
			continue;
		e->job = (struct job){ .worker = &e->worker,
				       .batch = wanted_batch(e),
				       .keep_worker = e->worker.pid ||
						      s->kept_workers++ < MAX_KEPT_WORKERS };
		VEC_PUSH(&jobs, &e->job);
	}
	VEC_SORT(&jobs, largest_file_first);
	jobs_run(jobs.items, jobs.len, s->options.patience_s);
	VEC_FREE(&jobs);
}

static void end_batch(struct symbolizer *s, struct entry *e)
{
	if (e->job.failure) {
		notice_warn(s->options.notices,
			    "no source lines for %s: cannot use its debug information: %s",
			    e->binary->path, e->job.failure);
		e->worker.file = NULL;
	}
	job_deinit(&e->job);
	e->job = (struct job){ 0 };
	e->wanted.len = 0;
}

void symbolizer_resolve(struct symbolizer *s)
{
	VEC_FOR_EACH (e, &s->pending)
		VEC_SORT(&(*e)->wanted, compare_addrs);
	read_dwarf(s);
	VEC_FOR_EACH (e, &s->pending) {
		store_answers(s, *e);
		end_batch(s, *e);
	}
	s->pending.len = 0;
}

size_t symbolizer_frames(struct symbolizer *s, const struct binary *binary, uint64_t elf_addr,
			 const struct frame **frames)
{
	struct entry *e = binary->index < s->by_index.len ? s->by_index.items[binary->index] : NULL;
	const uint64_t *packed = e ? map_find(&e->answers, elf_addr) : NULL;
	struct answer answer = unpack_answer(packed ? *packed : 0);

	*frames = answer.count ? &s->frames.items[answer.first] : NULL;
	return answer.count;
}

struct binary *symbolizer_debug_file(struct symbolizer *s, struct binary *binary)
{
	return entry_for(s, binary)->debug;
}

bool symbolizer_function_bounds(struct symbolizer *s, struct binary *binary, uint64_t elf_addr,
				uint64_t *start, uint64_t *end)
{
	return symtab_bounds(&entry_for(s, binary)->symtab, elf_addr, start, end);
}
