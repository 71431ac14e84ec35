/* The backtraces that runtimes, libraries and the kernel print, as a table of their lines. */
#pragma once

#include "base/compiler.h"

enum line_role {
	ROLE_THREAD,	  /* names the thread of the next backtrace */
	ROLE_THREAD_LIST, /* the same for several: %N is "ID-NAME, ID-NAME" */
	ROLE_BEGIN,	  /* a backtrace follows */
	ROLE_FRAME,
	ROLE_INLINED_FRAME, /* it has the number of the frame that follows it */
	ROLE_SOURCE,	    /* of the frame on the line before */
	ROLE_TRUNCATED,
	ROLE_IGNORED, /* it stands among the frames, and is none */
	ROLE_END,     /* what follows is no part of the backtrace, whatever it looks like */
	ROLE_NEW_DUMP,
	ROLE_AWAITS_LOCK, /* %a is the lock, and %N its type */
	ROLE_HOLDS_LOCK,
	ROLE_GAVE_UP_LOCK, /* although the backtrace says later that it holds it */
};

struct line_form {
	const char *pattern; /* see line_pattern.h */
	enum line_role role;
	/* No other text has such a line. Any other form counts only among its tool's lines. */
	bool is_sure;
};

enum trace_tool_flag {
	TOOL_NUMBERS_FRAMES = 1,
	TOOL_IS_KERNEL = 2,
	/* Its backtrace goes on past blank lines, and a few others, until its next heading. */
	TOOL_ALLOWS_GAPS = 4,
};

struct trace_tool {
	unsigned flags;
	const struct line_form *forms; /* the first that matches counts; a NULL pattern ends them */
};

/* One without forms ends them. */
extern const struct trace_tool trace_tools[];
