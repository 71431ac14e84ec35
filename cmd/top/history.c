#include "cmd/top/history.h"

#include "base/clock.h"
#include "cmd/serve/window.h"

int64_t history_time_ns(const struct history *history, int64_t second)
{
	return history->start_ns + second * NS_PER_S;
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct history *h = CONTAINER_OF(sink, struct history, sink);
	struct time_interval times = { sample->time_ns, sample->time_ns + sample->duration_ns };
	enum activity kind = sample_activity(h->profile, h->rules, sample);

	if (kind == ACTIVITY_IDLE)
		return;
	for (int64_t second = MAX((times.from_ns - h->start_ns) / NS_PER_S, h->first);
	     history_time_ns(h, second) < times.to_ns; second++) {
		struct time_interval whole = { history_time_ns(h, second),
					       history_time_ns(h, second + 1) };

		load_add(VEC_SLOT(&h->seconds, second - h->first), kind,
			 (double)time_overlap_ns(times, whole) / NS_PER_S);
	}
}

static void forget_ids(struct sink *sink)
{
	rules_forget_ids(CONTAINER_OF(sink, struct history, sink)->rules);
}

void history_init(struct history *history, const struct profile *profile, struct rules *rules)
{
	*history = (struct history){ .sink = { .add = add, .forget_ids = forget_ids },
				     .profile = profile,
				     .rules = rules };
}

void history_deinit(struct history *history)
{
	VEC_FREE(&history->seconds);
}

void history_drop_before(struct history *h, int64_t second)
{
	if (second <= h->first)
		return;

	size_t dropped = MIN((size_t)(second - h->first), h->seconds.len);

	h->first = second;
	h->seconds.len -= dropped;
	if (h->seconds.len)
		memmove(h->seconds.items, h->seconds.items + dropped,
			h->seconds.len * sizeof(*h->seconds.items));
}

struct load history_mean(const struct history *h, int64_t from, int64_t to)
{
	struct load mean = { 0 };

	from = MAX(from, h->first);
	for (int64_t second = from; second < MIN(to, h->first + (int64_t)h->seconds.len); second++)
		for (enum activity kind = 0; kind < ACTIVE_KINDS; kind++)
			load_add(&mean, kind,
				 h->seconds.items[second - h->first].by_kind[kind] /
					 (double)(to - from));
	return mean;
}
