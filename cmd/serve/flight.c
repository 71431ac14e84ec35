#include "cmd/serve/flight.h"

#include "base/clock.h"
#include "cmd/messages.h"

#define CHECK_INTERVAL_NS (500 * NS_PER_MS)
#define DEFAULT_INTERVAL_NS (60 * NS_PER_S)
/* For a save that has to wait for others. */
#define SPARE_REACH_NS (10 * NS_PER_S)

const char *const flight_mode_names[MODE_COUNT] = {
	[MODE_DISABLE] = "disable",
	[MODE_WINDOW] = "window",
	[MODE_PERIODIC] = "periodic",
	[MODE_PERQUERY] = "perquery",
};

int64_t flight_now(const struct flight *f)
{
	return f->session ? session_now(f->session) : f->window.newest_ns;
}

static void end_interval(struct flight *f, int64_t end_ns)
{
	struct stretch times = { f->interval_start_ns, end_ns };

	f->interval_start_ns = end_ns;
	if (f->mode == MODE_PERIODIC && times.from_ns < times.to_ns)
		save_queue_add(
			&f->saves,
			(struct save){ CAUSE_PERIODIC, must_strdup("periodic recording"), times });
}

static int open_probe(struct flight *f, struct error *err)
{
	struct pids pids = { 0 };

	followed_list(&f->target, &pids);

	int rc = pids.list.len ? query_probe_create(f->settings, &pids, &f->saves, &f->probe, err)
			       : error_set(err, ESRCH, "the processes have exited");

	VEC_FREE(&pids.list);
	return rc;
}

static void close_probe(struct flight *f)
{
	query_probe_destroy(f->probe);
	f->probe = NULL;
}

/* After a restart the program may be another, without that function. Sampling matters more. */
static void keep_probe(struct flight *f)
{
	struct error err;
	int rc = f->probe ? 0 : open_probe(f, &err);

	if (rc < 0 && rc != -ESRCH) {
		say("%s; the type of recording is now window", err.message);
		f->mode = MODE_WINDOW;
	}
}

static int start_sampling(struct flight *f, struct error *err)
{
	struct pids pids = { 0 };

	followed_list(&f->target, &pids);

	int rc = session_create(&pids, f->settings, &f->window, &f->totals, &f->session, err);

	VEC_FREE(&pids.list);
	if (rc < 0)
		return rc;
	f->interval_start_ns = flight_now(f);
	say("recording process %d%s", followed_first_pid(&f->target),
	    f->settings->target.all ? " and the others" : "");
	return 0;
}

static void stop_sampling(struct flight *f)
{
	close_probe(f);
	session_destroy(f->session);
	f->session = NULL;
	end_interval(f, flight_now(f));
	alarms_reset(&f->alarms);
	memset(f->threads_by_state, 0, sizeof(f->threads_by_state));
}

void flight_deinit(struct flight *f)
{
	if (f->session)
		stop_sampling(f);
	save_queue_finish(&f->saves);
	followed_lose(&f->target);
	alarms_deinit(&f->alarms);
	window_deinit(&f->window);
}

/* A name may have no process yet. */
static int start(struct source *source)
{
	struct flight *f = CONTAINER_OF(source, struct flight, source);
	const struct target_settings *target = &f->settings->target;
	struct pids pids = { 0 };
	struct error err;

	target_find(target, &pids);

	int status = pids.list.len || target->pid ? target_resolve(target, &pids) : EXIT_DONE;

	VEC_FREE(&pids.list);
	if (status != EXIT_DONE || !followed_search(&f->target))
		return status;

	int rc = start_sampling(f, &err);

	return rc == 0 || (rc == -ESRCH && !target->pid) ? EXIT_DONE : fail(&err);
}

static void note_exit(struct flight *f)
{
	pid_t pid = followed_first_pid(&f->target);

	if (f->session) {
		stop_sampling(f);
		alarms_note_exit(&f->alarms, pid, flight_now(f));
	} else {
		say("process %d has exited", pid);
	}
	followed_lose(&f->target);
	f->last_failure = 0;
}

static void check_target(struct flight *f)
{
	struct error err;
	int rc = 0;

	f->next_check_ns = monotonic_ns() + CHECK_INTERVAL_NS;
	if (f->target.is_found && followed_has_exited(&f->target))
		note_exit(f);
	else if (!f->session && (f->target.is_found || followed_search(&f->target)) &&
		 f->mode != MODE_DISABLE)
		rc = start_sampling(f, &err);
	if (rc < 0 && rc != f->last_failure && rc != -ESRCH)
		say("%s; trying again", err.message);
	f->last_failure = rc;
	if (f->session && f->mode == MODE_PERQUERY)
		keep_probe(f);
}

bool flight_reach(struct flight *f, int64_t time_ns)
{
	struct session *session = f->session;

	if (session && session_complete_ns(session) < time_ns &&
	    session->stepped_ns - session->lag_ns >= time_ns)
		session_flush(session);
	return !session || session_complete_ns(session) >= time_ns;
}

static void sample(struct flight *f)
{
	struct review *review = &f->session->review;

	session_step(f->session);
	if (review_advance(review, session_complete_ns(f->session))) {
		review_count_threads(review, f->threads_by_state);
		alarms_review(&f->alarms, review);
	}
	if (f->probe)
		query_probe_step(f->probe);
	alarms_poll(&f->alarms, flight_now(f));
	if (flight_now(f) - f->interval_start_ns >= f->interval_ns)
		end_interval(f, f->interval_start_ns + f->interval_ns);
}

static enum watch_end step(struct source *source)
{
	struct flight *f = CONTAINER_OF(source, struct flight, source);

	if (f->session)
		sample(f);
	if (monotonic_ns() >= f->next_check_ns)
		check_target(f);
	flight_reach(f, save_queue_next_end(&f->saves));
	save_queue_step(&f->saves, f->session ? session_complete_ns(f->session) : INT64_MAX);
	/* A process that was given by its id cannot come back. */
	return f->settings->target.pid && !f->target.is_found ? WATCH_FINISHED : WATCH_GOES_ON;
}

/* While it samples, steps are frequent enough for all else. */
static int64_t next_step(struct source *source)
{
	const struct flight *f = CONTAINER_OF(source, struct flight, source);

	return MIN(f->session ? session_deadline(f->session) : INT64_MAX, f->next_check_ns);
}

void flight_init(struct flight *f, const struct serve_settings *settings, const struct store *store)
{
	*f = (struct flight){
		.source = { .open = start, .step = step, .deadline = next_step },
		.settings = settings,
		.saves = { .window = &f->window, .store = store, .rules = &settings->rules },
		.target.settings = &settings->target,
		.mode = MODE_WINDOW,
		.interval_ns = MIN(DEFAULT_INTERVAL_NS, settings->keep_ns),
	};
	window_init(&f->window, settings->keep_ns + settings->after_ns + SPARE_REACH_NS);
	alarms_init(&f->alarms, settings, &f->saves);
}

/* Starts what the mode needs, or nothing. */
static int prepare_mode(struct flight *f, enum flight_mode mode, struct error *err)
{
	int rc = 0;

	if (mode == MODE_PERQUERY && !f->settings->queries.list.len)
		return error_set(err, EINVAL, "type=perquery needs a service with --query%s",
				 WITH_BPF ? "" : ", and a stackpmp that was not built with BPF=0");
	if (!f->target.is_found || mode == MODE_DISABLE)
		return 0;
	if (mode == MODE_PERQUERY && !f->probe)
		rc = open_probe(f, err);
	if (rc == 0 && !f->session && (rc = start_sampling(f, err)) < 0)
		close_probe(f);
	return rc;
}

int flight_set_mode(struct flight *f, enum flight_mode mode, int64_t interval_ns, struct error *err)
{
	int rc = prepare_mode(f, mode, err);

	if (rc < 0)
		return rc;
	if (mode != MODE_PERQUERY)
		close_probe(f);
	if (f->session && mode == MODE_DISABLE)
		stop_sampling(f);
	else if (f->session && (mode != f->mode || interval_ns != f->interval_ns))
		end_interval(f, flight_now(f));
	if (mode != f->mode)
		say("the type of recording is now %s", flight_mode_names[mode]);
	f->mode = mode;
	f->interval_ns = interval_ns;
	return 0;
}
