#include "capture/bpf/probes/span_tracer.h"

#include <unistd.h>

#include "capture/bpf/probes/events.h"
#include "capture/bpf/probes/spans.h"
#include "capture/process/family.h"

/* The probes of processes that have exited are removed together, because each removal waits. */
#define SWEEP_INTERVAL 64

struct traced_process {
	pid_t pid;
	int64_t since_ns;
	struct uprobes uprobes;
};

struct span_tracer {
	struct span_tracer_options options;
	struct user_stacks stacks;
	struct catalog catalog;
	struct plan plan;
	struct spans spans;
	struct event_maker maker;
	struct uprobes shared; /* those in every process */
	VEC(struct traced_process) processes;
	size_t sweep_at;
	struct pids new_children;
	struct sink *sink; /* during a drain */
	struct span_losses reported;
	bool is_stopped, has_missed_child;
};

static struct span_tracer *span_tracer_create(const struct span_tracer_options *options,
					      struct profile *profile)
{
	struct span_tracer *t = must_alloc(1, sizeof(*t));

	t->options = *options;
	t->stacks =
		(struct user_stacks){ .profile = profile,
				      .unwinder = unwinder_create(profile, &options->unwinder) };
	t->catalog.stacks = &t->stacks;
	t->maker = (struct event_maker){ .plan = &t->plan,
					 .stacks = &t->stacks,
					 .epoch_offset_ns = wall_clock_ns() - monotonic_ns() };
	return t;
}

static bool is_shared(const struct span_tracer *t, size_t file)
{
	return t->options.is_whole_family && t->catalog.files.items[file].is_executable;
}

static int attach(struct span_tracer *t, struct uprobes *uprobes, pid_t pid, struct error *err)
{
	int rc = 0;

	/* Exits in other files come first, so that no span begins whose end would be missed. */
	for (int has_points = 0; has_points <= 1; has_points++) {
		for (size_t i = 0; i < t->plan.files.len && rc == 0; i++) {
			const struct planned_file *file = &t->plan.files.items[i];

			if (file->has_points == has_points &&
			    is_shared(t, i) == (pid == EVERY_PROCESS))
				rc = uprobes_attach(uprobes, t->spans.at_sites,
						    t->catalog.files.items[i].binary, pid,
						    file->uprobes.items, file->uprobes.len, err);
		}
	}
	return rc;
}

/* Moves the probes of the processes that have exited, or of all, to `out`. */
static void take_uprobes(struct span_tracer *t, bool takes_all, struct uprobes *out)
{
	size_t kept = 0;

	VEC_FOR_EACH (process, &t->processes) {
		if (!takes_all && spans_has_target(&t->spans, process->pid)) {
			t->processes.items[kept++] = *process;
			continue;
		}
		VEC_FOR_EACH (fd, &process->uprobes.fds)
			VEC_PUSH(&out->fds, *fd);
		VEC_FREE(&process->uprobes.fds);
	}
	t->processes.len = kept;
}

static int add_process(struct span_tracer *t, pid_t pid, struct error *err)
{
	struct traced_process process = { .pid = pid, .since_ns = monotonic_ns() };

	VEC_FOR_EACH (known, &t->processes)
		if (known->pid == pid)
			return 0;

	int rc = attach(t, &process.uprobes, pid, err);

	VEC_PUSH(&t->processes, process);
	return rc == -ESRCH ? 0 : rc;
}

static void trace_new_children(struct span_tracer *t)
{
	struct error err;

	VEC_FOR_EACH (pid, &t->new_children.list) {
		if (t->is_stopped || !spans_has_target(&t->spans, *pid) ||
		    add_process(t, *pid, &err) == 0 || t->has_missed_child)
			continue;
		t->has_missed_child = true;
		notice_warn(t->options.notices, "process %d is not traced: %s", *pid, err.message);
	}
	t->new_children.list.len = 0;
	if (t->processes.len >= t->sweep_at) {
		struct uprobes unused = { 0 };

		take_uprobes(t, false, &unused);
		uprobes_detach(&unused);
		t->sweep_at = t->processes.len + SWEEP_INTERVAL;
	}
}

static void take_record(void *context, struct slice record)
{
	const struct record_header *header = (const void *)record.ptr;
	struct span_tracer *t = context;

	if (header->kind != RECORD_FORK) {
		event_maker_add(&t->maker, record, t->sink);
		return;
	}
	/* Its pid may be that of a process that has exited. */
	VEC_FOR_EACH (process, &t->processes)
		if (process->pid == (pid_t)header->pid &&
		    process->since_ns < (int64_t)header->start_ns)
			process->pid = 0;
	VEC_PUSH(&t->new_children.list, header->pid);
}

static int open_spans(struct span_tracer *t, struct error *err)
{
	struct spans_options options = {
		.settings = { .slower_than_ns = t->options.slower_than_ns,
			      .copies_stacks = t->options.stacks,
			      .follows_switches = t->options.sched,
			      .checks_pid = t->options.is_whole_family },
		.follows_children = t->options.follow_children || t->options.is_whole_family,

		.sites = t->plan.sites.items,
		.site_count = t->plan.sites.len,
		.take = take_record,
		.context = t,
	};

	for (size_t i = 0; i < t->plan.files.len; i++)
		options.settings.wakes_at_fork |=
			t->plan.files.items[i].has_points && !is_shared(t, i);
	return spans_open(&t->spans, &options, err);
}

static int attach_all(struct span_tracer *t, const struct pids *pids, struct error *err)
{
	struct pids family = { 0 };
	int rc = 0;

	VEC_FOR_EACH (pid, &pids->list) {
		spans_add_target(&t->spans, *pid);
		rc = rc < 0 ? rc : add_process(t, *pid, err);
	}
	/* For the children that were born while we prepared. */
	if (t->options.is_whole_family)
		find_family(pids->list.items[0], &family);
	VEC_FOR_EACH (pid, &family.list) {
		spans_add_target(&t->spans, *pid);
		rc = rc < 0 ? rc : add_process(t, *pid, err);
	}
	VEC_FREE(&family.list);
	if (rc < 0 || (rc = attach(t, &t->shared, EVERY_PROCESS, err)) < 0)
		return rc;
	for (size_t i = 0; i < t->plan.files.len; i++)
		if (is_shared(t, i) && t->plan.files.items[i].uprobes.len)
			notice_warn(
				t->options.notices,
				"--all probes every process that runs %s: those outside the family are slowed too, but not reported",
				t->catalog.files.items[i].binary->path);
	return 0;
}

int span_tracer_open(const struct pids *pids, const struct span_tracer_options *options,
		     struct profile *profile, struct span_tracer **out, struct error *err)
{
	struct span_tracer *t = span_tracer_create(options, profile);
	int rc = catalog_fill(&t->catalog, pids, options->modules, options->module_count, err);

	*out = NULL;
	if (rc < 0 ||
	    (rc = plan_make(&t->plan, &t->catalog, options->probes, options->notices, err)) < 0 ||
	    (rc = open_spans(t, err)) < 0 || (rc = attach_all(t, pids, err)) < 0 ||
	    (rc = spans_switch_on(&t->spans, err)) < 0) {
		span_tracer_close(t);
		return rc;
	}
	profile_set_live_origin(profile);
	profile->origin.command = user_stacks_program(&t->stacks, pids->list.items[0])->executable;
	*out = t;
	return 0;
}

static void detach_all(struct span_tracer *t)
{
	take_uprobes(t, true, &t->shared);
	uprobes_detach(&t->shared);
}

void span_tracer_close(struct span_tracer *t)
{
	if (!t)
		return;
	detach_all(t);
	bpf_loader_close(&t->spans.bpf);
	event_maker_deinit(&t->maker);
	plan_deinit(&t->plan);
	catalog_deinit(&t->catalog);
	user_stacks_deinit(&t->stacks);
	unwinder_destroy(t->stacks.unwinder);
	VEC_FREE(&t->processes);
	VEC_FREE(&t->new_children.list);
	free(t);
}

int span_tracer_fd(const struct span_tracer *t)
{
	return ring_buffer__epoll_fd(t->spans.bpf.ring);
}

static void report_loss(struct span_tracer *t, const char *name, uint64_t count)
{
	struct event loss = { .kind = EVENT_LOSS,
			      .name = profile_add_text(t->stacks.profile, name),
			      .at.time_ns = monotonic_ns() + t->maker.epoch_offset_ns,
			      .value = (int64_t)count };

	if (count)
		sink_add_event(t->sink, &loss);
}

static void end_drain(struct span_tracer *t)
{
	struct span_losses losses = spans_losses(&t->spans);

	trace_new_children(t);
	user_stacks_close_exited(&t->stacks);
	event_maker_flush(&t->maker, t->sink);
	report_loss(t, "events", losses.unsent - t->reported.unsent);
	report_loss(t, "deeply nested spans", losses.unopened - t->reported.unopened);
	report_loss(t, "texts of fields, to save memory", t->maker.dropped_texts);
	t->maker.dropped_texts = 0;
	t->reported = losses;
}

void span_tracer_drain(struct span_tracer *t, struct sink *sink)
{
	t->sink = sink;
	spans_drain(&t->spans);
	end_drain(t);
}

void span_tracer_stop(struct span_tracer *t, struct sink *sink)
{
	if (t->is_stopped)
		return;
	t->sink = sink;
	t->is_stopped = true;
	spans_switch_off(&t->spans);
	detach_all(t);
	end_drain(t);
}

int span_tracer_list(const struct pids *pids, const struct span_tracer_options *options,
		     struct buf *out, struct error *err)
{
	const struct probe *first = options->probes->list.items;
	struct profile profile;

	profile_init(&profile);

	struct span_tracer *t = span_tracer_create(options, &profile);
	int rc = catalog_fill(&t->catalog, pids, options->modules, options->module_count, err);

	if (rc == 0)
		catalog_list(&t->catalog, options->probes, out);
	if (rc == 0 && !out->len)
		rc = catalog_refuse(&t->catalog, first, first->pattern, err);
	span_tracer_close(t);
	profile_deinit(&profile);
	return rc;
}

struct span_tracer_stats span_tracer_stats(const struct span_tracer *t)
{
	return (struct span_tracer_stats){ .spans = t->maker.spans,
					   .instants = t->maker.instants,
					   .lost = t->reported.unsent + t->reported.unopened,
					   .probes = t->plan.points.len };
}
