#include "summarize/brief/count_groups.h"

#include "summarize/tally.h"

void count_groups_deinit(struct count_groups *groups)
{
	VEC_FOR_EACH (group, &groups->list)
		VEC_FREE(&group->threads);
	VEC_FREE(&groups->list);
}

int counted_thread_compare_ages(const void *a, const void *b)
{
	const struct counted_thread *one = a, *other = b;

	if (one->asleep_ns != other->asleep_ns)
		return COMPARE(other->asleep_ns, one->asleep_ns);
	if (one->key.connection_id != other->key.connection_id)
		return COMPARE(one->key.connection_id, other->key.connection_id);
	return memcmp(&one->key, &other->key, sizeof(one->key));
}

static int compare_groups(const void *a, const void *b)
{
	const struct count_group *one = a, *other = b;

	if (one->weight != other->weight)
		return COMPARE(other->weight, one->weight);
	return counted_thread_compare_ages(one->threads.items[0], other->threads.items[0]);
}

uint64_t counted_thread_row(const struct thread_counts *counts, const struct counted_thread *thread)
{
	const struct count_key *key = &thread->key;
	uint32_t row = key->category < FIRST_IDLE_CATEGORY
			       ? counts->paths[key->category].nodes.items[key->path].row
			       : 0;

	return (uint64_t)key->category << 32 | row;
}

static uint64_t query_of(const struct thread_counts *counts, const struct counted_thread *thread)
{
	return thread->key.query;
}

static uint64_t kernel_frames_of(const struct thread_counts *counts,
				 const struct counted_thread *thread)
{
	return thread->key.kernel_frames;
}

static struct count_groups
split(const struct thread_counts *counts, const struct count_group *whole,
      uint64_t (*key_of)(const struct thread_counts *, const struct counted_thread *))
{
	CLEANUP(map_deinit) struct map index_by_key = { 0 };
	struct count_groups groups = { 0 };

	VEC_FOR_EACH (thread, &whole->threads) {
		uint64_t key = key_of(counts, *thread),
			 *index_plus_one = map_slot(&index_by_key, key);

		if (!*index_plus_one)
			*index_plus_one = groups.list.len + 1;

		struct count_group *group = VEC_SLOT(&groups.list, *index_plus_one - 1);

		VEC_PUSH(&group->threads, *thread);
		group->weight = saturating_sum(group->weight, (*thread)->weight);
		group->key = key;
	}
	VEC_SORT(&groups.list, compare_groups);
	return groups;
}

struct count_groups count_groups_by_row(const struct thread_counts *counts,
					const struct count_group *whole)
{
	return split(counts, whole, counted_thread_row);
}

struct count_groups count_groups_by_query(const struct count_group *whole)
{
	return split(NULL, whole, query_of);
}

struct count_groups count_groups_by_kernel_frames(const struct count_group *whole)
{
	return split(NULL, whole, kernel_frames_of);
}
