#include "base/inflate.h"

#include <libdeflate.h>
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

uint32_t crc32_of(const void *bytes, size_t len)
{
	return libdeflate_crc32(0, bytes, len);
}
