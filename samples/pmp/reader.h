/* Reads .pmp files. */
#pragma once

#include "base/input.h"
#include "samples/importing.h"

/* Whether an input that begins with these bytes is a .pmp file. */
bool pmp_recognizes(struct slice head);
/*
 * Reads every whole chunk, with a warning of those that are cut or damaged. Fails with -ENODATA if
 * there is no sample and no event. The caller puts `name` before the error's message.
 */
int pmp_read(const struct import *import, struct input *input, const char *name, struct error *err);
