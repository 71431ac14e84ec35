/* The events of ros2_tracing, as babeltrace2 prints them. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/scan.h"
#include "samples/import/logs/babeltrace.h"
#include "samples/import/logs/logs.h"
#include "samples/import/logs/ros2_messages.h"

#define NAME "ROS 2's traces"

struct running_callback {
	struct event_place at;
	uint64_t line_number; /* 0 if it is not running */
	ros_id callback;
	struct ros_message message;
};

struct ros {
	struct log log;
	struct trace_clock clock;
	struct interner processes;
	VEC(string_id) process_names; /* each that of its first thread */
	struct buf text;
	struct ros_graph graph;
	struct ros_messages messages;
	struct interner running_keys;
	VEC(struct running_callback) running; /* by key */
};

struct ros_event {
	const char *name;
	/* One of the two, or neither for an event that adds nothing to the others. */
	void (*replay)(struct ros *ros, const struct ros_record *r);
	void (*follow)(struct ros_messages *m, const struct ros_record *r);
	/* A leading $ marks a string, and a leading ? a number that may be ABSENT. */
	const char *fields[MAX_ROS_VALUES];
};

/* The first value's object belongs to the second's. */
static void link_objects(struct ros *ros, const struct ros_record *r, enum ros_kind kind,
			 enum ros_kind owner_kind)
{
	ros_id id = ros_object_at(&ros->graph, r, kind, 0);
	ros_id owner = ros_object_at(&ros->graph, r, owner_kind, 1);

	ros_edit(&ros->graph, id)->owner = owner;
}

static void set_name(struct ros *ros, const struct ros_record *r, enum ros_kind kind,
		     string_id name)
{
	ros_edit(&ros->graph, ros_object_at(&ros->graph, r, kind, 0))->name = name;
}

static string_id made_text(struct ros *ros)
{
	return profile_add_string(ros->log.profile, buf_slice(&ros->text));
}

static void init_node(struct ros *ros, const struct ros_record *r)
{
	struct slice space = profile_string(ros->log.profile, r->values[1]);

	drop_suffix(&space, "/");
	buf_clear(&ros->text);
	buf_format(&ros->text, "%.*s/%s", SLICE_ARGS(space),
		   profile_text(ros->log.profile, r->values[2]));
	set_name(ros, r, ROS_NODE, made_text(ros));
}

static void link_handle(struct ros *ros, const struct ros_record *r)
{
	link_objects(ros, r, ROS_HANDLE, ROS_NODE);
}

static void init_handle(struct ros *ros, const struct ros_record *r)
{
	link_handle(ros, r);
	set_name(ros, r, ROS_HANDLE, r->values[2]);
}

static void init_timer(struct ros *ros, const struct ros_record *r)
{
	buf_clear(&ros->text);
	buf_format(&ros->text, "timer %.9g ms", (double)r->values[1] / NS_PER_MS);
	set_name(ros, r, ROS_HANDLE, made_text(ros));
}

static void link_subscription(struct ros *ros, const struct ros_record *r)
{
	link_objects(ros, r, ROS_SUBSCRIPTION, ROS_HANDLE);
}

static void link_handle_callback(struct ros *ros, const struct ros_record *r)
{
	link_objects(ros, r, ROS_CALLBACK, ROS_HANDLE);
}

static void link_subscription_callback(struct ros *ros, const struct ros_record *r)
{
	ros_id callback = ros_object_at(&ros->graph, r, ROS_CALLBACK, 0);

	link_objects(ros, r, ROS_CALLBACK, ROS_SUBSCRIPTION);
	ros_edit(&ros->graph, ros_get(&ros->graph, callback)->owner)->callback = callback;
}

static void link_ipb(struct ros *ros, const struct ros_record *r)
{
	link_objects(ros, r, ROS_IPB, ROS_SUBSCRIPTION);
}

static void link_ring(struct ros *ros, const struct ros_record *r)
{
	link_objects(ros, r, ROS_RING, ROS_IPB);
}

static void register_callback(struct ros *ros, const struct ros_record *r)
{
	set_name(ros, r, ROS_CALLBACK, ros_short_symbol(&ros->graph, r->values[1]));
}

static struct running_callback *running_callback(struct ros *ros, const struct ros_record *r)
{
	const uint64_t key[] = { ros_thread_of(&ros->graph, r), r->values[0] };
	uint32_t index = intern(&ros->running_keys, key, sizeof(key));

	return VEC_SLOT(&ros->running, index);
}

static void start_callback(struct ros *ros, const struct ros_record *r)
{
	struct running_callback *running = running_callback(ros, r);

	if (running->line_number)
		log_count(&ros->log, FLAW_NO_END, running->line_number);
	running->at = ros_place(&ros->log, r);
	running->line_number = r->record.line_number;
	running->callback = ros_object_at(&ros->graph, r, ROS_CALLBACK, 0);
	running->message = ros_deliver(&ros->messages, r);
}

static void emit_callback(struct ros *ros, struct running_callback *running, int64_t end_ns,
			  uint32_t flags)
{
	struct log *log = &ros->log;
	const struct ros_message *message = &running->message;
	const struct event_field fields[] = {
		log_field(log, "message", FIELD_HEX, (int64_t)message->address),
		log_field(log, "latency_ns", FIELD_INT,
			  running->at.time_ns - message->published_ns),
		log_field(log, "publisher", FIELD_TEXT, message->publisher),
	};

	log_emit(log, &(struct event){
			      .kind = EVENT_SPAN,
			      .flags = flags,
			      .name = ros_callback_title(&ros->graph, running->callback),
			      .category = profile_add_text(log->profile, "callback"),
			      .at = running->at,
			      .duration_ns = end_ns + log->shift_ns - running->at.time_ns,
			      .fields = fields,
			      .field_count = message->is_published
						     ? ARRAY_LEN(fields) - !message->publisher
						     : 0,
		      });
	running->line_number = 0;
}

static void end_callback(struct ros *ros, const struct ros_record *r)
{
	struct running_callback *running = running_callback(ros, r);

	if (running->line_number)
		emit_callback(ros, running, r->record.time_ns, 0);
	else
		log_count(&ros->log, FLAW_NO_BEGINNING, r->record.line_number);
}

static void emit_instant(struct ros *ros, const struct ros_record *r, string_id name)
{
	log_emit(&ros->log,
		 &(struct event){ EVENT_INSTANT, 0, name, .at = ros_place(&ros->log, r) });
}

static void publish_outward(struct ros *ros, const struct ros_record *r)
{
	ros_id handle = ros_object_at(&ros->graph, r, ROS_HANDLE, 0);

	emit_instant(ros, r, ros_publisher_title(&ros->graph, handle));
}

static void change_state(struct ros *ros, const struct ros_record *r)
{
	buf_clear(&ros->text);
	buf_format(&ros->text, "lifecycle from %s to %s",
		   profile_text(ros->log.profile, r->values[0]),
		   profile_text(ros->log.profile, r->values[1]));
	emit_instant(ros, r, made_text(ros));
}

/*
 * The frequent ones come first. Names lack "rclcpp_", which those of the buffers did not always
 * have.
 */
/* clang-format off */
static const struct ros_event events[] = {
	{ "executor_get_next_ready" },
	{ "executor_wait_for_work" },
	{ "executor_execute" },
	{ "callback_start", start_callback, NULL, { "callback", "?is_intra_process" } },
	{ "callback_end", end_callback, NULL, { "callback" } },
	{ "intra_publish", NULL, ros_publish, { "publisher_handle", "message" } },
	{ "ring_buffer_enqueue", NULL, ros_enqueue, { "buffer", "index", "?size", "?overwritten" } },
	{ "ring_buffer_dequeue", NULL, ros_dequeue, { "buffer", "index", "?size" } },
	{ "publish" },
	{ "rcl_publish", publish_outward, NULL, { "publisher_handle" } },
	{ "rmw_publish" },
	{ "rmw_take" },
	{ "rcl_take" },
	{ "take" },
	{ "ring_buffer_clear", NULL, ros_clear, { "buffer" } },
	{ "construct_ring_buffer", NULL, ros_construct, { "buffer", "capacity" } },
	{ "buffer_to_ipb", link_ring, NULL, { "buffer", "ipb" } },
	{ "ipb_to_subscription", link_ipb, NULL, { "ipb", "subscription" } },
	{ "rcl_node_init", init_node, NULL, { "node_handle", "$namespace", "$node_name" } },
	{ "rcl_publisher_init", init_handle, NULL,
	  { "publisher_handle", "node_handle", "$topic_name" } },
	{ "rcl_subscription_init", init_handle, NULL,
	  { "subscription_handle", "node_handle", "$topic_name" } },
	{ "rcl_service_init", init_handle, NULL,
	  { "service_handle", "node_handle", "$service_name" } },
	{ "rcl_timer_init", init_timer, NULL, { "timer_handle", "period" } },
	{ "timer_link_node", link_handle, NULL, { "timer_handle", "node_handle" } },
	{ "subscription_init", link_subscription, NULL, { "subscription", "subscription_handle" } },
	{ "subscription_callback_added", link_subscription_callback, NULL,
	  { "callback", "subscription" } },
	{ "service_callback_added", link_handle_callback, NULL, { "callback", "service_handle" } },
	{ "timer_callback_added", link_handle_callback, NULL, { "callback", "timer_handle" } },
	{ "callback_register", register_callback, NULL, { "callback", "$symbol" } },
	{ "rcl_lifecycle_transition", change_state, NULL, { "$start_label", "$goal_label" } },
	{ "rcl_init" },
	{ "rcl_client_init" },
	{ "rcl_lifecycle_state_machine_init" },
	{ "rmw_publisher_init" },
	{ "rmw_subscription_init" },
};
/* clang-format on */

static const struct ros_event *event_of(const struct trace_line *line)
{
	struct slice name = line->event;

	if (!slice_is(line->provider, "ros2"))
		return NULL;
	slice_take(&name, "rclcpp_");
	for (size_t i = 0; i < ARRAY_LEN(events); i++)
		if (events[i].name[0] == first_char(name) && slice_is(name, events[i].name))
			return &events[i];
	return NULL;
}

static const struct slice *optional_field(const struct trace_fields *fields, const char *name)
{
	const struct slice *value = trace_field(fields, name);

	if (value || strcmp(name, "overwritten") != 0)
		return value;
	value = trace_field(fields, "is_full");
	return value ? value : trace_field(fields, "overwriting_occurred");
}

static bool read_value(struct ros *ros, const struct trace_fields *fields, const char *name,
		       uint64_t *value)
{
	if (*name == '?') {
		const struct slice *text = optional_field(fields, name + 1);

		*value = ABSENT;
		return !text || trace_number(text, value);
	}
	if (*name != '$')
		return trace_number(trace_field(fields, name), value);
	if (!trace_string(trace_field(fields, name + 1), &ros->text))
		return false;
	*value = made_text(ros);
	return true;
}

/* A container's own id, or else the host's. */
static int32_t read_id(const struct trace_fields *fields, const char *virtual_name)
{
	const struct slice *text = trace_field(fields, virtual_name);
	uint64_t id;

	if (!text)
		text = trace_field(fields, virtual_name + 1);
	return trace_number(text, &id) && id <= INT32_MAX ? (int32_t)id : 0;
}

static void read_context(struct ros *ros, const struct trace_line *line,
			 const struct trace_fields *fields, struct ros_record *record)
{
	struct profile *profile = ros->log.profile;
	struct thread thread = { read_id(fields, "vpid"), read_id(fields, "vtid") };
	const uint32_t process[] = { profile_add_string(profile, line->host), thread.pid };

	if (trace_string(trace_field(fields, "procname"), &ros->text))
		thread.name = made_text(ros);
	record->process = intern(&ros->processes, process, sizeof(process));

	string_id *process_name = VEC_SLOT(&ros->process_names, record->process);

	if (!*process_name)
		*process_name = thread.name;
	thread.process_name = *process_name;
	record->thread = profile_add_thread(profile, &thread);
	if (!ros->log.origin.host)
		ros->log.origin.host = process[0];
}

static bool read_warning(struct log *log, struct slice line)
{
	enum flaw flaw;
	uint64_t count;

	if (!parse_discard_warning(line, &flaw, &count))
		return false;
	log_count_here(log, flaw, count);
	return true;
}

static bool read_line(struct log *log, struct slice text)
{
	struct ros *ros = CONTAINER_OF(log, struct ros, log);
	struct trace_fields fields;
	struct trace_line line;

	if (!parse_trace_line(text, &line))
		return read_warning(log, text);
	if ((log->reader->lines.lacks_end && !parse_trace_fields(line.groups, &fields)) ||
	    !trace_clock_read(&ros->clock, line.time))
		return false;

	struct ros_record record = { { ros->clock.last_ns }, event_of(&line) };

	log->origin.time_base = ros->clock.base;
	log->latest_ns = MAX(log->latest_ns, ros->clock.last_ns);
	if (!record.type)
		log_count_unknown(log, slice_between(line.provider.ptr, slice_end(line.event)));
	if (!record.type || !record.type->fields[0])
		return true;
	if (!parse_trace_fields(line.groups, &fields))
		return false;
	for (size_t i = 0; i < MAX_ROS_VALUES && record.type->fields[i]; i++)
		if (!read_value(ros, &fields, record.type->fields[i], &record.values[i]))
			return false;
	read_context(ros, &line, &fields, &record);
	log_add_record(log, &record.record, sizeof(record));
	return true;
}

static void replay(void *context, const void *record)
{
	struct ros *ros = CONTAINER_OF(context, struct ros, log);
	const struct ros_record *r = record;

	if (r->type->replay)
		r->type->replay(ros, r);
	else
		r->type->follow(&ros->messages, r);
}

static void finish(struct log *log)
{
	struct ros *ros = CONTAINER_OF(log, struct ros, log);

	VEC_FOR_EACH (running, &ros->running)
		if (running->line_number)
			emit_callback(ros, running, log->latest_ns, EVENT_OPEN_END);
	ros_messages_finish(&ros->messages);
	if (log->event_count && ros->clock.base == TIME_NONE)
		notice_warn(log->reader->import->notices,
			    "%s: its lines have no times, so only the counts mean something",
			    log->reader->name);
}

static bool recognizes(struct slice text)
{
	struct trace_line line;

	return find_text(text, "ros2:") && parse_trace_line(text, &line) &&
	       slice_is(line.provider, "ros2") && line.groups.len;
}

static int read_log(struct reader *r, struct error *err)
{
	struct ros ros = { .graph = { r->import->profile }, .messages = { &ros.log, &ros.graph } };
	int rc =
		log_read(&ros.log, r, &(struct log_passes){ NAME, read_line, replay, finish }, err);

	ros_messages_deinit(&ros.messages);
	ros_graph_deinit(&ros.graph);
	interner_deinit(&ros.processes);
	interner_deinit(&ros.running_keys);
	VEC_FREE(&ros.process_names);
	VEC_FREE(&ros.running);
	buf_deinit(&ros.text);
	return rc;
}

const struct format ros2_format = {
	.name = NAME,
	.recognizes = recognizes,
	.read = read_log,
	.keeps_stamps = true,
};
