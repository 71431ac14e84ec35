/*
 * What a ROS 2 trace says of its nodes, topics, callbacks and buffers. The facts come in no fixed
 * order, so they are joined only when something is named. Set `profile` and zero the rest.
 */
#pragma once

#include "base/buf.h"
#include "samples/profile.h"

/* An address means something only in its process, and may be that of several kinds of object. */
enum ros_kind {
	ROS_NODE,
	ROS_HANDLE, /* of a publisher, a subscription, a service or a timer */
	ROS_SUBSCRIPTION,
	ROS_CALLBACK,
	ROS_IPB, /* an intra-process buffer */
	ROS_RING,
	ROS_THREAD,
};

/* Dense, and 0 for none. */
typedef uint32_t ros_id;

struct ros_object {
	uint64_t address;
	string_id name; /* a node's path, a handle's topic, a callback's symbol */
	/* Ring, IPB, subscription, handle, node: each is the next one's. A callback is the
	 * subscription's or the handle's. */
	ros_id owner;
	ros_id callback; /* of a subscription */
	string_id title;
	uint64_t title_version;
};

struct ros_graph {
	struct profile *profile;
	struct interner keys;
	VEC(struct ros_object) objects;
	uint64_t version;
	struct buf text;
};

void ros_graph_deinit(struct ros_graph *g);
ros_id ros_find(struct ros_graph *g, uint32_t process, enum ros_kind kind, uint64_t address);
/* Both last until the next ros_find(). Changes are made through the second. */
const struct ros_object *ros_get(struct ros_graph *g, ros_id id);
struct ros_object *ros_edit(struct ros_graph *g, ros_id id);

/* Each of these three is 0 if the trace does not tell. */
string_id ros_ring_topic(struct ros_graph *g, ros_id ring);
ros_id ros_ring_callback(struct ros_graph *g, ros_id ring);
string_id ros_handle_node(struct ros_graph *g, ros_id handle);
/* A publisher with transient local durability keeps its history in a ring that nobody reads. */
bool ros_ring_is_history(struct ros_graph *g, ros_id ring);

/* "SYMBOL on TOPIC in NODE", or as much of that as is known. */
string_id ros_callback_title(struct ros_graph *g, ros_id callback);
/* "queue ADDRESS on TOPIC in NODE", likewise. */
string_id ros_ring_title(struct ros_graph *g, ros_id ring);
/* "publish on TOPIC in NODE", likewise. */
string_id ros_publisher_title(struct ros_graph *g, ros_id handle);
/* Its short name; for what std::bind made of a method, whose name is not there, CLASS::*. */
string_id ros_short_symbol(struct ros_graph *g, string_id symbol);
