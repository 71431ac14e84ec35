/* The socket of --listen. */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "base/buf.h"
#include "base/error.h"

struct listen_address {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	socklen_t len;
};

/* Reads unix:PATH, ADDRESS:PORT or [ADDRESS]:PORT. An address is numeric, or localhost. */
int listen_address_parse(const char *text, struct listen_address *address, struct error *err);
void listen_address_format(const struct listen_address *address, struct buf *text);
bool listen_address_is_tcp(const struct listen_address *address);
bool listen_address_leaves_host(const struct listen_address *address);

/*
 * Returns a listening socket, or a negative errno. A Unix socket gets mode 0600, and replaces one
 * that nobody listens on. A port of 0 becomes the one that the kernel chose.
 */
int listener_open(struct listen_address *address, struct error *err);
/* Removes the file of a Unix socket. */
void listener_remove(const struct listen_address *address);
