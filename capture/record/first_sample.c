#include "capture/record/first_sample.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"

#define MAX_OPEN_EVENTS 32
#define PATIENCE_NS (2 * NS_PER_S)

void first_samples_deinit(struct first_samples *first_samples)
{
	VEC_FOR_EACH (event, &first_samples->open)
		close(event->fd);
	VEC_FREE(&first_samples->open);
}

void first_samples_request(struct first_samples *first_samples, struct news_stream *stream,
			   struct recorded_thread *thread, int64_t now_ns)
{
	uint32_t cpu_plus_one = thread->timeline.cpu_plus_one;

	if (!stream->sample_once || thread->walked_ns || thread->awaits_first_sample ||
	    !cpu_plus_one || first_samples->open.len >= MIN(stream->capacity / 4, MAX_OPEN_EVENTS))
		return;

	int fd = stream->sample_once(stream, thread->tid, cpu_plus_one - 1);

	if (descriptor_is_scarce(fd, DESCRIPTOR_ESSENTIAL)) {
		close(fd);
		return;
	}
	thread->awaits_first_sample = fd >= 0;
	if (fd >= 0)
		VEC_PUSH(&first_samples->open, { .tid = thread->tid,
						 .fd = fd,
						 .cpu_plus_one = cpu_plus_one,
						 .since_ns = now_ns });
}

void first_samples_retire(struct first_samples *first_samples, struct thread_table *table,
			  int64_t now_ns)
{
	size_t kept = 0;

	VEC_FOR_EACH (event, &first_samples->open) {
		struct recorded_thread *thread = thread_table_find(table, event->tid);

		if (thread && thread->awaits_first_sample &&
		    now_ns - event->since_ns < PATIENCE_NS &&
		    thread->timeline.cpu_plus_one == event->cpu_plus_one) {
			first_samples->open.items[kept++] = *event;
			continue;
		}
		close(event->fd);
		if (thread)
			thread->awaits_first_sample = false;
	}
	first_samples->open.len = kept;
}
