/* Follows each wait of the target to its end, and divides the parties among separate stalls. */
#pragma once

#include "summarize/why/parties.h"

struct node_list {
	VEC(struct party_node *) list;
};

/* Parties that are joined by chains, or that wait for one thing whose holder is unknown. */
struct stall {
	struct node_list nodes;
	/* Where chains end, most waiters first: no blocker of theirs is known, or a cycle closes.
	 */
	struct node_list ends;
	size_t waiter_count; /* of the target's parties */
	int64_t longest_ns;
	size_t arrival;
};

struct stalls {
	VEC(struct stall *) list; /* most waiters first */
	/* All of the waits are of a kind that an idle program has too. */
	bool are_for_work;
	size_t visit;
};

/* `parties` is linked. Its nodes point at the stalls until stalls_deinit(). */
struct stalls stalls_find(struct parties *parties);
void stalls_deinit(struct stalls *stalls);

/* Sorts pointers to nodes: most waiters first, and then by their ids. */
int compare_ends(const void *a, const void *b);
/* Whether it is on a chain, and waits itself. */
bool node_is_stalled(const struct party_node *node);
/* How many parties wait behind it, at any distance. */
size_t stalls_count_behind(struct stalls *stalls, struct party_node *node);
/* The statement that frees an end's waiters; 0 if there is none, or if it would not help. */
string_id release_of_end(const struct profile *profile, const struct party_node *end);
