#include "base/inflate_stream.h"

#if (!defined(LINKED_STATICALLY) || defined(WITH_STATIC_ISAL)) && __has_include(<isa-l/igzip_lib.h>)

#include <dlfcn.h>
#include <isa-l/igzip_lib.h>

struct inflate_stream {
	struct inflate_state state;
};

static __typeof__(isal_inflate_init) *init;
static __typeof__(isal_inflate) *inflate;

size_t inflate_stream_size(void)
{
#ifdef LINKED_STATICALLY
	init = isal_inflate_init;
	inflate = isal_inflate;
#else
	void *library = inflate ? NULL : dlopen("libisal.so.2", RTLD_NOW);

	if (library) {
		init = dlsym(library, "isal_inflate_init");
		inflate = dlsym(library, "isal_inflate");
	}
#endif
	return init && inflate ? sizeof(struct inflate_stream) : 0;
}

void inflate_stream_start(struct inflate_stream *stream, struct slice packed)
{
	init(&stream->state);
	stream->state.crc_flag = ISAL_ZLIB;
	stream->state.next_in = (uint8_t *)packed.ptr;
	stream->state.avail_in = packed.len;
}

/* Returns how many bytes it gave, or -1. */
static int64_t inflate_up_to(struct inflate_state *state, void *out, size_t len)
{
	state->next_out = out;
	state->avail_out = len;
	return inflate(state) == ISAL_DECOMP_OK ? (int64_t)(len - state->avail_out) : -1;
}

bool inflate_stream_read(struct inflate_stream *stream, void *out, size_t len)
{
	return inflate_up_to(&stream->state, out, len) == (int64_t)len;
}

bool inflate_stream_finish(struct inflate_stream *stream)
{
	uint8_t surplus;

	return inflate_up_to(&stream->state, &surplus, 1) == 0 &&
	       stream->state.block_state == ISAL_BLOCK_FINISH;
}

size_t inflate_stream_left(const struct inflate_stream *stream)
{
	return stream->state.avail_in;
}

#else

size_t inflate_stream_size(void)
{
	return 0;
}

void inflate_stream_start(struct inflate_stream *stream, struct slice packed)
{
}

bool inflate_stream_read(struct inflate_stream *stream, void *out, size_t len)
{
	return false;
}

bool inflate_stream_finish(struct inflate_stream *stream)
{
	return false;
}

size_t inflate_stream_left(const struct inflate_stream *stream)
{
	return 0;
}

#endif
