#include "capture/database/postgresql/lock_table.h"

#include "base/map.h"

#define MAX_WAIT_LOCK_OFFSET 192
#define MAX_QUEUED_BLOCKERS 8
#define MAX_BLOCKERS_IN_ALL (1 << 20)
#define MAX_PREPARED_PROCS 65536

struct list_node {
	uint64_t previous, next;
};

/* How LOCK and PROCLOCK begin. A PROCLOCK is what one process holds of one lock. */
struct lock_head {
	struct lock_tag tag;
	uint32_t granted_modes, wanted_modes;
	struct list_node shares, waiters;
};

struct lock_share {
	uint64_t lock, proc, leader_proc;
	uint32_t held_modes, released_modes;
	struct list_node link;
};

#define BIT(mode) (1U << (mode))
#define FROM(mode) (BIT(LOCK_MODE_COUNT) - BIT(mode))

/* The manual's table of conflicting lock modes. */
static const struct {
	const char *name;
	uint32_t conflicts;
} modes[LOCK_MODE_COUNT] = {
	[1] = { "access share", FROM(8) },
	[2] = { "row share", FROM(7) },
	[3] = { "row exclusive", FROM(5) },
	[4] = { "share update exclusive", FROM(4) },
	[5] = { "share", BIT(3) | BIT(4) | FROM(6) },
	[6] = { "share row exclusive", FROM(3) },
	[7] = { "exclusive", FROM(2) },
	[8] = { "access exclusive", FROM(1) },
};

const char *lock_mode_name(uint8_t mode)
{
	return modes[mode].name;
}

void lock_waits_deinit(struct lock_waits *waits)
{
	VEC_FREE(&waits->waits);
	VEC_FREE(&waits->blockers);
}

/* The lock, the share and the mode are neighbours, and the share points back at both. */
static bool read_wait_at(const struct cluster *cluster, const struct backend *backend,
			 size_t offset, struct lock_wait *wait)
{
	uint64_t lock = backend_field(cluster, backend, offset, 8);
	uint64_t share_addr = backend_field(cluster, backend, offset + 8, 8);
	uint64_t mode = backend_field(cluster, backend, offset + 16, 4);
	int64_t since = (int64_t)backend_field(cluster, backend, offset + 24, 8);
	struct lock_share share;

	if (!lock || !share_addr || !mode || mode >= LOCK_MODE_COUNT)
		return false;
	remote_read(&cluster->memory, share_addr, &share, sizeof(share));
	if (share.lock != lock || share.proc != backend->addr)
		return false;
	*wait = (struct lock_wait){
		.waiter = backend,
		.pid = backend->pid,
		.lock = lock,
		.leader_proc = share.leader_proc,
		.mode = mode,
		.statement_start = backend->status.statement_start,
		/* Where that time is not kept, this word holds flags. */
		.wait_start =
			since > UINT32_MAX && since >= backend->status.process_start ? since : 0,
	};
	return true;
}

static void find_waiters(const struct cluster *cluster, struct lock_waits *out)
{
	size_t first = (cluster->pid_offset + 8) & ~(size_t)7, last = MAX_WAIT_LOCK_OFFSET;

	VEC_FOR_EACH (backend, &cluster->backends) {
		struct lock_wait wait;

		/* A process is linked into a queue only while it waits. */
		if (!backend->pid || !backend_field(cluster, backend, 8, 8))
			continue;
		for (size_t offset = first; offset <= last; offset += 8)
			if (read_wait_at(cluster, backend, offset, &wait)) {
				first = last = offset;
				VEC_PUSH(&out->waits, wait);
			}
	}
}

struct claim {
	uint64_t leader_proc;
	uint32_t modes;
};

struct claims {
	VEC(struct claim) list;
};

static void claims_deinit(struct claims *claims)
{
	VEC_FREE(&claims->list);
}

/* A list that changes during the walk ends it early. */
static void read_holders(const struct cluster *cluster, uint64_t lock, const struct lock_head *head,
			 struct claims *holders)
{
	uint64_t end = lock + offsetof(struct lock_head, shares), previous = end;
	size_t steps_left = cluster->backends.len + MAX_PREPARED_PROCS;
	struct lock_share share;

	for (uint64_t node = head->shares.next; node != end && steps_left--;
	     node = share.link.next) {
		remote_read(&cluster->memory, node - offsetof(struct lock_share, link), &share,
			    sizeof(share));
		if (share.lock != lock || share.link.previous != previous)
			return;
		if (share.held_modes)
			VEC_PUSH(&holders->list,
				 { .leader_proc = share.leader_proc, .modes = share.held_modes });
		previous = node;
	}
}

static bool is_prepared_transaction(const struct cluster *cluster, uint64_t proc)
{
	uint64_t offset = proc - cluster->procs_addr, index = offset / cluster->proc_size;

	return offset % cluster->proc_size == 0 && index >= cluster->backends.len &&
	       index < cluster->backends.len + MAX_PREPARED_PROCS;
}

static void add_blockers(const struct cluster *cluster, const struct claims *claims,
			 bool are_queued, struct lock_wait *wait, struct lock_waits *out)
{
	size_t room = are_queued ? MAX_QUEUED_BLOCKERS : SIZE_MAX;

	VEC_FOR_EACH (claim, &claims->list) {
		uint32_t conflicts = claim->modes & modes[wait->mode].conflicts;
		const struct backend *backend = cluster_backend_at(cluster, claim->leader_proc);

		if (!room || out->blockers.len >= MAX_BLOCKERS_IN_ALL)
			return;
		if (!conflicts || claim->leader_proc == wait->leader_proc ||
		    !(backend ? backend->pid
			      : is_prepared_transaction(cluster, claim->leader_proc)))
			continue;
		VEC_PUSH(&out->blockers, { .proc = claim->leader_proc,
					   .pid = backend ? backend->pid : 0,
					   .mode = 31 - __builtin_clz(conflicts),
					   .is_queued = are_queued });
		wait->blocker_count++;
		room--;
	}
}

/* Gives blockers to each waiter in the lock's queue, and forgets that it was to be done. */
static void read_lock(const struct cluster *cluster, uint64_t lock, struct map *unread_by_proc,
		      struct lock_waits *out)
{
	CLEANUP(claims_deinit) struct claims holders = { 0 };
	CLEANUP(claims_deinit) struct claims ahead = { 0 };
	struct lock_head head;
	const uint64_t *index;

	remote_read(&cluster->memory, lock, &head, sizeof(head));
	read_holders(cluster, lock, &head, &holders);
	for (uint64_t proc = head.waiters.next; (index = map_find(unread_by_proc, proc));) {
		struct lock_wait *wait = &out->waits.items[*index];

		if (wait->lock != lock)
			return;
		map_remove(unread_by_proc, proc);
		wait->tag = head.tag;
		wait->first_blocker = out->blockers.len;
		add_blockers(cluster, &holders, false, wait, out);
		add_blockers(cluster, &ahead, true, wait, out);
		VEC_PUSH(&ahead.list,
			 { .leader_proc = wait->leader_proc, .modes = BIT(wait->mode) });
		proc = backend_field(cluster, wait->waiter, offsetof(struct list_node, next), 8);
	}
}

static void read_once(const struct cluster *cluster, struct lock_waits *out)
{
	CLEANUP(map_deinit) struct map unread_by_proc = { 0 };
	CLEANUP(map_deinit) struct map is_lock_read = { 0 };

	find_waiters(cluster, out);
	VEC_FOR_EACH (wait, &out->waits)
		*map_slot(&unread_by_proc, wait->waiter->addr) = wait - out->waits.items;
	VEC_FOR_EACH (wait, &out->waits)
		if (!(*map_slot(&is_lock_read, wait->lock))++)
			read_lock(cluster, wait->lock, &unread_by_proc, out);
}

/* A wait that was not found in its lock's queue has no tag, and so no method. */
static bool is_same_wait(const struct lock_wait *a, const struct lock_wait *b)
{
	return a->waiter == b->waiter && a->pid == b->pid && a->lock == b->lock &&
	       a->mode == b->mode && a->statement_start == b->statement_start && a->tag.method &&
	       memcmp(&a->tag, &b->tag, sizeof(a->tag)) == 0;
}

/* Lists keep their order, so the search goes on from the last match. */
static void keep_common_blockers(const struct lock_blocker *earlier, size_t earlier_count,
				 struct lock_blocker *blockers, size_t *count)
{
	size_t kept = 0, from = 0;

	for (size_t i = 0; i < *count; i++)
		for (size_t k = from; k < earlier_count; k++)
			if (earlier[k].proc == blockers[i].proc &&
			    earlier[k].pid == blockers[i].pid &&
			    earlier[k].is_queued == blockers[i].is_queued) {
				blockers[kept++] = blockers[i];
				from = k + 1;
				break;
			}
	*count = kept;
}

void lock_waits_read(struct cluster *cluster, struct lock_waits *out)
{
	CLEANUP(lock_waits_deinit) struct lock_waits first = { 0 };
	size_t kept = 0, next = 0;

	read_once(cluster, &first);
	cluster_reread(cluster);
	if (!first.waits.len)
		return;
	read_once(cluster, out);
	VEC_FOR_EACH (wait, &out->waits) {
		while (next + 1 < first.waits.len && first.waits.items[next].waiter < wait->waiter)
			next++;

		const struct lock_wait *earlier = &first.waits.items[next];

		if (!is_same_wait(earlier, wait))
			continue;
		if (!earlier->blocker_count)
			wait->blocker_count = 0;
		if (wait->blocker_count)
			keep_common_blockers(first.blockers.items + earlier->first_blocker,
					     earlier->blocker_count,
					     out->blockers.items + wait->first_blocker,
					     &wait->blocker_count);
		out->waits.items[kept++] = *wait;
	}
	out->waits.len = kept;
}
