/*
 * The data model: strings, modules, frames, stacks and threads, each stored once and named by a
 * dense id. Samples are not kept here; they stream through sinks (samples/sample.h).
 *
 * Everything that a getter returns stays valid, and in place, until profile_deinit() or a
 * new generation (samples/generation.h).
 */
#pragma once

#include "base/intern.h"

typedef uint32_t string_id; /* 0 is "" */
typedef uint32_t module_id; /* 0 is "no module": all its fields are 0 */
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t thread_id; /* 0 is "no thread": all its fields are 0 */

/* The numbers of all enums here are stored on disk. Append only. */

enum module_flag {
	MODULE_EXECUTABLE = 1, /* the process's own program, not a library */
};

/* One file as one process has loaded it. Of an imported dump, often just the path is known. */
struct module {
	uint64_t start, end; /* its code, in the process */
	uint64_t file_off;   /* of `start` */
	uint64_t bias;	     /* addr - bias = elf_addr */
	string_id path;
	string_id build_id; /* lower-case hex */
	uint32_t flags;
	/* It tells apart files without a build id that have had the same place. It is not stored.
	 */
	uint32_t version;
};

enum frame_flag {
	FRAME_INLINED = 1,     /* inlined into the next frame, whose addr it shares */
	FRAME_INTERRUPTED = 2, /* addr is the next instruction to run, not a return address */
	FRAME_SIGNAL = 4,      /* the kernel's signal trampoline, named SIGNAL_FRAME_NAME */
	FRAME_KERNEL = 8,
	FRAME_VERSIONED = 16,	    /* the name had @@VERSION */
	FRAME_SYNTHETIC = 32,	    /* no code: its name is shown as it is in every style */
	FRAME_INTERPRETED = 64,	    /* of a Python function: it has no address and no module */
	FRAME_OF_INTERPRETER = 128, /* the interpreter's own code, in a stack that has those */
};

#define SIGNAL_FRAME_NAME "<signal handler called>"

/* Any field may be unknown, and is then 0. */
struct frame {
	uint64_t addr;		 /* in the process, as gdb prints it */
	uint64_t function_start; /* an elf_addr; stands in for the name where there is none */
	string_id name;		 /* the short name (samples/names.h) */
	string_id signature;	 /* the whole demangled name, where it says more than `name` */
	string_id file;		 /* the whole path */
	uint32_t line, column;
	module_id module;
	uint32_t flags;
	uint32_t padding;
};

/* Why a stack ends where it does. All but COMPLETE and UNREAD are shown as [truncated]. */
enum stack_end {
	STACK_COMPLETE = 0,
	STACK_UNREAD = 1,      /* no frames; `reason` says why */
	STACK_TRUNCATED = 2,   /* the imported dump says so; `reason` may say why */
	STACK_NO_RULE = 3,     /* no CFI, and the code does not tell either */
	STACK_UNKNOWN_REG = 4, /* a register that was not captured is needed */
	STACK_PAST_COPY = 5,   /* the walk left the copied memory */
	STACK_NO_PROGRESS = 6,
	STACK_DEPTH_LIMIT = 7,
	STACK_BAD_ADDRESS = 8, /* a return address that is in no code */
};

/* The reason of an unread stack whose thread has no user space, such as a worker of io_uring. */
#define REASON_KERNEL_ONLY "runs in the kernel only"

#define MAX_STACK_DEPTH 1000000

struct stack {
	const frame_id *frames; /* innermost first */
	uint32_t depth;
	enum stack_end end;
	string_id reason;
};

/* A thread under one name: a renamed thread is a second entry with the same tid. */
struct thread {
	int32_t pid, tid; /* tid is the kernel's (LWP) */
	string_id name;
	string_id process_name;
	uint64_t goroutine; /* of one that is on no thread: it has no tid, and its state as its name
			     */
};

enum weight_unit { UNIT_UNSET = 0, UNIT_SAMPLES = 1, UNIT_MICROSECONDS = 2 };

/* What a sample's time_ns counts from. */
enum time_base { TIME_NONE = 0, TIME_EPOCH = 1, TIME_BOOT = 2 };

/* Where the samples now streaming come from. A source sets it before its first sample. */
struct origin {
	string_id host;
	string_id command; /* the target's program */
	enum weight_unit unit;
	enum time_base time_base;
	int64_t period_ns; /* of a recording: the time that a weight of one sample stands for */
};

struct profile {
	struct origin origin;
	struct interner strings, modules, frames, stacks, threads;
	VEC(uint32_t) scratch;
};

void profile_init(struct profile *p);
void profile_deinit(struct profile *p);
/* Makes the origin this host, with times since the epoch, and leaves its other fields. */
void profile_set_live_origin(struct profile *p);

string_id profile_add_string(struct profile *p, struct slice text);
module_id profile_add_module(struct profile *p, const struct module *module);
frame_id profile_add_frame(struct profile *p, const struct frame *frame);
stack_id profile_add_stack(struct profile *p, const struct stack *stack);
/* The stack of a thread that could not be read: [no stack: REASON]. */
stack_id profile_add_unread_stack(struct profile *p, const char *reason);
thread_id profile_add_thread(struct profile *p, const struct thread *thread);

static inline string_id profile_add_text(struct profile *p, const char *text)
{
	return profile_add_string(p, slice_of(text));
}

/*
 * For texts of which a target can make any number, such as statements and threads' names. A source
 * that holds one across a new generation must keep it then.
 */
static inline string_id profile_add_temporary_string(struct profile *p, struct slice text)
{
	return intern_temporarily(&p->strings, text.ptr, text.len);
}

/* A NUL follows the slice. */
static inline struct slice profile_string(const struct profile *p, string_id id)
{
	return interned(&p->strings, id);
}

static inline const char *profile_text(const struct profile *p, string_id id)
{
	return profile_string(p, id).ptr;
}

static inline const struct module *profile_module(const struct profile *p, module_id id)
{
	return (const void *)interned(&p->modules, id).ptr;
}

static inline const struct frame *profile_frame(const struct profile *p, frame_id id)
{
	return (const void *)interned(&p->frames, id).ptr;
}

static inline const struct thread *profile_thread(const struct profile *p, thread_id id)
{
	return (const void *)interned(&p->threads, id).ptr;
}

struct stack profile_stack(const struct profile *p, stack_id id);

static inline bool stack_end_is_truncation(enum stack_end end)
{
	return end != STACK_COMPLETE && end != STACK_UNREAD;
}

/* A few words for people, such as "no unwind information". Saved text holds them: never reword. */
const char *stack_end_name(enum stack_end end);
/* The reverse; false if `name` is none of them. */
bool stack_end_from_name(struct slice name, enum stack_end *end);

/* A return address can lie beyond a function that ends in a noreturn call. */
static inline uint64_t lookup_addr(uint64_t addr, bool interrupted)
{
	return interrupted ? addr : addr - 1;
}
