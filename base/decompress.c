/* The decoders behind input_decompress(). */
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/alloc.h"
#include "base/input.h"

/* pzstd puts a skippable frame of four bytes before each of its frames. */
#define PZSTD_MAGIC "\x50\x2a\x4d\x18\x04"
#define MAGIC_LEN 5

#define GZIP_WRAPPER 16
#define MAX_ZSTD_WINDOW_LOG 31 /* of zstd --long=31 */
/* A file can be compressed twice by mistake, and can be made to decompress to itself. */
#define MAX_LAYERS 3

#define CUT_SHORT "the compressed data is cut short"
#define TRAILING_BYTES "what follows the compressed data was ignored"

struct gzip_decoder {
	struct decoder decoder;
	z_stream stream;
	bool in_member;
};

struct zstd_decoder {
	struct decoder decoder;
	ZSTD_DCtx *context;
	bool in_frame;
};

static bool begin_gzip_member(struct input *in, struct gzip_decoder *gzip)
{
	struct slice next = input_peek(&gzip->decoder.source, MAGIC_LEN);

	gzip->in_member = slice_starts_with(next, GZIP_MAGIC);
	if (gzip->in_member)
		inflateReset(&gzip->stream);
	else if (next.len)
		in->damage = TRAILING_BYTES;
	return gzip->in_member;
}

static size_t decode_gzip(struct input *in, char *out, size_t size)
{
	struct gzip_decoder *gzip = CONTAINER_OF(in->decoder, struct gzip_decoder, decoder);
	z_stream *stream = &gzip->stream;

	stream->next_out = (Bytef *)out;
	stream->avail_out = size;
	while (stream->avail_out == size && !in->failure && !in->damage &&
	       (gzip->in_member || begin_gzip_member(in, gzip))) {
		struct slice packed = input_peek(&gzip->decoder.source, 1);

		stream->next_in = (const Bytef *)packed.ptr;
		stream->avail_in = MIN(packed.len, MIB);

		int result = inflate(stream, Z_NO_FLUSH);

		input_take(&gzip->decoder.source, (const char *)stream->next_in - packed.ptr);
		if (result == Z_STREAM_END)
			gzip->in_member = false;
		else if (result == Z_BUF_ERROR)
			in->damage = CUT_SHORT;
		else if (result != Z_OK)
			in->failure = result == Z_MEM_ERROR ? ENOMEM : EBADMSG;
	}
	return size - stream->avail_out;
}

static void deinit_gzip(struct decoder *decoder)
{
	inflateEnd(&CONTAINER_OF(decoder, struct gzip_decoder, decoder)->stream);
}

static struct decoder *gzip_decoder_create(void)
{
	struct gzip_decoder *gzip = must_alloc(1, sizeof(*gzip));

	gzip->decoder = (struct decoder){ decode_gzip, deinit_gzip };
	if (inflateInit2(&gzip->stream, GZIP_WRAPPER + MAX_WBITS) != Z_OK)
		out_of_memory();
	return &gzip->decoder;
}

/* Most frames state their size, which spares reading up to the limit. */
static bool begin_zstd_frame(struct input *in)
{
	struct slice next = input_peek(&in->decoder->source, 32);
	unsigned long long size = ZSTD_getFrameContentSize(next.ptr, next.len);

	if (size < ZSTD_CONTENTSIZE_ERROR && size > in->decoded_limit - in->decoded_size)
		in->failure = EFBIG;
	return next.len && !in->failure;
}

static size_t decode_zstd(struct input *in, char *out, size_t size)
{
	struct zstd_decoder *zstd = CONTAINER_OF(in->decoder, struct zstd_decoder, decoder);
	ZSTD_outBuffer to = { out, size, 0 };

	while (!to.pos && !in->failure && !in->damage && (zstd->in_frame || begin_zstd_frame(in))) {
		struct slice packed = input_peek(&zstd->decoder.source, 1);
		ZSTD_inBuffer from = { packed.ptr, packed.len, 0 };
		size_t result = ZSTD_decompressStream(zstd->context, &to, &from);
		ZSTD_ErrorCode code = ZSTD_getErrorCode(result);

		input_take(&zstd->decoder.source, from.pos);
		zstd->in_frame = result != 0;
		if (code == ZSTD_error_prefix_unknown)
			in->damage = TRAILING_BYTES;
		else if (code != ZSTD_error_no_error)
			in->failure = code == ZSTD_error_memory_allocation ? ENOMEM : EBADMSG;
		else if (zstd->in_frame && !packed.len && !to.pos)
			in->damage = CUT_SHORT;
	}
	return to.pos;
}

static void deinit_zstd(struct decoder *decoder)
{
	ZSTD_freeDCtx(CONTAINER_OF(decoder, struct zstd_decoder, decoder)->context);
}

static struct decoder *zstd_decoder_create(void)
{
	struct zstd_decoder *zstd = must_alloc(1, sizeof(*zstd));

	zstd->decoder = (struct decoder){ decode_zstd, deinit_zstd };
	zstd->context = ZSTD_createDCtx();
	if (!zstd->context)
		out_of_memory();
	ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_LOG);
	return &zstd->decoder;
}

size_t count_whole_gzip(struct slice packed)
{
	z_stream stream = { .next_in = (const Bytef *)packed.ptr };
	Bytef unwanted[64 * KIB];
	size_t whole = 0;

	if (inflateInit2(&stream, GZIP_WRAPPER + MAX_WBITS) != Z_OK)
		out_of_memory();
	for (int result = Z_OK; result == Z_OK;) {
		stream.avail_in =
			MIN((size_t)(slice_end(packed) - (const char *)stream.next_in), MIB);
		stream.next_out = unwanted;
		stream.avail_out = sizeof(unwanted);
		result = inflate(&stream, Z_NO_FLUSH);
		if (result == Z_STREAM_END) {
			whole = (const char *)stream.next_in - packed.ptr;
			result = inflateReset(&stream);
		}
	}
	inflateEnd(&stream);
	return whole;
}

size_t count_whole_zstd(struct slice packed)
{
	for (size_t whole = 0;;) {
		size_t size = ZSTD_findFrameCompressedSize(packed.ptr + whole, packed.len - whole);

		if (ZSTD_isError(size))
			return whole;
		whole += size;
	}
}

static unsigned count_layers(const struct input *in)
{
	return in->decoder ? 1 + count_layers(&in->decoder->source) : 0;
}

bool input_decompress(struct input *in)
{
	const struct decoder *before = in->decoder;

	while (count_layers(in) < MAX_LAYERS) {
		struct slice head = input_peek(in, MAGIC_LEN);

		if (slice_starts_with(head, GZIP_MAGIC))
			input_add_decoder(in, gzip_decoder_create());
		else if (slice_starts_with(head, ZSTD_MAGIC) ||
			 slice_starts_with(head, PZSTD_MAGIC))
			input_add_decoder(in, zstd_decoder_create());
		else
			break;
	}
	return in->decoder != before;
}
