/* Compression in one call. base/inflate.h undoes it. */
#pragma once

#include "base/buf.h"

/* Adds `plain` as one zstd frame with a checksum. */
void pack_zstd(struct buf *out, struct slice plain);
