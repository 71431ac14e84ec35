/*
 * Inflates a zlib stream bit by bit, with ISA-L, which is as fast as libdeflate is on a whole one.
 * That library is optional, and is loaded only here, so that no start pays for it.
 */
#pragma once

#include "base/slice.h"

/* The caller allocates it. A copy made with memcpy() goes on from the same place. */
struct inflate_stream;

/* The size of that struct, or 0 without the library, in which case nothing else may be called. */
size_t inflate_stream_size(void);
/* `packed` is borrowed, and is shorter than 4 GiB. */
void inflate_stream_start(struct inflate_stream *stream, struct slice packed);
/* False if the stream is damaged, or ends too early. */
bool inflate_stream_read(struct inflate_stream *stream, void *out, size_t len);
/* Whether the stream ends here, and has the right checksum. */
bool inflate_stream_finish(struct inflate_stream *stream);
/* How many of the packed bytes have not been read. */
size_t inflate_stream_left(const struct inflate_stream *stream);
