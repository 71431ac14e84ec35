/* Reads dumps and saved samples, whose format is detected from their content. */
#pragma once

#include "base/input.h"
#include "samples/importing.h"

/*
 * Streams the samples of `fd`, which need not be seekable, into the sink. `name` is for messages.
 * Input with no stack in it fails with -ENODATA. Samples that came before a failure stay added.
 */
int import_fd(const struct import *import, int fd, const char *name, struct error *err);
/* The same for an open input, which the caller may have decompressed and peeked at. */
int import_input(const struct import *import, struct input *input, const char *name,
		 struct error *err);
