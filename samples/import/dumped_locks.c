#include "samples/import/dumped_locks.h"

#define MAX_DUMPED_LOCKS 131072
#define MAX_CYCLE_LEN 64

void dumped_locks_deinit(struct dumped_locks *locks)
{
	VEC_FREE(&locks->waits);
	map_deinit(&locks->holder_by_lock);
	*locks = (struct dumped_locks){ 0 };
}

void dumped_locks_deny_hold(struct dumped_locks *locks, int32_t tid, uint64_t lock)
{
	locks->saw_any = true;
	locks->unheld_tid = tid;
	locks->unheld_lock = lock;
}

void dumped_locks_add_wait(struct dumped_locks *locks, const struct dumped_wait *wait)
{
	dumped_locks_deny_hold(locks, wait->tid, wait->lock);
	if (wait->tid && locks->waits.len < MAX_DUMPED_LOCKS)
		VEC_PUSH(&locks->waits, *wait);
}

void dumped_locks_add_hold(struct dumped_locks *locks, int32_t tid, uint64_t lock)
{
	locks->saw_any = true;
	if ((tid != locks->unheld_tid || lock != locks->unheld_lock) &&
	    locks->holder_by_lock.len < MAX_DUMPED_LOCKS)
		*map_slot(&locks->holder_by_lock, lock) = tid;
}

static int32_t holder_of(const struct dumped_locks *locks, uint64_t lock)
{
	const uint64_t *tid = map_find(&locks->holder_by_lock, lock);

	return tid ? (int32_t)*tid : 0;
}

static bool is_deadlocked(const struct map *monitor_holder_by_waiter, int32_t tid)
{
	const uint64_t *holder = map_find(monitor_holder_by_waiter, tid);

	for (int steps = 0; holder && (int32_t)*holder != tid && steps < MAX_CYCLE_LEN; steps++)
		holder = map_find(monitor_holder_by_waiter, *holder);
	return holder && (int32_t)*holder == tid;
}

void dumped_locks_emit(struct dumped_locks *locks, struct reader *r)
{
	CLEANUP(map_deinit) struct map monitor_holder_by_waiter = { 0 };
	struct profile *p = r->import->profile;
	struct fact_sink to = { .profile = p, .sink = r->import->sink };

	if (!locks->saw_any)
		return;
	reader_flush(r, 0);
	VEC_FOR_EACH (wait, &locks->waits)
		if (wait->is_monitor)
			*map_slot(&monitor_holder_by_waiter, wait->tid) =
				holder_of(locks, wait->lock);
	VEC_FOR_EACH (found, &locks->waits) {
		struct blocker holder = { .party.tid = holder_of(locks, found->lock) };
		struct wait wait = {
			.waiter.tid = found->tid,
			.kind = profile_add_text(p, found->is_monitor ? "monitor" : "lock"),
			.object = found->type,
			.address = found->lock,
			.flags = is_deadlocked(&monitor_holder_by_waiter, found->tid)
					 ? WAIT_DEADLOCKED
					 : 0,
			.blockers = &holder,
			.blocker_count = holder.party.tid != 0,
			.why_unknown = profile_add_text(
				p, holder.party.tid ? "" : "the dump names no owner"),
		};

		/* A thread that is parked on something without an owner mostly waits for work. */
		if (found->is_monitor || holder.party.tid)
			emit_wait(&to, &wait, NULL);
	}
	emit_coverage(&to, &(struct coverage){ .subject = profile_add_text(
						       p, "the locks that the dump lists") });
	dumped_locks_deinit(locks);
}
