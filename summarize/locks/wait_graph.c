#include "summarize/locks/wait_graph.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/map.h"
#include "summarize/locks/lock_text.h"

/* The waits for one lock or, where each thread has an object of its own, at one call site. */
struct group {
	VEC(const struct event *) waits;
	int64_t longest_ns;
	size_t arrival;
};

struct writer {
	struct wait_graph *graph;
	const struct profile *profile;
	struct buf *out;
	struct map wait_by_thread, sample_by_thread; /* indexes */
	struct interner group_keys;
	VEC(struct group) groups;
	size_t idle_count;
	struct buf key;
};

void wait_graph_deinit(struct wait_graph *graph)
{
	VEC_FREE(&graph->waits);
	VEC_FREE(&graph->samples);
}

void wait_graph_add_sample(struct wait_graph *graph, const struct sample *sample)
{
	VEC_PUSH(&graph->samples, *sample);
}

void wait_graph_add_wait(struct wait_graph *graph, const struct event *wait)
{
	struct event kept = *wait;

	kept.fields = NULL;
	kept.field_count = 0;
	if (wait->at.stack_plus_one)
		VEC_PUSH(&graph->waits, kept);
}

static bool takes_a_lock(struct wait_graph *graph, stack_id id)
{
	struct stack stack = profile_stack(graph->labeler->profile, id);

	for (uint32_t i = rules_judge(graph->rules, id).first; i-- > 0;)
		if (rules_frame_roles(graph->rules, stack.frames[i]) & ROLE_LOCK)
			return true;
	return false;
}

/* A dump shows which threads are inside a locking function, but not for which lock. */
static void add_waits_from_stacks(struct wait_graph *graph)
{
	VEC_FOR_EACH (sample, &graph->samples)
		if (sample->state != STATE_RUNNING && takes_a_lock(graph, sample->stack))
			VEC_PUSH(&graph->waits, { .at = { .thread = sample->thread,
							  .stack_plus_one = sample->stack + 1 },
						  .count = sample->weight,
						  .duration_ns = sample->asleep_ns });
}

static bool is_kind(const struct writer *w, const struct event *wait, const char *kind)
{
	return slice_is(profile_string(w->profile, wait->category), kind);
}

static bool is_grouped_by_site(const struct writer *w, const struct event *wait)
{
	return !wait->category || is_kind(w, wait, LOCK_KIND_CONDITION);
}

static void add_site(struct writer *w, struct buf *out, const struct event_place *place)
{
	add_call_site(out, w->graph->labeler, w->graph->rules, place->stack_plus_one - 1);
}

static void add_to_group(struct writer *w, const struct event *wait)
{
	buf_clear(&w->key);
	if (is_grouped_by_site(w, wait))
		add_site(w, &w->key, &wait->at);
	else
		buf_format(&w->key, "%" PRId32 " %" PRIx64,
			   profile_thread(w->profile, wait->at.thread)->pid, wait->id);

	uint32_t index = intern(&w->group_keys, buf_text(&w->key), w->key.len);
	struct group *group = VEC_SLOT(&w->groups, index);

	VEC_PUSH(&group->waits, wait);
	group->longest_ns = MAX(group->longest_ns, wait->duration_ns);
	group->arrival = index;
}

static uint64_t thread_count(const struct event *const *waits, size_t len)
{
	uint64_t count = 0;

	for (size_t i = 0; i < len; i++)
		count += MAX(waits[i]->count, 1);
	return count;
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *one = a, *other = b;
	uint64_t count = thread_count(one->waits.items, one->waits.len);
	uint64_t other_count = thread_count(other->waits.items, other->waits.len);

	return count != other_count ? COMPARE(other_count, count)
				    : COMPARE(one->arrival, other->arrival);
}

static void index_and_group(struct writer *w)
{
	struct wait_graph *graph = w->graph;

	VEC_FOR_EACH (sample, &graph->samples)
		*map_slot(&w->sample_by_thread, sample->thread) = sample - graph->samples.items;
	VEC_FOR_EACH (wait, &graph->waits) {
		*map_slot(&w->wait_by_thread, wait->at.thread) = wait - graph->waits.items;
		if (wait->flags & EVENT_DEADLOCK)
			continue;
		if (!graph->keeps_idle && rules_is_idle(graph->rules, wait->at.stack_plus_one - 1))
			w->idle_count++;
		else
			add_to_group(w, wait);
	}
	VEC_SORT(&w->groups, compare_groups);
}

static const struct event *wait_of(const struct writer *w, thread_id thread)
{
	const uint64_t *index = thread ? map_find(&w->wait_by_thread, thread) : NULL;

	return index ? &w->graph->waits.items[*index] : NULL;
}

/* "mutex M, held by thread 7", or for a join "the end of thread 7". */
static void add_lock_and_owner(struct writer *w, const struct event *wait)
{
	bool is_join = is_kind(w, wait, LOCK_KIND_JOIN);

	if (is_join)
		buf_add_text(w->out, wait->peer.thread ? "the end of " : "the end of a thread");
	else
		add_lock_name(w->out, w->profile, wait);
	if (wait->peer.thread) {
		buf_add_text(w->out, is_join ? "" : ", held by ");
		add_thread_name(w->out, w->profile, wait->peer.thread);
	} else if (wait->value) {
		buf_format(w->out,
			   ", held by thread %" PRId64
			   ", which has exited or is in another process",
			   wait->value);
	} else if (!is_join) {
		buf_add_text(w->out, ", with no owner on record");
	}
}

static void add_thread_line(struct writer *w, const struct event_place *place)
{
	if (!place->stack_plus_one)
		return;
	buf_add_text(w->out, "        ");
	add_thread_name(w->out, w->profile, place->thread);
	buf_add_text(w->out, ": ");
	add_site(w, w->out, place);
	buf_add_char(w->out, '\n');
}

static void write_deadlock(struct writer *w, const struct event *first, struct map *shown)
{
	size_t len = 0;

	for (const struct event *wait = first; wait && !(*map_slot(shown, wait->at.thread))++;
	     wait = wait_of(w, wait->peer.thread))
		len++;
	if (len == 1)
		buf_add_text(w->out, "Thread deadlock: a thread waits for itself.\n");
	else
		buf_format(w->out, "Thread deadlock: %zu threads wait for each other.\n", len);
	buf_add_text(w->out, "It is not a deadlock of transactions, and no timeout will end it.\n");
	for (const struct event *wait = first; wait && len--;
	     wait = wait_of(w, wait->peer.thread)) {
		buf_add_text(w->out, "    ");
		add_thread_name(w->out, w->profile, wait->at.thread);
		buf_add_text(w->out, " waits for ");
		add_lock_and_owner(w, wait);
		buf_add_text(w->out, "\n        ");
		add_site(w, w->out, &wait->at);
		buf_add_char(w->out, '\n');
	}
	buf_add_char(w->out, '\n');
}

static void write_deadlocks(struct writer *w)
{
	struct map shown = { 0 };

	VEC_FOR_EACH (wait, &w->graph->waits)
		if ((wait->flags & EVENT_DEADLOCK) && !map_find(&shown, wait->at.thread))
			write_deadlock(w, wait, &shown);
	map_deinit(&shown);
}

static void add_activity(struct writer *w, const struct event_place *root)
{
	const uint64_t *index = map_find(&w->sample_by_thread, root->thread);
	const struct sample *sample = index ? &w->graph->samples.items[*index] : NULL;

	if (sample && sample->syscall) {
		buf_add_text(w->out, ", which is in ");
		buf_add_printable(w->out, profile_string(w->profile, sample->syscall));
	} else if (sample && sample->state == STATE_RUNNING) {
		buf_add_text(w->out, ", which is running");
	}
}

/* Follows the owners to one that waits for no lock, and returns how many there are. */
static size_t add_chain(struct writer *w, const struct event *wait)
{
	struct map passed = { 0 };

	for (add_lock_and_owner(w, wait); wait->peer.thread; add_lock_and_owner(w, wait)) {
		const struct event *next = wait_of(w, wait->peer.thread);

		if ((*map_slot(&passed, wait->peer.thread))++) {
			buf_add_text(w->out, " (a cycle, but not a proved deadlock)");
			break;
		}
		if (next && (next->flags & EVENT_DEADLOCK)) {
			buf_add_text(w->out, ", which is deadlocked");
			break;
		}
		if (!next || is_grouped_by_site(w, next)) {
			add_activity(w, &wait->peer);
			break;
		}
		buf_add_text(w->out, ", which waits for ");
		wait = next;
	}

	size_t len = passed.len;

	map_deinit(&passed);
	return len;
}

static void add_tids(struct writer *w, const struct group *site)
{
	buf_add_text(w->out, "        tids:");
	VEC_FOR_EACH (wait, &site->waits)
		buf_format(w->out, " %" PRId32,
			   profile_thread(w->profile, (*wait)->at.thread)->tid);
	buf_add_char(w->out, '\n');
}

static void add_waiters(struct writer *w, const struct group *group)
{
	CLEANUP(interner_deinit) struct interner texts = { 0 };
	VEC(struct group) sites = { 0 };

	VEC_FOR_EACH (wait, &group->waits) {
		buf_clear(&w->key);
		add_site(w, &w->key, &(*wait)->at);

		uint32_t index = intern(&texts, buf_text(&w->key), w->key.len);
		struct group *site = VEC_SLOT(&sites, index);

		site->arrival = index;
		VEC_PUSH(&site->waits, *wait);
	}
	VEC_SORT(&sites, compare_groups);
	VEC_FOR_EACH (site, &sites) {
		buf_format(w->out, "%7" PRIu64 " %s\n",
			   thread_count(site->waits.items, site->waits.len),
			   interned(&texts, site->arrival).ptr);
		if (w->graph->shows_tids)
			add_tids(w, site);
		VEC_FREE(&site->waits);
	}
	VEC_FREE(&sites);
}

static void write_group(struct writer *w, const struct group *group)
{
	const struct event *wait = group->waits.items[0];
	uint64_t count = thread_count(group->waits.items, group->waits.len);
	size_t owner_count = 0;

	buf_format(w->out, "%" PRIu64 " %s%s ", count,
		   profile_thread(w->profile, wait->at.thread)->goroutine ? "goroutine" : "thread",
		   count == 1 ? " waits" : "s wait");
	if (!wait->category) {
		buf_add_text(w->out, "for a lock; this input does not say for which");
	} else if (is_grouped_by_site(w, wait)) {
		buf_add_text(w->out, "on a condition variable, for which no owner can be known");
	} else {
		buf_add_text(w->out, "for ");
		owner_count = add_chain(w, wait);
	}
	if (group->longest_ns)
		buf_format(w->out, "; longest %s", duration_format(group->longest_ns).text);
	buf_add_char(w->out, '\n');
	add_waiters(w, group);
	for (; wait && owner_count--; wait = wait_of(w, wait->peer.thread))
		add_thread_line(w, &wait->peer);
	buf_add_char(w->out, '\n');
}

void wait_graph_write(struct wait_graph *graph, struct buf *out)
{
	struct writer w = { graph, graph->labeler->profile, out };

	if (!graph->waits.len && !graph->follows_other_waits)
		add_waits_from_stacks(graph);
	index_and_group(&w);
	write_deadlocks(&w);
	VEC_FOR_EACH (group, &w.groups) {
		write_group(&w, group);
		VEC_FREE(&group->waits);
	}
	if (graph->waits.len == w.idle_count && !graph->follows_other_waits)
		buf_add_text(out, "No thread waits for a lock.\n");
	if (w.idle_count)
		buf_format(out, "%zu idle %s left out; locks --idle shows all.\n", w.idle_count,
			   w.idle_count == 1 ? "thread is" : "threads are");
	else if (graph->waits.len || graph->follows_other_waits)
		buf_truncate(out, out->len - 1); /* the blank line after the last part */
	map_deinit(&w.wait_by_thread);
	map_deinit(&w.sample_by_thread);
	interner_deinit(&w.group_keys);
	VEC_FREE(&w.groups);
	buf_deinit(&w.key);
	graph->waits.len = graph->samples.len = 0;
}
