#include "cmd/top/monitor.h"

#include <fcntl.h>

#include "base/clock.h"
#include "cmd/messages.h"
#include "cmd/serve/saving/save.h"

/* It changes if the target executes another program. */
static void read_name(struct monitor *m)
{
	AUTO_FREE char *path = must_format("/proc/%d/comm", m->target.first_pid);
	CLEANUP(buf_deinit) struct buf name = { 0 };

	if (buf_read_file(&name, AT_FDCWD, path, KIB) < 0)
		return;
	buf_clear(&m->name);
	buf_add_printable(&m->name, slice_trim(buf_slice(&name)));
	buf_format(&m->name, " %d%s", m->target.first_pid,
		   m->target.watch.pids.list.len > 1 ? " and others" : "");
}

static int find_target(struct monitor *m)
{
	struct pids pids = { 0 };
	int status = target_resolve(&m->settings->target, &pids);

	VEC_FREE(&pids.list);
	return status == EXIT_DONE && !followed_target_search(&m->target) ? EXIT_FAILED : status;
}

int monitor_open(struct monitor *m, const struct serve_settings *settings)
{
	struct error err;

	*m = (struct monitor){ .settings = settings,
			       .target.settings = &settings->target,
			       .verdicts.source = { .settings = settings, .target = &m->target } };
	window_init(&m->window, settings->keep_ns);
	m->rules = rules_create(&m->window.profile);
	history_init(&m->history, &m->window.profile, m->rules);
	m->history.sink.next = m->window.sink.next;
	m->window.sink.next = &m->history.sink;
	if (rule_settings_load(&settings->rules, m->rules, &err) < 0)
		return fail(&err);

	int status = find_target(m);

	if (status != EXIT_DONE)
		return status;
	read_name(m);
	m->history.start_ns = wall_clock_ns();
	if (sampling_create(&m->target.watch.pids, settings, &m->window, &m->totals, &m->sampling,
			    &err) < 0)
		return fail(&err);
	m->history.start_ns = sampling_now(m->sampling);
	return EXIT_DONE;
}

void monitor_close(struct monitor *m)
{
	sampling_destroy(m->sampling);
	helper_wait(&m->saving.process, HELPER_NO_TIME_LIMIT);
	forked_work_collect(&m->saving);
	verdicts_deinit(&m->verdicts);
	history_deinit(&m->history);
	rules_destroy(m->rules);
	window_deinit(&m->window);
	followed_target_lose(&m->target);
	buf_deinit(&m->name);
}

int64_t monitor_deadline(const struct monitor *m)
{
	return m->sampling ? sampling_deadline(m->sampling) : NO_DEADLINE;
}

static void stop_sampling(struct monitor *m)
{
	sampling_destroy(m->sampling);
	m->sampling = NULL;
	m->seconds = MAX(m->seconds,
			 (m->window.newest_ns - m->history.start_ns + NS_PER_S - 1) / NS_PER_S);
}

/* Whether another second is complete. */
static bool advance(struct monitor *m)
{
	struct sampling *sampling = m->sampling;
	int64_t end_ns = history_time_ns(&m->history, m->seconds + 1);

	sampling_step(sampling);
	if (sampling->stepped_ns - sampling->lag_ns < end_ns)
		return false;
	sampling_flush(sampling);
	if (sampling_complete_ns(sampling) < end_ns)
		return false;
	m->seconds = (sampling_complete_ns(sampling) - m->history.start_ns) / NS_PER_S;
	read_name(m);
	history_drop_before(&m->history, m->seconds - m->settings->keep_ns / NS_PER_S);
	verdicts_drop_before(&m->verdicts, history_time_ns(&m->history, m->history.first));
	return true;
}

bool monitor_step(struct monitor *m, bool wants_verdict)
{
	bool has_news = verdicts_poll(&m->verdicts);

	forked_work_collect(&m->saving);
	if (!m->sampling)
		return has_news;
	if (followed_target_has_exited(&m->target)) {
		stop_sampling(m);
		return true;
	}
	has_news |= advance(m);

	struct load last = history_mean(&m->history, m->seconds - 1, m->seconds);

	verdicts_consider(&m->verdicts, sampling_now(m->sampling),
			  last.total - last.by_kind[ACTIVITY_CPU] - last.by_kind[ACTIVITY_QUEUED],
			  wants_verdict);
	return has_news;
}

struct save_order {
	struct monitor *monitor;
	const struct verdict *verdict;
};

static int write_window(void *context)
{
	const struct save_order *order = context;
	struct monitor *m = order->monitor;
	struct save save = { .why = (char *)"saved from stackpmp top",
			     .times = { .from_ns = history_time_ns(&m->history, m->history.first),
					.to_ns = m->window.newest_ns } };
	AUTO_FREE char *name = store_name(wall_clock_ns(), "top");
	CLEANUP(store_close) struct store store;
	struct error err;

	if (order->verdict)
		save.chains.bytes = order->verdict->bytes;
	if (store_open(&store, m->settings->dir, UINT64_MAX, &err) < 0 ||
	    save_write(&save, name, &m->window, &m->settings->rules, &store, &err) < 0)
		return fail(&err);
	say("saved %s/%s.pmp and .txt", store.path, name);
	return EXIT_DONE;
}

void monitor_save(struct monitor *m, const struct verdict *verdict)
{
	struct save_order order = { .monitor = m, .verdict = verdict };
	struct forked_work_plan plan = { .run = write_window,
					 .context = &order,
					 .is_saving = true };
	struct error err;

	if (m->saving.process.pid)
		say("the last save has not ended yet");
	else if (forked_work_start(&m->saving, &plan, &err) < 0)
		fail(&err);
}
