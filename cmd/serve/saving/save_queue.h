/* Saves wait here until the window holds their end and their chains are read, and are then written
 * one at a time. */
#pragma once

#include "cmd/serve/saving/on_save.h"
#include "cmd/serve/saving/save.h"

/* Set the first three fields, which are borrowed, and on_save.program, and zero the rest. */
struct save_queue {
	struct window *window;
	const struct store *store;
	const struct rule_settings *rules;
	struct on_save on_save;

	VEC(struct save) waiting;
	struct forked_work work;
	char *name;	  /* of the file that is being written */
	int64_t named_ns; /* the time in the last file's name */
	bool has_warned_of_overflow;
	uint64_t saved, failed, dropped;
};

/* Whether there is room for one more. If not, that one counts as dropped. */
bool save_queue_admit(struct save_queue *queue, enum save_cause cause);
/* Takes the save over, whether or not it is admitted. */
void save_queue_add(struct save_queue *queue, struct save save);
bool save_queue_has(const struct save_queue *queue, enum save_cause cause);
/* Where the earliest of those that wait ends; INT64_MAX if none does, or one is being written. */
int64_t save_queue_next_end(const struct save_queue *queue);
/* Notes the end of a write, and starts the next one that ends by `complete_ns`. */
void save_queue_step(struct save_queue *queue, int64_t complete_ns);
/* Writes all that wait, with what the window has, and releases the queue. */
void save_queue_finish(struct save_queue *queue);
