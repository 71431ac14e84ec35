#include "capture/database/postgresql/private_waits.h"

#define MAX_HELD_LWLOCKS 200
#define LWLOCK_SHARED 1
#define MAX_LINK_DISTANCE 64 /* from a PGPROC's pid */
#define MAX_BLOCKS 65536
#define MAX_USES 16
#define MAX_CONFLICTS 1024

struct held_lwlock {
	uint64_t lock;
	uint32_t mode;
};

struct lwlock {
	uint16_t tranche;
	uint32_t state;
	uint32_t first_waiter, last_waiter; /* numbers of PGPROCs */
};

void private_blocks_deinit(struct private_blocks *blocks)
{
	VEC_FREE(&blocks->list);
}

static void add_block(struct private_blocks *out, struct private_block block)
{
	block.waiter_pid = block.waiter->pid;
	block.blocker_pid = block.blocker->pid;
	if (block.waiter != block.blocker && out->list.len < MAX_BLOCKS)
		VEC_PUSH(&out->list, block);
}

/* Whether the links at that offset lead, forward and back, from the first waiter to the last. */
static bool is_link_offset(const struct cluster *cluster, const struct lwlock *lock, size_t offset)
{
	size_t count = cluster->backends.len, previous = count;

	for (size_t at = lock->first_waiter; at < count;) {
		const struct backend *waiter = &cluster->backends.items[at];
		size_t next = backend_field(cluster, waiter, offset, 4);

		if (MIN(backend_field(cluster, waiter, offset + 4, 4), count) != previous)
			return false;
		if (at == lock->last_waiter)
			return next >= count;
		previous = at;
		at = next;
	}
	return false;
}

static void add_waiters(const struct cluster *cluster, const struct backend *holder,
			const struct held_lwlock *held, struct private_blocks *out)
{
	size_t offset = cluster->pid_offset, end = offset + MAX_LINK_DISTANCE;
	struct lwlock lock;

	if (remote_read(&cluster->memory, held->lock, &lock, sizeof(lock)) < sizeof(lock))
		return;
	while (offset < end && !is_link_offset(cluster, &lock, offset))
		offset += 4;
	for (size_t at = lock.first_waiter; offset < end && at < cluster->backends.len;) {
		const struct backend *waiter = &cluster->backends.items[at];

		if (waiter->wait_event == ((uint32_t)WAIT_CLASS_LWLOCK << 24 | lock.tranche))
			add_block(out, (struct private_block){
					       .waiter = waiter,
					       .blocker = holder,
					       .lock = held->lock,
					       .is_held_shared = held->mode == LWLOCK_SHARED,
					       .is_wanted_shared =
						       backend_field(cluster, waiter, offset - 1,
								     1) == LWLOCK_SHARED,
				       });
		at = backend_field(cluster, waiter, offset, 4);
	}
}

bool find_lwlock_holders(const struct cluster *cluster, struct private_blocks *out)
{
	uint64_t bias = cluster->program->bias;
	struct variable_use uses[MAX_USES];
	bool is_any_awaited = false;

	/* That function uses two variables: the length of the list, and the list. */
	if (variables_used_by(cluster->program, "LWLockHeldByMe", uses, MAX_USES) != 2 ||
	    uses[0].size != 4 || uses[1].size)
		return false;
	VEC_FOR_EACH (backend, &cluster->backends)
		is_any_awaited |= WAIT_EVENT_CLASS(backend->wait_event) == WAIT_CLASS_LWLOCK;
	VEC_FOR_EACH (backend, &cluster->backends) {
		struct held_lwlock held[MAX_HELD_LWLOCKS];

		if (!is_any_awaited || !backend->host_pid)
			continue;

		size_t count = remote_number(&backend->memory, bias + uses[0].elf_addr, 4);

		count = MIN(count, MAX_HELD_LWLOCKS);
		remote_read(&backend->memory, bias + uses[1].elf_addr, held, count * sizeof(*held));
		for (size_t i = 0; i < count; i++)
			add_waiters(cluster, backend, &held[i], out);
	}
	return true;
}

struct virtual_xid {
	int32_t backend;
	uint32_t local_xid;
};

/*
 * Its first part is the backend's place in the table of sessions. Servers that export MyBackendId
 * count that from 1, and keep the second part right before the pid.
 */
static struct virtual_xid virtual_xid_of(const struct cluster *cluster,
					 const struct backend *backend, bool has_backend_ids)
{
	size_t offset = has_backend_ids ? cluster->pid_offset - 4 : cluster->pid_offset + 12;

	return (struct virtual_xid){ .backend = (int32_t)backend->status_index + has_backend_ids,
				     .local_xid = backend_field(cluster, backend, offset, 4) };
}

/* The function that lists the conflicts keeps its result in the first variable that it uses. */
void find_recovery_conflicts(const struct cluster *cluster, const struct backend *startup,
			     struct private_blocks *out)
{
	bool has_backend_ids = program_exports(cluster->program, "MyBackendId");
	struct virtual_xid conflicts[MAX_CONFLICTS];
	struct variable_use list;

	if (!startup->host_pid ||
	    !variables_used_by(cluster->program, "GetConflictingVirtualXIDs", &list, 1) ||
	    list.size != 8)
		return;
	remote_read(&startup->memory,
		    remote_number(&startup->memory, cluster->program->bias + list.elf_addr, 8),
		    conflicts, sizeof(conflicts));
	VEC_FOR_EACH (backend, &cluster->backends) {
		struct virtual_xid own = virtual_xid_of(cluster, backend, has_backend_ids);

		for (size_t i = 0;
		     backend->has_status && i < MAX_CONFLICTS && conflicts[i].local_xid; i++)
			if (conflicts[i].backend == own.backend &&
			    conflicts[i].local_xid == own.local_xid)
				add_block(out, (struct private_block){ .waiter = startup,
								       .blocker = backend });
	}
}

static int compare_blocks(const void *left, const void *right)
{
	const struct private_block *a = left, *b = right;

	if (a->waiter_pid != b->waiter_pid)
		return COMPARE(a->waiter_pid, b->waiter_pid);
	return a->lock != b->lock ? COMPARE(a->lock, b->lock)
				  : COMPARE(a->blocker_pid, b->blocker_pid);
}

void keep_lasting_blocks(struct private_blocks *blocks, struct private_blocks *earlier)
{
	size_t kept = 0;

	VEC_SORT(&blocks->list, compare_blocks);
	VEC_SORT(&earlier->list, compare_blocks);
	VEC_FOR_EACH (block, &blocks->list)
		if (earlier->list.len && bsearch(block, earlier->list.items, earlier->list.len,
						 sizeof(*block), compare_blocks))
			blocks->list.items[kept++] = *block;
	blocks->list.len = kept;
}
