#include "samples/import/logs/ros2_messages.h"

/* More than an executor has threads: the callbacks of older ones are not in the trace. */
#define MAX_TAKEN 256

/* The state of a thread, a callback or a ring. */
struct ros_holder {
	VEC(struct ros_message) taken; /* dequeued, the oldest first */
	struct ros_message published;  /* by a thread */

	uint64_t capacity, depth;
	uint64_t last_id; /* that was enqueued */
	uint64_t clear_count;
	string_id topic;
};

struct ros_slot {
	struct ros_message message;
	ros_id ring;
	uint64_t clear_count; /* the ring's, when the message came */
};

void ros_messages_deinit(struct ros_messages *m)
{
	VEC_FOR_EACH (holder, &m->holders)
		VEC_FREE(&holder->taken);
	VEC_FREE(&m->holders);
	VEC_FREE(&m->slots);
	interner_deinit(&m->slot_keys);
}

struct event_place ros_place(const struct log *log, const struct ros_record *r)
{
	return (struct event_place){ r->record.time_ns + log->shift_ns, r->thread };
}

ros_id ros_object_at(struct ros_graph *g, const struct ros_record *r, enum ros_kind kind,
		     size_t index)
{
	return ros_find(g, r->process, kind, r->values[index]);
}

ros_id ros_thread_of(struct ros_graph *g, const struct ros_record *r)
{
	return ros_find(g, r->process, ROS_THREAD, profile_thread(g->profile, r->thread)->tid);
}

static struct ros_holder *holder_of(struct ros_messages *m, ros_id id)
{
	return VEC_SLOT(&m->holders, id);
}

static struct ros_slot *slot_of(struct ros_messages *m, ros_id ring, uint64_t index)
{
	const uint64_t key[] = { ring, index };
	uint32_t found = intern(&m->slot_keys, key, sizeof(key));

	return VEC_SLOT(&m->slots, found);
}

static string_id topic_or_unknown(struct ros_messages *m, string_id topic)
{
	return topic ? topic : profile_add_text(m->log->profile, "[unknown topic]");
}

/* `to` is NULL where the message goes no further. */
static void emit_hop(struct ros_messages *m, struct ros_message *message, const char *step,
		     const struct ros_record *to, uint32_t flags)
{
	struct log *log = m->log;
	const struct event_field fields[] = {
		log_field(log, "step", FIELD_TEXT, profile_add_text(log->profile, step)),
		log_field(log, "number", FIELD_INT, (int64_t)message->id),
		log_field(log, "message", FIELD_HEX, (int64_t)message->address),
	};
	struct event flow = {
		.kind = EVENT_FLOW,
		.flags = flags,
		.name = topic_or_unknown(m, message->topic),
		.category = profile_add_text(log->profile, CATEGORY_MESSAGE),
		.at = message->last_seen,
		.id = message->id,
		.fields = fields,
		.field_count = ARRAY_LEN(fields) - !message->is_published,
	};

	if (to) {
		flow.peer = message->last_seen = ros_place(log, to);
		flow.duration_ns = flow.peer.time_ns - flow.at.time_ns;
		flow.value = flags & EVENT_LAST_HOP ? flow.peer.time_ns - message->published_ns : 0;
		message->last_line = to->record.line_number;
	}
	log_emit(log, &flow);
}

static void set_depth(struct ros_messages *m, const struct ros_record *r, ros_id ring,
		      uint64_t depth)
{
	struct ros_holder *holder = holder_of(m, ring);
	struct event_field topic =
		log_field(m->log, "topic", FIELD_TEXT, topic_or_unknown(m, holder->topic));

	holder->depth = MIN(depth, holder->capacity ? holder->capacity : UINT32_MAX);
	log_emit(m->log, &(struct event){
				 .kind = EVENT_COUNTER,
				 .name = ros_ring_title(m->graph, ring),
				 .category = profile_add_text(m->log->profile, CATEGORY_QUEUE),
				 .at = ros_place(m->log, r),
				 .value = (int64_t)holder->depth,
				 .fields = &topic,
				 .field_count = 1,
			 });
}

/* A message whose earlier hops are not in the trace. */
static struct ros_message new_message(struct ros_messages *m, const struct ros_record *r,
				      string_id topic)
{
	return (struct ros_message){ .id = ++m->last_id,
				     .topic = topic,
				     .last_seen = ros_place(m->log, r),
				     .last_line = r->record.line_number };
}

void ros_publish(struct ros_messages *m, const struct ros_record *r)
{
	ros_id handle = ros_object_at(m->graph, r, ROS_HANDLE, 0);
	struct ros_message message = new_message(m, r, ros_get(m->graph, handle)->name);

	message.address = r->values[1];
	message.publisher = ros_handle_node(m->graph, handle);
	message.published_ns = message.last_seen.time_ns;
	message.is_published = true;
	holder_of(m, ros_thread_of(m->graph, r))->published = message;
}

void ros_construct(struct ros_messages *m, const struct ros_record *r)
{
	struct ros_holder *ring = holder_of(m, ros_object_at(m->graph, r, ROS_RING, 0));

	/* What an earlier ring at this address held is gone. */
	*ring = (struct ros_holder){ .capacity = r->values[1],
				     .clear_count = ring->clear_count + 1 };
}

/* Also brings the ring's topic up to date. */
static ros_id ring_of(struct ros_messages *m, const struct ros_record *r)
{
	ros_id ring = ros_object_at(m->graph, r, ROS_RING, 0);
	string_id topic = ros_ring_topic(m->graph, ring);

	if (topic)
		holder_of(m, ring)->topic = topic;
	return ring;
}

static struct ros_message enqueued_message(struct ros_messages *m, const struct ros_record *r,
					   ros_id ring)
{
	struct ros_message message = holder_of(m, ros_thread_of(m->graph, r))->published;
	struct ros_holder *holder = holder_of(m, ring);
	bool is_other_topic = message.topic && holder->topic && message.topic != holder->topic;

	/* One publish puts one message into each ring of its topic. */
	if (!message.id || message.id == holder->last_id || is_other_topic) {
		log_count(m->log, FLAW_NO_PUBLISH, r->record.line_number);
		return new_message(m, r, holder->topic);
	}
	holder->last_id = message.id;
	holder->topic = message.topic = message.topic ? message.topic : holder->topic;
	emit_hop(m, &message, "enqueue", r, 0);
	return message;
}

static bool was_cleared(struct ros_messages *m, const struct ros_slot *slot)
{
	return slot->clear_count != holder_of(m, slot->ring)->clear_count;
}

static void empty_slot(struct ros_messages *m, const struct ros_record *r, struct ros_slot *slot,
		       bool is_overwrite)
{
	if (is_overwrite && !slot->message.id)
		slot->message = new_message(m, r, holder_of(m, slot->ring)->topic);
	if (!slot->message.id)
		return;
	slot->message.last_seen = ros_place(m->log, r);
	if (is_overwrite || was_cleared(m, slot))
		emit_hop(m, &slot->message, is_overwrite ? "overwritten" : "cleared", NULL,
			 EVENT_DROPPED);
	else
		log_count(m->log, FLAW_NO_DEQUEUE, slot->message.last_line);
}

void ros_enqueue(struct ros_messages *m, const struct ros_record *r)
{
	ros_id ring = ring_of(m, r);
	uint64_t size = r->values[2];
	bool is_overwrite = r->values[3] && r->values[3] != ABSENT;

	if (ros_ring_is_history(m->graph, ring))
		return;

	struct ros_message message = enqueued_message(m, r, ring);
	struct ros_slot *slot = slot_of(m, ring, r->values[1]);
	struct ros_holder *holder = holder_of(m, ring);

	slot->ring = ring;
	empty_slot(m, r, slot, is_overwrite);
	*slot = (struct ros_slot){ message, ring, holder->clear_count };
	/* On an overwrite rclcpp reports one more than fits. */
	if (is_overwrite && holder->capacity)
		size = holder->capacity;
	else if (size == ABSENT)
		size = holder->depth + !is_overwrite;
	else if (is_overwrite && size > holder->depth)
		size--;
	set_depth(m, r, ring, size);
}

static struct ros_message take(struct ros_holder *holder, size_t index)
{
	struct ros_message *found = &holder->taken.items[index], message = *found;

	memmove(found, found + 1, (--holder->taken.len - index) * sizeof(*found));
	return message;
}

void ros_dequeue(struct ros_messages *m, const struct ros_record *r)
{
	ros_id ring = ring_of(m, r), callback = ros_ring_callback(m->graph, ring);
	struct ros_slot *slot = slot_of(m, ring, r->values[1]);
	struct ros_message message = slot->message;
	uint64_t depth = holder_of(m, ring)->depth;

	slot->message.id = 0;
	if (message.id) {
		emit_hop(m, &message, "dequeue", r, 0);
	} else {
		log_count(m->log, FLAW_NO_ENQUEUE, r->record.line_number);
		message = new_message(m, r, holder_of(m, ring)->topic);
	}
	set_depth(m, r, ring, r->values[2] != ABSENT ? r->values[2] : depth - (depth > 0));

	/* If the trace began after the ring was made, only the thread leads to the callback. */
	struct ros_holder *taker = holder_of(m, callback ? callback : ros_thread_of(m->graph, r));

	if (taker->taken.len == (callback ? MAX_TAKEN : 1))
		log_count(m->log, FLAW_NO_CALLBACK, take(taker, 0).last_line);
	VEC_PUSH(&taker->taken, message);
}

/*
 * Threads that each took a message may start their callbacks in any order, so a thread's own comes
 * first. If it has several, the trace lacks the callbacks of all but the last, for an executor runs
 * what it took before it takes more. Without one of its own, another thread took for it.
 */
static size_t choose_taken(const struct ros_holder *holder, thread_id thread)
{
	for (size_t i = holder->taken.len; i--;)
		if (holder->taken.items[i].last_seen.thread == thread)
			return i;
	return 0;
}

struct ros_message ros_deliver(struct ros_messages *m, const struct ros_record *r)
{
	struct ros_holder *holder = holder_of(m, ros_object_at(m->graph, r, ROS_CALLBACK, 0));

	if (!holder->taken.len && r->values[1])
		holder = holder_of(m, ros_thread_of(m->graph, r));
	if (!holder->taken.len)
		return (struct ros_message){ 0 };

	struct ros_message message = take(holder, choose_taken(holder, r->thread));

	emit_hop(m, &message, "callback", r, message.is_published ? EVENT_LAST_HOP : 0);
	return message;
}

void ros_clear(struct ros_messages *m, const struct ros_record *r)
{
	ros_id ring = ring_of(m, r);

	/* Some versions empty nothing, so a message is lost only if no dequeue follows. */
	holder_of(m, ring)->clear_count++;
	if (!ros_ring_is_history(m->graph, ring))
		set_depth(m, r, ring, 0);
}

void ros_messages_finish(struct ros_messages *m)
{
	VEC_FOR_EACH (slot, &m->slots) {
		if (slot->message.id && was_cleared(m, slot))
			emit_hop(m, &slot->message, "cleared", NULL, EVENT_DROPPED);
		else if (slot->message.id)
			emit_hop(m, &slot->message, "queued", NULL, EVENT_OPEN_END);
	}
	VEC_FOR_EACH (holder, &m->holders)
		VEC_FOR_EACH (message, &holder->taken)
			log_count(m->log, FLAW_NO_CALLBACK, message->last_line);
}
