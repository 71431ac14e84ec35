/* The events of ROS 2 that intra-process messages need. LTTng includes this file many times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER ros2
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/tools/ros_nodes/tracepoints.h"

#if !defined(ROS_NODES_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define ROS_NODES_TRACEPOINTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
#define EVENT(name, args, fields) \
	LTTNG_UST_TRACEPOINT_EVENT(ros2, name, LTTNG_UST_TP_ARGS args, LTTNG_UST_TP_FIELDS(fields))
#define ADDRESS(name, value) lttng_ust_field_integer_hex(uintptr_t, name, (uintptr_t)(value))
#define NUMBER(name, value) lttng_ust_field_integer(uint64_t, name, value)
#define TEXT(name, value) lttng_ust_field_string(name, value)
#define LINK(name, one, other) \
	EVENT(name, (const void *, a, const void *, b), ADDRESS(one, a) ADDRESS(other, b))

EVENT(rcl_node_init, (const void *, node, const char *, name),
      ADDRESS(node_handle, node) ADDRESS(rmw_handle, 0) TEXT(node_name, name) TEXT(namespace, "/"))
EVENT(rcl_publisher_init, (const void *, handle, const void *, node, const char *, topic),
      ADDRESS(publisher_handle, handle) ADDRESS(node_handle, node)
      ADDRESS(rmw_publisher_handle, 0) TEXT(topic_name, topic) NUMBER(queue_depth, 10))
EVENT(rcl_subscription_init, (const void *, handle, const void *, node, const char *, topic),
      ADDRESS(subscription_handle, handle) ADDRESS(node_handle, node)
      ADDRESS(rmw_subscription_handle, 0) TEXT(topic_name, topic) NUMBER(queue_depth, 10))
LINK(rclcpp_subscription_init, subscription_handle, subscription)
LINK(rclcpp_subscription_callback_added, subscription, callback)
LINK(rclcpp_ipb_to_subscription, ipb, subscription)
LINK(rclcpp_buffer_to_ipb, buffer, ipb)
LINK(rclcpp_intra_publish, publisher_handle, message)
EVENT(rclcpp_callback_register, (const void *, object, const char *, name),
      ADDRESS(callback, object) TEXT(symbol, name))
EVENT(rclcpp_construct_ring_buffer, (const void *, ring, size_t, slots),
      ADDRESS(buffer, ring) NUMBER(capacity, slots))
EVENT(rclcpp_ring_buffer_enqueue, (const void *, ring, size_t, slot, size_t, fill, int, full),
      ADDRESS(buffer, ring) NUMBER(index, slot) NUMBER(size, fill) NUMBER(overwritten, full))
EVENT(rclcpp_ring_buffer_dequeue, (const void *, ring, size_t, slot, size_t, fill),
      ADDRESS(buffer, ring) NUMBER(index, slot) NUMBER(size, fill))
EVENT(callback_start, (const void *, object), ADDRESS(callback, object) NUMBER(is_intra_process, 1))
EVENT(callback_end, (const void *, object), ADDRESS(callback, object))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
