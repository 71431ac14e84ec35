#include "samples/pmp/reader.h"

#include <inttypes.h>

#include "base/inflate.h"
#include "base/map.h"
#include "samples/pmp/chunk.h"
#include "samples/pmp/decoder.h"

#define MAGIC_SIZE 4
/* Real files stay far below this, because each new name or stack costs them bytes. */
#define MEMORY_OF_ANY_FILE (64 * MIB)
#define MEMORY_A_BYTE 2000
/* To inflate so many takes as long as to decode a record. */
#define BYTES_A_RECORD 64

struct open_run {
	struct run_decoder decoder;
	uint32_t next_index;
};

struct pmp_reader {
	const struct import *import;
	struct input *input;
	uint64_t offset;
	struct buf records;

	VEC(struct open_run) runs;
	struct map run_plus_one; /* by the run's id */
	uint64_t item_count;
	struct decoding_cost cost;

	uint64_t skipped_bytes, first_skipped_offset;
	bool has_chunk_after_skip;
	uint64_t orphans;	/* chunks that need the definitions in a lost one */
	unsigned newer_version; /* of a chunk that was skipped for it */
};

static void pmp_reader_deinit(struct pmp_reader *r)
{
	VEC_FOR_EACH (run, &r->runs)
		run_decoder_deinit(&run->decoder);
	VEC_FREE(&r->runs);
	map_deinit(&r->run_plus_one);
	buf_deinit(&r->records);
}

bool pmp_recognizes(struct slice head)
{
	return (head.len >= MAGIC_SIZE && chunk_has_signature(head)) ||
	       chunk_has_damaged_signature(head);
}

static void advance(struct pmp_reader *r, size_t count)
{
	input_take(r->input, count);
	r->offset += count;
}

/* To the next place where a chunk may begin. */
static void skip_damage(struct pmp_reader *r)
{
	struct slice bytes = input_peek(r->input, 2 * (size_t)CHUNK_HEADER_SIZE);
	size_t count = 1 + chunk_find_signature(slice_between(bytes.ptr + 1, slice_end(bytes)));

	/* The bytes at hand may end inside a signature. */
	if (count == bytes.len && count > CHUNK_HEADER_SIZE)
		count -= CHUNK_HEADER_SIZE;
	if (!r->skipped_bytes)
		r->first_skipped_offset = r->offset;
	r->skipped_bytes += count;
	advance(r, count);
}

/* Takes a whole, undamaged chunk into r->records, or takes nothing. */
static bool take_chunk(struct pmp_reader *r, struct chunk *chunk)
{
	if (!chunk_parse_header(input_peek(r->input, CHUNK_HEADER_SIZE), chunk))
		return false;

	size_t size = CHUNK_HEADER_SIZE + (size_t)chunk->packed_size;
	struct slice bytes = input_peek(r->input, size);

	if (bytes.len < size)
		return false;
	buf_clear(&r->records);
	r->cost.records += chunk->plain_size / BYTES_A_RECORD;
	if (chunk->version == PMP_VERSION) {
		struct slice packed = { bytes.ptr + CHUNK_HEADER_SIZE, chunk->packed_size };

		if (!inflate_zstd_exactly(packed, buf_reserve(&r->records, chunk->plain_size),
					  chunk->plain_size))
			return false;
		buf_commit(&r->records, chunk->plain_size);
	}
	advance(r, size);
	r->has_chunk_after_skip = r->skipped_bytes > 0;
	return true;
}

/* NULL if an earlier chunk of the run is missing. */
static struct open_run *find_run(struct pmp_reader *r, const struct chunk *chunk)
{
	uint64_t *plus_one = map_slot(&r->run_plus_one, chunk->run);

	if (!*plus_one) {
		VEC_PUSH(&r->runs, { 0 });
		*plus_one = r->runs.len;
	}

	struct open_run *run = &r->runs.items[*plus_one - 1];

	/* Also for a known run: a file may have been joined to a copy of itself. */
	if (chunk->index == 0) {
		run_decoder_deinit(&run->decoder);
		*run = (struct open_run){ .decoder = { .profile = r->import->profile,
						       .sink = r->import->sink,
						       .cost = &r->cost } };
	}
	return run->next_index == chunk->index ? run : NULL;
}

static int read_chunk(struct pmp_reader *r, const struct chunk *chunk, struct error *err)
{
	struct open_run *run = find_run(r, chunk);

	if (!run) {
		r->orphans++;
		return 0;
	}

	r->cost.most_memory = MEMORY_OF_ANY_FILE + MEMORY_A_BYTE * input_file_offset(r->input);

	int rc = run_decoder_read(&run->decoder, buf_slice(&r->records), err);

	r->item_count += run->decoder.item_count;
	run->decoder.item_count = 0;
	run->next_index++;
	if (chunk->flags & CHUNK_ENDS_RUN) {
		run_decoder_deinit(&run->decoder);
		run->next_index = 0;
	}
	return rc;
}

static void warn_of_losses(const struct pmp_reader *r, const char *name)
{
	const struct notices *notices = r->import->notices;

	if (r->has_chunk_after_skip)
		notice_warn(notices,
			    "%s: damaged or cut short at byte %" PRIu64 "; skipped %" PRIu64
			    " bytes in all",
			    name, r->first_skipped_offset, r->skipped_bytes);
	else if (r->skipped_bytes)
		notice_warn(notices,
			    "%s: cut short or damaged at byte %" PRIu64 "; the last %" PRIu64
			    " bytes are not read",
			    name, r->first_skipped_offset, r->skipped_bytes);
	if (r->orphans)
		notice_warn(notices, "%s: skipped the chunks that depend on a lost one: %" PRIu64,
			    name, r->orphans);
}

int pmp_read(const struct import *import, struct input *input, const char *name, struct error *err)
{
	CLEANUP(pmp_reader_deinit) struct pmp_reader r = { .import = import, .input = input };
	int rc = 0;

	while (rc == 0 && input_peek(input, 1).len && input_allows_items(input, r.cost.records)) {
		struct chunk chunk;

		if (!take_chunk(&r, &chunk))
			skip_damage(&r);
		else if (chunk.version != PMP_VERSION)
			r.newer_version = chunk.version;
		else
			rc = read_chunk(&r, &chunk, err);
	}
	warn_of_losses(&r, name);
	if (rc == 0)
		rc = input_result(input, err);
	if (rc < 0)
		return rc;
	if (r.newer_version)
		return error_set(
			err, ENOTSUP,
			"it holds samples in .pmp version %u, which needs a newer stackpmp",
			r.newer_version);
	return r.item_count ? 0 : error_set(err, ENODATA, "no stack found in this .pmp file");
}
