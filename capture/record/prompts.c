#include "capture/record/prompts.h"

#include <unistd.h>

#include "base/clock.h"

#define MAX_PROMPTS 32
#define PATIENCE_NS (2 * NS_PER_S)

void prompts_deinit(struct prompts *prompts)
{
	VEC_FOR_EACH (prompt, &prompts->open)
		close(prompt->fd);
	VEC_FREE(&prompts->open);
}

void prompts_offer(struct prompts *prompts, struct perf_stream *stream, struct member *member,
		   int64_t now_ns)
{
	uint32_t cpu_plus_one = member->timeline.cpu_plus_one;

	if (member->walked_ns || member->is_prompted || !cpu_plus_one ||
	    prompts->open.len >= MIN(perf_stream_capacity(stream) / 4, MAX_PROMPTS))
		return;

	int fd = perf_stream_prompt(stream, member->tid, cpu_plus_one - 1);

	member->is_prompted = fd >= 0;
	if (fd >= 0)
		VEC_PUSH(&prompts->open, { member->tid, fd, cpu_plus_one, now_ns });
}

void prompts_retire(struct prompts *prompts, struct roster *roster, int64_t now_ns)
{
	size_t kept = 0;

	VEC_FOR_EACH (prompt, &prompts->open) {
		struct member *member = roster_member(roster, prompt->tid);

		if (member && member->is_prompted && now_ns - prompt->since_ns < PATIENCE_NS &&
		    member->timeline.cpu_plus_one == prompt->cpu_plus_one) {
			prompts->open.items[kept++] = *prompt;
			continue;
		}
		close(prompt->fd);
		if (member)
			member->is_prompted = false;
	}
	prompts->open.len = kept;
}
