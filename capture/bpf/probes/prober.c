#include "capture/bpf/probes/prober.h"

#include <unistd.h>

#include "capture/bpf/probes/events.h"
#include "capture/bpf/probes/spans.h"
#include "capture/process/family.h"

/* The probes of processes that have exited are removed together, because each removal waits. */
#define SWEEP_INTERVAL 64

struct member {
	pid_t pid;
	int64_t since_ns;
	struct uprobes uprobes;
};

struct prober {
	struct prober_options options;
	struct user_stacks stacks;
	struct catalog catalog;
	struct plan plan;
	struct spans spans;
	struct event_maker maker;
	struct uprobes shared; /* those in every process */
	VEC(struct member) members;
	size_t sweep_at;
	struct pids newborn;
	struct sink *sink; /* during a drain */
	struct span_losses reported;
	bool is_stopped, has_missed_child;
};

static struct prober *prober_create(const struct prober_options *options, struct profile *profile)
{
	struct prober *p = must_alloc(1, sizeof(*p));

	p->options = *options;
	p->stacks = (struct user_stacks){ profile, unwinder_create(profile, &options->unwinder) };
	p->catalog.stacks = &p->stacks;
	p->maker = (struct event_maker){ &p->plan, &p->stacks, wall_clock_ns() - monotonic_ns() };
	return p;
}

static bool is_shared(const struct prober *p, size_t file)
{
	return p->options.is_whole_family && p->catalog.files.items[file].is_executable;
}

static int attach(struct prober *p, struct uprobes *uprobes, pid_t pid, struct error *err)
{
	int rc = 0;

	/* Exits in other files come first, so that no span begins whose end would be missed. */
	for (int has_points = 0; has_points <= 1; has_points++) {
		for (size_t i = 0; i < p->plan.files.len && rc == 0; i++) {
			const struct planned_file *file = &p->plan.files.items[i];

			if (file->has_points == has_points &&
			    is_shared(p, i) == (pid == EVERY_PROCESS))
				rc = uprobes_attach(uprobes, p->spans.at_sites,
						    p->catalog.files.items[i].binary, pid,
						    file->uprobes.items, file->uprobes.len, err);
		}
	}
	return rc;
}

/* Moves the probes of the members that have exited, or of all, to `out`. */
static void take_uprobes(struct prober *p, bool takes_all, struct uprobes *out)
{
	size_t kept = 0;

	VEC_FOR_EACH (member, &p->members) {
		if (!takes_all && spans_has_target(&p->spans, member->pid)) {
			p->members.items[kept++] = *member;
			continue;
		}
		VEC_FOR_EACH (fd, &member->uprobes.fds)
			VEC_PUSH(&out->fds, *fd);
		VEC_FREE(&member->uprobes.fds);
	}
	p->members.len = kept;
}

static int add_member(struct prober *p, pid_t pid, struct error *err)
{
	struct member member = { pid, monotonic_ns() };

	VEC_FOR_EACH (known, &p->members)
		if (known->pid == pid)
			return 0;

	int rc = attach(p, &member.uprobes, pid, err);

	VEC_PUSH(&p->members, member);
	return rc == -ESRCH ? 0 : rc;
}

static void adopt_newborn(struct prober *p)
{
	struct error err;

	VEC_FOR_EACH (pid, &p->newborn.list) {
		if (p->is_stopped || !spans_has_target(&p->spans, *pid) ||
		    add_member(p, *pid, &err) == 0 || p->has_missed_child)
			continue;
		p->has_missed_child = true;
		notice_warn(p->options.notices, "process %d is not traced: %s", *pid, err.message);
	}
	p->newborn.list.len = 0;
	if (p->members.len >= p->sweep_at) {
		struct uprobes unused = { 0 };

		take_uprobes(p, false, &unused);
		uprobes_detach(&unused);
		p->sweep_at = p->members.len + SWEEP_INTERVAL;
	}
}

static void take_record(void *context, struct slice record)
{
	const struct record_header *header = (const void *)record.ptr;
	struct prober *p = context;

	if (header->kind != RECORD_FORK) {
		event_maker_add(&p->maker, record, p->sink);
		return;
	}
	/* Its pid may be that of a member that has exited. */
	VEC_FOR_EACH (member, &p->members)
		if (member->pid == (pid_t)header->pid &&
		    member->since_ns < (int64_t)header->start_ns)
			member->pid = 0;
	VEC_PUSH(&p->newborn.list, header->pid);
}

static int open_spans(struct prober *p, struct error *err)
{
	struct spans_options options = {
		.settings = { .slower_than_ns = p->options.slower_than_ns,
			      .copies_stacks = p->options.stacks,
			      .follows_switches = p->options.sched,
			      .checks_pid = p->options.is_whole_family },
		.follows_children = p->options.follow_children || p->options.is_whole_family,

		.sites = p->plan.sites.items,
		.site_count = p->plan.sites.len,
		.take = take_record,
		.context = p,
	};

	for (size_t i = 0; i < p->plan.files.len; i++)
		options.settings.wakes_at_fork |=
			p->plan.files.items[i].has_points && !is_shared(p, i);
	return spans_open(&p->spans, &options, err);
}

static int attach_all(struct prober *p, const struct pids *pids, struct error *err)
{
	struct pids family = { 0 };
	int rc = 0;

	VEC_FOR_EACH (pid, &pids->list) {
		spans_add_target(&p->spans, *pid);
		rc = rc < 0 ? rc : add_member(p, *pid, err);
	}
	/* For the children that were born while we prepared. */
	if (p->options.is_whole_family)
		find_family(pids->list.items[0], &family);
	VEC_FOR_EACH (pid, &family.list) {
		spans_add_target(&p->spans, *pid);
		rc = rc < 0 ? rc : add_member(p, *pid, err);
	}
	VEC_FREE(&family.list);
	if (rc < 0 || (rc = attach(p, &p->shared, EVERY_PROCESS, err)) < 0)
		return rc;
	for (size_t i = 0; i < p->plan.files.len; i++)
		if (is_shared(p, i) && p->plan.files.items[i].uprobes.len)
			notice_warn(
				p->options.notices,
				"--all probes every process that runs %s: those outside the family are slowed too, but not reported",
				p->catalog.files.items[i].binary->path);
	return 0;
}

static void complete_origin(struct prober *p, pid_t pid)
{
	struct profile *profile = p->stacks.profile;
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	profile->origin.host = profile_add_text(profile, host);
	profile->origin.command = user_stacks_program(&p->stacks, pid)->executable;
	profile->origin.time_base = TIME_EPOCH;
}

int prober_open(const struct pids *pids, const struct prober_options *options,
		struct profile *profile, struct prober **out, struct error *err)
{
	struct prober *p = prober_create(options, profile);
	int rc = catalog_fill(&p->catalog, pids, options->modules, options->module_count, err);

	*out = NULL;
	if (rc < 0 ||
	    (rc = plan_make(&p->plan, &p->catalog, options->probes, options->notices, err)) < 0 ||
	    (rc = open_spans(p, err)) < 0 || (rc = attach_all(p, pids, err)) < 0 ||
	    (rc = spans_switch_on(&p->spans, err)) < 0) {
		prober_close(p);
		return rc;
	}
	complete_origin(p, pids->list.items[0]);
	*out = p;
	return 0;
}

static void detach_all(struct prober *p)
{
	take_uprobes(p, true, &p->shared);
	uprobes_detach(&p->shared);
}

void prober_close(struct prober *p)
{
	if (!p)
		return;
	detach_all(p);
	spans_close(&p->spans);
	event_maker_deinit(&p->maker);
	plan_deinit(&p->plan);
	catalog_deinit(&p->catalog);
	user_stacks_deinit(&p->stacks);
	unwinder_destroy(p->stacks.unwinder);
	VEC_FREE(&p->members);
	VEC_FREE(&p->newborn.list);
	free(p);
}

int prober_fd(const struct prober *p)
{
	return ring_buffer__epoll_fd(p->spans.ring);
}

static void report_loss(struct prober *p, const char *name, uint64_t count)
{
	struct event loss = { .kind = EVENT_LOSS,
			      .name = profile_add_text(p->stacks.profile, name),
			      .at.time_ns = monotonic_ns() + p->maker.epoch_offset_ns,
			      .value = (int64_t)count };

	if (count)
		sink_add_event(p->sink, &loss);
}

static void end_drain(struct prober *p)
{
	struct span_losses losses = spans_losses(&p->spans);

	adopt_newborn(p);
	user_stacks_close_exited(&p->stacks);
	event_maker_flush(&p->maker, p->sink);
	report_loss(p, "events", losses.unsent - p->reported.unsent);
	report_loss(p, "deeply nested spans", losses.unopened - p->reported.unopened);
	report_loss(p, "texts of fields, to save memory", p->maker.dropped_texts);
	p->maker.dropped_texts = 0;
	p->reported = losses;
}

void prober_drain(struct prober *p, struct sink *sink)
{
	p->sink = sink;
	spans_drain(&p->spans);
	end_drain(p);
}

void prober_stop(struct prober *p, struct sink *sink)
{
	if (p->is_stopped)
		return;
	p->sink = sink;
	p->is_stopped = true;
	spans_switch_off(&p->spans);
	detach_all(p);
	end_drain(p);
}

int prober_list(const struct pids *pids, const struct prober_options *options, struct buf *out,
		struct error *err)
{
	const struct probe *first = options->probes->list.items;
	struct profile profile;

	profile_init(&profile);

	struct prober *p = prober_create(options, &profile);
	int rc = catalog_fill(&p->catalog, pids, options->modules, options->module_count, err);

	if (rc == 0)
		catalog_list(&p->catalog, options->probes, out);
	if (rc == 0 && !out->len)
		rc = catalog_refuse(&p->catalog, first, first->pattern, err);
	prober_close(p);
	profile_deinit(&profile);
	return rc;
}

struct prober_stats prober_stats(const struct prober *p)
{
	return (struct prober_stats){ p->maker.spans, p->maker.instants,
				      p->reported.unsent + p->reported.unopened,
				      p->plan.points.len };
}
