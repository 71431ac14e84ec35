#include "samples/import/logs/ros2_graph.h"

#include <inttypes.h>

#include "base/scan.h"
#include "samples/short_name.h"

void ros_graph_deinit(struct ros_graph *g)
{
	interner_deinit(&g->keys);
	VEC_FREE(&g->objects);
	buf_deinit(&g->text);
}

ros_id ros_find(struct ros_graph *g, uint32_t process, enum ros_kind kind, uint64_t address)
{
	const uint64_t key[] = { (uint64_t)process << 32 | kind, address };
	ros_id id = intern(&g->keys, key, sizeof(key)) + 1;

	VEC_SLOT(&g->objects, id)->address = address;
	return id;
}

const struct ros_object *ros_get(struct ros_graph *g, ros_id id)
{
	return &g->objects.items[id];
}

struct ros_object *ros_edit(struct ros_graph *g, ros_id id)
{
	g->version++;
	return &g->objects.items[id];
}

static ros_id owner_of(struct ros_graph *g, ros_id id)
{
	return ros_get(g, id)->owner;
}

static ros_id subscription_of(struct ros_graph *g, ros_id ring)
{
	return owner_of(g, owner_of(g, ring));
}

string_id ros_ring_topic(struct ros_graph *g, ros_id ring)
{
	return ros_get(g, owner_of(g, subscription_of(g, ring)))->name;
}

ros_id ros_ring_callback(struct ros_graph *g, ros_id ring)
{
	return ros_get(g, subscription_of(g, ring))->callback;
}

string_id ros_handle_node(struct ros_graph *g, ros_id handle)
{
	return ros_get(g, owner_of(g, handle))->name;
}

bool ros_ring_is_history(struct ros_graph *g, ros_id ring)
{
	return owner_of(g, ring) && !subscription_of(g, ring);
}

static bool has_title(struct ros_graph *g, ros_id id)
{
	buf_clear(&g->text);
	return ros_get(g, id)->title && ros_get(g, id)->title_version == g->version;
}

/* Ends the title whose beginning is in g->text. */
static void set_title(struct ros_graph *g, ros_id id, ros_id handle)
{
	string_id topic = ros_get(g, handle)->name, node = ros_handle_node(g, handle);

	if (topic)
		buf_format(&g->text, " on %s", profile_text(g->profile, topic));
	if (node)
		buf_format(&g->text, " in %s", profile_text(g->profile, node));
	g->objects.items[id].title = profile_add_string(g->profile, buf_slice(&g->text));
	g->objects.items[id].title_version = g->version;
}

string_id ros_callback_title(struct ros_graph *g, ros_id callback)
{
	const struct ros_object *object = ros_get(g, callback);
	const struct ros_object *owner = ros_get(g, object->owner);

	if (has_title(g, callback))
		return object->title;
	if (object->name)
		buf_add_slice(&g->text, profile_string(g->profile, object->name));
	else
		buf_format(&g->text, "callback 0x%" PRIx64, object->address);
	set_title(g, callback, owner->callback ? owner->owner : object->owner);
	return object->title;
}

string_id ros_ring_title(struct ros_graph *g, ros_id ring)
{
	if (!has_title(g, ring)) {
		buf_format(&g->text, "queue 0x%" PRIx64, ros_get(g, ring)->address);
		set_title(g, ring, owner_of(g, subscription_of(g, ring)));
	}
	return ros_get(g, ring)->title;
}

string_id ros_publisher_title(struct ros_graph *g, ros_id handle)
{
	if (!has_title(g, handle)) {
		buf_add_text(&g->text, "publish");
		set_title(g, handle, handle);
	}
	return ros_get(g, handle)->title;
}

string_id ros_short_symbol(struct ros_graph *g, string_id symbol)
{
	struct slice name = profile_string(g->profile, symbol);
	const char *method = find_text(name, "::*(");
	const char *class = method ? memrchr(name.ptr, '(', method - name.ptr) : NULL;

	if (class && slice_starts_with(name, "std::_Bind<")) {
		short_name(slice_between(class + 1, method), &g->text);
		buf_add_text(&g->text, "::*");
	} else {
		short_name(name, &g->text);
	}
	return profile_add_string(g->profile, buf_slice(&g->text));
}
