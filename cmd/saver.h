/* -k: appends samples to a file, in the form that its name asks for. */
#pragma once

#include "samples/sample.h"

struct saver;

/* Fails at once if the file cannot be written. */
int saver_open(const char *path, struct profile *profile, struct saver **out, struct error *err);
struct sink *saver_sink(struct saver *saver);
/* Releases it, and reports the first failure to write. A new file with no sample is removed. */
int saver_close(struct saver *saver, struct error *err);
