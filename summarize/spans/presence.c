#include "summarize/spans/presence.h"

#include "summarize/pacer.h"

#define MAX_LATEST (64 * KIB)

void presence_deinit(struct presence *p)
{
	VEC_FREE(&p->latest);
	time_queue_deinit(&p->queue);
}

static void add_stay(struct presence *p, const struct stay *stay)
{
	if (!is_known_time(stay->start_ns) || !is_known_time(stay->duration_ns) || !stay->tid)
		return;
	if (p->keeps_all)
		time_queue_add(&p->queue, 0, 0,
			       (struct slice){ (const char *)stay, sizeof(*stay) });
	else if (p->latest.len < MAX_LATEST)
		VEC_PUSH(&p->latest, *stay);
	else
		p->latest.items[p->oldest++ % MAX_LATEST] = *stay;
}

void presence_add_sample(struct presence *p, const struct profile *profile,
			 const struct sample *sample)
{
	struct stay stay = { sample->time_ns, sample->duration_ns,
			     profile_thread(profile, sample->thread)->tid, sample->stack + 1 };

	if (stay.duration_ns ||
	    !__builtin_mul_overflow(sample->weight, profile->origin.period_ns, &stay.duration_ns))
		add_stay(p, &stay);
}

void presence_add_on_cpu(struct presence *p, const struct profile *profile,
			 const struct event *event)
{
	add_stay(p, &(struct stay){ event->at.time_ns, event->duration_ns,
				    profile_thread(profile, event->at.thread)->tid });
}

void presence_keep_all(struct presence *p)
{
	p->keeps_all = true;
	VEC_FOR_EACH (stay, &p->latest)
		add_stay(p, stay);
	VEC_FREE(&p->latest);
}

int presence_drain(struct presence *p, void (*visit)(void *context, const void *stay),
		   void *context, struct error *err)
{
	return time_queue_drain(&p->queue, visit, context, err);
}
