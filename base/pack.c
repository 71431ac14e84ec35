#include "base/pack.h"

#include <zstd.h>

#include "base/alloc.h"

void pack_zstd(struct buf *out, struct slice plain)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	size_t room = ZSTD_compressBound(plain.len);

	if (!context)
		out_of_memory();
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);

	size_t size = ZSTD_compress2(context, buf_reserve(out, room), room, plain.ptr, plain.len);

	if (ZSTD_isError(size))
		out_of_memory();
	buf_commit(out, size);
	ZSTD_freeCCtx(context);
}
