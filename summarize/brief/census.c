#include "summarize/brief/census.h"

#include "summarize/tally.h"

/* So much of a name is worth showing, if the whole does not fit. */
#define TELLING_PREFIX_LEN 20

void census_deinit(struct census *census)
{
	labeler_deinit(&census->labeler);
	for (size_t i = 0; i < ARRAY_LEN(census->paths); i++)
		rollup_deinit(&census->paths[i]);
	VEC_FREE(&census->sightings);
	interner_deinit(&census->keys);
	map_deinit(&census->path_by_stack);
	VEC_FREE(&census->folded);
}

static enum activity activity_of(struct census *census, const struct sample *sample)
{
	enum idleness idleness = rules_idleness(census->rules, sample);

	if (idleness == IDLE_CONNECTION)
		return sample->flags & SAMPLE_IN_TRANSACTION ? ACTIVITY_IDLE_IN_TRANSACTION
							     : ACTIVITY_IDLE_CONNECTION;
	if (idleness == IDLE_BACKGROUND)
		return ACTIVITY_IDLE_BACKGROUND;
	if (profile_stack(census->labeler.profile, sample->stack).end == STACK_UNREAD)
		return sample->state == STATE_RUNNING ? ACTIVITY_BUSY : ACTIVITY_UNREAD;
	switch (sample->state) {
	case STATE_RUNNING:
	case STATE_RUNNABLE:
		return ACTIVITY_BUSY;
	case STATE_SLEEPING:
		return ACTIVITY_WAITING;
	case STATE_DISK:
		return ACTIVITY_DISK;
	case STATE_STOPPED:
		return ACTIVITY_STOPPED;
	default:
		return rules_judge(census->rules, sample->stack).waits ? ACTIVITY_WAITING
								       : ACTIVITY_BUSY;
	}
}

/* Fills census->folded, innermost first. */
static void fold(struct census *census, stack_id id)
{
	struct profile *p = census->labeler.profile;
	struct judgement verdict = rules_judge(census->rules, id);
	struct labels labels = stack_labels(&census->labeler, id);
	struct stack stack = profile_stack(p, id);

	census->folded.len = 0;
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(p, stack.frames[i]);
		/* Not by recursion: unnamed code, or a part of a function inlined into itself. */
		bool repeats = i && labels.items[i] == labels.items[i - 1] &&
			       (!frame->name ||
				(profile_frame(p, stack.frames[i - 1])->flags & FRAME_INLINED));
		bool tells = i > verdict.first && i < verdict.end && !repeats &&
			     !(rules_frame_roles(census->rules, stack.frames[i]) &
			       (ROLE_WRAPPER | ROLE_OMIT));

		if (i == verdict.first || tells || (frame->flags & FRAME_SYNTHETIC))
			VEC_PUSH(&census->folded, labels.items[i]);
	}
	if (labels.len > stack.depth)
		VEC_PUSH(&census->folded, labels.items[stack.depth]);
}

static uint32_t add_path(struct census *census, enum activity activity, stack_id stack)
{
	struct rollup *paths = &census->paths[activity];
	uint32_t node = 0;
	size_t columns = 0;

	fold(census, stack);
	if (activity == ACTIVITY_BUSY) {
		for (size_t i = census->folded.len; i-- > 0;)
			node = rollup_step(paths, node, census->folded.items[i]);
		return node;
	}
	VEC_FOR_EACH (label, &census->folded) {
		size_t len = profile_string(census->labeler.profile, *label).len;

		if (node && columns + MIN(len, TELLING_PREFIX_LEN) > census->columns)
			return rollup_step(paths, node,
					   profile_add_text(census->labeler.profile, "..."));
		node = rollup_step(paths, node, *label);
		columns += len + strlen(" < ");
	}
	return node;
}

void census_add(struct census *census, const struct sample *sample)
{
	struct sighting_key key = { sample->connection_id, activity_of(census, sample),
				    .thread = sample->thread, .query = sample->query };

	if (key.activity < FIRST_IDLE_ACTIVITY) {
		uint64_t *path_plus_one = map_slot(&census->path_by_stack,
						   (uint64_t)key.activity << 32 | sample->stack);

		if (!*path_plus_one)
			*path_plus_one = add_path(census, key.activity, sample->stack) + 1;
		key.path = *path_plus_one - 1;
		rollup_add(&census->paths[key.activity], key.path, sample->weight);
	}

	uint32_t index = intern(&census->keys, &key, sizeof(key));
	struct sighting *sighting = VEC_SLOT(&census->sightings, index);

	*sighting = (struct sighting){ key, sample->stack,
				       saturating_sum(sighting->weight, sample->weight),
				       sample->asleep_ns, census->snapshots };
	census->in_snapshot = true;
}

void census_end_snapshot(struct census *census)
{
	census->snapshots += census->in_snapshot;
	census->in_snapshot = false;
}
