/*
 * A sink that names saved frames anew, by their module's build id and their address, from the
 * debug files that are at hand now. A frame never loses anything by it. Samples are held back, so
 * that addresses are looked up in batches, and go on in their order.
 */
#pragma once

#include "samples/sample.h"
#include "unwind/symbols/symbolizer.h"

struct renamer;

/* Whether the options say where else debug files may be, which is the cue to use a renamer. */
bool renamer_is_wanted(const struct symbol_options *options);
struct renamer *renamer_create(struct profile *p, const struct symbol_options *options,
			       struct sink *next);
struct sink *renamer_sink(struct renamer *r);
/* Passes on what is still held back, and names the module that lacks most. Accepts NULL. */
void renamer_finish(struct renamer *r);
