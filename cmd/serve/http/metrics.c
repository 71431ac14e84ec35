#include "cmd/serve/http/metrics.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

struct page {
	struct buf *out;
	const char *name; /* of the metric that is being written */
};

static void begin(struct page *page, const char *name, const char *help)
{
	page->name = name;
	buf_format(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		   slice_ends_with(slice_of(name), "_total") ? "counter" : "gauge");
}

static void add_single(struct page *page, const char *name, double value, const char *help)
{
	begin(page, name, help);
	buf_format(page->out, "%s %.15g\n", name, value);
}

static void add_labelled(struct page *page, const char *label, const char *text, double value)
{
	CLEANUP(buf_deinit) struct buf printable = { 0 };

	buf_add_printable(&printable, slice_of(text));
	buf_format(page->out, "%s{%s=\"", page->name, label);
	for (const char *c = buf_text(&printable); *c; c++) {
		if (*c == '"' || *c == '\\')
			buf_add_char(page->out, '\\');
		buf_add_char(page->out, *c);
	}
	buf_format(page->out, "\"} %.15g\n", value);
}

static void add_recording(struct page *page, const struct service *service)
{
	add_single(page, "stackpmp_target_up", service->target.is_found,
		   "Whether the target is running.");
	add_single(page, "stackpmp_sampling_hertz",
		   service->sampling ? (double)service->settings->recorder.hz /
					       recorder_stats(service->sampling->recorder).slowdown
				     : 0,
		   "The present rate; 0 while nothing is sampled.");
	begin(page, "stackpmp_recording", "1 for the type of recording that is in force.");
	for (enum service_mode mode = 0; mode < MODE_COUNT; mode++)
		add_labelled(page, "type", service_mode_names[mode], mode == service->mode);
	add_single(page, "stackpmp_window_bytes", (double)window_size(&service->window),
		   "Compressed samples in memory.");
}

static void add_samples(struct page *page, const struct service *service)
{
	const struct sample_totals *totals = &service->totals;

	begin(page, "stackpmp_threads", "Threads in each state, about a second ago.");
	for (enum thread_state state = STATE_RUNNING; state < STATE_COUNT; state++)
		add_labelled(page, "state", thread_state_name(state),
			     service->threads_by_state[state]);
	begin(page, "stackpmp_thread_seconds_total", "Time in each state, summed over threads.");
	for (enum thread_state state = STATE_RUNNING; state < STATE_COUNT; state++)
		add_labelled(page, "state", thread_state_name(state),
			     (double)totals->by_state[state] / service->settings->recorder.hz);
	add_single(page, "stackpmp_samples_lost_total", (double)totals->lost,
		   "Records for which the kernel had no room.");
	add_single(page, "stackpmp_samples_truncated_total", (double)totals->truncated,
		   "Samples with a part of a stack.");
	add_single(page, "stackpmp_samples_unread_total", (double)totals->unread,
		   "Samples without a stack.");
}

static void add_load(struct page *page, const struct service *service)
{
	begin(page, "stackpmp_active_threads",
	      "Threads that are not idle, by kind of wait: the mean of about the last second.");
	for (enum activity kind = 0; kind < ACTIVE_KINDS; kind++)
		add_labelled(page, "wait", activity_name(kind), service->active_by_kind[kind]);
	begin(page, "stackpmp_longest_wait_seconds",
	      "The longest that a thread which is not idle has now been asleep in one place.");
	for (enum activity kind = ACTIVITY_LOCK; kind < ACTIVE_KINDS; kind++) {
		int64_t longest_ns =
			service->sampling
				? long_waits_longest_ns(&service->sampling->recent.waits, kind)
				: 0;

		add_labelled(page, "wait", activity_name(kind), (double)longest_ns / NS_PER_S);
	}
}

static void add_alarms(struct page *page, const struct service *service)
{
	const struct alarms *alarms = &service->alarms;

	begin(page, "stackpmp_triggers_fired_total", "Times that each cause had the window saved.");
	VEC_FOR_EACH (each, &alarms->triggers)
		add_labelled(page, "trigger", each->trigger->text, (double)each->alarm.fired);
	add_labelled(page, "trigger", save_cause_names[SAVE_CAUSE_DEADLOCK],
		     (double)alarms->deadlock.fired);
	add_labelled(page, "trigger", save_cause_names[SAVE_CAUSE_EXIT],
		     (double)alarms->exit.fired);
	add_labelled(page, "trigger", save_cause_names[SAVE_CAUSE_SIGNAL],
		     (double)alarms->signal.fired);
	if (alarms->triggers.len)
		begin(page, "stackpmp_trigger_threads",
		      "The most threads at once that counted toward a trigger, in the last second.");
	VEC_FOR_EACH (each, &alarms->triggers)
		add_labelled(page, "trigger", each->trigger->text, each->threads);
	begin(page, "stackpmp_saves_total", "Recordings that were to be saved.");
	add_labelled(page, "result", "saved", (double)service->saves.saved);
	add_labelled(page, "result", "failed", (double)service->saves.failed);
	add_labelled(page, "result", "dropped", (double)service->saves.dropped);
	if (service->settings->on_save)
		add_single(page, "stackpmp_on_save_failures_total",
			   (double)service->saves.on_save.failed,
			   "Times that the program of --on-save could not be run, or failed.");
}

static double cpu_seconds(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static uint64_t resident_bytes(void)
{
	CLEANUP(buf_deinit) struct buf statm = { 0 };
	uint64_t pages = 0;

	buf_read_file(&statm, AT_FDCWD, "/proc/self/statm", KIB);

	struct slice rest = buf_slice(&statm);

	slice_take_until(&rest, ' ');
	slice_take_decimal(&rest, &pages);
	return pages * sysconf(_SC_PAGESIZE);
}

static size_t open_files(void)
{
	AUTO_CLOSE int dir_fd = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct pids fds = { 0 };

	list_pids(dir_fd, &fds);

	size_t count = fds.list.len;

	VEC_FREE(&fds.list);
	return count;
}

static void add_own_cost(struct page *page)
{
	add_single(page, "process_cpu_seconds_total",
		   cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN),
		   "CPU time of stackpmp, and of its helper processes that have ended.");
	add_single(page, "process_resident_memory_bytes", (double)resident_bytes(),
		   "Resident memory of stackpmp.");
	add_single(page, "process_open_fds", (double)open_files(), "Open files of stackpmp.");
}

void metrics_write(const struct service *service, uint64_t refused_requests, struct buf *out)
{
	struct page page = { .out = out };

	add_recording(&page, service);
	add_samples(&page, service);
	add_load(&page, service);
	add_alarms(&page, service);
	add_single(&page, "stackpmp_requests_refused_total", (double)refused_requests,
		   "Requests that were answered with an error.");
	add_own_cost(&page);
}
