/* What a recording is to sample, and how often. */
#pragma once

#include "samples/sql_mask.h"
#include "unwind/unwinder.h"

#define MAX_RECORD_HZ 10000

enum record_mode {
	RECORD_WALL,   /* each thread's samples add up to its wall time */
	RECORD_CPU,    /* only those on a CPU */
	RECORD_OFFCPU, /* all the others */
};

struct inspector;
struct news_stream;
struct server_kind;
struct task_scanner;

struct recorder_options {
	uint32_t hz; /* from 1 to MAX_RECORD_HZ */
	enum record_mode mode;
	enum query_mode queries;
	const struct server_kind *const *server_kinds; /* for those; see capture/samplers.h */
	/* Makes inspectors that go after the one for queries, and is set with `server_kinds`. */
	struct inspector *(*create_wait_inspector)(struct profile *profile);
	bool no_stop;	      /* even where perf is not allowed */
	bool kernel_frames;   /* on top of stacks; only BPF gives those of running threads */
	bool follow_children; /* processes that the targets start from now on */
	bool from_exec;	      /* the targets are held before an exec, and count from there */
	/* Makes a stream that is tried before perf's, or is NULL. See capture/samplers.h. */
	int (*create_bpf_stream)(const struct recorder_options *options, size_t thread_count,
				 struct news_stream **out, struct error *err);
	struct task_scanner *(*create_scanner)(const struct notices *notices); /* likewise */
	struct unwinder_options unwinder;
	const struct notices *notices;
};
