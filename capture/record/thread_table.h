/* The processes and threads of a recording, and the intervals that they have given. */
#pragma once

#include "capture/record/program.h"
#include "capture/record/timeline.h"

/* The scheduler's totals for a thread. */
struct sched_totals {
	int64_t on_cpu_ns, run_delay_ns;
};

struct recorded_thread {
	pid_t tid;
	string_id name;
	struct program *program;
	struct timeline timeline;
	size_t index;	/* in table.threads */
	bool is_active; /* listed in table.active */
	bool stack_is_mapped_in;
	struct task_files files;
	bool has_used_files; /* since it was last collected */
	bool awaits_first_sample;
	struct sched_totals sched_totals; /* as last read */
	int64_t polled_ns;		  /* when polling last saw it */
	bool was_polled_running;
	int64_t unpolled_cpu_ns; /* time on a CPU that the next poll is to count */
	int64_t walked_ns;	 /* the time of its last sample */
	uint64_t progress;	 /* of the reading behind `last_seen` */
	struct stack_state last_seen;
};

struct thread_interval {
	thread_id thread;
	struct interval interval;
};

struct thread_intervals {
	VEC(struct thread_interval) list;
};

/* Set the first three fields and zero the rest. */
struct thread_table {
	struct profile *profile;
	struct unwinder *unwinder;
	struct sampling_rate rate;

	/* These may be set too. The table owns the list, which has the one for queries in it. */
	struct inspector *inspectors, *queries_inspector;
	enum query_mode query_mode;
	struct observed_process observed; /* the one that they began last */
	int64_t observed_ns;		  /* when that had been refreshed */

	VEC(struct program *) programs;
	VEC(struct recorded_thread *) threads;
	struct map programs_by_pid, threads_by_tid;
	VEC(pid_t) active; /* threads that the next step must attend to; some may have left */
	size_t kept_fds;
	struct program *open_for_now; /* see program.turn */
	struct thread_intervals collected;
	struct stop_cost stops;
	struct task_scanner *scanner; /* may be NULL */
	struct {
		bool are_wanted; /* the owner may set this and `notices` */
		const struct notices *notices;
		uint32_t warned;
		bool has_warned_of_samples;
	} runtimes;
	const char *advice; /* from unread_advice(), about the last error that had any */
};

void thread_table_deinit(struct thread_table *table);

/* These return NULL for an id that is not in the table. */
struct program *thread_table_find_program(const struct thread_table *table, pid_t pid);
struct recorded_thread *thread_table_find(const struct thread_table *table, pid_t tid);

/* Makes one that is fit to be added. */
struct program *thread_table_create_program(struct thread_table *table, pid_t pid);
/* The table owns it from now on. */
void thread_table_add_program(struct thread_table *table, struct program *program);
/* Destroys those that have no thread left. */
void thread_table_drop_empty_programs(struct thread_table *table);

struct recorded_thread *thread_table_add(struct thread_table *table, struct program *program,
					 pid_t tid, string_id name, int64_t start_ns,
					 enum sched_state sched_state);
/* Collects its intervals and frees it. The last thread takes its place in `threads`. */
void thread_table_remove(struct thread_table *table, struct recorded_thread *thread);
void thread_table_activate(struct thread_table *table, struct recorded_thread *thread);

/* Lends the thread's files in /proc. */
struct task_files *thread_table_files(struct recorded_thread *thread);
/* Ends the loan. The files stay open while the thread is busy, unless too many are open. */
void thread_table_return_files(struct thread_table *table, struct recorded_thread *thread);

/* By how much the totals have grown since the last call; zero if they cannot be read. */
struct sched_totals thread_table_read_sched_totals(struct thread_table *table,
						   struct recorded_thread *thread);
/* Moves its intervals to `collected`. */
void thread_table_collect(struct thread_table *table, struct recorded_thread *thread);
