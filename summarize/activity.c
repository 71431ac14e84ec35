#include "summarize/activity.h"

const char *activity_name(enum activity activity)
{
	static const char *const names[] = {
		[ACTIVITY_CPU] = "cpu",	  [ACTIVITY_QUEUED] = "queued", [ACTIVITY_LOCK] = "lock",
		[ACTIVITY_DISK] = "disk", [ACTIVITY_OTHER] = "other",	[ACTIVITY_IDLE] = "idle",
	};

	return names[activity];
}

/* By the server's own word, which a stripped server gives too. ACTIVITY_OTHER if it says neither.
 */
static enum activity activity_of_wait_event(struct slice event)
{
	if (slice_starts_with(event, "Lock:") || slice_starts_with(event, "LWLock:") ||
	    slice_starts_with(event, "BufferPin:") || slice_is(event, "User lock") ||
	    (slice_starts_with(event, "Waiting for ") && slice_ends_with(event, " lock")))
		return ACTIVITY_LOCK;
	return slice_starts_with(event, "IO:") ? ACTIVITY_DISK : ACTIVITY_OTHER;
}

enum activity sample_activity(const struct profile *profile, struct rules *rules,
			      const struct sample *sample)
{
	if (rules_idleness(rules, sample) != NOT_IDLE)
		return ACTIVITY_IDLE;

	struct judgement judgement = rules_judge(rules, sample->stack);
	struct slice call = profile_string(profile, sample->syscall);

	switch (sample->state) {
	case STATE_RUNNING:
		return ACTIVITY_CPU;
	case STATE_RUNNABLE:
		return ACTIVITY_QUEUED;
	case STATE_DISK:
		return ACTIVITY_DISK;
	case STATE_STOPPED:
		return ACTIVITY_OTHER;
	case STATE_UNKNOWN:
		if (!judgement.waits && profile_stack(profile, sample->stack).end != STACK_UNREAD)
			return ACTIVITY_CPU;
		break;
	case STATE_SLEEPING:
		break;
	}
	if (judgement.is_blocked || slice_is(call, "flock") || slice_is(call, "fcntl"))
		return ACTIVITY_LOCK;
	if (slice_is(call, "fsync") || slice_is(call, "fdatasync"))
		return ACTIVITY_DISK;
	return activity_of_wait_event(profile_string(profile, sample->wait_event));
}
