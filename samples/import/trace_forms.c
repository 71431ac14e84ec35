#include "samples/import/trace_forms.h"

#define SURE(text, what)                                                                           \
	{                                                                                          \
		.pattern = (text), .role = ROLE_##what, .is_sure = true                            \
	}
#define FORM(text, what)                                                                           \
	{                                                                                          \
		.pattern = (text), .role = ROLE_##what                                             \
	}

/* clang-format off */

/* AddressSanitizer and its kin. ThreadSanitizer prints no address. */
static const struct line_form sanitizer[] = {
	SURE("#%n %a in %f %s (%m+%x)%*", FRAME),
	SURE("#%n %a in %f (%m+%x)%*", FRAME),
	SURE("#%n %a in %f %s", FRAME),
	SURE("#%n %a (%m+%x)%*", FRAME),
	SURE("#%n %f <null> (%m+%x)%*", FRAME),
	SURE("#%n %f %s (%m+%x)%*", FRAME),
	FORM("#%n %a (<unknown module>)", FRAME),
	FORM("#%n %a in %f %m", FRAME),
	FORM("#%n %f %F (%m+%x)%*", FRAME),
	{ 0 },
};

static const struct line_form boost[] = {
	SURE("%n# %f at %S", FRAME),
	SURE("%n# %f in %m", FRAME),
	SURE("%n# %a", FRAME),
	FORM("%n# %f", FRAME),
	{ 0 },
};

/* Its log, and the JSON of `ceph crash info`. */
static const struct line_form ceph[] = {
	SURE("%n: (%f+%x) [%a]", FRAME),
	SURE("%n: (()+%x) [%a]", FRAME),
	SURE("%n: %w()", FRAME),
	SURE("%n: %m(+%x) [%a]", FRAME),
	SURE("%n: %m(%w+%x) [%a]", FRAME),
	SURE("%n: %m() [%a]", FRAME),
	{ 0 },
};

static const struct line_form ceph_report[] = {
	SURE("\"backtrace\": [", BEGIN),
	SURE("\"(%f+%x) [%a]\"%*", FRAME),
	FORM("\"%m(+%x) [%a]\"%*", FRAME),
	FORM("\"%m(%w+%x) [%a]\"%*", FRAME),
	FORM("\"%m() [%a]\"%*", FRAME),
	FORM("\"%w()\"%*", FRAME),
	{ 0 },
};

static const struct line_form clickhouse[] = {
	SURE("%n.%x. inlined from %s: %f", INLINED_FRAME),
	SURE("%n. %s: %f @ %a in %m", FRAME),
	SURE("%n. %s: %f @ %a", FRAME),
	SURE("%n. %f @ %a in %m", FRAME),
	SURE("%n. %f @ %a", FRAME),
	{ 0 },
};

static const struct line_form envoy[] = {
	SURE("#%n: [%a]", FRAME),
	SURE("#%n: %f [%a]", FRAME),
	{ 0 },
};

/* Abseil gives the frame's size before its name. */
static const struct line_form glog[] = {
	SURE("@ %a %c %f", FRAME),
	SURE("@ %a (unknown) %f", FRAME),
	SURE("@ %a %f at %S", FRAME),
	SURE("@ %a %f", FRAME),
	FORM("@ ... and at least %c more frames", TRUNCATED),
	{ 0 },
};

/* A panic, SIGQUIT, runtime.Stack, or the goroutine profile with debug=2. */
static const struct line_form go[] = {
	SURE("goroutine %t [%*]:", THREAD),
	SURE("goroutine %t gp=%x %*[%*]:", THREAD),
	SURE("runtime stack:", THREAD),
	FORM("created by %*", END),
	FORM("...%*frames elided...", TRUNCATED),
	FORM("%w(%*)", FRAME),
	FORM("%S +%x%*", SOURCE),
	FORM("%S fp=%*", SOURCE),
	FORM("%S", SOURCE),
	{ 0 },
};

/* The goroutine profile with debug=1. */
static const struct line_form go_profile[] = {
	SURE("%c @ %a %*", THREAD),
	FORM("# labels: %*", IGNORED),
	FORM("# %a %w+%x %S", FRAME),
	{ 0 },
};

/* jstack, jcmd's Thread.print and SIGQUIT. Its report of a deadlock repeats stacks without "nid". */
static const struct line_form java[] = {
	SURE("Full thread dump %*", NEW_DUMP),
	SURE("\"%N\" %*nid=%t %*", THREAD),
	FORM("at %w(%s)", FRAME),
	FORM("at %w(%*)", FRAME),
	FORM("- waiting to lock <%a> (a %N)", AWAITS_LOCK),
	FORM("- parking to wait for <%a> (a %N)", AWAITS_LOCK),
	FORM("- waiting to re-lock in wait() <%a> (a %N)", AWAITS_LOCK),
	FORM("- waiting on <%a> %*", GAVE_UP_LOCK),
	FORM("- locked <%a> %*", HOLDS_LOCK),
	FORM("- <%a> (a %*", HOLDS_LOCK),
	FORM("- %*", IGNORED),
	FORM("java.lang.Thread.State: %*", IGNORED),
	FORM("Locked ownable synchronizers:", IGNORED),
	FORM("JNI global %*", END),
	FORM("Found %*deadlock%*", END),
	FORM("\"%*", END),
	{ 0 },
};

/* Reports of hung tasks and lockups, and SysRq. A frame with "?" is a stale word of the stack. */
static const struct line_form kernel_log[] = {
	SURE("INFO: task %N:%t blocked for more than %*", THREAD),
	SURE("task:%N state:%* pid:%t %*", THREAD),
	SURE("task:%N state:%* pid: %t %*", THREAD),
	SURE("Call Trace:", BEGIN),
	SURE("Call trace:", BEGIN),
	FORM("? %*", IGNORED),
	FORM("[<%x>] ? %*", IGNORED),
	FORM("</TASK>", END),
	FORM("<%*>", IGNORED),
	FORM("[<%x>] %w+%x/%x [%m]%*", FRAME),
	FORM("[<%x>] %w+%x/%x", FRAME),
	FORM("%w+%x/%x [%m]%*", FRAME),
	FORM("%w+%x/%x%*", FRAME),
	FORM("---[ end %*", END),
	{ 0 },
};

static const struct line_form kernel_stack_file[] = {
	SURE("==> %*/%t/stack <==", THREAD),
	SURE("[<%x>] %w+%x/%x [%m]", FRAME),
	SURE("[<%x>] %w+%x/%x", FRAME),
	FORM("[<%x>] %x", IGNORED),
	{ 0 },
};

static const struct line_form obstack[] = {
	SURE("Threads (%N)", THREAD_LIST),
	SURE("Thread %t (%N)", THREAD),
	FORM("#%n %a in %f at %S", FRAME),
	FORM("#%n %a in %f from %m", FRAME),
	FORM("#%n %a in %f", FRAME),
	{ 0 },
};

static const struct line_form py_spy[] = {
	SURE("Thread %t (idle)", THREAD),
	SURE("Thread %t (active%*)", THREAD),
	SURE("Thread %t (%*): \"%N\"", THREAD),
	FORM("Arguments:", IGNORED),
	FORM("Locals:", IGNORED),
	FORM("%f (%S)", FRAME),
	FORM("%w: %*", IGNORED),
	FORM("%f (%m)", FRAME),
	{ 0 },
};

static const struct line_form faulthandler[] = {
	SURE("Thread %x [%N] (most recent call first):", THREAD),
	SURE("Thread %x (most recent call first):", THREAD),
	SURE("Current thread %x [%N] (most recent call first):", THREAD),
	SURE("Current thread %x (most recent call first):", THREAD),
	SURE("Stack (most recent call first):", THREAD),
	FORM("File \"%F\", line %l in %f", FRAME),
	FORM("File \"%F\", line ??? in %f", FRAME),
	FORM("Garbage-collecting", IGNORED),
	FORM("...", TRUNCATED),
	{ 0 },
};

static const struct line_form rust[] = {
	SURE("thread '%N' (%t) panicked at %*", THREAD),
	SURE("thread '%N' panicked at %*", THREAD),
	SURE("stack backtrace:", BEGIN),
	SURE("Stack backtrace:", BEGIN),
	SURE("%n: %a - %f", FRAME),
	FORM("%n: %f", FRAME),
	FORM("at %S", SOURCE),
	{ 0 },
};

const struct trace_tool trace_tools[] = {
	{ .forms = sanitizer, .flags = TOOL_NUMBERS_FRAMES },
	{ .forms = boost, .flags = TOOL_NUMBERS_FRAMES },
	{ .forms = ceph, .flags = TOOL_NUMBERS_FRAMES },
	{ .forms = ceph_report },
	{ .forms = clickhouse, .flags = TOOL_NUMBERS_FRAMES },
	{ .forms = envoy, .flags = TOOL_NUMBERS_FRAMES },
	{ .forms = glog },
	{ .forms = go },
	{ .forms = go_profile },
	{ .forms = java, .flags = TOOL_ALLOWS_GAPS },
	{ .forms = kernel_log, .flags = TOOL_IS_KERNEL | TOOL_ALLOWS_GAPS },
	{ .forms = kernel_stack_file, .flags = TOOL_IS_KERNEL },
	{ .forms = faulthandler },
	{ .forms = py_spy },
	{ .forms = obstack, .flags = TOOL_NUMBERS_FRAMES },
	{ .forms = rust, .flags = TOOL_NUMBERS_FRAMES },
	{ 0 },
};

/* clang-format on */
