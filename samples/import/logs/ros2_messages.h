/*
 * Follows each intra-process message from its publish through a ring buffer to its callback, and
 * emits the three hops as flows. No event after the publish names the message: an enqueue belongs
 * to its thread's last publish, a dequeue to the enqueue at its index, and a callback to a dequeue
 * from its subscription's ring. Set the first two fields and zero the rest.
 */
#pragma once

#include "samples/import/logs/log.h"
#include "samples/import/logs/ros2_graph.h"

#define MAX_ROS_VALUES 4
/* Of a field that older traces lack. */
#define ABSENT UINT64_MAX

/* One line of the trace. */
struct ros_record {
	struct log_record record;
	const struct ros_event *type;
	uint32_t process;
	thread_id thread;
	uint64_t values[MAX_ROS_VALUES]; /* numbers or string ids, as its type lists them */
};

struct ros_message {
	uint64_t id; /* 0 is no message */
	uint64_t address;
	string_id topic, publisher;
	int64_t published_ns;
	bool is_published; /* its publish is in the trace */
	struct event_place last_seen;
	uint64_t last_line;
};

struct ros_messages {
	struct log *log;
	struct ros_graph *graph;
	uint64_t last_id;
	VEC(struct ros_holder) holders; /* by ros_id */
	struct interner slot_keys;
	VEC(struct ros_slot) slots; /* by key */
};

void ros_messages_deinit(struct ros_messages *m);

/* The values of each record are, in order: */
void ros_publish(struct ros_messages *m, const struct ros_record *r);	/* handle, message */
void ros_construct(struct ros_messages *m, const struct ros_record *r); /* ring, capacity */
void ros_enqueue(struct ros_messages *m, const struct ros_record *r); /* ring, index, size, full */
void ros_dequeue(struct ros_messages *m, const struct ros_record *r); /* ring, index, size */
void ros_clear(struct ros_messages *m, const struct ros_record *r);   /* ring */
/* callback, is_intra_process. Returns the message that the callback gets, if any. */
struct ros_message ros_deliver(struct ros_messages *m, const struct ros_record *r);
/* Accounts for the messages that are still on their way. */
void ros_messages_finish(struct ros_messages *m);

struct event_place ros_place(const struct log *log, const struct ros_record *r);
/* The object at the address that is the record's value number `index`. */
ros_id ros_object_at(struct ros_graph *g, const struct ros_record *r, enum ros_kind kind,
		     size_t index);
/* One for each thread, whatever names it takes. */
ros_id ros_thread_of(struct ros_graph *g, const struct ros_record *r);
