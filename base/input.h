/*
 * Buffered reading of a stream that need not be seekable. Callers look at the bytes in place with
 * input_peek() and then drop them with input_take(). A failure ends the stream, and is kept.
 */
#pragma once

#include "base/slice.h"

struct input {
	struct slice unread;
	char *storage;
	size_t capacity;
	int fd; /* borrowed */
	bool at_end;
	int failure; /* an errno */
};

void input_init(struct input *in, int fd);
/* Reads borrowed bytes instead of a file. */
void input_init_memory(struct input *in, struct slice bytes);
void input_deinit(struct input *in);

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
