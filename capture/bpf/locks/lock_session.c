#include <bpf/bpf.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/bpf/locks/subject.h"
#include "capture/waits/lock_name.h"

/* The programs wake nobody, which would cost the target more than a record does. */
#define STEP_MS 10
#define SEND_INTERVAL_NS NS_PER_S
#define EPOCH_NS (2 * NS_PER_S)
/* Timing the programs costs about as much as they do, at every system call of the machine. */
#define RUN_TIME_MEASURE_NS NS_PER_S

int lock_session_map(const struct lock_session *s, const char *name)
{
	return bpf_object__find_map_fd_by_name(s->object, name);
}

struct bpf_program *lock_session_program(const struct lock_session *s, const char *name)
{
	return bpf_object__find_program_by_name(s->object, name);
}

int lock_session_hook(struct lock_session *s, const char *program, struct error *err)
{
	struct bpf_link *link = bpf_program__attach(lock_session_program(s, program));

	if (!link)
		return bpf_loader_explain(errno, "attach to the kernel's tracepoints", err);
	VEC_PUSH(&s->links, link);
	return 0;
}

thread_id lock_session_thread(struct lock_session *s, const struct lock_thread *thread)
{
	return user_stacks_thread(&s->stacks, thread->pid, thread->tid, thread->name);
}

struct lock_thread lock_session_look_up_thread(struct lock_session *s, pid_t pid, pid_t tid)
{
	const struct program *program = user_stacks_program(&s->stacks, pid);
	struct lock_thread thread = { pid, tid };
	struct task_stat stat;

	if (program->is_open && task_read_stat(program->process.tasks_fd, tid, &stat) == 0)
		memcpy(thread.name, stat.name, strnlen(stat.name, sizeof(thread.name)));
	return thread;
}

string_id lock_session_name(struct lock_session *s, pid_t pid, uint64_t addr)
{
	const uint64_t *name_plus_one = map_find(&s->name_by_lock, key_of_lock(pid, addr));

	if (name_plus_one)
		return *name_plus_one - 1;

	string_id name =
		lock_name(s->unwinder, &user_stacks_program(&s->stacks, pid)->sampled, addr);

	/* The many on the heap are quickly found to have none. */
	if (name)
		*map_slot(&s->name_by_lock, key_of_lock(pid, addr)) = name + 1;
	return name;
}

void lock_session_send(struct lock_session *s, struct event event)
{
	if (!s->profile->origin.command && s->stacks.programs.len)
		s->profile->origin.command = s->stacks.programs.items[0].program->executable;
	if (event.kind == EVENT_LOCK_WAIT || event.kind == EVENT_LOCK_HOLD)
		s->stats.count += MAX(event.count, 1);
	event.at.time_ns += s->to_wall_clock_ns;
	if (event.peer.time_ns)
		event.peer.time_ns += s->to_wall_clock_ns;
	sink_add_event(s->sink, &event);
}

struct event lock_session_summed_event(struct lock_session *s, const struct totals *totals)
{
	return (struct event){
		.at = { totals->first_start_ns, lock_session_thread(s, &totals->first_thread) },
		.duration_ns = totals->total_ns,
		.count = totals->count,
		.value = totals->longest_ns,
	};
}

static int take_record(void *context, void *data, size_t size)
{
	struct lock_session *s = context;

	s->subject->take_record(s, (struct slice){ data, size });
	return 0;
}

static uint64_t run_time_ns(const struct lock_session *s)
{
	struct bpf_program *program;
	uint64_t total = 0;

	bpf_object__for_each_program(program, s->object)
	{
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			total += info.run_time_ns;
	}
	return total;
}

static void end_run_time_measure(struct lock_session *s)
{
	if (s->run_time_fd < 0)
		return;
	s->stats.bpf_load = (double)run_time_ns(s) / (double)(monotonic_ns() - s->start_ns);
	close(s->run_time_fd);
	s->run_time_fd = -1;
}

/* Also goes on while symbols are being read. */
static int read_ring(void *context)
{
	struct lock_session *s = context;

	ring_buffer__consume(s->ring);
	if (monotonic_ns() - s->start_ns >= RUN_TIME_MEASURE_NS)
		end_run_time_measure(s);
	return STEP_MS;
}

static int map_control_and_ring(struct lock_session *s, struct error *err)
{
	void *control = mmap(NULL, sizeof(*s->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     lock_session_map(s, ".bss"), 0);
	LIBBPF_OPTS(bpf_test_run_opts, run);

	if (control == MAP_FAILED)
		return bpf_loader_explain(errno, "map the BPF programs' settings", err);
	s->control = control;
	s->ring = ring_buffer__new(lock_session_map(s, "ring"), take_record, s, NULL);
	if (!s->ring)
		return bpf_loader_explain(errno, "map the BPF ring buffer", err);
	if (bpf_prog_test_run_opts(bpf_program__fd(lock_session_program(s, "introduce_us")), &run) <
	    0)
		return bpf_loader_explain(errno, "run a BPF program", err);
	s->control->end_ns = INT64_MAX;
	s->control->shortest_ns = s->options->slower_than_ns;
	s->control->budget = MAX(s->options->rate / (NS_PER_S / BUDGET_WINDOW_NS), 2);
	return 0;
}

int lock_session_open(const struct lock_session_options *options, struct profile *profile,
		      struct sink *sink, struct lock_session **out, struct error *err)
{
	const struct subject *subject =
		options->timing == TIMING_HOLDS ? &hold_subject : &wait_subject;
	struct lock_session *s = must_alloc(1, subject->size);
	struct unwinder_options unwinder_options = options->unwinder;
	char host[HOST_NAME_MAX + 1] = "";

	unwinder_options.symbols.meanwhile = read_ring;
	unwinder_options.symbols.context = s;
	*s = (struct lock_session){ subject,
				    options,
				    profile,
				    sink,
				    unwinder_create(profile, &unwinder_options),
				    .stats.bpf_load = -1,
				    .run_time_fd = -1 };
	s->stacks = (struct user_stacks){ profile, s->unwinder };
	*out = s;
	gethostname(host, sizeof(host) - 1);
	profile->origin = (struct origin){ .host = profile_add_text(profile, host),
					   .unit = UNIT_MICROSECONDS,
					   .time_base = TIME_EPOCH };

	int rc = bpf_loader_open(subject->image(), &s->object, err);

	if (rc == 0 && subject->prepare)
		subject->prepare(s);
	if (rc == 0)
		rc = bpf_loader_load(s->object, subject->oldest_linux, err);
	return rc < 0 ? rc : map_control_and_ring(s, err);
}

static void detach(struct lock_session *s)
{
	VEC_FOR_EACH (link, &s->links)
		bpf_link__destroy(*link);
	VEC_FREE(&s->links);
}

void lock_session_close(struct lock_session *s)
{
	if (!s)
		return;
	detach(s);
	s->subject->deinit(s);
	close_indirect(&s->run_time_fd);
	ring_buffer__free(s->ring);
	if (s->control)
		munmap((void *)s->control, sizeof(*s->control));
	bpf_object__close(s->object);
	map_deinit(&s->name_by_lock);
	user_stacks_deinit(&s->stacks);
	unwinder_destroy(s->unwinder);
	free(s);
}

int lock_session_attach(struct lock_session *s, const struct pids *pids, struct error *err)
{
	return s->subject->attach(s, pids, err);
}

void lock_session_start(struct lock_session *s, int64_t duration_ns)
{
	s->run_time_fd = bpf_enable_stats(BPF_STATS_RUN_TIME);
	s->start_ns = s->sent_ns = s->epoch_start_ns = monotonic_ns();
	s->to_wall_clock_ns = wall_clock_ns() - s->start_ns;
	if (duration_ns && duration_ns < INT64_MAX - s->start_ns)
		s->control->end_ns = s->start_ns + duration_ns;
	s->control->start_ns = s->start_ns;
}

struct summed_list {
	VEC(struct summed) list;
};

/* No program adds to an epoch that was closed a step ago, so its entries can be taken. */
static void take_closed_totals(struct lock_session *s, const char *name, struct summed_list *out)
{
	int fd = lock_session_map(s, name);
	size_t first = out->list.len;
	struct summed entry;

	for (const void *last = NULL; bpf_map_get_next_key(fd, last, &entry.key) == 0;
	     last = &entry.key)
		if (entry.key.epoch != (uint16_t)s->control->epoch &&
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

static int compare_summed(const void *a, const void *b)
{
	const struct totals_key *one = a, *other = b;

	return compare_locks(one, other) ?: COMPARE(one->magnitude, other->magnitude);
}

static void send_closed_totals(struct lock_session *s)
{
	struct summed_list sums = { 0 };

	take_closed_totals(s, "totals", &sums);
	take_closed_totals(s, "other_totals", &sums);
	VEC_SORT(&sums.list, compare_summed);
	read_ring(s);
	s->subject->send_records(s);
	for (size_t first = 0, end = 1; first < sums.list.len; end++) {
		const struct summed *all = sums.list.items;

		if (end == sums.list.len || compare_locks(&all[first].key, &all[end].key)) {
			s->subject->send_totals(s, &all[first], end - first);
			first = end;
		}
	}
	VEC_FREE(&sums.list);
	s->has_closed_epoch = false;
}

static void send_loss(struct lock_session *s, const char *name, uint64_t lost, uint64_t *sent)
{
	if (lost > *sent)
		lock_session_send(
			s, (struct event){ EVENT_LOSS, .name = profile_add_text(s->profile, name),
					   .at.time_ns = monotonic_ns(), .value = lost - *sent });
	*sent = lost;
}

static void send_losses(struct lock_session *s)
{
	send_loss(s, s->subject->loss_name, s->control->lost, &s->stats.lost);
	send_loss(s, "stacks", s->control->lost_stacks, &s->stats.lost_stacks);
}

int64_t lock_session_step(struct lock_session *s)
{
	int64_t now = monotonic_ns();

	read_ring(s);
	user_stacks_close_exited(&s->stacks);
	if (s->has_closed_epoch) {
		send_closed_totals(s);
	} else if (now - s->epoch_start_ns >= EPOCH_NS) {
		s->control->epoch++;
		s->epoch_start_ns = now;
		s->has_closed_epoch = true;
	} else if (now - s->sent_ns >= SEND_INTERVAL_NS) {
		s->subject->send_records(s);
		send_losses(s);
		sink_flush(s->sink);
		s->sent_ns = now;
	}
	return monotonic_ns() + STEP_MS * NS_PER_MS;
}

void lock_session_finish(struct lock_session *s)
{
	int64_t end_ns = MIN(monotonic_ns(), (int64_t)s->control->end_ns);

	s->control->end_ns = end_ns;
	s->stats.elapsed_ns = end_ns - s->start_ns;
	end_run_time_measure(s);
	read_ring(s);
	s->subject->note_open(s);
	s->control->start_ns = 0;
	detach(s);
	s->control->epoch++;
	send_closed_totals(s);
	s->subject->send_open(s);
	send_losses(s);
	lock_session_send(
		s,
		(struct event){ EVENT_COUNTER,
				.name = profile_add_text(s->profile, s->subject->counter_name),
				.at.time_ns = end_ns, .value = s->stats.elapsed_ns / NS_PER_MS });
}

struct lock_session_stats lock_session_stats(const struct lock_session *s)
{
	return s->stats;
}
