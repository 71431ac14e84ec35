/*
 * What rule files say of a stack: which frames only wrap a wait or start a thread, whether the
 * thread is idle, and what to do about a well-known wait. man/stackpmp-rules.5 has the syntax.
 */
#pragma once

#include "base/error.h"
#include "samples/sample.h"
#include "summarize/rules/roles.h"

struct judgement {
	/*
	 * The frames that tell something: from `first`, past the wait and its wrappers, up to
	 * `end`, where start-up begins. Empty only if the stack has no frame of code.
	 */
	uint32_t first, end;
	bool waits;	 /* it begins in a ROLE_WAIT or ROLE_LOCK frame */
	bool is_blocked; /* that wait is for a lock: by ROLE_LOCK, or by a `blocked` rule */
	enum idleness idleness;
};

struct rules;

/* Borrows the profile. Costs nothing until it is asked: the shipped rules are read then. */
struct rules *rules_create(struct profile *profile);
/* Accepts NULL. */
void rules_destroy(struct rules *rules);
/* Call it when the profile begins a new generation of ids. */
void rules_forget_ids(struct rules *rules);

/*
 * Both add rules that go before the shipped ones, and must precede every question. The message of
 * a failure names the file and the line.
 */
int rules_add_text(struct rules *rules, const char *name, struct slice text, struct error *err);
int rules_add_file(struct rules *rules, const char *path, struct error *err);

/* These two work out each frame and each stack once. */
unsigned rules_frame_roles(struct rules *rules, frame_id frame);
struct judgement rules_judge(struct rules *rules, stack_id stack);
/* As its stack is judged; and a sleeping io_uring worker, which has none, is idle. */
enum idleness rules_idleness(struct rules *rules, const struct sample *sample);
/* Users' text, which lasts as long as the rules; NULL if there is none. */
const char *rules_advice(struct rules *rules, stack_id stack);
/* The same for a thread that is known to sleep, so that `when asleep` rules count too. */
const char *rules_advice_for_sleeper(struct rules *rules, stack_id stack);

/* Whether the thread lacks a stack only because it never leaves the kernel. */
bool is_kernel_worker(const struct profile *p, const struct sample *sample);

static inline bool rules_is_idle(struct rules *rules, stack_id stack)
{
	return rules_judge(rules, stack).idleness != NOT_IDLE;
}
