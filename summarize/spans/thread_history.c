#include "summarize/spans/thread_history.h"

#include "summarize/sample_times.h"

#define MAX_LATEST (64 * KIB)

void thread_history_deinit(struct thread_history *p)
{
	VEC_FREE(&p->latest);
	time_queue_deinit(&p->queue);
}

static void add_interval(struct thread_history *p, const struct thread_interval *interval)
{
	if (!is_known_time(interval->start_ns) || !is_known_time(interval->duration_ns) ||
	    !interval->tid)
		return;
	if (p->keeps_all)
		time_queue_add(&p->queue, 0, 0,
			       (struct slice){ (const char *)interval, sizeof(*interval) });
	else if (p->latest.len < MAX_LATEST)
		VEC_PUSH(&p->latest, *interval);
	else
		p->latest.items[p->oldest++ % MAX_LATEST] = *interval;
}

void thread_history_add_sample(struct thread_history *p, const struct profile *profile,
			       const struct sample *sample)
{
	struct thread_interval interval = { .start_ns = sample->time_ns,
					    .duration_ns = sample->duration_ns,
					    .tid = profile_thread(profile, sample->thread)->tid,
					    .stack_plus_one = sample->stack + 1 };

	if (interval.duration_ns ||
	    !__builtin_mul_overflow(sample->weight, profile->origin.period_ns,
				    &interval.duration_ns))
		add_interval(p, &interval);
}

void thread_history_add_on_cpu(struct thread_history *p, const struct profile *profile,
			       const struct event *event)
{
	add_interval(p, &(struct thread_interval){
				.start_ns = event->at.time_ns,
				.duration_ns = event->duration_ns,
				.tid = profile_thread(profile, event->at.thread)->tid });
}

void thread_history_keep_all(struct thread_history *p)
{
	p->keeps_all = true;
	VEC_FOR_EACH (interval, &p->latest)
		add_interval(p, interval);
	VEC_FREE(&p->latest);
}

int thread_history_drain(struct thread_history *p,
			 void (*visit)(void *context, const void *interval), void *context,
			 struct error *err)
{
	return time_queue_drain(&p->queue, visit, context, err);
}
