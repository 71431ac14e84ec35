#include "capture/waits/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#define REPLY_SIZE (64 * KIB)

/* An IPv4 address is mapped to IPv6, as a socket that serves both sees it. */
struct endpoint {
	struct in6_addr address;
	uint32_t port;
};

struct socket_entry {
	uint64_t inode, namespace;
	bool is_unix, is_listening, is_connected;
	uint64_t peer_inode;	   /* of a Unix socket */
	uint32_t name_plus_one;	   /* of a Unix socket that is bound */
	struct endpoint near, far; /* of a TCP socket */
};

void socket_table_deinit(struct socket_table *table)
{
	map_deinit(&table->is_read_by_namespace);
	map_deinit(&table->index_by_inode);
	map_deinit(&table->index_by_addresses);
	VEC_FREE(&table->entries);
	interner_deinit(&table->names);
	*table = (struct socket_table){ 0 };
}

static uint64_t key_of(uint64_t namespace, const struct endpoint *near, const struct endpoint *far)
{
	const struct endpoint both[] = { *near, *far };

	return hash_bytes(both, sizeof(both)) ^ namespace;
}

static struct endpoint endpoint_of(uint8_t family, const __be32 address[4], __be16 port)
{
	struct endpoint endpoint = { .port = ntohs(port) };

	if (family == AF_INET6) {
		memcpy(&endpoint.address, address, sizeof(endpoint.address));
	} else {
		endpoint.address.s6_addr32[2] = htonl(0xffff);
		endpoint.address.s6_addr32[3] = address[0];
	}
	return endpoint;
}

static void add_entry(struct socket_table *table, const struct socket_entry *entry)
{
	if (entry->inode)
		*map_slot(&table->index_by_inode, entry->inode) = table->entries.len;
	VEC_PUSH(&table->entries, *entry);
}

static void add_tcp_socket(struct socket_table *table, uint64_t namespace,
			   const struct inet_diag_msg *message)
{
	const struct inet_diag_sockid *id = &message->id;
	const struct socket_entry entry = {
		.inode = message->idiag_inode,
		.namespace = namespace,
		.is_listening = message->idiag_state == TCP_LISTEN,
		.is_connected = message->idiag_state == TCP_ESTABLISHED,
		.near = endpoint_of(message->idiag_family, id->idiag_src, id->idiag_sport),
		.far = endpoint_of(message->idiag_family, id->idiag_dst, id->idiag_dport),
	};

	*map_slot(&table->index_by_addresses, key_of(namespace, &entry.near, &entry.far)) =
		table->entries.len;
	add_entry(table, &entry);
}

static void add_unix_socket(struct socket_table *table, const struct unix_diag_msg *message,
			    int len)
{
	struct socket_entry entry = { .inode = message->udiag_ino,
				      .is_unix = true,
				      .is_listening = message->udiag_state == TCP_LISTEN };

	len -= (int)sizeof(*message);
	for (const struct rtattr *at = (const void *)(message + 1); RTA_OK(at, len);
	     at = RTA_NEXT(at, len)) {
		const char *data = RTA_DATA(at);
		size_t size = RTA_PAYLOAD(at);

		if (at->rta_type == UNIX_DIAG_PEER && size >= sizeof(uint32_t)) {
			entry.is_connected = true;
			entry.peer_inode = *(const uint32_t *)data;
		} else if (at->rta_type == UNIX_DIAG_NAME && size > 1) {
			/* A name that begins with a NUL is abstract, and is written with an @. */
			AUTO_FREE char *name =
				must_format("%c%.*s", *data ? *data : '@', (int)size - 1, data + 1);

			entry.name_plus_one = intern(&table->names, name, strlen(name)) + 1;
		}
	}
	add_entry(table, &entry);
}

static void read_family(struct socket_table *table, int fd, uint64_t namespace, uint8_t family)
{
	struct {
		struct nlmsghdr header;
		union {
			struct inet_diag_req_v2 tcp;
			struct unix_diag_req local;
		};
	} request = { .header = { .nlmsg_len = sizeof(request),
				  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
				  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		      .tcp = { .sdiag_family = family,
			       .sdiag_protocol = IPPROTO_TCP,
			       .idiag_states = ~(1U << TCP_TIME_WAIT) } };
	AUTO_FREE char *reply = must_alloc(REPLY_SIZE, 1);
	ssize_t len;

	if (family == AF_UNIX)
		request.local =
			(struct unix_diag_req){ .sdiag_family = AF_UNIX,
						.udiag_states = ~0U,
						.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER };
	if (send(fd, &request, sizeof(request), 0) < 0)
		return;
	/* The kernel prepares each part of its answer as the one before is taken. */
	while ((len = recv(fd, reply, REPLY_SIZE, MSG_DONTWAIT)) > 0) {
		for (const struct nlmsghdr *at = (const void *)reply; NLMSG_OK(at, len);
		     at = NLMSG_NEXT(at, len)) {
			size_t size = NLMSG_PAYLOAD(at, 0);

			if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return;
			if (family == AF_UNIX && size >= sizeof(struct unix_diag_msg))
				add_unix_socket(table, NLMSG_DATA(at), (int)size);
			else if (family != AF_UNIX && size >= sizeof(struct inet_diag_msg))
				add_tcp_socket(table, namespace, NLMSG_DATA(at));
		}
	}
}

/* A socket stays in the namespace in which it was made. */
static int open_in_namespace(const char *path, uint64_t namespace)
{
	AUTO_CLOSE int own = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int other = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fstat(own, &status) < 0 || status.st_ino == namespace)
		return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	/* The first call proves that there is a way back. */
	if (setns(own, CLONE_NEWNET) < 0 || setns(other, CLONE_NEWNET) < 0)
		return -1;

	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	setns(own, CLONE_NEWNET);
	return fd;
}

static void read_namespace_of(struct socket_table *table, pid_t pid)
{
	AUTO_FREE char *path = must_format("/proc/%d/ns/net", pid);
	struct stat status;
	uint64_t namespace = stat(path, &status) == 0 ? status.st_ino : 0;

	if ((*map_slot(&table->is_read_by_namespace, namespace))++)
		return;

	AUTO_CLOSE int fd = open_in_namespace(path, namespace);

	read_family(table, fd, namespace, AF_UNIX);
	read_family(table, fd, namespace, AF_INET);
	read_family(table, fd, namespace, AF_INET6);
}

static const struct socket_entry *entry_in(const struct socket_table *table, const struct map *map,
					   uint64_t key)
{
	const uint64_t *index = map_find(map, key);

	return index ? &table->entries.items[*index] : NULL;
}

static void add_endpoint(struct buf *name, const struct endpoint *endpoint)
{
	char text[INET6_ADDRSTRLEN] = "";

	if (IN6_IS_ADDR_V4MAPPED(&endpoint->address)) {
		inet_ntop(AF_INET, &endpoint->address.s6_addr32[3], text, sizeof(text));
		buf_format(name, "to %s:%u", text, endpoint->port);
	} else {
		inet_ntop(AF_INET6, &endpoint->address, text, sizeof(text));
		buf_format(name, "to [%s]:%u", text, endpoint->port);
	}
}

enum socket_peer socket_table_find(struct socket_table *table, pid_t pid, uint64_t inode,
				   struct buf *name, uint64_t *peer_inode)
{
	if (!map_find(&table->index_by_inode, inode))
		read_namespace_of(table, pid);

	const struct socket_entry *entry = entry_in(table, &table->index_by_inode, inode), *peer;

	if (!entry)
		return PEER_UNKNOWN;
	if (entry->is_listening || (entry->is_unix && !entry->is_connected))
		return PEER_NONE;
	if (entry->is_unix) {
		peer = entry_in(table, &table->index_by_inode, entry->peer_inode);

		uint32_t plus_one =
			entry->name_plus_one || !peer ? entry->name_plus_one : peer->name_plus_one;

		if (plus_one)
			buf_add_slice(name, interned(&table->names, plus_one - 1));
		*peer_inode = entry->peer_inode;
	} else {
		peer = entry_in(table, &table->index_by_addresses,
				key_of(entry->namespace, &entry->far, &entry->near));
		add_endpoint(name, &entry->far);
		if (!peer || (!peer->inode && !peer->is_connected))
			return PEER_ELSEWHERE;
		*peer_inode = peer->inode;
	}
	return *peer_inode ? PEER_LOCAL : PEER_NOT_ACCEPTED;
}
