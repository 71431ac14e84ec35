/* `locks --watch`: from the records of futex_waits.bpf.c to events. */
#include "base/embed.h"
#include "capture/bpf/locks/apportion.h"
#include "capture/bpf/locks/timing_method.h"
#include "capture/process/live.h"
#include "capture/waits/futex.h"
#include "capture/waits/waits.h"
#include "samples/lock_watch.h"

EMBED_FILE(waits_image, BPF_OBJECTS "/futex_waits.bpf.o")

/* Where glibc keeps a condition variable's pair of futexes: up to 2.40, and since. */
static const uint64_t condition_offsets[] = { 40, 32 };

struct taken_wait {
	struct wait_record record;
	raw_stack_id stack;
	struct event_place release; /* its stack is still a raw one */
};

struct wait_timer {
	struct lock_timer timer;
	struct map last_stack_by_waker;
	struct map release_by_waiter; /* indexes, plus one */
	VEC(struct event_place) releases;
	VEC(struct taken_wait) taken;
	struct map caller_by_stack;	 /* plus one */
	struct map apportioner_by_futex; /* indexes, plus one */
	VEC(struct apportioner) apportioners;
	struct inspector *inspectors;
	struct live *last_snapshot;
	struct sink open_waits;
};

static struct wait_timer *wait_timer_of(struct lock_timer *t)
{
	return CONTAINER_OF(t, struct wait_timer, timer);
}

static int attach(struct lock_timer *t, const struct pids *pids, struct error *err)
{
	static const char *const programs[] = { "forget_thread", "leave_futex", "wake_thread",
						"enter_futex" };
	const uint8_t yes = true;
	int rc = t->options->follows_children
			 ? bpf_loader_attach(&t->bpf, "follow_child", NULL, err)
			 : 0;

	VEC_FOR_EACH (pid, &pids->list) {
		struct program *program = user_stacks_program(&t->stacks, *pid);

		if (rc == 0 && program->refresh_result < 0 && pids->list.len == 1)
			rc = program_refresh(program, err);
		if (rc == 0 &&
		    bpf_map_update_elem(map_fd(t->bpf, "targets"), &program->pid, &yes, 0) < 0)
			rc = bpf_loader_explain(errno, "watch so many processes", err);
	}
	for (size_t i = 0; rc == 0 && i < ARRAY_LEN(programs); i++)
		rc = bpf_loader_attach(&t->bpf, programs[i], NULL, err);
	return rc;
}

static struct event_place *release_for(struct wait_timer *w, pid_t waiter_tid)
{
	uint64_t *index_plus_one = map_slot(&w->release_by_waiter, waiter_tid);

	if (!*index_plus_one)
		*index_plus_one = w->releases.len + 1;
	return VEC_SLOT(&w->releases, *index_plus_one - 1);
}

static void take_release(struct wait_timer *w, struct slice bytes)
{
	const struct release_record *record = (const void *)bytes.ptr;
	const struct lock_thread *waker = &record->head.thread;
	uint64_t *stack_plus_one = map_slot(&w->last_stack_by_waker, waker->tid);
	raw_stack_id stack;

	if (user_stacks_walk(&w->timer.stacks, waker->pid, stack_after(bytes, record), &stack))
		*stack_plus_one = stack + 1;
	*release_for(w, record->waiter_tid) =
		(struct event_place){ .time_ns = record->time_ns,
				      .thread = lock_timer_thread(&w->timer, waker),
				      .stack_plus_one = *stack_plus_one };
}

static void take_record(struct lock_timer *t, struct slice bytes)
{
	struct wait_timer *w = wait_timer_of(t);
	const struct wait_record *record = (const void *)bytes.ptr;

	if (record->head.type != RECORD_WAIT) {
		take_release(w, bytes);
		return;
	}

	struct taken_wait wait = { .record = *record };

	if (record->was_released)
		wait.release = *release_for(w, record->head.thread.tid);
	if (user_stacks_walk(&t->stacks, record->head.thread.pid, stack_after(bytes, record),
			     &wait.stack))
		VEC_PUSH(&w->taken, wait);
}

static void name_lock(struct wait_timer *w, pid_t pid, const char *kind, struct event *wait)
{
	struct lock_timer *t = &w->timer;

	wait->category = profile_add_text(t->profile, kind);
	if (strcmp(kind, LOCK_KIND_CONDITION) == 0) {
		wait->id &= ~UINT64_C(7);
		for (size_t i = 0; i < ARRAY_LEN(condition_offsets); i++) {
			uint64_t start = wait->id - condition_offsets[i];
			string_id name = lock_timer_name(t, pid, start);

			if (name && !strstr(profile_text(t->profile, name), "+0x")) {
				wait->id = start;
				break;
			}
		}
	}
	wait->name = lock_timer_name(t, pid, wait->id);
}

static void identify_lock(struct wait_timer *w, const struct wait_record *record,
			  struct event *wait)
{
	struct lock_timer *t = &w->timer;
	pid_t pid = record->head.thread.pid;
	uint64_t *caller_plus_one = map_slot(&w->caller_by_stack, wait->at.stack_plus_one);

	if (!*caller_plus_one)
		*caller_plus_one = futex_caller_of(t->profile, wait->at.stack_plus_one - 1) + 1;

	enum futex_caller caller = *caller_plus_one - 1;
	struct futex_call call = { .addr = record->addr,
				   .op = record->op,
				   .expected = record->expected };
	struct lock lock =
		futex_lock_of(&user_stacks_program(&t->stacks, pid)->sampled, &call, caller);

	/* Nothing can confirm a join any more. */
	if (!lock.kind || (strcmp(lock.kind, LOCK_KIND_JOIN) == 0 && caller != CALLER_JOIN))
		lock = (struct lock){ .kind = LOCK_KIND_FUTEX, .addr = record->addr };
	wait->id = lock.addr;
	name_lock(w, pid, lock.kind, wait);
}

static struct apportioner *apportioner_of(struct wait_timer *w, pid_t pid, uint64_t addr)
{
	uint64_t *index_plus_one = map_slot(&w->apportioner_by_futex, key_of_lock(pid, addr));

	if (!*index_plus_one)
		*index_plus_one = w->apportioners.len + 1;
	return VEC_SLOT(&w->apportioners, *index_plus_one - 1);
}

static void send_wait(struct wait_timer *w, const struct taken_wait *taken)
{
	struct lock_timer *t = &w->timer;
	const struct wait_record *record = &taken->record;
	struct event wait = {
		.kind = EVENT_LOCK_WAIT,
		.flags = (record->began_earlier ? EVENT_OPEN_START : 0) |
			 (record->end_ns == t->control->end_ns ? EVENT_OPEN_END : 0),
		.at = { .time_ns = record->start_ns,
			.thread = lock_timer_thread(t, &record->head.thread),
			.stack_plus_one = unwinder_named_stack(t->unwinder, taken->stack) + 1 },
		.peer = taken->release,
		.duration_ns = record->end_ns - record->start_ns,
	};

	if (wait.peer.stack_plus_one)
		wait.peer.stack_plus_one =
			unwinder_named_stack(t->unwinder, wait.peer.stack_plus_one - 1) + 1;
	identify_lock(w, record, &wait);
	if (record->is_too_fast)
		wait.at.stack_plus_one = 0;
	apportioner_add_sample(
		apportioner_of(w, record->head.thread.pid, record->addr),
		&(struct sampled_wait){ .event = wait, .unsampled_ns = record->unsampled_ns });
	t->stats.single_count++;
	lock_timer_send(t, wait);
}

static void send_records(struct lock_timer *t)
{
	struct wait_timer *w = wait_timer_of(t);
	__typeof__(w->taken) batch = w->taken;

	w->taken = (__typeof__(batch)){ 0 };
	VEC_FOR_EACH (taken, &batch)
		send_wait(w, taken);
	VEC_FREE(&batch);
}

/* Of a sample at the same futex, it can take the lock's kind and name, but no more. */
static void send_without_stacks(struct wait_timer *w, pid_t pid, uint64_t addr, struct event wait)
{
	const uint64_t *index_plus_one = map_find(&w->apportioner_by_futex, key_of_lock(pid, addr));

	wait.kind = EVENT_LOCK_WAIT;
	wait.id = addr;
	if (index_plus_one) {
		const struct event *sample =
			&w->apportioners.items[*index_plus_one - 1].samples.items[0].event;

		wait.id = sample->id;
		wait.name = sample->name;
		wait.category = sample->category;
	} else {
		name_lock(w, pid, addr ? LOCK_KIND_FUTEX : LOCK_KIND_OTHERS, &wait);
	}
	lock_timer_send(&w->timer, wait);
}

static void send_totals(struct lock_timer *t, const struct totals_entry *sums, size_t count)
{
	struct wait_timer *w = wait_timer_of(t);
	const struct totals_key *key = &sums[0].key;
	struct apportioner *apportioner =
		map_find(&w->apportioner_by_futex, key_of_lock(key->pid, key->lock))
			? apportioner_of(w, key->pid, key->lock)
			: NULL;
	int64_t total_ns = 0;

	for (size_t i = 0; i < count; i++)
		total_ns += sums[i].key.is_too_fast ? 0 : sums[i].totals.total_ns;
	if (apportioner)
		apportioner_begin(apportioner, total_ns);
	for (size_t i = 0; i < count; i++) {
		struct event sum = lock_timer_summed_event(t, &sums[i].totals), part;

		if (!apportioner || sums[i].key.is_too_fast)
			send_without_stacks(w, key->pid, key->lock, sum);
		else
			while (apportioner_take(apportioner, &sum, &part))
				lock_timer_send(t, part);
	}
}

/* A wait that goes on has left no record, so a snapshot gives its stack, and the lock's owner. */
static void snapshot_waiters(struct lock_timer *t)
{
	struct wait_timer *w = wait_timer_of(t);
	const struct live_options options = { .threads = { .stop_policy = STOP_NEVER,
							   .thread_details = true },
					      .inspectors = waits_inspector_create(WAITS_ALL) };
	int targets_fd = map_fd(t->bpf, "targets");
	struct pids pids = { 0 };
	struct error ignored;
	pid_t pid;

	FOR_EACH_KEY (targets_fd, pid)
		VEC_PUSH(&pids.list, pid);
	w->inspectors = options.inspectors;
	w->last_snapshot = live_create(t->profile, t->unwinder, &options);
	live_capture(w->last_snapshot, &pids, &ignored);
	VEC_FREE(&pids.list);
}

static void ignore_sample(struct sink *sink, const struct sample *sample)
{
}

static void send_seen_wait(struct sink *sink, const struct event *seen)
{
	struct wait_timer *w = CONTAINER_OF(sink, struct wait_timer, open_waits);
	struct lock_timer *t = &w->timer;
	const struct thread *thread = profile_thread(t->profile, seen->at.thread);
	int threads_fd = map_fd(t->bpf, "threads");
	struct futex_state state;
	struct event wait = *seen;

	if (bpf_map_lookup_elem(threads_fd, &thread->tid, &state) < 0)
		state = (struct futex_state){ .wait_addr = seen->id,
					      .start_ns = t->start_ns,
					      .began_earlier = true };
	if (!state.wait_addr)
		return;
	bpf_map_delete_elem(threads_fd, &thread->tid);
	wait.flags = (seen->flags & EVENT_DEADLOCK) | EVENT_OPEN_END |
		     (state.began_earlier ? EVENT_OPEN_START : 0);
	wait.at.time_ns = state.start_ns;
	wait.duration_ns = t->control->end_ns - state.start_ns;
	wait.value = 0;
	name_lock(w, thread->pid, profile_text(t->profile, seen->category), &wait);
	t->stats.single_count++;
	lock_timer_send(t, wait);
}

/* What is left had been woken, and was waiting for a CPU. */
static void send_unseen_waits(struct wait_timer *w)
{
	struct lock_timer *t = &w->timer;
	int threads_fd = map_fd(t->bpf, "threads");
	struct futex_state state;
	pid_t tid;

	FOR_EACH_KEY (threads_fd, tid) {
		if (bpf_map_lookup_elem(threads_fd, &tid, &state) < 0 || !state.wait_addr ||
		    state.began_earlier)
			continue;

		struct lock_thread thread = lock_timer_read_thread(t, state.pid, tid);
		struct event wait = {
			.flags = EVENT_OPEN_END,
			.at = { .time_ns = state.start_ns,
				.thread = lock_timer_thread(t, &thread) },
			.duration_ns = t->control->end_ns - state.start_ns,
		};

		send_without_stacks(w, state.pid, state.wait_addr, wait);
	}
}

static void send_open_waits(struct lock_timer *t)
{
	struct wait_timer *w = wait_timer_of(t);

	w->open_waits = (struct sink){ .add = ignore_sample, .add_event = send_seen_wait };
	if (w->last_snapshot)
		live_emit(w->last_snapshot, 0, &w->open_waits);
	send_unseen_waits(w);
}

static void deinit(struct lock_timer *t)
{
	struct wait_timer *w = wait_timer_of(t);

	live_destroy(w->last_snapshot);
	inspectors_destroy(w->inspectors);
	VEC_FOR_EACH (apportioner, &w->apportioners)
		apportioner_deinit(apportioner);
	VEC_FREE(&w->apportioners);
	map_deinit(&w->apportioner_by_futex);
	map_deinit(&w->caller_by_stack);
	VEC_FREE(&w->taken);
	VEC_FREE(&w->releases);
	map_deinit(&w->release_by_waiter);
	map_deinit(&w->last_stack_by_waker);
}

const struct timing_method wait_timing = {
	.size = sizeof(struct wait_timer),
	.image = waits_image,
	.oldest_linux = "5.10",
	.counter_name = WAITS_WATCHED_MS,
	.loss_name = "waits",
	.attach = attach,
	.take_record = take_record,
	.send_records = send_records,
	.send_totals = send_totals,
	.note_open = snapshot_waiters,
	.send_open = send_open_waits,
	.deinit = deinit,
};
