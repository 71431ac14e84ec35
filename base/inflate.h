/* Decompression in one call. */
#pragma once

#include "base/buf.h"

/* Both return false unless `packed` yields exactly `size` bytes. */
bool inflate_zlib_exactly(struct slice packed, void *out, size_t size);
bool inflate_zstd_exactly(struct slice packed, void *out, size_t size);
/* Appends an xz stream's content. False if it is damaged or holds more than `limit` bytes. */
bool inflate_xz(struct slice packed, struct buf *out, size_t limit);

/* The checksum of gzip and of .gnu_debuglink. */
uint32_t crc32_of(const void *bytes, size_t len);
