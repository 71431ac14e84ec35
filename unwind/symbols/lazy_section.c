/*
 * A stream can only be read forward. So its state is saved at the start of each span of pages,
 * and a page that was passed over is inflated again from there.
 */
#include "unwind/symbols/lazy_section.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/inflate_stream.h"
#include "base/vec.h"
#include "unwind/symbols/lazy_pages.h"

#define PAGES_PER_SPAN 16
#define SPANS_PER_RELEASE 8
/* After so many, a span is kept whole, which bounds the work on reads that jump about. */
#define MAX_REWINDS 2

struct lazy_section {
	struct lazy_pages pages;
	const char *name;
	struct slice packed;
	size_t size;

	struct inflate_stream *stream;
	size_t position; /* the page that it gives next */
	char *saved_streams;
	size_t saved_count;
	uint8_t *rewinds; /* by span */
	bool is_verified;
	char unwanted[LAZY_PAGE_SIZE];
};

static damage_handler *report_damage;
static VEC(struct lazy_section *) sections;

void lazy_sections_allow(damage_handler *on_damage)
{
	report_damage = inflate_stream_size() ? on_damage : NULL;
}

void release_file_pages(struct slice bytes)
{
	size_t page = sysconf(_SC_PAGESIZE);
	size_t skip = -(uintptr_t)bytes.ptr % page;

	if (bytes.len > skip)
		madvise((char *)bytes.ptr + skip, (bytes.len - skip) / page * page, MADV_DONTNEED);
}

static void *saved_stream(const struct lazy_section *s, size_t span)
{
	return s->saved_streams + span * inflate_stream_size();
}

static void begin_span(struct lazy_section *s)
{
	struct slice used = { s->packed.ptr, s->packed.len - inflate_stream_left(s->stream) };

	memcpy(saved_stream(s, s->saved_count++), s->stream, inflate_stream_size());
	if (s->saved_count % SPANS_PER_RELEASE == 0)
		release_file_pages(used);
}

static void inflate_next_page(struct lazy_section *s, char *out)
{
	size_t len = MIN(LAZY_PAGE_SIZE, s->size - s->position * LAZY_PAGE_SIZE);

	if (s->position == s->saved_count * PAGES_PER_SPAN)
		begin_span(s);
	if (!inflate_stream_read(s->stream, out, len))
		report_damage(s->name);
	if (++s->position == s->pages.count) {
		if (!inflate_stream_finish(s->stream))
			report_damage(s->name);
		s->is_verified = true;
	}
}

static void seek(struct lazy_section *s, size_t index)
{
	size_t span = MIN(index / PAGES_PER_SPAN, s->saved_count - 1);

	if (s->saved_count && (s->position > index || s->position < span * PAGES_PER_SPAN)) {
		memcpy(s->stream, saved_stream(s, span), inflate_stream_size());
		s->position = span * PAGES_PER_SPAN;
		s->rewinds[span] += s->rewinds[span] < MAX_REWINDS;
	}
	while (s->position < index)
		inflate_next_page(s, s->unwanted);
}

static bool keep_page(struct lazy_section *s, size_t index)
{
	char *page = s->pages.start + index * LAZY_PAGE_SIZE;

	if (mmap(page, LAZY_PAGE_SIZE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) == MAP_FAILED)
		return false;
	seek(s, index);
	inflate_next_page(s, page);
	s->pages.is_ready[index] = true;
	return true;
}

static bool prepare_page(struct lazy_pages *pages, size_t index)
{
	struct lazy_section *s = CONTAINER_OF(pages, struct lazy_section, pages);
	size_t span = index / PAGES_PER_SPAN, first = span * PAGES_PER_SPAN;

	if (s->rewinds[span] < MAX_REWINDS)
		return keep_page(s, index);
	for (size_t i = first; i < MIN(first + PAGES_PER_SPAN, pages->count); i++)
		if (!pages->is_ready[i] && !keep_page(s, i))
			return false;
	return true;
}

bool lazy_section_map(const char *name, struct slice packed, char *start, size_t size)
{
	/* Above 2 GiB, the pages could outnumber the mappings that a process may have. */
	if (!report_damage || size < MIN_LAZY_SIZE || MAX(size, packed.len) > INT32_MAX)
		return false;

	size_t count = howmany(size, LAZY_PAGE_SIZE), span_count = howmany(count, PAGES_PER_SPAN);
	struct lazy_section *s = must_alloc(1, sizeof(*s));

	s->pages = (struct lazy_pages){ .start = start, .count = count, .prepare = prepare_page };
	s->name = name;
	s->packed = packed;
	s->size = size;
	s->stream = must_alloc(1, inflate_stream_size());
	s->saved_streams = must_alloc(span_count, inflate_stream_size());
	s->rewinds = must_alloc(span_count, sizeof(*s->rewinds));
	inflate_stream_start(s->stream, packed);
	lazy_pages_guard(&s->pages);
	VEC_PUSH(&sections, s);
	return true;
}

void lazy_sections_verify(void)
{
	VEC_FOR_EACH (s, &sections) {
		if (!(*s)->is_verified)
			seek(*s, (*s)->pages.count);
		release_file_pages((*s)->packed);
	}
}
