/* `locks --watch`: from the records of futex_waits.bpf.c to events. */
#include <bpf/bpf.h>

#include "base/embed.h"
#include "capture/bpf/locks/apportion.h"
#include "capture/bpf/locks/subject.h"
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

struct watcher {
	struct lock_session session;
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

static struct watcher *watcher_of(struct lock_session *s)
{
	return CONTAINER_OF(s, struct watcher, session);
}

static int attach(struct lock_session *s, const struct pids *pids, struct error *err)
{
	static const char *const programs[] = { "forget_thread", "leave_futex", "wake_thread",
						"enter_futex" };
	const uint8_t yes = true;
	int rc = s->options->follows_children ? lock_session_hook(s, "follow_child", err) : 0;

	VEC_FOR_EACH (pid, &pids->list) {
		struct program *program = user_stacks_program(&s->stacks, *pid);

		if (rc == 0 && program->refresh_result < 0 && pids->list.len == 1)
			rc = program_refresh(program, err);
		if (rc == 0 &&
		    bpf_map_update_elem(lock_session_map(s, "targets"), &program->pid, &yes, 0) < 0)
			rc = bpf_loader_explain(errno, "watch so many processes", err);
	}
	for (size_t i = 0; rc == 0 && i < ARRAY_LEN(programs); i++)
		rc = lock_session_hook(s, programs[i], err);
	return rc;
}

static struct slice after(struct slice record, size_t size)
{
	return slice_between(record.ptr + size, slice_end(record));
}

static struct event_place *release_for(struct watcher *w, pid_t waiter_tid)
{
	uint64_t *index_plus_one = map_slot(&w->release_by_waiter, waiter_tid);

	if (!*index_plus_one)
		*index_plus_one = w->releases.len + 1;
	return VEC_SLOT(&w->releases, *index_plus_one - 1);
}

static void take_release(struct watcher *w, struct slice bytes)
{
	const struct release_record *record = (const void *)bytes.ptr;
	const struct lock_thread *waker = &record->head.thread;
	uint64_t *stack_plus_one = map_slot(&w->last_stack_by_waker, waker->tid);
	raw_stack_id stack;

	if (user_stacks_walk(&w->session.stacks, waker->pid, after(bytes, sizeof(*record)), &stack))
		*stack_plus_one = stack + 1;
	*release_for(w, record->waiter_tid) =
		(struct event_place){ record->time_ns, lock_session_thread(&w->session, waker), 0,
				      *stack_plus_one };
}

static void take_record(struct lock_session *s, struct slice bytes)
{
	struct watcher *w = watcher_of(s);
	const struct wait_record *record = (const void *)bytes.ptr;

	if (record->head.type != RECORD_WAIT) {
		take_release(w, bytes);
		return;
	}

	struct taken_wait wait = { *record };

	if (record->was_released)
		wait.release = *release_for(w, record->head.thread.tid);
	if (user_stacks_walk(&s->stacks, record->head.thread.pid, after(bytes, sizeof(*record)),
			     &wait.stack))
		VEC_PUSH(&w->taken, wait);
}

static void name_lock(struct watcher *w, pid_t pid, const char *kind, struct event *wait)
{
	struct lock_session *s = &w->session;

	wait->category = profile_add_text(s->profile, kind);
	if (strcmp(kind, LOCK_KIND_CONDITION) == 0) {
		wait->id &= ~UINT64_C(7);
		for (size_t i = 0; i < ARRAY_LEN(condition_offsets); i++) {
			uint64_t start = wait->id - condition_offsets[i];
			string_id name = lock_session_name(s, pid, start);

			if (name && !strstr(profile_text(s->profile, name), "+0x")) {
				wait->id = start;
				break;
			}
		}
	}
	wait->name = lock_session_name(s, pid, wait->id);
}

static void identify_lock(struct watcher *w, const struct wait_record *record, struct event *wait)
{
	struct lock_session *s = &w->session;
	pid_t pid = record->head.thread.pid;
	uint64_t *caller_plus_one = map_slot(&w->caller_by_stack, wait->at.stack_plus_one);

	if (!*caller_plus_one)
		*caller_plus_one = futex_caller_of(s->profile, wait->at.stack_plus_one - 1) + 1;

	enum futex_caller caller = *caller_plus_one - 1;
	struct futex_call call = { record->addr, record->op, record->expected };
	struct lock lock =
		futex_lock_of(&user_stacks_program(&s->stacks, pid)->sampled, &call, caller);

	/* Nothing can confirm a join any more. */
	if (!lock.kind || (strcmp(lock.kind, LOCK_KIND_JOIN) == 0 && caller != CALLER_JOIN))
		lock = (struct lock){ LOCK_KIND_FUTEX, record->addr };
	wait->id = lock.addr;
	name_lock(w, pid, lock.kind, wait);
}

static struct apportioner *apportioner_of(struct watcher *w, pid_t pid, uint64_t addr)
{
	uint64_t *index_plus_one = map_slot(&w->apportioner_by_futex, key_of_lock(pid, addr));

	if (!*index_plus_one)
		*index_plus_one = w->apportioners.len + 1;
	return VEC_SLOT(&w->apportioners, *index_plus_one - 1);
}

static void send_wait(struct watcher *w, const struct taken_wait *taken)
{
	struct lock_session *s = &w->session;
	const struct wait_record *record = &taken->record;
	struct event wait = {
		.kind = EVENT_LOCK_WAIT,
		.flags = (record->began_earlier ? EVENT_OPEN_START : 0) |
			 (record->end_ns == s->control->end_ns ? EVENT_OPEN_END : 0),
		.at = { record->start_ns, lock_session_thread(s, &record->head.thread), 0,
			unwinder_named_stack(s->unwinder, taken->stack) + 1 },
		.peer = taken->release,
		.duration_ns = record->end_ns - record->start_ns,
	};

	if (wait.peer.stack_plus_one)
		wait.peer.stack_plus_one =
			unwinder_named_stack(s->unwinder, wait.peer.stack_plus_one - 1) + 1;
	identify_lock(w, record, &wait);
	if (record->is_too_fast)
		wait.at.stack_plus_one = 0;
	apportioner_add_sample(apportioner_of(w, record->head.thread.pid, record->addr),
			       &(struct sampled_wait){ wait, record->unsampled_ns });
	s->stats.single_count++;
	lock_session_send(s, wait);
}

static void send_records(struct lock_session *s)
{
	struct watcher *w = watcher_of(s);
	__typeof__(w->taken) batch = w->taken;

	w->taken = (__typeof__(batch)){ 0 };
	VEC_FOR_EACH (taken, &batch)
		send_wait(w, taken);
	VEC_FREE(&batch);
}

/* Of a sample at the same futex, it can take the lock's kind and name, but no more. */
static void send_without_stacks(struct watcher *w, pid_t pid, uint64_t addr, struct event wait)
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
	lock_session_send(&w->session, wait);
}

static void send_totals(struct lock_session *s, const struct summed *sums, size_t count)
{
	struct watcher *w = watcher_of(s);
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
		struct event sum = lock_session_summed_event(s, &sums[i].totals), part;

		if (!apportioner || sums[i].key.is_too_fast)
			send_without_stacks(w, key->pid, key->lock, sum);
		else
			while (apportioner_take(apportioner, &sum, &part))
				lock_session_send(s, part);
	}
}

/* A wait that goes on has left no record, so a snapshot gives its stack, and the lock's owner. */
static void look_at_sleepers(struct lock_session *s)
{
	struct watcher *w = watcher_of(s);
	const struct live_options options = { .threads = { .stop_policy = STOP_NEVER,
							   .thread_details = true },
					      .inspectors = waits_inspector_create(WAITS_ALL) };
	int targets_fd = lock_session_map(s, "targets");
	struct pids pids = { 0 };
	struct error ignored;
	pid_t pid;

	for (const pid_t *last = NULL; bpf_map_get_next_key(targets_fd, last, &pid) == 0;
	     last = &pid)
		VEC_PUSH(&pids.list, pid);
	w->inspectors = options.inspectors;
	w->last_snapshot = live_create(s->profile, s->unwinder, &options);
	live_capture(w->last_snapshot, &pids, &ignored);
	VEC_FREE(&pids.list);
}

static void ignore_sample(struct sink *sink, const struct sample *sample)
{
}

static void send_seen_wait(struct sink *sink, const struct event *seen)
{
	struct watcher *w = CONTAINER_OF(sink, struct watcher, open_waits);
	struct lock_session *s = &w->session;
	const struct thread *thread = profile_thread(s->profile, seen->at.thread);
	int threads_fd = lock_session_map(s, "threads");
	struct futex_state state;
	struct event wait = *seen;

	if (bpf_map_lookup_elem(threads_fd, &thread->tid, &state) < 0)
		state = (struct futex_state){ seen->id, s->start_ns, .began_earlier = true };
	if (!state.wait_addr)
		return;
	bpf_map_delete_elem(threads_fd, &thread->tid);
	wait.flags = (seen->flags & EVENT_DEADLOCK) | EVENT_OPEN_END |
		     (state.began_earlier ? EVENT_OPEN_START : 0);
	wait.at.time_ns = state.start_ns;
	wait.duration_ns = s->control->end_ns - state.start_ns;
	wait.value = 0;
	name_lock(w, thread->pid, profile_text(s->profile, seen->category), &wait);
	s->stats.single_count++;
	lock_session_send(s, wait);
}

/* What is left had been woken, and was waiting for a CPU. */
static void send_unseen_waits(struct watcher *w)
{
	struct lock_session *s = &w->session;
	int threads_fd = lock_session_map(s, "threads");
	struct futex_state state;
	pid_t tid;

	for (const pid_t *last = NULL; bpf_map_get_next_key(threads_fd, last, &tid) == 0;
	     last = &tid) {
		if (bpf_map_lookup_elem(threads_fd, &tid, &state) < 0 || !state.wait_addr ||
		    state.began_earlier)
			continue;

		struct lock_thread thread = lock_session_look_up_thread(s, state.pid, tid);
		struct event wait = {
			.flags = EVENT_OPEN_END,
			.at = { state.start_ns, lock_session_thread(s, &thread) },
			.duration_ns = s->control->end_ns - state.start_ns,
		};

		send_without_stacks(w, state.pid, state.wait_addr, wait);
	}
}

static void send_open_waits(struct lock_session *s)
{
	struct watcher *w = watcher_of(s);

	w->open_waits = (struct sink){ ignore_sample, .add_event = send_seen_wait };
	if (w->last_snapshot)
		live_emit(w->last_snapshot, 0, &w->open_waits);
	send_unseen_waits(w);
}

static void deinit(struct lock_session *s)
{
	struct watcher *w = watcher_of(s);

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

const struct subject wait_subject = {
	.size = sizeof(struct watcher),
	.image = waits_image,
	.oldest_linux = "5.10",
	.counter_name = WAITS_WATCHED_MS,
	.loss_name = "waits",
	.attach = attach,
	.take_record = take_record,
	.send_records = send_records,
	.send_totals = send_totals,
	.note_open = look_at_sleepers,
	.send_open = send_open_waits,
	.deinit = deinit,
};
