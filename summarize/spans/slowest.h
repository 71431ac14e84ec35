/* The slowest spans of one name, and the list of the slowest of all names. */
#pragma once

#include "base/output.h"
#include "samples/label.h"
#include "summarize/spans/thread_history.h"

/* A zeroed one is empty. */
struct slowest {
	struct event *spans; /* the slowest first; their fields are owned */
	size_t len;
};

void slowest_deinit(struct slowest *s);
/* The more names there are so far, the fewer spans of each need to be kept. */
void slowest_add(struct slowest *s, const struct event *span, size_t name_count);

struct instance_list {
	struct labeler *labeler;
	size_t name_count;
	int64_t zero_ns; /* what times count from, if they are no dates */
	VEC(struct instance) instances;
};

/* Borrows a name's fair share, so that an outer function does not crowd out all the others. */
void instance_list_add(struct instance_list *list, const struct slowest *of_name);
/* Also releases the list, and empties `history`. */
int instance_list_write(struct instance_list *list, struct thread_history *history, struct buf *out,
			struct error *err);
