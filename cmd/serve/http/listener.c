#include "cmd/serve/http/listener.h"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

#define BACKLOG 128

static int parse_path(struct slice path, struct listen_address *address, struct error *err)
{
	if (!path.len || path.len >= sizeof(address->local.sun_path))
		return error_set(err, EINVAL, "the path of a socket has from 1 to %zu bytes",
				 sizeof(address->local.sun_path) - 1);
	address->local.sun_family = AF_UNIX;
	memcpy(address->local.sun_path, path.ptr, path.len);
	address->len = sizeof(address->local);
	return 0;
}

static bool parse_host(struct slice host, uint16_t port, struct listen_address *address)
{
	bool is_v6 = slice_ends_with(host, "]") && slice_take(&host, "[");
	AUTO_FREE char *text = must_strndup(host.ptr, host.len - is_v6);

	if (is_v6) {
		address->v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		address->len = sizeof(address->v6);
		return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
					    .sin_port = htons(port),
					    .sin_addr = { .s_addr = htonl(INADDR_LOOPBACK) } };
	address->len = sizeof(address->v4);
	return slice_is(host, "localhost") || inet_pton(AF_INET, text, &address->v4.sin_addr) == 1;
}

int listen_address_parse(const char *text, struct listen_address *address, struct error *err)
{
	struct slice rest = slice_of(text);
	const char *colon = strrchr(text, ':');
	uint64_t port;

	memset(address, 0, sizeof(*address));
	if (slice_take(&rest, "unix:"))
		return parse_path(rest, address, err);
	rest = slice_of(colon ? colon + 1 : "");
	if (slice_take_decimal(&rest, &port) && !rest.len && port <= UINT16_MAX &&
	    parse_host(slice_between(text, colon), port, address))
		return 0;
	return error_set(err, EINVAL,
			 "'%s' is neither unix:PATH nor ADDRESS:PORT, such as 127.0.0.1:9464",
			 text);
}

void listen_address_format(const struct listen_address *address, struct buf *text)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_UNIX)
		buf_format(text, "unix:%s", address->local.sun_path);
	else if (address->any.sa_family == AF_INET)
		buf_format(text, "%s:%u",
			   inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			   ntohs(address->v4.sin_port));
	else
		buf_format(text, "[%s]:%u",
			   inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			   ntohs(address->v6.sin6_port));
}

bool listen_address_is_tcp(const struct listen_address *address)
{
	return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

bool listen_address_leaves_host(const struct listen_address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> 24 != IN_LOOPBACKNET;
	return address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static int new_socket(const struct listen_address *address)
{
	return socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* What a process that was killed leaves behind. */
static bool is_dead_socket(const struct listen_address *address)
{
	AUTO_CLOSE int fd = new_socket(address);
	struct stat status;

	return lstat(address->local.sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	       connect(fd, &address->any, address->len) < 0 && errno == ECONNREFUSED;
}

static int bind_and_listen(int fd, struct listen_address *address)
{
	if (listen_address_is_tcp(address))
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	else if (is_dead_socket(address))
		listener_remove(address);

	/* So that it never has a wider mode, not even for a moment. */
	mode_t usual = umask(0177);
	int rc = bind(fd, &address->any, address->len);

	umask(usual);
	if (rc < 0 || listen(fd, BACKLOG) < 0)
		return -errno;
	if (listen_address_is_tcp(address))
		getsockname(fd, &address->any, &address->len);
	return 0;
}

int listener_open(struct listen_address *address, struct error *err)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	int fd = new_socket(address);
	int rc = fd < 0 ? -errno : bind_and_listen(fd, address);

	if (rc == 0)
		return fd;
	close_indirect(&fd);
	listen_address_format(address, &text);
	return error_system(err, -rc, "cannot listen on %s", buf_text(&text));
}

void listener_remove(const struct listen_address *address)
{
	if (address->any.sa_family == AF_UNIX)
		unlink(address->local.sun_path);
}
