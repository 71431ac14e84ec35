#include "base/input.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"

/* Small enough to be still in the processor's cache when it is parsed. */
#define READ_SIZE (128 * KIB)
#define ITEMS_OF_ANY_FILE 20000000
#define ITEMS_A_BYTE 100

void input_init(struct input *in, int fd)
{
	*in = (struct input){ .unread = slice_of(""),
			      .fd = fd,
			      .decoded_limit = MAX_DECOMPRESSED_SIZE };
}

void input_init_memory(struct input *in, struct slice bytes)
{
	input_init(in, -1);
	in->unread = bytes;
	in->read_size = bytes.len;
	in->at_end = true;
}

void input_deinit(struct input *in)
{
	if (in->decoder) {
		if (in->decoder->deinit)
			in->decoder->deinit(in->decoder);
		input_deinit(&in->decoder->source);
		free(in->decoder);
	}
	free(in->storage);
	*in = (struct input){ 0 };
}

void input_add_decoder(struct input *in, struct decoder *decoder)
{
	decoder->source = *in;
	input_init(in, -1);
	in->decoder = decoder;
	in->decoded_limit = decoder->source.decoded_limit;
}

/* Moves the unread bytes to the front of storage that has room for `wanted` and one more read. */
static void make_room(struct input *in, size_t wanted)
{
	if (in->unread.len && in->unread.ptr != in->storage)
		memmove(in->storage, in->unread.ptr, in->unread.len);
	if (in->capacity < wanted + READ_SIZE) {
		in->capacity = 2 * wanted + READ_SIZE;
		in->storage = must_realloc(in->storage, in->capacity, 1);
	}
	in->unread.ptr = in->storage;
}

static void read_more(struct input *in)
{
	ssize_t got = read(in->fd, in->storage + in->unread.len, READ_SIZE);

	if (got > 0) {
		in->unread.len += got;
		in->read_size += got;
	} else if (got == 0 || errno != EINTR) {
		in->failure = got ? errno : 0;
		in->at_end = true;
	}
}

static void decode_more(struct input *in)
{
	const struct input *source = &in->decoder->source;
	size_t got = in->decoder->decode(in, in->storage + in->unread.len, READ_SIZE);

	in->unread.len += got;
	in->decoded_size += got;
	if (in->decoded_size > in->decoded_limit)
		in->failure = EFBIG;
	in->at_end = !got || in->failure || in->damage;
	if (in->at_end && !in->failure)
		in->failure = source->failure;
	if (in->at_end && !in->damage)
		in->damage = source->damage;
}

struct slice input_peek(struct input *in, size_t wanted)
{
	while (in->unread.len < wanted && !in->at_end) {
		make_room(in, wanted);
		if (in->decoder)
			decode_more(in);
		else
			read_more(in);
	}
	return in->unread;
}

uint64_t input_file_offset(const struct input *in)
{
	return in->decoder ? input_file_offset(&in->decoder->source)
			   : in->read_size - in->unread.len;
}

bool input_allows_items(struct input *in, uint64_t count)
{
	if (count <= ITEMS_OF_ANY_FILE ||
	    count - ITEMS_OF_ANY_FILE <= ITEMS_A_BYTE * input_file_offset(in))
		return true;
	in->failure = E2BIG;
	in->at_end = true;
	in->unread.len = 0;
	return false;
}

int input_result(const struct input *in, struct error *err)
{
	if (in->failure == E2BIG)
		return error_set(
			err, EFBIG,
			"it holds more lines or records than the limit for its size, which is %d and %d more for each compressed byte",
			ITEMS_OF_ANY_FILE, ITEMS_A_BYTE);
	if (in->decoder && in->failure == EFBIG)
		return error_set(err, EFBIG,
				 "decompressed, it is larger than the limit of %" PRIu64
				 " GiB; decompress it first",
				 in->decoded_limit >> 30);
	if (in->decoder && in->failure == EBADMSG)
		return error_set(err, EBADMSG, "the compressed data is damaged");
	return in->failure ? error_system(err, in->failure, "cannot read") : 0;
}
