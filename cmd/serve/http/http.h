/*
 * The HTTP server, driven from the caller's loop, which it never makes wait. It checks the token
 * and the limits on connections and requests; a connection serves one request.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

#define TEXT_TYPE "text/plain; charset=utf-8"

enum http_status {
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_WRONG_METHOD = 405,
	HTTP_CONFLICT = 409,
	HTTP_TOO_LARGE = 413,
	HTTP_URL_TOO_LONG = 414,
	HTTP_UNPROCESSABLE = 422,
	HTTP_FAILED = 500,
	HTTP_UNAVAILABLE = 503,
};

struct parameter {
	const char *name;
	const char *value; /* NULL without "=" */
};

/* It lasts until it is answered, which may be in a later step. */
struct request {
	const char *method, *path;
	VEC(struct parameter) parameters;
};

struct http_response {
	enum http_status status;
	const char *type;
	struct slice text; /* the body, unless there is a file */
	const int *fd;	   /* NULL, or a file that is borrowed for the call */
	const char *allow; /* for HTTP_WRONG_METHOD */
};

struct http_options {
	int listen_fd;	    /* the server closes it, even if it cannot start */
	struct slice token; /* borrowed; empty if none is needed */
	void (*handle)(void *context, struct request *request);
	void *context;
};

struct http;

/* Loads libmicrohttpd, which brings a TLS library that no other command should wait for. */
int http_load(struct error *err);
int http_create(const struct http_options *options, struct http **out, struct error *err);
/* Every request must have been answered. */
void http_destroy(struct http *http);

/* A step is due when this is readable, and at this time of the monotonic clock. */
int http_fd(const struct http *http);
int64_t http_deadline(struct http *http);
void http_step(struct http *http);
uint64_t http_refusals(const struct http *http);

void http_respond(struct request *request, const struct http_response *response);
/* Whether its client has gone. It must be answered all the same. */
bool http_is_abandoned(const struct request *request);

/* Answers with one line, in which users' text is made harmless. */
PRINTF_LIKE(3)
void http_refuse(struct request *request, enum http_status status, const char *format, ...);
