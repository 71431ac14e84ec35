/* Writes samples and events in the .pmp format. Its memory follows the profile's, not the file's.
 */
#pragma once

#include "base/output.h"
#include "samples/sample.h"

struct pmp_writer;

/*
 * Borrows both. `out` must be uncompressed if the result is to be appended to; it gets whole
 * chunks, each in one write, and keeps any failure for output_sync().
 */
struct pmp_writer *pmp_writer_create(const struct profile *profile, struct output *out);
struct sink *pmp_writer_sink(struct pmp_writer *writer);
/* For a file on a disk: damage then costs a few seconds, and names are repeated more often. */
void pmp_writer_use_short_runs(struct pmp_writer *writer);
/* What it writes from now on can be read without what it has written. */
void pmp_writer_end_run(struct pmp_writer *writer);
/* Ends the chunk now. The sink's flush does so only about once a second. */
void pmp_writer_sync(struct pmp_writer *writer);
/* Writes the rest. A writer that was given nothing has written nothing. Accepts NULL. */
void pmp_writer_destroy(struct pmp_writer *writer);
