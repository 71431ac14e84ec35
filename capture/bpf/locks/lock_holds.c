/* `locks --hold`: from the records of lock_holds.bpf.c to events. */
#include <linux/futex.h>

#include "base/embed.h"
#include "capture/bpf/locks/lock_calls.h"
#include "capture/bpf/locks/timing_method.h"
#include "capture/waits/lock_name.h"
#include "samples/lock_watch.h"

EMBED_FILE(holds_image, BPF_OBJECTS "/lock_holds.bpf.o")

struct hold_timer {
	struct lock_timer timer;
	struct uprobes probes;
	int64_t trap_ns[2];	  /* by is_stepped */
	struct map facts_by_path; /* the raw stack plus one, and above it the call */
	VEC(struct hold_record) taken;
	VEC(struct hold_key) open_holds;
};

static struct hold_timer *hold_timer_of(struct lock_timer *t)
{
	return CONTAINER_OF(t, struct hold_timer, timer);
}

static void prepare(struct lock_timer *t)
{
	uprobe_prepare(program_named(t->bpf, "enter_lock_call"));
	uprobe_prepare(program_named(t->bpf, "do_nothing"));
}

static int choose_locks(struct lock_timer *t, struct program *program, struct error *err)
{
	const struct lock_timer_options *options = t->options;
	struct chosen_locks chosen = { .ranges = { { .start = options->only_addr, .len = 1 } } };
	struct variable found[MAX_CHOSEN_RANGES];

	if (options->only_symbol) {
		size_t count = find_variables(t->unwinder, &program->sampled, options->only_symbol,
					      found, ARRAY_LEN(found));

		if (!count)
			return error_set(
				err, ENOENT,
				"process %d has no global variable %s, or its symbols are stripped; --lock also takes an address",
				program->pid, options->only_symbol);
		for (size_t i = 0; i < count; i++) {
			chosen.ranges[i].start = found[i].addr;
			chosen.ranges[i].len = found[i].size;
		}
	} else if (!options->only_addr) {
		return 0;
	}
	t->control->has_chosen = true;
	return bpf_map_update_elem(map_fd(t->bpf, "chosen"), &program->pid, &chosen, 0) < 0
		       ? bpf_loader_explain(errno, "watch so many processes", err)
		       : 0;
}

static int attach_to(struct lock_timer *t, pid_t pid, struct error *err)
{
	struct program *program = user_stacks_program(&t->stacks, pid);
	struct lock_calls calls = { 0 };
	int rc = program->refresh_result < 0 ? program_refresh(program, err) : 0;

	if (rc == 0)
		rc = choose_locks(t, program, err);
	if (rc == 0)
		rc = lock_calls_find(t->unwinder, &program->sampled, &calls, err);
	if (rc == 0)
		rc = uprobes_attach(&hold_timer_of(t)->probes,
				    program_named(t->bpf, "enter_lock_call"), calls.binary,
				    program->pid, calls.sites.items, calls.sites.len, err);
	VEC_FREE(&calls.sites);
	return rc;
}

static int attach(struct lock_timer *t, const struct pids *pids, struct error *err)
{
	struct hold_timer *h = hold_timer_of(t);

	VEC_FOR_EACH (pid, &pids->list) {
		int rc = attach_to(t, *pid, err);

		if (rc < 0 && (rc != -ESRCH || pids->list.len == 1))
			return rc;
	}
	measure_traps(&t->stacks, &h->probes, program_named(t->bpf, "do_nothing"), h->trap_ns);
	return bpf_loader_attach(&t->bpf, "leave_futex", NULL, err);
}

/* Slots that are close together share one read. */
static void plan_reads(struct path_slot *slots, size_t count)
{
	struct path_slot *first = slots;

	for (struct path_slot *slot = slots; slot < slots + count; slot++) {
		if (slot->offset - first->offset >= PATH_WINDOW_WORDS * sizeof(uint64_t))
			first = slot;
		slot->index = (slot->offset - first->offset) / sizeof(uint64_t);
		first->window_len = (slot->index + 1) * sizeof(uint64_t);
	}
}

static void store_return_slots(struct lock_timer *t, const struct path_record *record,
			       struct slice stack)
{
	struct path_node node = { .is_learned = true, .end = record->first_slot };
	struct return_slots slots = { 0 };

	user_stacks_find_returns(&t->stacks, record->head.thread.pid, stack, &slots);
	VEC_FOR_EACH (slot, &slots.list) {
		if (node.end >= MAX_PATH_SLOTS ||
		    (record->first_slot && slot->offset <= record->checked_offset))
			continue;
		node.slots[node.end].offset = slot->offset;
		node.slots[node.end++].low_half = (uint32_t)slot->word;
	}
	plan_reads(node.slots + record->first_slot, node.end - record->first_slot);
	bpf_map_update_elem(map_fd(t->bpf, "paths"), &record->node, &node, BPF_EXIST);
	VEC_FREE(&slots.list);
}

static void take_path(struct hold_timer *h, struct slice bytes)
{
	const struct path_record *record = (const void *)bytes.ptr;
	struct slice stack = stack_after(bytes, record);
	raw_stack_id raw;

	if (!user_stacks_walk(&h->timer.stacks, record->head.thread.pid, stack, &raw))
		return;
	*map_slot(&h->facts_by_path, record->path) = record->call << 32 | (raw + 1);
	if (!record->node)
		return;
	*map_slot(&h->facts_by_path, record->node + MAX_UNLEARNED_COPIES) = record->call << 32;
	store_return_slots(&h->timer, record, stack);
}

static void take_record(struct lock_timer *t, struct slice bytes)
{
	const struct hold_record *record = (const void *)bytes.ptr;

	if (record->head.type == RECORD_PATH)
		take_path(hold_timer_of(t), bytes);
	else
		VEC_PUSH(&hold_timer_of(t)->taken, *record);
}

/* `event` has the thread, the times and the counts. */
static void send_hold(struct lock_timer *t, struct event event, const struct totals_key *key)
{
	const uint64_t *found = map_find(&hold_timer_of(t)->facts_by_path, key->path);
	uint64_t facts = found ? *found : 0;
	bool is_rwlock = facts >> 32 >= CALL_READ_LOCK;

	if ((raw_stack_id)facts && !key->is_too_fast)
		event.at.stack_plus_one =
			unwinder_named_stack(t->unwinder, (raw_stack_id)facts - 1) + 1;
	event.kind = EVENT_LOCK_HOLD;
	event.id = key->lock;
	event.name = lock_timer_name(t, key->pid, key->lock);
	event.category = profile_add_text(t->profile, !key->lock  ? LOCK_KIND_OTHERS
						      : !found	  ? LOCK_KIND_FUTEX
						      : is_rwlock ? LOCK_KIND_RWLOCK
								  : LOCK_KIND_MUTEX);
	lock_timer_send(t, event);
}

static void send_single(struct lock_timer *t, const struct hold_record *record)
{
	struct event event = {
		.flags = record->end_ns == t->control->end_ns ? EVENT_OPEN_END : 0,
		.at = { .time_ns = record->start_ns,
			.thread = lock_timer_thread(t, &record->head.thread) },
		.duration_ns = record->end_ns - record->start_ns,
	};

	t->stats.single_count++;
	send_hold(t, event,
		  &(struct totals_key){ .lock = record->lock,
					.path = record->path,
					.pid = record->head.thread.pid });
}

static void send_records(struct lock_timer *t)
{
	struct hold_timer *h = hold_timer_of(t);

	/* Naming a stack may take more records. */
	for (size_t i = 0; i < h->taken.len; i++) {
		struct hold_record record = h->taken.items[i];

		send_single(t, &record);
	}
	h->taken.len = 0;
}

static void send_totals(struct lock_timer *t, const struct totals_entry *sums, size_t count)
{
	for (size_t i = 0; i < count; i++)
		send_hold(t, lock_timer_summed_event(t, &sums[i].totals), &sums[i].key);
}

/* The table also has failed tries, and threads that still wait. */
static bool is_held(struct lock_timer *t, uint64_t lock, const struct hold *hold)
{
	struct space *space = &user_stacks_program(&t->stacks, hold->pid)->sampled;
	uint32_t words[GLIBC_RWLOCK_WRITER_WORD + 1];

	if (hold->call == CALL_READ_TRY ||
	    space->read(space, lock, words, sizeof(words)) != sizeof(words))
		return false;
	if (hold->call == CALL_READ_LOCK)
		return !hold->is_musl && words[0] >= GLIBC_ONE_READER &&
		       !(words[0] & GLIBC_WRITE_PHASE);
	return (words[owner_word_of(hold)] & FUTEX_TID_MASK) == hold->own_tid;
}

static void count_hits(struct hold_timer *h)
{
	struct lock_timer *t = &h->timer;
	size_t cpu_count = MAX(libbpf_num_possible_cpus(), 0);
	AUTO_FREE uint64_t *hits = must_alloc(cpu_count + 1, sizeof(*hits));
	uint64_t total_ns = 0;

	for (uint32_t is_stepped = 0; is_stepped < 2 && cpu_count; is_stepped++) {
		if (bpf_map_lookup_elem(map_fd(t->bpf, "hits"), &is_stepped, hits) < 0)
			continue;
		for (size_t cpu = 0; cpu < cpu_count; cpu++) {
			t->stats.hits += hits[cpu];
			total_ns += hits[cpu] * h->trap_ns[is_stepped];
		}
	}
	t->stats.trap_ns = t->stats.hits ? total_ns / t->stats.hits : (uint64_t)h->trap_ns[0];
}

static void note_open_holds(struct lock_timer *t)
{
	struct hold_timer *h = hold_timer_of(t);
	int fd = map_fd(t->bpf, "holds");
	struct hold_key key;
	struct hold hold;

	count_hits(h);
	FOR_EACH_KEY (fd, key)
		if (bpf_map_lookup_elem(fd, &key, &hold) == 0 && is_held(t, key.lock, &hold))
			VEC_PUSH(&h->open_holds, key);
	uprobes_detach(&h->probes);
}

/* One that was released after all has been sent, and has left the table. */
static void send_open_holds(struct lock_timer *t)
{
	int fd = map_fd(t->bpf, "holds");
	uint64_t end_ns = t->control->end_ns;
	struct hold hold;

	VEC_FOR_EACH (key, &hold_timer_of(t)->open_holds) {
		if (bpf_map_lookup_elem(fd, key, &hold) < 0 || bpf_map_delete_elem(fd, key) < 0 ||
		    hold.start_ns > end_ns)
			continue;

		struct hold_record record = { .head = { .thread = lock_timer_read_thread(
								t, hold.pid, key->tid) },
					      .lock = key->lock,
					      .path = hold.path,
					      .start_ns = hold.start_ns,
					      .end_ns = end_ns };

		send_single(t, &record);
	}
}

static void deinit(struct lock_timer *t)
{
	struct hold_timer *h = hold_timer_of(t);

	uprobes_detach(&h->probes);
	map_deinit(&h->facts_by_path);
	VEC_FREE(&h->taken);
	VEC_FREE(&h->open_holds);
}

const struct timing_method hold_timing = {
	.size = sizeof(struct hold_timer),
	.image = holds_image,
	.oldest_linux = UPROBES_OLDEST_LINUX,
	.counter_name = HOLDS_WATCHED_MS,
	.loss_name = "holds",
	.prepare = prepare,
	.attach = attach,
	.take_record = take_record,
	.send_records = send_records,
	.send_totals = send_totals,
	.note_open = note_open_holds,
	.send_open = send_open_holds,
	.deinit = deinit,
};
