#include "base/inflate.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include "base/alloc.h"

bool inflate_zlib_exactly(struct slice packed, void *out, size_t size)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();

	if (!state)
		out_of_memory();

	enum libdeflate_result result =
		libdeflate_zlib_decompress(state, packed.ptr, packed.len, out, size, NULL);

	libdeflate_free_decompressor(state);
	return result == LIBDEFLATE_SUCCESS;
}

bool inflate_zstd_exactly(struct slice packed, void *out, size_t size)
{
	size_t result = ZSTD_decompress(out, size, packed.ptr, packed.len);

	return !ZSTD_isError(result) && result == size;
}

bool inflate_xz(struct slice packed, struct buf *out, size_t limit)
{
	const size_t step = 256 * KIB;
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, limit, 0);

	stream.next_in = (const uint8_t *)packed.ptr;
	stream.avail_in = packed.len;
	while (result == LZMA_OK && stream.total_out <= limit) {
		stream.next_out = (uint8_t *)buf_reserve(out, step);
		stream.avail_out = step;
		result = lzma_code(&stream, LZMA_FINISH);
		buf_commit(out, step - stream.avail_out);
	}

	bool whole = result == LZMA_STREAM_END && stream.total_out <= limit;

	lzma_end(&stream);
	return whole;
}

uint32_t crc32_of(const void *bytes, size_t len)
{
	return libdeflate_crc32(0, bytes, len);
}
