#include "capture/runtimes/python_waits.h"

#include <sys/syscall.h>

#include "base/map.h"
#include "capture/waits/futex.h"
#include "samples/wait.h"
#include "unwind/runtimes/python/locks.h"

struct search {
	struct python_waits *waits;
	const struct observed_process *process;
	const struct python_interpreter *python;
	struct python_memory *memory;
	struct map party_by_tid, tid_by_pthread, wait_by_tid; /* indexes are plus one */
};

void python_waits_deinit(struct python_waits *waits)
{
	VEC_FREE(&waits->parties);
	VEC_FREE(&waits->list);
	VEC_FREE(&waits->looked_at);
}

void python_waits_begin(struct python_waits *waits, pid_t pid)
{
	waits->parties.len = 0;
	while (waits->list.len && waits->list.items[waits->list.len - 1].pid == pid)
		waits->list.len--;
	if (waits->looked_at.len && waits->looked_at.items[waits->looked_at.len - 1] == pid)
		waits->looked_at.len--;
}

static uint64_t value_of(const struct map *map, uint64_t key)
{
	const uint64_t *value = map_find(map, key);

	return value ? *value : 0;
}

static const struct observed_thread *waiter_of(const struct search *s,
					       const struct python_wait *wait)
{
	return &s->process->threads.items[wait->waiter];
}

/* The wait of the thread that holds this wait's lock, or NULL. */
static struct python_wait *next_in_chain(const struct search *s, const struct python_wait *wait)
{
	uint64_t index_plus_one = value_of(&s->wait_by_tid, wait->holder);

	return index_plus_one ? &s->waits->list.items[index_plus_one - 1] : NULL;
}

static void add_wait_of(struct search *s, size_t index)
{
	const struct observed_thread *thread = &s->process->threads.items[index];
	const struct python_layout *layout = &s->python->layout;
	uint64_t party_plus_one = value_of(&s->party_by_tid, thread->tid), holder;
	struct python_wait wait = { .pid = s->process->pid, .waiter = index };

	/* After a stop, a timed wait goes on under the second number. */
	if (!party_plus_one ||
	    (thread->syscall.number != SYS_futex && thread->syscall.number != SYS_restart_syscall))
		return;

	uint64_t futex = futex_call_of(thread->syscall.args).addr;

	wait.lock = s->waits->parties.items[party_plus_one - 1].thread.gil;
	wait.is_gil = python_futex_is_gil(wait.lock, futex);
	if (!wait.is_gil)
		wait.lock = python_awaited_rlock(layout, s->memory, futex, thread->syscall.sp);
	if (!wait.lock)
		return;
	if (wait.is_gil)
		holder = python_word(s->memory, python_gil_holder(s->memory, wait.lock) +
							layout->thread.pthread);
	else
		holder = python_rlock_owner(layout, s->memory, wait.lock);
	wait.holder = (pid_t)value_of(&s->tid_by_pthread, holder);
	VEC_PUSH(&s->waits->list, wait);
	*map_slot(&s->wait_by_tid, thread->tid) = s->waits->list.len;
}

/* It has no timeout, and has not run since before its stack and any holder were read. */
static bool waits_for_good(const struct search *s, const struct python_wait *wait)
{
	const struct observed_thread *thread = waiter_of(s, wait);
	struct run_watch watch;

	if (wait->is_gil || futex_call_of(thread->syscall.args).has_timeout)
		return false;
	if (!s->process->live)
		return true;

	bool is_unmoved = run_watch_start(&watch, s->process->live->tasks_fd, thread->tid) == 0 &&
			  thread->progress && watch.progress == thread->progress;

	run_watch_stop(&watch);
	return is_unmoved;
}

static bool is_in_deadlock(const struct search *s, const struct python_wait *first)
{
	const struct python_wait *wait = next_in_chain(s, first);

	for (size_t steps = 0; wait && wait != first && steps < s->wait_by_tid.len; steps++)
		wait = next_in_chain(s, wait);
	if (!wait || wait != first)
		return false;
	do {
		if (!wait || !waits_for_good(s, wait))
			return false;
		wait = next_in_chain(s, wait);
	} while (wait != first);
	return true;
}

void python_waits_find(struct python_waits *waits, const struct observed_process *process,
		       const struct python_interpreter *python, struct python_memory *memory)
{
	struct search s = {
		.waits = waits, .process = process, .python = python, .memory = memory
	};
	size_t first = waits->list.len;

	for (size_t i = 0; i < waits->parties.len; i++) {
		const struct python_party *party = &waits->parties.items[i];

		*map_slot(&s.party_by_tid, party->tid) = i + 1;
		*map_slot(&s.tid_by_pthread, party->thread.pthread) = party->tid;
	}
	for (size_t i = 0; i < process->threads.len; i++)
		add_wait_of(&s, i);
	/*
	 * A holder that was seen waiting for the same lock got it after its stack was read. So did
	 * a holder of the GIL that was seen waiting for an RLock, which takes no GIL.
	 */
	for (size_t i = first; i < waits->list.len; i++) {
		struct python_wait *wait = &waits->list.items[i];
		uint64_t next_plus_one = value_of(&s.wait_by_tid, wait->holder);

		if (next_plus_one &&
		    (waits->list.items[next_plus_one - 1].lock == wait->lock || wait->is_gil))
			wait->holder = 0;
	}
	for (size_t i = first; i < waits->list.len; i++)
		waits->list.items[i].is_deadlocked = is_in_deadlock(&s, &waits->list.items[i]);
	VEC_PUSH(&waits->looked_at, process->pid);
	map_deinit(&s.party_by_tid);
	map_deinit(&s.tid_by_pthread);
	map_deinit(&s.wait_by_tid);
}

static void emit_one(const struct fact_sink *to, const struct python_wait *found,
		     const struct observed_thread *thread)
{
	struct blocker holder = { .party = { .pid = found->pid, .tid = found->holder } };
	struct wait wait = {
		.waiter = { .pid = found->pid, .tid = thread->tid },
		.kind = profile_add_text(to->profile,
					 found->is_gil ? WAIT_KIND_GIL : WAIT_KIND_RLOCK),
		.address = found->lock,
		/* A thread that waits for the GIL wakes every few milliseconds. */
		.waited_ns = found->is_gil ? 0 : thread->sample.asleep_ns,
		.flags = found->is_deadlocked ? WAIT_DEADLOCKED : 0,
		.blockers = &holder,
		.blocker_count = found->holder != 0,
	};

	if (found->is_gil)
		holder.phrase = profile_add_text(to->profile, "holds the GIL");
	if (!found->holder)
		wait.why_unknown = profile_add_text(
			to->profile,
			"it is changing hands, or its holder is no thread that was read");
	emit_wait(to, &wait, &thread->sample);
}

static void emit_process(const struct python_waits *waits, const struct observed_process *process,
			 const struct fact_sink *to)
{
	VEC_FOR_EACH (wait, &waits->list)
		if (wait->pid == process->pid && wait->waiter < process->threads.len)
			emit_one(to, wait, &process->threads.items[wait->waiter]);
	if (process->is_bystander)
		return;
	emit_coverage(to, &(struct coverage){
				  .pid = process->pid,
				  .subject = profile_add_text(to->profile, "the GIL and RLocks") });
	emit_coverage(
		to, &(struct coverage){
			    .pid = process->pid,
			    .subject = profile_add_text(to->profile,
							"Python's plain Locks and asyncio's tasks"),
			    .why_not = profile_add_text(to->profile, "they record no holder") });
}

void python_waits_emit(struct python_waits *waits, const struct inspection *inspection,
		       struct sink *sink)
{
	VEC_FOR_EACH (pid, &waits->looked_at)
		VEC_FOR_EACH (process, &inspection->processes)
			if ((*process)->pid == *pid)
				emit_process(
					waits, *process,
					&(struct fact_sink){ .profile = (*process)->space->profile,
							     .sink = sink,
							     .time_ns = inspection->time_ns });
	waits->list.len = waits->looked_at.len = 0;
}
