/* The samples and facts of one snapshot, joined by party, with a link from waiter to blocker. */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "samples/wait.h"
#include "summarize/rules/rules.h"

/* A wait for a disk or a mutex that is shorter than this is part of ordinary work. */
#define PASSING_WAIT_NS (100 * NS_PER_MS)

enum wait_class {
	WAIT_CLASS_OWNERLESS, /* a condition variable, say, which tells no more than the stack */
	WAIT_CLASS_THREAD,    /* a lock of the C library or of Go, a channel, or a join */
	WAIT_CLASS_KERNEL,   /* another process is to act: a file lock, a pipe, a socket, a child */
	WAIT_CLASS_RESOURCE, /* no party is to act: a file, a cgroup */
	WAIT_CLASS_SERVER,   /* read from a server's or a runtime's own memory */
};

struct party_link {
	struct party_node *node;
	const struct blocker *blocker; /* the same from either side */
};

/* Any pointer may be NULL. */
struct party_node {
	struct party party;
	thread_id thread;
	uint32_t stack_plus_one;
	const struct sample *sample;
	const struct db_session *session;
	const struct cause *cause;
	/* The wait that chains follow, or else one that is only worth a mention. */
	const struct wait *wait, *side_wait;
	bool is_selected; /* it belongs to the target, and the filters let it through */
	VEC(struct party_link) blockers, guesses; /* of either wait */
	VEC(struct party_link) waiters;		  /* that chains follow */

	/* Set by stalls_find() */
	struct stall *stall; /* NULL unless it is on a chain */
	bool is_in_cycle;
	size_t waiter_count; /* of a chain's end: all that are behind it */
	size_t visit;
};

struct kept_fact {
	struct fact fact;
	bool is_selected; /* of a wait: the filters let it through */
};

/* Set the first two fields and zero the rest. It borrows both. */
struct parties {
	struct profile *profile;
	struct rules *rules;
	VEC(struct sample) samples;
	VEC(struct kept_fact) facts;
	VEC(struct event_place) places;

	/* Set by parties_link() */
	VEC(struct party_node *) nodes;
	VEC(const struct db_server *) servers;
	VEC(const struct cause *) process_causes; /* those that name no party */
	VEC(const struct coverage *) coverage;
	struct interner ids;
	VEC(struct party_node *) node_by_id;
	struct map thread_count_by_pid, first_thread_by_pid;
	size_t target_process_count;
};

/* Leaves it ready for the next snapshot. */
void parties_clear(struct parties *parties);

/* Both ignore what belongs to no snapshot, such as the samples of a recording. */
void parties_add_sample(struct parties *parties, const struct sample *sample);
void parties_add_event(struct parties *parties, const struct event *event);

/* A sink that calls those two. */
struct parties_sink {
	struct sink sink;
	struct parties *parties;
};

struct parties_sink parties_sink_for(struct parties *parties);

/* Call it once, after all has been added. */
void parties_link(struct parties *parties);

static inline bool parties_are_empty(const struct parties *parties)
{
	return !parties->samples.len && !parties->facts.len;
}

/* NULL if there is none. */
struct party_node *parties_find(const struct parties *parties, const struct party *party);
/* How many threads of the process were read, and the first of them that is not idle, if any is. */
size_t parties_thread_count(const struct parties *parties, int32_t pid);
const struct party_node *parties_first_thread(const struct parties *parties, int32_t pid);
/* False for a process that was read only because a chain leads to it. */
bool parties_is_target(const struct parties *parties, int32_t pid);

enum wait_class wait_class_of(const struct profile *profile, const struct wait *wait);
bool wait_is_kind(const struct profile *profile, const struct wait *wait, const char *kind);
bool wait_has_mode(const struct profile *profile, const struct wait *wait, const char *mode);
/* How long it has waited, as far as that is known. */
int64_t node_waited_ns(const struct profile *profile, const struct party_node *node);
bool node_is_idle(const struct parties *parties, const struct party_node *node);
/* Its statement, from its session or else from its sample. */
string_id node_statement(const struct party_node *node);
