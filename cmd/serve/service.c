#include "cmd/serve/service.h"

#include "base/clock.h"
#include "cmd/messages.h"
#include "cmd/serve/triggers/pattern_check.h"

#define CHECK_INTERVAL_NS (500 * NS_PER_MS)
#define DEFAULT_INTERVAL_NS (60 * NS_PER_S)
/* For a save that has to wait for others. */
#define SPARE_REACH_NS (10 * NS_PER_S)

const char *const service_mode_names[MODE_COUNT] = {
	[MODE_DISABLE] = "disable",
	[MODE_WINDOW] = "window",
	[MODE_PERIODIC] = "periodic",
	[MODE_PERQUERY] = "perquery",
};

int64_t service_now(const struct service *service)
{
	return service->sampling ? sampling_now(service->sampling) : service->window.newest_ns;
}

static void end_interval(struct service *service, int64_t end_ns)
{
	struct time_interval times = { .from_ns = service->interval_start_ns, .to_ns = end_ns };

	service->interval_start_ns = end_ns;
	if (service->mode == MODE_PERIODIC && times.from_ns < times.to_ns)
		save_queue_add(&service->saves,
			       (struct save){ .cause = SAVE_CAUSE_PERIODIC,
					      .why = must_strdup("periodic recording"),
					      .times = times });
}

static int open_probe(struct service *service, struct error *err)
{
	struct pids pids = { 0 };

	followed_target_list(&service->target, &pids);

	int rc = pids.list.len ? query_probe_create(service->settings, &pids, &service->saves,
						    &service->probe, err)
			       : error_set(err, ESRCH, "the processes have exited");

	VEC_FREE(&pids.list);
	return rc;
}

static void close_probe(struct service *service)
{
	query_probe_destroy(service->probe);
	service->probe = NULL;
}

/* After a restart the program may be another, without that function. Sampling matters more. */
static void keep_probe(struct service *service)
{
	struct error err;
	int rc = service->probe ? 0 : open_probe(service, &err);

	if (rc < 0 && rc != -ESRCH) {
		say("%s; the type of recording is now window", err.message);
		service->mode = MODE_WINDOW;
	}
}

static int start_sampling(struct service *service, struct error *err)
{
	struct pids pids = { 0 };

	followed_target_list(&service->target, &pids);

	int rc = sampling_create(&pids, service->settings, &service->window, &service->totals,
				 &service->sampling, err);

	VEC_FREE(&pids.list);
	if (rc < 0)
		return rc;
	service->interval_start_ns = service_now(service);
	say("recording process %d%s", service->target.first_pid,
	    target_is_family(&service->settings->target) ? " and the others" : "");
	pattern_check_start(&service->pattern_check, service->settings, service->target.first_pid);
	return 0;
}

static void stop_sampling(struct service *service)
{
	close_probe(service);
	sampling_destroy(service->sampling);
	service->sampling = NULL;
	end_interval(service, service_now(service));
	alarms_reset(&service->alarms);
	forked_work_release(&service->pattern_check);
	memset(service->active_by_kind, 0, sizeof(service->active_by_kind));
	memset(service->threads_by_state, 0, sizeof(service->threads_by_state));
}

void service_deinit(struct service *service)
{
	if (service->sampling)
		stop_sampling(service);
	save_queue_finish(&service->saves);
	followed_target_lose(&service->target);
	alarms_deinit(&service->alarms);
	window_deinit(&service->window);
}

/* A name may have no process yet. */
static int start(struct source *source)
{
	struct service *service = CONTAINER_OF(source, struct service, source);
	const struct target_settings *target = &service->settings->target;
	struct pids pids = { 0 };
	struct error err;

	target_find(target, &pids);

	int status = pids.list.len || target->pid ? target_resolve(target, &pids) : EXIT_DONE;

	VEC_FREE(&pids.list);
	if (status != EXIT_DONE || !followed_target_search(&service->target))
		return status;

	int rc = start_sampling(service, &err);

	return rc == 0 || (rc == -ESRCH && !target->pid) ? EXIT_DONE : fail(&err);
}

static void note_exit(struct service *service)
{
	pid_t pid = service->target.first_pid;

	if (service->sampling) {
		stop_sampling(service);
		alarms_note_exit(&service->alarms, pid, service_now(service));
	} else {
		say("process %d has exited", pid);
	}
	followed_target_lose(&service->target);
	service->last_failure = 0;
}

static void check_target(struct service *service)
{
	struct error err;
	int rc = 0;

	service->next_check_ns = monotonic_ns() + CHECK_INTERVAL_NS;
	if (service->target.is_found && followed_target_has_exited(&service->target))
		note_exit(service);
	else if (!service->sampling &&
		 (service->target.is_found || followed_target_search(&service->target)) &&
		 service->mode != MODE_DISABLE)
		rc = start_sampling(service, &err);
	if (rc < 0 && rc != service->last_failure && rc != -ESRCH)
		say("%s; trying again", err.message);
	service->last_failure = rc;
	if (service->sampling && service->mode == MODE_PERQUERY)
		keep_probe(service);
}

bool service_reach(struct service *service, int64_t time_ns)
{
	struct sampling *sampling = service->sampling;

	if (sampling && sampling_complete_ns(sampling) < time_ns &&
	    sampling->stepped_ns - sampling->lag_ns >= time_ns)
		sampling_flush(sampling);
	return !sampling || sampling_complete_ns(sampling) >= time_ns;
}

static void sample(struct service *service)
{
	struct recent_threads *recent = &service->sampling->recent;
	struct error err;

	sampling_step(service->sampling);
	/* To end the service over a trigger would lose the recording too. */
	if (patterns_take_failure(&err) < 0)
		say("--trigger: %s; that trigger is off from now on", err.message);
	if (recent_threads_advance(recent, sampling_complete_ns(service->sampling))) {
		recent_threads_count_threads(recent, service->threads_by_state);
		recent_threads_mean_active(recent, service->active_by_kind);
		alarms_check(&service->alarms, recent);
	}
	if (service->probe)
		query_probe_step(service->probe);
	forked_work_collect(&service->pattern_check);
	alarms_poll(&service->alarms, service_now(service));
	if (service_now(service) - service->interval_start_ns >= service->interval_ns)
		end_interval(service, service->interval_start_ns + service->interval_ns);
}

static enum watch_end step(struct source *source)
{
	struct service *service = CONTAINER_OF(source, struct service, source);

	if (service->sampling)
		sample(service);
	if (monotonic_ns() >= service->next_check_ns)
		check_target(service);
	service_reach(service, save_queue_next_end(&service->saves));
	save_queue_step(&service->saves,
			service->sampling ? sampling_complete_ns(service->sampling) : INT64_MAX);
	/* A process that was given by its id cannot come back. */
	return service->settings->target.pid && !service->target.is_found ? WATCH_FINISHED
									  : WATCH_GOES_ON;
}

/* While it samples, steps are frequent enough for all else. */
static int64_t next_step(struct source *source)
{
	const struct service *service = CONTAINER_OF(source, struct service, source);

	return MIN(service->sampling ? sampling_deadline(service->sampling) : INT64_MAX,
		   service->next_check_ns);
}

void service_init(struct service *service, const struct serve_settings *settings,
		  const struct store *store)
{
	*service = (struct service){
		.source = { .open = start, .step = step, .deadline = next_step },
		.settings = settings,
		.saves = { .window = &service->window,
			   .store = store,
			   .rules = &settings->rules,
			   .on_save.program = settings->on_save },
		.target.settings = &settings->target,
		.mode = MODE_WINDOW,
		.interval_ns = MIN(DEFAULT_INTERVAL_NS, settings->keep_ns),
	};
	window_init(&service->window, settings->keep_ns + settings->after_ns + SPARE_REACH_NS);
	alarms_init(&service->alarms, settings, &service->target, &service->saves);
}

/* Starts what the mode needs, or nothing. */
static int prepare_mode(struct service *service, enum service_mode mode, struct error *err)
{
	int rc = 0;

	if (mode == MODE_PERQUERY && !service->settings->queries.list.len)
		return error_set(err, EINVAL, "type=perquery needs a service with --query%s",
				 WITH_BPF ? "" : ", and a stackpmp that was not built with BPF=0");
	if (!service->target.is_found || mode == MODE_DISABLE)
		return 0;
	if (mode == MODE_PERQUERY && !service->probe)
		rc = open_probe(service, err);
	if (rc == 0 && !service->sampling && (rc = start_sampling(service, err)) < 0)
		close_probe(service);
	return rc;
}

int service_set_mode(struct service *service, enum service_mode mode, int64_t interval_ns,
		     struct error *err)
{
	int rc = prepare_mode(service, mode, err);

	if (rc < 0)
		return rc;
	if (mode != MODE_PERQUERY)
		close_probe(service);
	if (service->sampling && mode == MODE_DISABLE)
		stop_sampling(service);
	else if (service->sampling &&
		 (mode != service->mode || interval_ns != service->interval_ns))
		end_interval(service, service_now(service));
	if (mode != service->mode)
		say("the type of recording is now %s", service_mode_names[mode]);
	service->mode = mode;
	service->interval_ns = interval_ns;
	return 0;
}
