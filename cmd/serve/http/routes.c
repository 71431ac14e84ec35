#include "cmd/serve/http/routes.h"

#include "cmd/messages.h"

#if WITH_HTTP

#include "base/clock.h"
#include "cmd/serve/http/metrics.h"
#include "cmd/serve/http/order.h"
#include "cmd/serve/http/token.h"

#define MAX_JOBS 2
#define JOB_TIME_NS (30 * NS_PER_S)

/* A request that waits for its samples, for its turn, or for its job. */
struct pending {
	struct order order;
	struct flight *flight;
	struct job job;
	int64_t deadline_ns;
};

struct route {
	const char *path;
	void (*serve)(struct routes *routes, struct request *request, enum order_kind kind);
	enum order_kind kind;
	bool takes_post;
};

static void answer_text(struct request *request, const char *type, const struct buf *text)
{
	http_answer(request, &(struct answer){ HTTP_OK, type, buf_slice(text) });
}

static void serve_order(struct routes *routes, struct request *request, enum order_kind kind)
{
	struct flight *flight = routes->flight;
	struct pending pending = { .flight = flight };
	struct error err;

	if (order_read(&pending.order, kind, request, flight, &err) < 0)
		http_refuse(request, HTTP_BAD_REQUEST, "%s", err.message);
	else if (kind != ORDER_WINDOW && !flight->target.is_found)
		http_refuse(request, HTTP_UNAVAILABLE, "the target is not running");
	else if (kind != ORDER_WINDOW && kind != ORDER_SNAPSHOT && !flight->session)
		http_refuse(request, HTTP_UNAVAILABLE, "nothing is being recorded; see /recording");
	else
		VEC_PUSH(&routes->pending, pending);
}

static void serve_metrics(struct routes *routes, struct request *request, enum order_kind unused)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	metrics_write(routes->flight, http_refusals(routes->http), &text);
	answer_text(request, METRICS_TYPE, &text);
}

static int read_mode(const char *name, enum flight_mode *mode, struct error *err)
{
	for (*mode = 0; name && *mode < MODE_COUNT; ++*mode)
		if (strcmp(name, flight_mode_names[*mode]) == 0)
			return 0;
	return error_set(err, EINVAL, "type must be disable, window, periodic or perquery");
}

static int read_change(const struct request *request, const struct flight *flight,
		       enum flight_mode *mode, int64_t *interval_ns, struct error *err)
{
	int rc = request->parameters.len ? 0 : error_set(err, EINVAL, "give type or dump_interval");

	VEC_FOR_EACH (parameter, &request->parameters) {
		if (strcmp(parameter->name, "type") == 0)
			rc = read_mode(parameter->value, mode, err);
		else if (strcmp(parameter->name, "dump_interval") == 0)
			rc = read_seconds(parameter, flight->settings->keep_ns, interval_ns, err);
		else
			rc = error_set(err, EINVAL,
				       "unknown parameter '%s'; choose type or dump_interval",
				       parameter->name);
		if (rc < 0)
			break;
	}
	return rc;
}

static void serve_recording(struct routes *routes, struct request *request, enum order_kind unused)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct flight *flight = routes->flight;
	enum flight_mode mode = flight->mode;
	int64_t interval_ns = flight->interval_ns;
	bool is_post = strcmp(request->method, "POST") == 0;
	struct error err;

	if (!is_post && request->parameters.len) {
		http_refuse(request, HTTP_BAD_REQUEST, "only POST changes the recording");
	} else if (is_post && read_change(request, flight, &mode, &interval_ns, &err) < 0) {
		http_refuse(request, HTTP_BAD_REQUEST, "%s", err.message);
	} else if (is_post && flight_set_mode(flight, mode, interval_ns, &err) < 0) {
		http_refuse(request, HTTP_CONFLICT, "%s", err.message);
	} else {
		buf_format(&text, "type=%s\ndump_interval=%.10g\n", flight_mode_names[mode],
			   (double)interval_ns / NS_PER_S);
		answer_text(request, TEXT_TYPE, &text);
	}
}

static const struct route all_routes[] = {
	{ "/snapshot", serve_order, ORDER_SNAPSHOT },
	{ "/window", serve_order, ORDER_WINDOW },
	{ "/recording", serve_recording, .takes_post = true },
	{ "/debug/pprof/profile", serve_order, ORDER_CPU_PROFILE },
	{ "/debug/pprof/wall", serve_order, ORDER_WALL_PROFILE },
	{ "/metrics", serve_metrics },
};

static void follow_route(struct routes *routes, struct request *request, const struct route *route)
{
	struct answer refusal = { HTTP_WRONG_METHOD, TEXT_TYPE,
				  slice_of(route->takes_post ? "stackpmp: use GET or POST\n"
							     : "stackpmp: use GET\n"),
				  .allow = route->takes_post ? "GET, HEAD, POST" : "GET, HEAD" };
	struct slice method = slice_of(request->method);

	if (slice_is(method, "GET") || slice_is(method, "HEAD") ||
	    (route->takes_post && slice_is(method, "POST")))
		route->serve(routes, request, route->kind);
	else
		http_answer(request, &refusal);
}

static void handle(void *routes, struct request *request)
{
	CLEANUP(buf_deinit) struct buf paths = { 0 };

	for (const struct route *route = all_routes; route < all_routes + ARRAY_LEN(all_routes);
	     route++) {
		if (strcmp(request->path, route->path) == 0) {
			follow_route(routes, request, route);
			return;
		}
		buf_format(&paths, " %s", route->path);
	}
	http_refuse(request, HTTP_NOT_FOUND, "no such route; there are%s", buf_text(&paths));
}

static int make_report(void *context)
{
	struct pending *pending = context;

	return order_make(&pending->order, pending->flight);
}

static void answer_from_job(const struct pending *pending)
{
	CLEANUP(buf_deinit) struct buf messages = { 0 };
	struct request *request = pending->order.request;
	const struct job *job = &pending->job;
	enum http_status status = job->status == EXIT_USAGE    ? HTTP_BAD_REQUEST
				  : job->status == EXIT_FAILED ? HTTP_UNPROCESSABLE
							       : HTTP_FAILED;

	job_read_messages(job, &messages);
	if (job->status == EXIT_DONE)
		http_answer(request,
			    &(struct answer){ HTTP_OK,
					      pending->order.format->media_type ?: TEXT_TYPE,
					      .fd = &job->out_fd });
	else if (job_output_is_full(job))
		http_refuse(request, HTTP_UNPROCESSABLE,
			    "the report is more than %d MiB; give filters or another format",
			    (int)(MAX_JOB_OUTPUT / MIB));
	else if (monotonic_ns() >= pending->deadline_ns)
		http_refuse(request, HTTP_UNAVAILABLE, "the report took more than %s",
			    duration_format(JOB_TIME_NS).text);
	else
		http_answer(request, &(struct answer){ status, TEXT_TYPE, buf_slice(&messages) });
}

/* Returns whether it is answered. */
static bool advance_job(struct routes *routes, struct pending *pending)
{
	if (!job_poll(&pending->job)) {
		if (monotonic_ns() >= pending->deadline_ns ||
		    http_is_abandoned(pending->order.request))
			job_kill(&pending->job);
		return false;
	}
	answer_from_job(pending);
	job_release(&pending->job);
	routes->job_count--;
	return true;
}

static bool advance_waiting(struct routes *routes, struct pending *pending)
{
	struct request *request = pending->order.request;
	struct error err;

	if (http_is_abandoned(request)) {
		http_refuse(request, HTTP_BAD_REQUEST, "the client has closed the connection");
		return true;
	}
	if (pending->order.kind == ORDER_SNAPSHOT && !routes->flight->target.is_found) {
		http_refuse(request, HTTP_UNAVAILABLE, "the target has exited");
		return true;
	}
	if (routes->job_count == MAX_JOBS ||
	    (pending->order.times.to_ns &&
	     !flight_reach(routes->flight, pending->order.times.to_ns)))
		return false;
	if (job_start(&pending->job, &(struct job_plan){ make_report, pending }, &err) < 0) {
		http_refuse(request, HTTP_UNAVAILABLE, "%s", err.message);
		return true;
	}
	pending->deadline_ns = monotonic_ns() + JOB_TIME_NS;
	routes->job_count++;
	return false;
}

static enum watch_end step_routes(struct source *source)
{
	struct routes *routes = CONTAINER_OF(source, struct routes, source);
	size_t kept = 0;

	if (source->poll.revents || monotonic_ns() >= http_deadline(routes->http))
		http_step(routes->http);
	VEC_FOR_EACH (pending, &routes->pending)
		if (!(pending->job.pid ? advance_job : advance_waiting)(routes, pending))
			routes->pending.items[kept++] = *pending;
	routes->pending.len = kept;
	return WATCH_GOES_ON;
}

static int64_t next_step(struct source *source)
{
	return http_deadline(CONTAINER_OF(source, struct routes, source)->http);
}

static int start_listening(struct routes *routes, struct error *err)
{
	CLEANUP(buf_deinit) struct buf address = { 0 };
	struct http_options options = { listener_open(&routes->address, err),
					buf_slice(&routes->token), handle, routes };

	if (options.listen_fd < 0)
		return options.listen_fd;

	int rc = http_create(&options, &routes->http, err);

	if (rc < 0) {
		listener_remove(&routes->address);
		return rc;
	}
	listen_address_format(&routes->address, &address);
	say("listening on %s", buf_text(&address));
	if (listen_address_leaves_host(&routes->address))
		say("there is no TLS: whoever can read this network can read the token");
	return 0;
}

static int open_routes(struct source *source)
{
	struct routes *routes = CONTAINER_OF(source, struct routes, source);
	const struct serve_settings *settings = routes->flight->settings;
	struct error err;

	routes->address = settings->listen;
	if (http_load(&err) < 0 ||
	    (settings->token_file && token_read(settings->token_file, &routes->token, &err) < 0) ||
	    start_listening(routes, &err) < 0)
		return fail(&err);
	source->poll = (struct pollfd){ .fd = http_fd(routes->http), .events = POLLIN };
	return EXIT_DONE;
}

static void close_routes(struct source *source)
{
	struct routes *routes = CONTAINER_OF(source, struct routes, source);

	VEC_FOR_EACH (pending, &routes->pending) {
		job_release(&pending->job);
		http_refuse(pending->order.request, HTTP_UNAVAILABLE, "the service is ending");
	}
	if (routes->http) {
		http_destroy(routes->http);
		listener_remove(&routes->address);
	}
	VEC_FREE(&routes->pending);
	buf_deinit(&routes->token);
}

struct routes routes_for(struct flight *flight)
{
	return (struct routes){
		.source = { .open = open_routes,
			    .step = step_routes,
			    .deadline = next_step,
			    .close = close_routes },
		.flight = flight,
	};
}

#else

static int refuse(struct source *source)
{
	say("--listen: this build has no HTTP (it was made with HTTP=0)");
	return EXIT_FAILED;
}

struct routes routes_for(struct flight *flight)
{
	return (struct routes){ .source.open = refuse };
}

#endif
