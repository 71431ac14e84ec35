#include "capture/waits/waits.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "capture/waits/futex.h"
#include "capture/waits/lock_name.h"
#include "capture/waits/shared_lock.h"

#define MAX_OWNING_PROCESSES 32

struct wait {
	struct graph *graph; /* of its process */
	struct futex_call call;
	enum futex_caller caller;
	struct lock lock;
	struct wait *owner; /* the entry of the thread that owns the lock, in any process */
	size_t visit;	    /* of the search for cycles that first came here */
	bool is_deadlocked;
};

struct graph {
	const struct observed_process *process;
	int tasks_fd;		     /* negative for a core */
	struct wait *waits;	     /* by thread */
	struct map index_by_own_tid; /* filled when first needed */
	struct map caller_by_stack;  /* plus one */
	struct map first_by_futex;   /* the index of its first waiter, plus one */
};

static const struct observed_thread *thread_of(const struct wait *wait)
{
	return &wait->graph->process->threads.items[wait - wait->graph->waits];
}

static pid_t tid_of(const struct wait *wait)
{
	return thread_of(wait)->tid;
}

/* A lock holds the id that its owner has in its own pid namespace: the last one under NSpid. */
static pid_t own_tid(int tasks_fd, pid_t tid, bool *is_nested)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };
	uint64_t id = tid;
	size_t levels = 0;

	if (task_read_status(tasks_fd, tid, &status) < 0)
		return 0;
	for (struct slice ids = status_field(&status, "NSpid"), word;
	     (word = slice_take_word(&ids)).len; levels++)
		slice_take_decimal(&word, &id);
	*is_nested = levels > 1;
	return (pid_t)id;
}

static struct wait *find_owner(struct graph *g, pid_t owner)
{
	bool is_nested = g->tasks_fd >= 0;

	for (size_t i = g->index_by_own_tid.len ? SIZE_MAX : 0; i < g->process->threads.len; i++) {
		pid_t tid = tid_of(&g->waits[i]);

		*map_slot(&g->index_by_own_tid,
			  is_nested ? own_tid(g->tasks_fd, tid, &is_nested) : tid) = i;
	}

	const uint64_t *index = map_find(&g->index_by_own_tid, owner);

	return index ? &g->waits[*index] : NULL;
}

static bool is_kind(const struct wait *wait, const char *kind)
{
	return strcmp(wait->lock.kind, kind) == 0;
}

static bool is_true_join(const struct wait *wait)
{
	enum { LAST_JOIN_STATE = 3 };
	uint64_t sp = wait->owner ? thread_of(wait->owner)->syscall.sp : 0;
	const struct region *stack = space_region_at(wait->graph->process->space, sp);

	if (wait->caller == CALLER_JOIN && wait->lock.owner > LAST_JOIN_STATE)
		return true;
	return stack && sp < wait->lock.addr && wait->lock.addr < stack->end;
}

static enum futex_caller caller_of(struct graph *g, stack_id stack)
{
	uint64_t *caller_plus_one = map_slot(&g->caller_by_stack, stack);

	if (!*caller_plus_one)
		*caller_plus_one = futex_caller_of(g->process->space->profile, stack) + 1;
	return *caller_plus_one - 1;
}

/* A thousand threads that wait for one lock need it read once. Returns NULL for the first. */
static const struct wait *earlier_alike(struct graph *g, const struct wait *wait)
{
	uint64_t *index_plus_one = map_slot(&g->first_by_futex, wait->call.addr);

	if (!*index_plus_one) {
		*index_plus_one = wait - g->waits + 1;
		return NULL;
	}

	const struct wait *first = &g->waits[*index_plus_one - 1];

	return first->caller == wait->caller && first->call.op == wait->call.op &&
			       first->call.expected == wait->call.expected &&
			       first->call.has_timeout == wait->call.has_timeout
		       ? first
		       : NULL;
}

static void identify(struct graph *g, struct wait *wait)
{
	const struct observed_thread *thread = thread_of(wait);

	if (thread->syscall.number != SYS_futex && thread->syscall.number != SYS_restart_syscall)
		return;
	wait->call = futex_call_of(thread->syscall.args);
	wait->caller = caller_of(g, thread->sample.stack);
	/* After a stop, a timed futex, poll or sleep goes on under this number. */
	if (thread->syscall.number == SYS_restart_syscall && wait->caller == CALLER_UNKNOWN)
		return;

	const struct wait *alike = earlier_alike(g, wait);

	if (alike) {
		wait->lock = alike->lock;
		wait->owner = alike->owner;
		return;
	}
	wait->lock = futex_lock_of(g->process->space, &wait->call, wait->caller);
	if (!wait->lock.owner)
		return;
	wait->owner = find_owner(g, wait->lock.owner);
	if (is_kind(wait, LOCK_KIND_JOIN) && !is_true_join(wait)) {
		wait->lock = (struct lock){ wait->caller == CALLER_JOIN ? LOCK_KIND_JOIN
									: LOCK_KIND_FUTEX,
					    wait->lock.addr };
		wait->owner = NULL;
	}
}

static bool still_waits(const struct wait *wait)
{
	struct task_syscall now;

	if (task_read_syscall(wait->graph->tasks_fd, tid_of(wait), &now) < 0)
		return false;

	struct futex_call call = futex_call_of(now.args);

	return now.number == SYS_futex && now.sp == thread_of(wait)->syscall.sp &&
	       call.addr == wait->call.addr && call.op == wait->call.op && !call.has_timeout &&
	       futex_lock_of(wait->graph->process->space, &call, wait->caller).owner ==
		       wait->lock.owner;
}

/* The first reading took time, in which each lock may have changed hands. */
static bool cycle_stands_still(const struct wait *first, size_t len)
{
	AUTO_FREE struct run_watch *watches = must_alloc(len, sizeof(*watches));
	const struct wait *wait = first;
	bool stands = true;

	for (size_t i = 0; i < len; i++, wait = wait->owner)
		stands &= run_watch_start(&watches[i], wait->graph->tasks_fd, tid_of(wait)) == 0;
	for (size_t i = 0; i < len; i++, wait = wait->owner)
		stands = stands && still_waits(wait);
	for (size_t i = 0; i < len; i++) {
		stands = stands && run_watch_unmoved(&watches[i]);
		run_watch_stop(&watches[i]);
	}
	return stands;
}

static void judge_cycle(struct wait *first)
{
	struct wait *wait = first;
	size_t len = 0;

	do {
		if (wait->call.has_timeout)
			return;
		wait = wait->owner;
		len++;
	} while (wait != first);
	/* The kernel writes a PI mutex's next owner into it before that thread has woken. */
	if (len == 1 && is_kind(first, LOCK_KIND_PI_MUTEX))
		return;
	if (first->graph->tasks_fd >= 0 && !cycle_stands_still(first, len))
		return;
	for (; len--; wait = wait->owner)
		wait->is_deadlocked = true;
}

/* Each thread waits for one other at most, so every path ends or runs into one cycle. */
static void find_deadlocks(struct graph *g, size_t *searches)
{
	for (size_t i = 0; i < g->process->threads.len; i++) {
		struct wait *wait = &g->waits[i];
		size_t search = ++*searches;

		for (; wait && !wait->visit; wait = wait->owner)
			wait->visit = search;
		if (wait && wait->visit == search)
			judge_cycle(wait);
	}
}

/* An owner that was seen waiting for the same lock got it after its stack was read. */
static void drop_later_owner(struct wait *wait)
{
	const struct wait *owner = wait->owner;

	if (owner && owner->lock.addr == wait->lock.addr && !owner->is_deadlocked) {
		wait->owner = NULL;
		wait->lock.owner = 0;
	}
}

static struct event_place place_of(const struct wait *wait)
{
	const struct sample *sample = &thread_of(wait)->sample;

	return (struct event_place){ sample->time_ns, sample->thread, 0, sample->stack + 1 };
}

static void emit(const struct wait *wait, struct sink *sink)
{
	const struct observed_process *process = wait->graph->process;
	struct event event = {
		.kind = EVENT_LOCK_WAIT,
		.flags = EVENT_IN_SNAPSHOT | (wait->is_deadlocked ? EVENT_DEADLOCK : 0),
		.name = lock_name(process->unwinder, process->space, wait->lock.addr),
		.category = profile_add_text(process->space->profile, wait->lock.kind),
		.at = place_of(wait),
		.duration_ns = thread_of(wait)->sample.asleep_ns,
		.id = wait->lock.addr,
		.value = wait->owner ? 0 : wait->lock.owner,
	};

	if (wait->owner)
		event.peer = place_of(wait->owner);
	if (event.at.time_ns)
		event.at.time_ns -= event.duration_ns;
	sink_add_event(sink, &event);
}

static void graph_init(struct graph *g, const struct observed_process *process)
{
	*g = (struct graph){ .process = process,
			     .tasks_fd = process->live ? process->live->tasks_fd : -1,
			     .waits = must_alloc(process->threads.len, sizeof(*g->waits)) };
	for (size_t i = 0; i < process->threads.len; i++)
		g->waits[i].graph = g;
	for (size_t i = 0; i < process->threads.len; i++)
		identify(g, &g->waits[i]);
}

static void graph_deinit(struct graph *g)
{
	map_deinit(&g->index_by_own_tid);
	map_deinit(&g->caller_by_stack);
	map_deinit(&g->first_by_futex);
	free(g->waits);
}

static bool may_have_foreign_owner(const struct wait *wait)
{
	return wait->lock.owner && !wait->owner && !(wait->call.op & FUTEX_PRIVATE_FLAG) &&
	       wait->graph->process->live && !is_kind(wait, LOCK_KIND_JOIN);
}

/* An id alone may have gone to a stranger, so an owner must map the lock too. */
static void find_foreign_owner(struct wait *wait, struct graph *other)
{
	const struct observed_process *process = wait->graph->process;
	struct wait *owner = other == wait->graph ? NULL : find_owner(other, wait->lock.owner);

	if (owner && shares_lock(process, wait->lock.addr, other->process))
		wait->owner = owner;
}

static void link_processes(struct graph *graphs, size_t count)
{
	for (struct graph *g = graphs; g < graphs + count; g++)
		for (struct wait *wait = g->waits; wait < g->waits + g->process->threads.len;
		     wait++)
			for (size_t i = 0; i < count && may_have_foreign_owner(wait); i++)
				find_foreign_owner(wait, &graphs[i]);
}

struct waits_inspector {
	struct inspector inspector;
	enum wait_interest interest;
};

static void emit_waits(struct inspector *inspector, struct inspection *inspection,
		       struct sink *sink)
{
	const struct waits_inspector *self =
		CONTAINER_OF(inspector, struct waits_inspector, inspector);
	size_t count = inspection->processes.len, searches = 0;
	AUTO_FREE struct graph *graphs = must_alloc(count + 1, sizeof(*graphs));

	for (size_t i = 0; i < count; i++)
		graph_init(&graphs[i], inspection->processes.items[i]);
	link_processes(graphs, count);
	for (size_t i = 0; i < count; i++)
		find_deadlocks(&graphs[i], &searches);
	for (struct graph *g = graphs; g < graphs + count; g++)
		for (size_t i = 0; i < g->process->threads.len; i++)
			drop_later_owner(&g->waits[i]);
	for (struct graph *g = graphs; g < graphs + count; g++)
		for (size_t i = 0; i < g->process->threads.len; i++)
			if (g->waits[i].lock.kind &&
			    (self->interest == WAITS_ALL || g->waits[i].is_deadlocked))
				emit(&g->waits[i], sink);
	for (size_t i = 0; i < count; i++)
		graph_deinit(&graphs[i]);
}

static bool waits_on_shared_futex(const struct observed_process *process)
{
	VEC_FOR_EACH (thread, &process->threads)
		if (thread->syscall.number == SYS_futex &&
		    !(futex_call_of(thread->syscall.args).op & FUTEX_PRIVATE_FLAG))
			return true;
	return false;
}

/* Reads the processes that own shared locks too. They join the list, so chains are followed. */
static void add_owning_processes(struct inspector *inspector, struct inspection *inspection)
{
	CLEANUP(map_deinit) struct map asked = { 0 };

	for (size_t at = 0; at < inspection->processes.len; at++) {
		const struct observed_process *process = inspection->processes.items[at];
		struct graph g;

		if (!process->live || !waits_on_shared_futex(process))
			continue;
		graph_init(&g, process);
		for (struct wait *wait = g.waits; wait < g.waits + process->threads.len; wait++) {
			if (!may_have_foreign_owner(wait) || asked.len == MAX_OWNING_PROCESSES ||
			    (*map_slot(&asked, wait->lock.owner))++)
				continue;

			pid_t pid =
				process_sharing_lock(process, wait->lock.addr, wait->lock.owner);

			if (pid)
				inspection_process(inspection, pid);
		}
		graph_deinit(&g);
	}
}

static void destroy(struct inspector *inspector)
{
	free(CONTAINER_OF(inspector, struct waits_inspector, inspector));
}

struct inspector *waits_inspector_create(enum wait_interest interest)
{
	struct waits_inspector *self = must_alloc(1, sizeof(*self));

	self->inspector = (struct inspector){ .emit = emit_waits, .destroy = destroy };
	if (interest == WAITS_ALL)
		self->inspector.complete = add_owning_processes;
	self->interest = interest;
	return &self->inspector;
}
