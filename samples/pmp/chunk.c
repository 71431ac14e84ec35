#include "samples/pmp/chunk.h"

#include "base/cursor.h"
#include "base/inflate.h"
#include "base/pack.h"

/* The header is a skippable zstd frame (magic, length), so that zstd(1) can check the file. */
#define SIGNATURE "\x5d\x2a\x4d\x18\x24\0\0\0stackpmp"
#define SIGNATURE_SIZE (sizeof(SIGNATURE) - 1)
#define CHECKED_SIZE (CHUNK_HEADER_SIZE - 4)

static void add_uint(struct buf *out, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buf_add_char(out, (char)(value >> 8 * i));
}

void chunk_add(struct buf *out, const struct chunk *chunk, struct slice records)
{
	CLEANUP(buf_deinit) struct buf packed = { 0 };
	size_t start = out->len;

	pack_zstd(&packed, records);
	buf_add(out, SIGNATURE, SIGNATURE_SIZE);
	add_uint(out, chunk->version, 2);
	add_uint(out, chunk->flags, 2);
	add_uint(out, chunk->index, 4);
	add_uint(out, chunk->run, 8);
	add_uint(out, packed.len, 4);
	add_uint(out, records.len, 4);
	add_uint(out, crc32_of(out->data + start, CHECKED_SIZE), 4);
	buf_add_slice(out, buf_slice(&packed));
}

bool chunk_parse_header(struct slice bytes, struct chunk *chunk)
{
	struct cursor c = cursor_over(bytes.ptr, bytes.len);

	if (bytes.len < CHUNK_HEADER_SIZE || !chunk_has_signature(bytes))
		return false;
	cursor_take(&c, SIGNATURE_SIZE);
	chunk->version = cursor_uint(&c, 2);
	chunk->flags = cursor_uint(&c, 2);
	chunk->index = cursor_uint(&c, 4);
	chunk->run = cursor_uint(&c, 8);
	chunk->packed_size = cursor_uint(&c, 4);
	chunk->plain_size = cursor_uint(&c, 4);
	return cursor_uint(&c, 4) == crc32_of(bytes.ptr, CHECKED_SIZE) &&
	       chunk->packed_size <= MAX_CHUNK_SIZE && chunk->plain_size <= MAX_CHUNK_SIZE;
}

bool chunk_has_signature(struct slice bytes)
{
	return memcmp(bytes.ptr, SIGNATURE, MIN(bytes.len, SIGNATURE_SIZE)) == 0;
}

bool chunk_has_damaged_signature(struct slice bytes)
{
	size_t wrong = 0;

	for (size_t i = 0; bytes.len >= SIGNATURE_SIZE && i < SIGNATURE_SIZE; i++)
		wrong += bytes.ptr[i] != SIGNATURE[i];
	return wrong == 1;
}

size_t chunk_find_signature(struct slice bytes)
{
	const char *found = memmem(bytes.ptr, bytes.len, SIGNATURE, SIGNATURE_SIZE);

	return found ? (size_t)(found - bytes.ptr) : bytes.len;
}
