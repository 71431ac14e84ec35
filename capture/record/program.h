/*
 * A recorded process. A sample is walked some time after it was taken, when /proc may already show
 * another program or none. So samples have a map of their own, which follows the kernel's news.
 */
#pragma once

#include "capture/process/thread_reader.h"
#include "capture/record/news_stream.h"

struct program {
	pid_t pid;
	string_id name;
	uint32_t thread_count;
	bool awaits_exec;
	bool is_descendant;   /* it was found during the recording */
	bool may_miss_code;   /* the news leave out memory that is only made executable */
	struct space sampled; /* its code and stacks as of the last record that was read */
	string_id executable;
	bool was_offered_as_go; /* to the stream of news */

	struct unwinder *unwinder;
	bool is_open; /* `process` is */
	bool is_stale;
	int refresh_result;
	int64_t refreshed_ns, refresh_cost_ns;
	int64_t sample_ns; /* the time of the sample that is being walked, or 0 */
	/* Programs that share this slot take turns at being open while descriptors are scarce. */
	struct program **turn;
	struct process process; /* as /proc shows it */
	struct thread_reader reader;

	/* For runtimes.c. The inspector is the program's own, and the rest of its list is not. */
	struct inspector *python;
	struct observed_process observed;
	bool python_knows_map;	    /* that of `process` */
	size_t searched_code_count; /* of `sampled` */
};

/* Reads nothing yet. */
struct program *program_create(pid_t pid, struct profile *profile, struct unwinder *unwinder);
void program_destroy(struct program *program);
/* Frees what `process` holds, and keeps `sampled`. A refresh opens whichever process has the pid.
 */
void program_close(struct program *program);

/* Brings `process` up to date. A pid that was a thread's id becomes the process's. */
int program_refresh(struct program *program, struct error *err);
/* The same, only if it is stale. Returns 0 if `process` can be used. */
int program_keep_current(struct program *program);
/*
 * Makes it stale if its map is older than `age_ns`. A map that takes long to read must be much
 * older, so that reading it stays a small share of our time.
 */
void program_expire(struct program *program, int64_t age_ns);
/* After a refresh, for a process that was not followed up to now. */
void program_adopt_maps(struct program *program);

/* Drops the reader's memory of each thread's last stack, which holds ids of the unwinder. */
void program_forget_readings(struct program *program);

/* Where the code of its executable begins, or 0. It differs between two starts of a program. */
uint64_t program_code_start(const struct program *program);

void program_inherit(struct program *child, const struct program *parent);
void program_exec(struct program *program, string_id name);
void program_map_code(struct program *program, const struct code_mapping *mapping,
		      struct slice path);

/*
 * perf's copy of a stack ends at the first page that is not mapped in, such as the unused middle of
 * a large buffer. Reading the pages around `sp` maps the zero page there, which takes no memory.
 */
void program_map_in_stack(struct program *program, uint64_t sp);
/* Walks a sample, and keeps the walk. */
raw_stack_id program_walk(struct program *program, const struct snapshot *snap, int64_t time_ns);
