/* The processes and threads of a recording, and the spans that they have given. */
#pragma once

#include "capture/record/program.h"
#include "capture/record/timeline.h"

/* The scheduler's totals for a thread. */
struct schedule {
	int64_t on_cpu_ns, run_delay_ns;
};

struct member {
	pid_t tid;
	string_id name;
	struct program *program;
	struct timeline timeline;
	size_t index;	/* in roster.members */
	bool is_active; /* listed in roster.active */
	bool stack_is_mapped_in;
	struct task_files files;
	bool has_used_files; /* since it was last collected */
	bool is_prompted;
	struct schedule schedule; /* as last read */
	int64_t walked_ns;	  /* the time of its last sample */
	uint64_t progress;	  /* of the reading behind `last_seen` */
	struct sighting last_seen;
};

struct thread_span {
	thread_id thread;
	struct span span;
};

struct thread_spans {
	VEC(struct thread_span) list;
};

/* Set the first three fields and zero the rest. */
struct roster {
	struct profile *profile;
	struct unwinder *unwinder;
	struct cadence cadence;

	VEC(struct program *) programs;
	VEC(struct member *) members;
	struct map programs_by_pid, members_by_tid;
	VEC(pid_t) active; /* threads that need a look at the next step; some may have left */
	size_t kept_fds;
	struct thread_spans collected;
	struct stop_cost stops;
};

void roster_deinit(struct roster *roster);

/* NULL if it is not there. */
struct program *roster_program(const struct roster *roster, pid_t pid);
struct member *roster_member(const struct roster *roster, pid_t tid);

/* Takes it over. */
void roster_add_program(struct roster *roster, struct program *program);
/* Destroys those that have no thread left. */
void roster_drop_empty_programs(struct roster *roster);

struct member *roster_add(struct roster *roster, struct program *program, pid_t tid, string_id name,
			  int64_t start_ns, enum activity activity);
/* Collects its spans and frees it. The last member takes its place in `members`. */
void roster_remove(struct roster *roster, struct member *member);
void roster_activate(struct roster *roster, struct member *member);

/* Lends the thread's files in /proc. */
struct task_files *roster_files(struct member *member);
/* Call it after using them. They stay open while the thread is busy, if not too many are. */
void roster_return_files(struct roster *roster, struct member *member);

/* By how much the totals have grown since the last call; zero if they cannot be read. */
struct schedule roster_read_schedule(struct roster *roster, struct member *member);
/* Moves its spans to `collected`. */
void roster_collect(struct roster *roster, struct member *member);
