/* What happened at a moment or over a time, beside the samples: spans, flows, lock waits, losses.
 */
#pragma once

#include "samples/profile.h"

/* The numbers of all enums here are stored on disk. Append only. */

enum event_kind {
	EVENT_SPAN = 1,	   /* `name` lasted duration_ns */
	EVENT_INSTANT = 2, /* `name` happened */
	EVENT_COUNTER = 3, /* `name` became `value` */
	EVENT_FLOW = 4,	   /* something called `name` went from `at` to `peer` */
	EVENT_ON_CPU = 5,  /* the thread ran on its CPU for duration_ns */
	EVENT_LOSS = 6,	   /* `value` things called `name`, such as "samples", were lost */
	/* For both, `id` is the lock's address, `name` its symbol and `category` its kind. */
	EVENT_LOCK_WAIT = 7, /* `peer` held or released the lock */
	EVENT_LOCK_HOLD = 8,
	EVENT_FACT = 9, /* of a snapshot: a blocker, a session or the like (samples/wait.h) */
};

enum event_flag {
	EVENT_OPEN_START = 1, /* it began before it was watched, so it lasted longer than it says */
	EVENT_OPEN_END = 2,   /* it had not ended when the watch did */
	EVENT_UNWOUND = 4,    /* a span that an exception or longjmp left */
	EVENT_DEADLOCK = 8,   /* a wait that is part of a proved cycle */
	EVENT_DROPPED = 16,   /* a flow that never arrived */
	/* A wait as far as one snapshot saw it. `value` is the id of an owner that is no thread. */
	EVENT_IN_SNAPSHOT = 32,
	/* The flow that ends a journey, whose hops share an `id`. `value` is how long all took. */
	EVENT_LAST_HOP = 64,
};

/* The category of a lock's event. Stored, so never reworded. */
#define LOCK_KIND_MUTEX "mutex"
#define LOCK_KIND_ROBUST_MUTEX "robust mutex"
#define LOCK_KIND_PI_MUTEX "PI mutex"
#define LOCK_KIND_RWLOCK "rwlock"
#define LOCK_KIND_JOIN "join"
#define LOCK_KIND_CONDITION "condition variable"
#define LOCK_KIND_SEMAPHORE "semaphore"
#define LOCK_KIND_LIBC "libc lock"
#define LOCK_KIND_FUTEX "futex"

/* Categories that the report of spans knows. Stored too. */
/* A span is one run of the task `id`, and a flow is the gap before its next run. */
#define CATEGORY_TASK "task"
/* A flow is a hop of a message, and is named after its topic. */
#define CATEGORY_MESSAGE "message"
/* A counter is the depth of a queue. Its first field is the topic. */
#define CATEGORY_QUEUE "queue"

enum field_type { FIELD_INT = 0, FIELD_HEX = 1, FIELD_TEXT = 2 };

struct event_field {
	string_id name;
	enum field_type type;
	int64_t value; /* a string_id for FIELD_TEXT */
};

/* Any field may be unknown, and is then 0. */
struct event_place {
	int64_t time_ns; /* see origin.time_base */
	thread_id thread;
	uint32_t cpu_plus_one;
	uint32_t stack_plus_one; /* of a span: its caller's, without the function that it times */
};

/* Events come in no particular order: a span is usually added when it ends. */
struct event {
	enum event_kind kind;
	uint32_t flags;
	string_id name;
	string_id category;
	struct event_place at; /* where and when it began */
	struct event_place peer;
	int64_t duration_ns; /* of all `count` together */
	uint64_t count;	     /* how many like events it stands for; 0 means 1 */
	uint64_t id;
	int64_t value;
	const struct event_field *fields;
	size_t field_count;
};
