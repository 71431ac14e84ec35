#include "cmd/serve/http/routes.h"

#include "cmd/messages.h"

#if WITH_HTTP

#include <signal.h>

#include "base/clock.h"
#include "cmd/serve/http/metrics.h"
#include "cmd/serve/http/report_request.h"
#include "cmd/serve/http/token.h"

#define MAX_RUNNING_REPORTS 2
#define REPORT_TIME_LIMIT_NS (30 * NS_PER_S)

/* A request that waits for its samples, for its turn, or for its report. */
struct pending {
	struct report_request wanted;
	struct service *service;
	struct forked_work work;
	int64_t deadline_ns;
};

struct route {
	const char *path;
	void (*serve)(struct routes *routes, struct request *request, enum report_kind kind);
	enum report_kind kind;
	bool takes_post;
};

static void respond_with_text(struct request *request, const char *type, const struct buf *text)
{
	http_respond(request, &(struct http_response){
				      .status = HTTP_OK, .type = type, .text = buf_slice(text) });
}

static void serve_report(struct routes *routes, struct request *request, enum report_kind kind)
{
	struct service *service = routes->service;
	struct pending pending = { .service = service };
	struct error err;

	if (report_request_parse(&pending.wanted, kind, request, service, &err) < 0)
		http_refuse(request, HTTP_BAD_REQUEST, "%s", err.message);
	else if (kind != REPORT_WINDOW && !service->target.is_found)
		http_refuse(request, HTTP_UNAVAILABLE, "the target is not running");
	else if (kind != REPORT_WINDOW && !report_is_snapshot(kind) && !service->sampling)
		http_refuse(request, HTTP_UNAVAILABLE, "nothing is being recorded; see /recording");
	else
		VEC_PUSH(&routes->pending, pending);
}

static void serve_metrics(struct routes *routes, struct request *request, enum report_kind unused)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	metrics_write(routes->service, http_refusals(routes->http), &text);
	respond_with_text(request, METRICS_TYPE, &text);
}

static int read_mode(const char *name, enum service_mode *mode, struct error *err)
{
	for (*mode = 0; name && *mode < MODE_COUNT; ++*mode)
		if (strcmp(name, service_mode_names[*mode]) == 0)
			return 0;
	return error_set(err, EINVAL, "type must be disable, window, periodic or perquery");
}

static int read_change(const struct request *request, const struct service *service,
		       enum service_mode *mode, int64_t *interval_ns, struct error *err)
{
	int rc = request->parameters.len ? 0 : error_set(err, EINVAL, "give type or dump_interval");

	VEC_FOR_EACH (parameter, &request->parameters) {
		if (strcmp(parameter->name, "type") == 0)
			rc = read_mode(parameter->value, mode, err);
		else if (strcmp(parameter->name, "dump_interval") == 0)
			rc = read_seconds(parameter, service->settings->keep_ns, interval_ns, err);
		else
			rc = error_set(err, EINVAL,
				       "unknown parameter '%s'; choose type or dump_interval",
				       parameter->name);
		if (rc < 0)
			break;
	}
	return rc;
}

static void serve_recording(struct routes *routes, struct request *request, enum report_kind unused)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct service *service = routes->service;
	enum service_mode mode = service->mode;
	int64_t interval_ns = service->interval_ns;
	bool is_post = strcmp(request->method, "POST") == 0;
	struct error err;

	if (!is_post && request->parameters.len) {
		http_refuse(request, HTTP_BAD_REQUEST, "only POST changes the recording");
	} else if (is_post && read_change(request, service, &mode, &interval_ns, &err) < 0) {
		http_refuse(request, HTTP_BAD_REQUEST, "%s", err.message);
	} else if (is_post && service_set_mode(service, mode, interval_ns, &err) < 0) {
		http_refuse(request, HTTP_CONFLICT, "%s", err.message);
	} else {
		buf_format(&text, "type=%s\ndump_interval=%.10g\n", service_mode_names[mode],
			   (double)interval_ns / NS_PER_S);
		respond_with_text(request, TEXT_TYPE, &text);
	}
}

static const struct route all_routes[] = {
	{ .path = "/snapshot", .serve = serve_report, .kind = REPORT_SNAPSHOT },
	{ .path = "/why", .serve = serve_report, .kind = REPORT_WHY },
	{ .path = "/window", .serve = serve_report, .kind = REPORT_WINDOW },
	{ .path = "/recording", .serve = serve_recording, .takes_post = true },
	{ .path = "/debug/pprof/profile", .serve = serve_report, .kind = REPORT_CPU_PROFILE },
	{ .path = "/debug/pprof/wall", .serve = serve_report, .kind = REPORT_WALL_PROFILE },
	{ .path = "/metrics", .serve = serve_metrics },
};

static void follow_route(struct routes *routes, struct request *request, const struct route *route)
{
	struct http_response refusal = {
		.status = HTTP_WRONG_METHOD,
		.type = TEXT_TYPE,
		.text = slice_of(route->takes_post ? "stackpmp: use GET or POST\n"
						   : "stackpmp: use GET\n"),
		.allow = route->takes_post ? "GET, HEAD, POST" : "GET, HEAD"
	};
	struct slice method = slice_of(request->method);

	if (slice_is(method, "GET") || slice_is(method, "HEAD") ||
	    (route->takes_post && slice_is(method, "POST")))
		route->serve(routes, request, route->kind);
	else
		http_respond(request, &refusal);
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

	return report_request_build(&pending->wanted, pending->service);
}

static void respond_with_report(const struct pending *pending)
{
	CLEANUP(buf_deinit) struct buf messages = { 0 };
	struct request *request = pending->wanted.request;
	const struct forked_work *work = &pending->work;
	enum http_status status = work->status == EXIT_USAGE	? HTTP_BAD_REQUEST
				  : work->status == EXIT_FAILED ? HTTP_UNPROCESSABLE
								: HTTP_FAILED;

	forked_work_read_messages(work, &messages);
	if (work->status == EXIT_DONE)
		http_respond(request,
			     &(struct http_response){ .status = HTTP_OK,
						      .type = pending->wanted.format->media_type
								      ?: TEXT_TYPE,
						      .fd = &work->out_fd });
	else if (forked_work_output_is_full(work))
		http_refuse(request, HTTP_UNPROCESSABLE,
			    "the report is more than %d MiB; give filters or another format",
			    (int)(MAX_FORKED_OUTPUT / MIB));
	else if (monotonic_ns() >= pending->deadline_ns)
		http_refuse(request, HTTP_UNAVAILABLE, "the report took more than %s",
			    duration_format(REPORT_TIME_LIMIT_NS).text);
	else
		http_respond(request, &(struct http_response){ .status = status,
							       .type = TEXT_TYPE,
							       .text = buf_slice(&messages) });
}

/* Returns whether it is answered. */
static bool advance_running(struct routes *routes, struct pending *pending)
{
	if (!forked_work_poll(&pending->work)) {
		if (monotonic_ns() >= pending->deadline_ns ||
		    http_is_abandoned(pending->wanted.request))
			helper_signal(&pending->work.process, SIGKILL);
		return false;
	}
	respond_with_report(pending);
	forked_work_release(&pending->work);
	routes->running_count--;
	return true;
}

static bool advance_waiting(struct routes *routes, struct pending *pending)
{
	struct request *request = pending->wanted.request;
	struct error err;

	if (http_is_abandoned(request)) {
		http_refuse(request, HTTP_BAD_REQUEST, "the client has closed the connection");
		return true;
	}
	if (report_is_snapshot(pending->wanted.kind) && !routes->service->target.is_found) {
		http_refuse(request, HTTP_UNAVAILABLE, "the target has exited");
		return true;
	}
	if (routes->running_count == MAX_RUNNING_REPORTS ||
	    (pending->wanted.times.to_ns &&
	     !service_reach(routes->service, pending->wanted.times.to_ns)))
		return false;
	if (forked_work_start(&pending->work,
			      &(struct forked_work_plan){ .run = make_report, .context = pending },
			      &err) < 0) {
		http_refuse(request, HTTP_UNAVAILABLE, "%s", err.message);
		return true;
	}
	pending->deadline_ns = monotonic_ns() + REPORT_TIME_LIMIT_NS;
	routes->running_count++;
	return false;
}

static enum watch_end step_routes(struct source *source)
{
	struct routes *routes = CONTAINER_OF(source, struct routes, source);
	size_t kept = 0;

	if (source->poll.revents || monotonic_ns() >= http_deadline(routes->http))
		http_step(routes->http);
	VEC_FOR_EACH (pending, &routes->pending)
		if (!(pending->work.process.pid ? advance_running : advance_waiting)(routes,
										     pending))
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
	struct http_options options = { .listen_fd = listener_open(&routes->address, err),
					.token = buf_slice(&routes->token),
					.handle = handle,
					.context = routes };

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
	const struct serve_settings *settings = routes->service->settings;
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
		forked_work_release(&pending->work);
		http_refuse(pending->wanted.request, HTTP_UNAVAILABLE, "the service is ending");
	}
	if (routes->http) {
		http_destroy(routes->http);
		listener_remove(&routes->address);
	}
	VEC_FREE(&routes->pending);
	buf_deinit(&routes->token);
}

struct routes routes_for(struct service *service)
{
	return (struct routes){
		.source = { .open = open_routes,
			    .step = step_routes,
			    .deadline = next_step,
			    .close = close_routes },
		.service = service,
	};
}

#else

static int refuse(struct source *source)
{
	say("--listen: this build has no HTTP (it was made with HTTP=0)");
	return EXIT_FAILED;
}

struct routes routes_for(struct service *service)
{
	return (struct routes){ .source.open = refuse };
}

#endif
