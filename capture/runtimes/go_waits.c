#include "capture/runtimes/go_waits.h"

#include "capture/waits/lock_name.h"

struct go_lock {
	const char *function, *kind, *mode;
	uint8_t semaphore_offset;
};

/* A writer takes the RWMutex's own Mutex first, which lies at its start. */
static const struct go_lock locks[] = {
	{ "sync.(*Mutex).lockSlow", WAIT_KIND_GO_MUTEX, "", 4 },
	{ "sync.(*RWMutex).Lock", WAIT_KIND_GO_RWMUTEX, WAIT_MODE_WRITE, 8 },
	{ "sync.(*RWMutex).RLock", WAIT_KIND_GO_RWMUTEX, WAIT_MODE_READ, 12 },
};

/* The innermost function tells which semaphore it is, and the outermost of the package which lock.
 */
static bool describe_lock(struct profile *p, stack_id id, uint64_t semaphore, struct wait *wait)
{
	struct stack stack = profile_stack(p, id);

	for (uint32_t i = 0; i < stack.depth; i++) {
		struct slice name = profile_string(p, profile_frame(p, stack.frames[i])->name);

		slice_take(&name, "internal/");
		if (!slice_starts_with(name, "sync.") && !slice_starts_with(name, "runtime."))
			break;
		for (const struct go_lock *lock = locks; lock < locks + ARRAY_LEN(locks); lock++) {
			if (!slice_is(name, lock->function))
				continue;
			wait->address = wait->address ?: semaphore - lock->semaphore_offset;
			wait->kind = profile_add_text(p, lock->kind);
			wait->mode = profile_add_text(p, lock->mode);
		}
	}
	wait->why_unknown = profile_add_text(p, "Go does not record who holds it");
	return wait->kind;
}

static void describe_channel(struct profile *p, string_id state, uint64_t channel,
			     struct wait *wait)
{
	bool sends = slice_starts_with(profile_string(p, state), "chan send");

	wait->address = channel;
	wait->kind = profile_add_text(p, WAIT_KIND_CHANNEL);
	wait->mode = profile_add_text(p, sends ? WAIT_MODE_WRITE : WAIT_MODE_READ);
	wait->flags = sends ? 0 : WAIT_FOR_WORK;
	wait->why_unknown = profile_add_text(p, "Go does not record who has its other end");
}

void go_wait_emit(const struct fact_sink *to, const struct observed_process *process,
		  const struct sample *sample, struct go_awaited awaited)
{
	const struct thread *thread = profile_thread(to->profile, sample->thread);
	struct wait wait = { .waiter = { .pid = thread->pid, .goroutine = thread->goroutine } };

	if (awaited.channel)
		describe_channel(to->profile, thread->name, awaited.channel, &wait);
	else if (awaited.semaphore &&
		 describe_lock(to->profile, sample->stack, awaited.semaphore, &wait))
		wait.object = lock_name(process->unwinder, process->space, wait.address);
	else
		return;
	emit_wait(to, &wait, sample);
}

void go_coverage_emit(const struct fact_sink *to, pid_t pid, const char *why_not)
{
	emit_coverage(to,
		      &(struct coverage){
			      .pid = pid,
			      .subject = profile_add_text(to->profile, "Go's mutexes and channels"),
			      .why_not = profile_add_text(to->profile, why_not ?: "") });
}
