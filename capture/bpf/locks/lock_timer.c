#include "capture/bpf/locks/lock_timer.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/bpf/locks/timing_method.h"

/* The programs wake nobody, which would cost the target more than a record does. */
#define STEP_MS 10
#define SEND_INTERVAL_NS NS_PER_S
#define EPOCH_NS (2 * NS_PER_S)
/* Timing the programs costs about as much as they do, at every system call of the machine. */
#define RUN_TIME_MEASURE_NS NS_PER_S

static int take_record(void *context, void *data, size_t size)
{
	struct lock_timer *t = context;

	t->method->take_record(t, (struct slice){ data, size });
	return 0;
}

static uint64_t run_time_ns(const struct lock_timer *t)
{
	struct bpf_program *program;
	uint64_t total = 0;

	bpf_object__for_each_program (program, t->bpf.object) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			total += info.run_time_ns;
	}
	return total;
}

static void end_run_time_measure(struct lock_timer *t)
{
	if (t->run_time_fd < 0)
		return;
	t->stats.bpf_load = (double)run_time_ns(t) / (double)(monotonic_ns() - t->start_ns);
	close(t->run_time_fd);
	t->run_time_fd = -1;
}

/* Also goes on while symbols are being read. */
static int read_ring(void *context)
{
	struct lock_timer *t = context;

	ring_buffer__consume(t->bpf.ring);
	if (monotonic_ns() - t->start_ns >= RUN_TIME_MEASURE_NS)
		end_run_time_measure(t);
	return STEP_MS;
}

static int map_control(struct lock_timer *t, struct error *err)
{
	void *control = mmap(NULL, sizeof(*t->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     map_fd(t->bpf, ".bss"), 0);

	if (control == MAP_FAILED)
		return bpf_loader_explain(errno, "map the BPF programs' settings", err);
	t->control = control;
	t->control->end_ns = INT64_MAX;
	t->control->shortest_ns = t->options->slower_than_ns;
	t->control->budget = MAX(t->options->rate / (NS_PER_S / BUDGET_WINDOW_NS), 2);
	return bpf_loader_run(&t->bpf, "note_namespace", 0, err);
}

int lock_timer_open(const struct lock_timer_options *options, struct profile *profile,
		    struct sink *sink, struct lock_timer **out, struct error *err)
{
	const struct timing_method *method =
		options->timing == TIMING_HOLDS ? &hold_timing : &wait_timing;
	struct lock_timer *t = must_alloc(1, method->size);
	struct unwinder_options unwinder_options = options->unwinder;

	unwinder_options.symbols.meanwhile = read_ring;
	unwinder_options.symbols.context = t;
	*t = (struct lock_timer){ .method = method,
				  .options = options,
				  .profile = profile,
				  .sink = sink,
				  .unwinder = unwinder_create(profile, &unwinder_options),
				  .stats.bpf_load = -1,
				  .run_time_fd = -1 };
	t->stacks = (struct user_stacks){ .profile = profile, .unwinder = t->unwinder };
	*out = t;
	profile_set_live_origin(profile);
	profile->origin.unit = UNIT_MICROSECONDS;

	int rc = bpf_loader_open(&t->bpf, method->image(), err);

	if (rc == 0 && method->prepare)
		method->prepare(t);
	if (rc == 0)
		rc = bpf_loader_load(&t->bpf, method->oldest_linux, err);
	if (rc == 0)
		rc = bpf_loader_open_ring(&t->bpf, take_record, t, err);
	return rc < 0 ? rc : map_control(t, err);
}

void lock_timer_close(struct lock_timer *t)
{
	if (!t)
		return;
	t->method->deinit(t);
	close_indirect(&t->run_time_fd);
	if (t->control)
		munmap((void *)t->control, sizeof(*t->control));
	bpf_loader_close(&t->bpf);
	map_deinit(&t->name_by_lock);
	user_stacks_deinit(&t->stacks);
	unwinder_destroy(t->unwinder);
	free(t);
}

int lock_timer_attach(struct lock_timer *t, const struct pids *pids, struct error *err)
{
	return t->method->attach(t, pids, err);
}

void lock_timer_start(struct lock_timer *t, int64_t duration_ns)
{
	t->run_time_fd = bpf_enable_stats(BPF_STATS_RUN_TIME);
	t->start_ns = t->sent_ns = t->epoch_start_ns = monotonic_ns();
	t->to_wall_clock_ns = wall_clock_ns() - t->start_ns;
	if (duration_ns && duration_ns < INT64_MAX - t->start_ns)
		t->control->end_ns = t->start_ns + duration_ns;
	t->control->start_ns = t->start_ns;
}

struct totals_entries {
	VEC(struct totals_entry) list;
};

/* No program adds to an epoch that was closed a step ago, so its entries can be taken. */
static void take_closed_totals(struct lock_timer *t, const char *name, struct totals_entries *out)
{
	int fd = map_fd(t->bpf, name);
	size_t first = out->list.len;
	struct totals_entry entry;

	FOR_EACH_KEY (fd, entry.key)
		if (entry.key.epoch != (uint16_t)t->control->epoch &&
		    bpf_map_lookup_elem(fd, &entry.key, &entry.totals) == 0 && entry.totals.count)
			VEC_PUSH(&out->list, entry);
	for (size_t i = first; i < out->list.len; i++)
		bpf_map_delete_elem(fd, &out->list.items[i].key);
}

static int compare_locks(const struct totals_key *one, const struct totals_key *other)
{
	return one->pid != other->pid ? COMPARE(one->pid, other->pid)
				      : COMPARE(one->lock, other->lock);
}

static int compare_entries(const void *a, const void *b)
{
	const struct totals_key *one = a, *other = b;

	return compare_locks(one, other) ?: COMPARE(one->magnitude, other->magnitude);
}

static void send_closed_totals(struct lock_timer *t)
{
	struct totals_entries sums = { 0 };

	take_closed_totals(t, "totals", &sums);
	take_closed_totals(t, "other_totals", &sums);
	VEC_SORT(&sums.list, compare_entries);
	read_ring(t);
	t->method->send_records(t);
	for (size_t first = 0, end = 1; first < sums.list.len; end++) {
		const struct totals_entry *all = sums.list.items;

		if (end == sums.list.len || compare_locks(&all[first].key, &all[end].key)) {
			t->method->send_totals(t, &all[first], end - first);
			first = end;
		}
	}
	VEC_FREE(&sums.list);
	t->has_closed_epoch = false;
}

static void send_loss(struct lock_timer *t, const char *name, uint64_t lost, uint64_t *sent)
{
	if (lost > *sent)
		lock_timer_send(t, (struct event){ .kind = EVENT_LOSS,
						   .name = profile_add_text(t->profile, name),
						   .at.time_ns = monotonic_ns(),
						   .value = lost - *sent });
	*sent = lost;
}

static void send_losses(struct lock_timer *t)
{
	send_loss(t, t->method->loss_name, t->control->lost, &t->stats.lost);
	send_loss(t, "stacks", t->control->lost_stacks, &t->stats.lost_stacks);
}

int64_t lock_timer_step(struct lock_timer *t)
{
	int64_t now = monotonic_ns();

	read_ring(t);
	user_stacks_close_exited(&t->stacks);
	if (t->has_closed_epoch) {
		send_closed_totals(t);
	} else if (now - t->epoch_start_ns >= EPOCH_NS) {
		t->control->epoch++;
		t->epoch_start_ns = now;
		t->has_closed_epoch = true;
	} else if (now - t->sent_ns >= SEND_INTERVAL_NS) {
		t->method->send_records(t);
		send_losses(t);
		sink_flush(t->sink);
		t->sent_ns = now;
	}
	return monotonic_ns() + STEP_MS * NS_PER_MS;
}

void lock_timer_finish(struct lock_timer *t)
{
	int64_t end_ns = MIN(monotonic_ns(), (int64_t)t->control->end_ns);

	t->control->end_ns = end_ns;
	t->stats.elapsed_ns = end_ns - t->start_ns;
	end_run_time_measure(t);
	read_ring(t);
	t->method->note_open(t);
	t->control->start_ns = 0;
	bpf_loader_detach(&t->bpf);
	t->control->epoch++;
	send_closed_totals(t);
	t->method->send_open(t);
	send_losses(t);
	lock_timer_send(
		t, (struct event){ .kind = EVENT_COUNTER,
				   .name = profile_add_text(t->profile, t->method->counter_name),
				   .at.time_ns = end_ns,
				   .value = t->stats.elapsed_ns / NS_PER_MS });
}

struct lock_timer_stats lock_timer_stats(const struct lock_timer *t)
{
	return t->stats;
}
