/* Decompression in one call, for data whose size is known beforehand. */
#pragma once

#include "base/slice.h"

/* Both return false unless `packed` yields exactly `size` bytes. */
bool inflate_zlib_exactly(struct slice packed, void *out, size_t size);
bool inflate_zstd_exactly(struct slice packed, void *out, size_t size);

/* The checksum of gzip and of .gnu_debuglink. */
uint32_t crc32_of(const void *bytes, size_t len);
