/*
 * Buffered reading of a stream that need not be seekable. Callers look at the bytes in place with
 * input_peek() and then drop them with input_take(). A failure ends the stream, and is kept.
 */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define GZIP_MAGIC "\x1f\x8b\x08"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define MAX_DECOMPRESSED_SIZE (UINT64_C(16) << 30)

struct input {
	struct slice unread;
	char *storage;
	size_t capacity;
	int fd; /* borrowed */
	bool at_end;
	int failure;	    /* an errno; input_result() explains it */
	uint64_t read_size; /* of all that came from `fd`, or from memory */

	struct decoder *decoder; /* NULL while the bytes come straight from `fd` */
	uint64_t decoded_size;
	uint64_t decoded_limit; /* MAX_DECOMPRESSED_SIZE, unless the caller changes it */
	/* For a warning, or NULL: why compressed data ended early. What came before is good. */
	const char *damage;
};

void input_init(struct input *in, int fd);
/* Reads borrowed bytes instead of a file. */
void input_init_memory(struct input *in, struct slice bytes);
void input_deinit(struct input *in);

/*
 * If the unread bytes begin as gzip or zstd does, the input from now on yields their content, of
 * any number of members. Returns whether they did. A second call does no harm.
 */
bool input_decompress(struct input *in);

/* How many of these bytes are whole gzip members or zstd frames, counted from the first. */
size_t count_whole_gzip(struct slice packed);
size_t count_whole_zstd(struct slice packed);

/*
 * All the unread bytes at hand: at least `wanted`, unless the stream ends sooner. They stay in
 * place until the next input_peek().
 */
struct slice input_peek(struct input *in, size_t wanted);

/* `count` is at most what input_peek() showed. */
static inline void input_take(struct input *in, size_t count)
{
	in->unread.ptr += count;
	in->unread.len -= count;
}

/* How many bytes of the file itself have been used, before any decoder. */
uint64_t input_file_offset(const struct input *in);

/*
 * A few compressed bytes can hold billions of lines or records, which no real file does. Given how
 * many there have been, this returns false and ends the stream if they are too many for those
 * bytes.
 */
bool input_allows_items(struct input *in, uint64_t count);

/* 0, or the failure that ended the stream. */
int input_result(const struct input *in, struct error *err);

/* Turns one stream into another. Embed it as the first member of a struct from must_alloc(). */
struct decoder {
	/*
	 * Fills some of `out` from `source`, and returns how much; 0 is the end. It may set
	 * in->failure or in->damage, and is then not called again.
	 */
	size_t (*decode)(struct input *in, char *out, size_t size);
	void (*deinit)(struct decoder *decoder); /* may be NULL */
	struct input source;
};

/* From now on the unread bytes pass through `decoder`, which the input then owns. */
void input_add_decoder(struct input *in, struct decoder *decoder);
