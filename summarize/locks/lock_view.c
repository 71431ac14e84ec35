#include "summarize/locks/lock_view.h"

#include "base/clock.h"

void lock_view_deinit(struct lock_view *view)
{
	map_deinit(&view->is_busy_by_lock);
}

bool is_timed_lock_event(const struct event *event)
{
	return event->kind == EVENT_LOCK_HOLD ||
	       (event->kind == EVENT_LOCK_WAIT && !(event->flags & EVENT_IN_SNAPSHOT));
}

bool lock_address_parse(const char *text, uint64_t *addr)
{
	struct slice rest = slice_of(text);

	return slice_take(&rest, "0x") && slice_take_hex(&rest, addr) && !rest.len;
}

/* A variable's name selects every lock inside it, as "pool" does "pool+0x40". */
static bool is_chosen(const struct lock_view *view, const struct event *event)
{
	const char *only = view->options->only;
	struct slice name = profile_string(view->profile, event->name);
	uint64_t addr;

	if (!only)
		return true;
	if (lock_address_parse(only, &addr))
		return event->id == addr;
	return slice_take(&name, only) && (!name.len || slice_starts_with(name, "+0x"));
}

/* Waits without a stack are idle if all that had one were, at the same lock. */
static bool is_idle(struct lock_view *view, const struct event *wait)
{
	const uint64_t lock[] = { profile_thread(view->profile, wait->at.thread)->pid, wait->id };
	uint64_t key = hash_bytes(lock, sizeof(lock));

	if (!wait->at.stack_plus_one) {
		const uint64_t *is_busy = map_find(&view->is_busy_by_lock, key);

		return is_busy && !*is_busy;
	}

	bool idle = rules_is_idle(view->rules, wait->at.stack_plus_one - 1);

	*map_slot(&view->is_busy_by_lock, key) |= !idle;
	return idle;
}

static void add_sample(struct lock_view *view, const struct event *event)
{
	bool is_charged_to_peer =
		event->kind == EVENT_LOCK_WAIT && view->options->side == BY_HOLDER;
	const struct event_place *place = is_charged_to_peer ? &event->peer : &event->at;

	/* Nobody is to blame for a wait that timed out, or whose owner is not on record. */
	if (is_charged_to_peer && !place->stack_plus_one && event->at.stack_plus_one)
		return;

	/* What is cut off one sample goes to the next, so that many short ones still add up. */
	uint64_t ns = (uint64_t)view->leftover_ns + MAX(event->duration_ns, 0);
	struct sample sample = {
		.time_ns = event->at.time_ns,
		.weight = ns / NS_PER_US,
		.stack = place->stack_plus_one
				 ? place->stack_plus_one - 1
				 : profile_add_unread_stack(view->profile, "not sampled"),
		.thread = place->thread,
		.method = CAPTURE_BPF,
		.duration_ns = event->count > 1 ? 0 : event->duration_ns,
	};

	view->leftover_ns = ns % NS_PER_US;
	if (sample.weight)
		sink_add(view->sink.next, &sample);
}

void lock_view_add(struct sink *sink, const struct event *event)
{
	struct lock_view *view = CONTAINER_OF(sink, struct lock_view, sink);
	bool is_timed = is_timed_lock_event(event);

	if (is_timed &&
	    (!is_chosen(view, event) || (event->kind == EVENT_LOCK_WAIT &&
					 !view->options->keeps_idle && is_idle(view, event))))
		return;
	if (!is_timed || !view->makes_samples) {
		sink_add_event(view->sink.next, event);
	} else if (view->profile->origin.unit == UNIT_SAMPLES) {
		view->left_out_any = true;
	} else {
		view->profile->origin.unit = UNIT_MICROSECONDS;
		view->added_any = true;
		view->added_holds |= event->kind == EVENT_LOCK_HOLD;
		add_sample(view, event);
	}
}
