/* Copies the statement that a thread runs, with its connection's id. Nothing here allocates. */
#pragma once

#include "capture/database/remote.h"
#include "capture/database/statement_layout.h"
#include "samples/sample.h"

#define MAX_STATEMENT_LEN 4096

/* A thread of a server. */
struct statement_source {
	const struct statement_layout *layout;
	struct remote remote;
	uint64_t bias;		 /* of the program */
	uint64_t thread_pointer; /* if layout->session_slot needs it */
};

struct statement_copy {
	uint64_t base; /* that the fields are found from */
	uint64_t fields[STATEMENT_FIELD_COUNT];
	size_t text_len;
	bool is_cut;
	bool is_torn; /* the text does not end where its length says */
	char text[MAX_STATEMENT_LEN + 1];
};

/*
 * Returns -ENOENT if the thread has no session, and -EINVAL if what it has is not one. The copy may
 * be torn, unless the thread is stopped or statement_is_unchanged() holds afterwards.
 */
int statement_read(const struct statement_source *source, struct statement_copy *copy);
/* The same for a copy whose fields and first `got` bytes of text were filled in by other means. */
int statement_check(const struct statement_source *source, struct statement_copy *copy, size_t got);
bool statement_is_unchanged(const struct statement_source *source,
			    const struct statement_copy *copy);

/* Interns a statement as `mode` allows it to be shown. `is_cut` says that its end is missing. */
string_id statement_intern(struct profile *profile, struct slice text, bool is_cut,
			   enum query_mode mode, enum sql_dialect dialect);
/*
 * Gives the sample the statement of a whole copy, and its connection. A cached thread keeps the
 * session of a closed connection; where the server does not tell, `seems_connected` decides.
 */
void statement_describe(struct profile *profile, enum query_mode mode,
			const struct statement_layout *layout, const struct statement_copy *copy,
			bool seems_connected, struct sample *sample);
