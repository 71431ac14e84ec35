#include "cmd/serve/http/http.h"

#if WITH_HTTP

#include <dlfcn.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/serve/http/token.h"

#define LIBRARY "libmicrohttpd.so.12"

#define MAX_CLIENTS 32
/* Those between the two are told that there are too many. Any more wait in the kernel's queue. */
#define MAX_CONNECTIONS 96
#define MEMORY_A_CONNECTION (16 * KIB)
#define MAX_URL_LEN 2048
#define MAX_PARAMETERS 32
#define TIME_TO_ASK_NS (5 * NS_PER_S)
#define TIME_TO_READ_NS (60 * NS_PER_S)

/* clang-format off */
#define EACH_FUNCTION(DO) \
	DO(start_daemon) DO(stop_daemon) DO(run) DO(get_timeout) DO(get_daemon_info) \
	DO(get_connection_info) DO(get_connection_values_n) DO(lookup_connection_value) \
	DO(basic_auth_get_username_password) DO(free) DO(suspend_connection) DO(resume_connection) \
	DO(create_response_from_buffer) DO(create_response_from_fd) DO(add_response_header) \
	DO(queue_response) DO(destroy_response)
/* clang-format on */

#define DECLARE(name) __typeof__(MHD_##name) *(name);

static struct {
	EACH_FUNCTION(DECLARE)
} mhd;

struct client {
	struct request request;
	struct http *http;
	struct MHD_Connection *connection;
	int fd;
	int64_t deadline_ns; /* at which it is cut off */
	bool is_surplus, has_long_url, has_nul, has_asked, is_suspended;
	enum http_status status; /* 0 until it is answered */
	struct MHD_Response *queued;
};

struct http {
	struct http_options options;
	struct MHD_Daemon *daemon;
	VEC(struct client *) clients;
	bool must_run;
	uint64_t refusals;
};

#ifdef LINKED_STATICALLY

#define LINK(name) mhd.name = MHD_##name;

int http_load(struct error *err)
{
	EACH_FUNCTION(LINK)
	return 0;
}

#else

#define LOAD(name) is_whole &= (mhd.name = dlsym(library, "MHD_" #name)) != NULL;

int http_load(struct error *err)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	bool is_whole = library != NULL;

	if (library) {
		EACH_FUNCTION(LOAD)
	}
	if (is_whole)
		return 0;
	return error_set(err, ENOENT,
			 "--listen needs " LIBRARY "; install libmicrohttpd12 or libmicrohttpd");
}

#endif

static struct MHD_Response *create_response(const struct http_response *response)
{
	if (!response->fd)
		return mhd.create_response_from_buffer(
			response->text.len, (void *)response->text.ptr, MHD_RESPMEM_MUST_COPY);

	int fd = fcntl(*response->fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? NULL : mhd.create_response_from_fd(lseek(fd, 0, SEEK_END), fd);
}

static void add_headers(struct MHD_Response *queued, const struct http_response *response)
{
	mhd.add_response_header(queued, "Content-Type", response->type);
	mhd.add_response_header(queued, "X-Content-Type-Options", "nosniff");
	mhd.add_response_header(queued, "Cache-Control", "no-store");
	mhd.add_response_header(queued, "Connection", "close");
	if (response->allow)
		mhd.add_response_header(queued, "Allow", response->allow);
	if (response->status == HTTP_UNAUTHORIZED) {
		mhd.add_response_header(queued, "WWW-Authenticate", "Bearer realm=\"stackpmp\"");
		mhd.add_response_header(queued, "WWW-Authenticate", "Basic realm=\"stackpmp\"");
	} else if (response->status != HTTP_OK) {
		/* With this, `go tool pprof` shows the reason. */
		mhd.add_response_header(queued, "X-Go-Pprof", "1");
	}
}

void http_respond(struct request *request, const struct http_response *response)
{
	struct client *client = CONTAINER_OF(request, struct client, request);

	client->status = response->status;
	client->deadline_ns =
		monotonic_ns() + (response->status == HTTP_OK ? TIME_TO_READ_NS : TIME_TO_ASK_NS);
	client->http->refusals += response->status != HTTP_OK;
	client->queued = create_response(response);
	if (client->queued)
		add_headers(client->queued, response);
	if (client->is_suspended) {
		client->is_suspended = false;
		client->http->must_run = true;
		mhd.resume_connection(client->connection);
	}
}

void http_refuse(struct request *request, enum http_status status, const char *format, ...)
{
	CLEANUP(buf_deinit) struct buf line = { 0 };
	struct error reason;
	va_list args;

	va_start(args, format);
	vsnprintf(reason.message, sizeof(reason.message), format, args);
	va_end(args);
	buf_add_text(&line, "stackpmp: ");
	buf_add_printable(&line, slice_of(reason.message));
	buf_add_char(&line, '\n');
	http_respond(request, &(struct http_response){ .status = status,
						       .type = TEXT_TYPE,
						       .text = buf_slice(&line) });
}

bool http_is_abandoned(const struct request *request)
{
	const struct client *client = CONTAINER_OF(request, struct client, request);

	return poll(&(struct pollfd){ .fd = client->fd, .events = POLLRDHUP }, 1, 0) > 0;
}

static struct client *client_of(struct MHD_Connection *connection)
{
	return mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static const char *header(const struct client *client, const char *name)
{
	return mhd.lookup_connection_value(client->connection, MHD_HEADER_KIND, name);
}

/* Browsers and `go tool pprof` can send it only as a password. */
static bool shows_token(const struct client *client, const char *authorization)
{
	static const char bearer[] = "Bearer ";
	struct slice token = client->http->options.token;
	char *password = NULL;

	if (strncasecmp(authorization, bearer, strlen(bearer)) == 0)
		return token_matches(token, slice_trim(slice_of(authorization + strlen(bearer))));
	mhd.free(mhd.basic_auth_get_username_password(client->connection, &password));

	bool matches = password && token_matches(token, slice_of(password));

	mhd.free(password);
	return matches;
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
				     size_t name_len, const char *value, size_t value_len)
{
	struct client *client = context;

	client->has_nul |= strlen(name) != name_len || (value && strlen(value) != value_len);
	if (name_len || value_len)
		VEC_PUSH(&client->request.parameters, { .name = name, .value = value });
	return MHD_YES;
}

static bool has_body(const struct client *client)
{
	const char *length = header(client, "Content-Length");

	return (length && strcmp(length, "0") != 0) || header(client, "Transfer-Encoding");
}

static void admit(struct client *client)
{
	const struct http_options *options = &client->http->options;
	const char *authorization = header(client, "Authorization");
	struct request *request = &client->request;

	mhd.get_connection_values_n(client->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
				    client);
	if (client->is_surplus)
		http_refuse(request, HTTP_UNAVAILABLE, "more than %d connections", MAX_CLIENTS);
	else if (options->token.len && !authorization)
		http_refuse(request, HTTP_UNAUTHORIZED,
			    "no token; send the header 'Authorization: Bearer TOKEN'");
	else if (options->token.len && !shows_token(client, authorization))
		http_refuse(request, HTTP_UNAUTHORIZED, "wrong token");
	/* A browser that knows the password would send it for any site's page. */
	else if (header(client, "Origin"))
		http_refuse(request, HTTP_FORBIDDEN, "requests from web pages are not served");
	else if (has_body(client))
		http_refuse(request, HTTP_TOO_LARGE,
			    "a request has no body; put the parameters in the URL");
	else if (client->has_long_url)
		http_refuse(request, HTTP_URL_TOO_LONG, "the URL is longer than %d bytes",
			    MAX_URL_LEN);
	else if (request->parameters.len > MAX_PARAMETERS)
		http_refuse(request, HTTP_BAD_REQUEST, "more than %d parameters", MAX_PARAMETERS);
	else if (client->has_nul)
		http_refuse(request, HTTP_BAD_REQUEST, "a parameter holds a NUL");
	else
		options->handle(options->context, request);
}

/* Called once the headers are in, and again when the connection is resumed. */
static enum MHD_Result take_request(void *context, struct MHD_Connection *connection,
				    const char *path, const char *method, const char *version,
				    const char *body, size_t *body_len, void **state)
{
	struct client *client = client_of(connection);

	if (!client->has_asked) {
		client->has_asked = true;
		client->request = (struct request){ .method = method, .path = path };
		client->deadline_ns = INT64_MAX;
		admit(client);
	}
	if (client->status)
		return client->queued
			       ? mhd.queue_response(connection, client->status, client->queued)
			       : MHD_NO;
	client->is_suspended = true;
	mhd.suspend_connection(connection);
	return MHD_YES;
}

static void *note_url(void *context, const char *url, struct MHD_Connection *connection)
{
	client_of(connection)->has_long_url = url && strlen(url) > MAX_URL_LEN;
	return NULL;
}

static struct client *add_client(struct http *http, struct MHD_Connection *connection)
{
	struct client *client = must_alloc(1, sizeof(*client));
	size_t served = 0;

	VEC_FOR_EACH (other, &http->clients)
		served += !(*other)->is_surplus;
	*client = (struct client){
		.http = http,
		.connection = connection,
		.fd = mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			      ->connect_fd,
		.deadline_ns = monotonic_ns() + TIME_TO_ASK_NS,
		.is_surplus = served >= MAX_CLIENTS,
	};
	VEC_PUSH(&http->clients, client);
	return client;
}

static void remove_client(struct http *http, struct client *client)
{
	VEC_FOR_EACH (slot, &http->clients)
		if (*slot == client)
			*slot = http->clients.items[--http->clients.len];
	if (client->queued)
		mhd.destroy_response(client->queued);
	VEC_FREE(&client->request.parameters);
	free(client);
}

static void note_connection(void *http, struct MHD_Connection *connection, void **client,
			    enum MHD_ConnectionNotificationCode code)
{
	if (code == MHD_CONNECTION_NOTIFY_STARTED)
		*client = add_client(http, connection);
	else
		remove_client(http, *client);
}

int http_create(const struct http_options *options, struct http **out, struct error *err)
{
	struct http *http = must_alloc(1, sizeof(*http));

	http->options = *options;
	/* clang-format off */
	http->daemon = mhd.start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
		take_request, http,
		MHD_OPTION_LISTEN_SOCKET, options->listen_fd,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, MEMORY_A_CONNECTION,
		MHD_OPTION_NOTIFY_CONNECTION, note_connection, http,
		MHD_OPTION_URI_LOG_CALLBACK, note_url, http,
		MHD_OPTION_END);
	/* clang-format on */
	if (!http->daemon) {
		free(http);
		return error_set(err, EIO, "libmicrohttpd cannot start");
	}
	*out = http;
	return 0;
}

void http_destroy(struct http *http)
{
	/* The first takes the resumed connections back, and the second sends their answers. */
	mhd.run(http->daemon);
	mhd.run(http->daemon);
	mhd.stop_daemon(http->daemon);
	VEC_FREE(&http->clients);
	free(http);
}

int http_fd(const struct http *http)
{
	return mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int64_t http_deadline(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;
	int64_t deadline_ns = INT64_MAX;

	if (http->must_run || (mhd.get_timeout(http->daemon, &wait_ms) == MHD_YES && !wait_ms))
		return 0;
	VEC_FOR_EACH (client, &http->clients)
		deadline_ns = MIN(deadline_ns, (*client)->deadline_ns);
	return deadline_ns;
}

/* The library's own timeout would let a client stay that sends a byte now and then. */
static void cut_off_late_clients(struct http *http)
{
	int64_t now = monotonic_ns();

	VEC_FOR_EACH (each, &http->clients) {
		if ((*each)->deadline_ns <= now) {
			shutdown((*each)->fd, SHUT_RDWR);
			(*each)->deadline_ns = INT64_MAX;
		}
	}
}

void http_step(struct http *http)
{
	size_t before = http->clients.len;

	http->must_run = false;
	mhd.run(http->daemon);
	cut_off_late_clients(http);
	/* At its limit the library stops listening, until the run after a connection has closed. */
	http->must_run |= http->clients.len < before;
}

uint64_t http_refusals(const struct http *http)
{
	return http->refusals;
}

#endif
