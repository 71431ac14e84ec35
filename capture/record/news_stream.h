/*
 * What the kernel tells of some processes' threads and of all that they start: where they run, when
 * they leave a CPU, and what code they map. Other processes are not part of it.
 */
#pragma once

#include <sys/types.h>

#include "capture/database/statement_copy.h"
#include "capture/process/find.h"
#include "capture/record/recorder_options.h"
#include "samples/sample.h"
#include "unwind/runtimes/go/runtime.h"

enum news_kind {
	NEWS_SAMPLE,
	NEWS_SWITCH_IN,
	NEWS_PREEMPTED,
	NEWS_FELL_ASLEEP,
	NEWS_FORK, /* of a thread or a process */
	NEWS_EXIT,
	NEWS_RENAME,
	NEWS_EXEC,
	NEWS_CODE_MAPPED,
	NEWS_LOSS,
};

struct code_mapping {
	uint64_t start, len, file_off, device, inode;
};

struct sample_news {
	/* 0, -ENODATA if the thread has no user side, or -ENOEXEC if it runs 32-bit code. */
	int error;
	const struct snapshot *snapshot;
	const uint64_t *kernel_addrs; /* innermost first */
	size_t kernel_depth;
	/* NULL unless it was copied with the stack. The result is as that of statement_read(). */
	const struct statement_copy *statement;
	int statement_result;
	bool is_extra; /* no clock's tick took it, so it may only stand in for others */
};

/* It lasts for one call of a handler. A stream may tell one thing twice. */
struct news {
	enum news_kind kind;
	int64_t time_ns; /* monotonic */
	pid_t pid, tid;
	uint32_t cpu;
	union {
		struct sample_news sample;
		/* Not 0 for a sleep that stands for several brief ones of this class. */
		uint8_t sleep_rank_plus_one;
		struct {
			pid_t pid, tid;
		} parent;
		struct code_mapping mapping;
		uint64_t lost;
	};
	struct slice text; /* the new name, or the mapped file's path */
};

struct news_reader {
	/* It is past. All that happened up to then is told, and perhaps a little more. */
	int64_t until_ns;
	int64_t end_ns; /* nothing after this is told */
	void (*handle)(void *context, const struct news *news);
	void *context;
};

/* Embedded by each kind of stream. */
struct news_stream {
	/*
	 * Covers a process from now on. `tids` lists its threads, and may be read again from
	 * `tasks_fd`. All processes have the same period until the next leave_all().
	 */
	int (*follow)(struct news_stream *stream, pid_t pid, int tasks_fd, struct pids *tids,
		      int64_t period_ns, struct error *err);
	/* Stops sampling. What has not been read stays. */
	void (*leave_all)(struct news_stream *stream);
	/*
	 * Says whether the processes must be followed anew, as when a CPU has come online. A
	 * failure means that too.
	 */
	int (*check_coverage)(struct news_stream *stream, struct error *err);
	/*
	 * Has the thread sampled once, as soon as it runs on that CPU. Returns a descriptor for the
	 * caller to close, or a negative errno. It is NULL if the stream sees to first samples
	 * itself.
	 */
	int (*sample_once)(struct news_stream *stream, pid_t tid, uint32_t cpu);
	/*
	 * Has every sample bring what lies where this server keeps its statement, whatever its
	 * process is. It may be called once, and borrows the source. It is NULL if the stream
	 * cannot do that.
	 */
	void (*copy_statements)(struct news_stream *stream, const struct statement_source *source);
	/*
	 * Has the samples of a Go program bring the goroutine's stack too, when their thread has
	 * left it. It is NULL if the stream cannot do that.
	 */
	void (*copy_goroutines)(struct news_stream *stream, pid_t pid, const struct go_runtime *go);
	/* Tells each thread's news in time order. */
	void (*read)(struct news_stream *stream, const struct news_reader *reader);
	void (*destroy)(struct news_stream *stream);

	enum capture_method method;
	size_t capacity;	  /* how many samples of one CPU fit between two reads */
	bool kernel_is_unsampled; /* the time that threads spend in the kernel gives no samples */
	bool has_kernel_frames;	  /* in samples, if the options ask for them */
	bool may_miss_code;	  /* it does not tell of memory that is only made executable */
	bool has_shared_clocks;	  /* it samples by a CPU's clock, and not by each thread's own */
};
