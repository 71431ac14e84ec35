#include "base/input.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"

/* Small enough to be still in the processor's cache when it is parsed. */
#define READ_SIZE (128 * KIB)

void input_init(struct input *in, int fd)
{
	*in = (struct input){ .unread = slice_of(""), .fd = fd };
}

void input_init_memory(struct input *in, struct slice bytes)
{
	*in = (struct input){ .unread = bytes, .fd = -1, .at_end = true };
}

void input_deinit(struct input *in)
{
	free(in->storage);
	*in = (struct input){ 0 };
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

struct slice input_peek(struct input *in, size_t wanted)
{
	while (in->unread.len < wanted && !in->at_end) {
		make_room(in, wanted);

		ssize_t got = read(in->fd, in->storage + in->unread.len, READ_SIZE);

		if (got > 0) {
			in->unread.len += got;
		} else if (got == 0 || errno != EINTR) {
			in->failure = got ? errno : 0;
			in->at_end = true;
		}
	}
	return in->unread;
}
