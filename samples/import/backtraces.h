/* Gathers the frames of thread dumps, whichever tool wrote them, into one sample for each thread.
 */
#pragma once

#include "samples/import/format.h"

#define MAX_WRAPPED_LINES 256

/* Whose frames are expected. One file can hold several kinds. */
enum dialect {
	DIALECT_ANY,
	DIALECT_GDB,
	DIALECT_PSTACK,
	DIALECT_PLAIN,
	DIALECT_LLDB,
	DIALECT_LOG,
	DIALECT_TRACE
};

/* The stack being read. */
struct backtrace {
	bool open;
	bool has_header;
	bool from_top;	     /* its first frame is #0 */
	bool ends_after_gap; /* in its frames' numbers */
	bool has_locals;     /* it is from `bt full` */
	bool is_marked;	     /* a log said that it begins */
	enum dialect dialect;
	uint64_t last_number;
	uint64_t last_line; /* of its header or its latest frame */
	struct sample sample;
	enum stack_end end;
	string_id reason;
};

/* The latest frame that is not gdb's, and the lines after it, which mail may have broken off. */
struct broken_frame {
	struct buf text;
	size_t quote_count;
	bool has_stamps;
	bool may_go_on;
	uint64_t last_line;
	unsigned rest_count;
};

struct backtraces {
	struct reader *reader;
	struct profile *profile;
	struct stack_builder *builder;
	struct thread process;
	thread_id current_thread; /* whose stack a plain `bt` shows */
	struct backtrace current;
	struct broken_frame broken;
	struct buf open_log_frame; /* the start of one, whose address is still to come */
	uint64_t open_log_line;

	/*
	 * Stacks without a header are held back, while their weight is not 0. A plain `bt` is
	 * dropped if `thread apply all bt` repeats it. A lone #0 is what a debugger prints on
	 * attaching or switching threads, and counts only if its snapshot has nothing else.
	 */
	struct sample plain, lone;
	uint64_t plain_repeats;

	/* What gdb has shown since the program last ran: bits of enum showing, by thread and stack.
	 */
	struct map shown;
	bool has_prompts;
};

void backtraces_deinit(struct backtraces *b);

/* Both end the backtrace before. */
void backtrace_begin(struct backtraces *b, thread_id thread, enum dialect dialect);
void backtrace_begin_thread(struct backtraces *b, int32_t tid, struct slice name,
			    enum dialect dialect);
void backtrace_end(struct backtraces *b);
/* Whether a frame of this number belongs to the backtrace being read. */
bool backtrace_continues(const struct backtraces *b, uint64_t number);
/* Begins a backtrace if the frame continues none. */
void backtrace_add_frame(struct backtraces *b, uint64_t number, draft_id draft,
			 enum dialect dialect);
/* Adds a frame by its text, or counts it as unreadable. */
void backtrace_read_frame(struct backtraces *b, uint64_t number, struct slice text,
			  frame_parser *parse, enum dialect dialect);
/* Takes a line that no tool claims. It is the rest of a frame if the next frame follows. */
void backtrace_keep_rest(struct backtraces *b, struct slice line);
/* Counts a frame that cannot be read, and keeps its place. */
void backtrace_add_unreadable(struct backtraces *b, uint64_t number, struct slice text,
			      uint64_t line_number);
void backtrace_set_end(struct backtraces *b, enum stack_end end, string_id reason);

/* The program has run, or another is debugged: a stack that comes again is a new sample. */
void backtraces_resume(struct backtraces *b);
/* gdb follows a frame with its source after `frame`, `up` and `thread`, but never in a backtrace.
 */
void backtrace_take_back_frame(struct backtraces *b);

/* Passes on the stacks that are held back. */
void backtraces_release(struct backtraces *b);
