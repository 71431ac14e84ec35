#include "cmd/serve/saving/save_queue.h"

#include "base/clock.h"
#include "cmd/messages.h"

#define MAX_WAITING 128
/* The rest of the room is for the causes that matter more. */
#define MAX_WAITING_QUERIES 64

struct assignment {
	struct save_queue *queue;
	struct save save;
};

bool save_queue_admit(struct save_queue *queue, enum cause cause)
{
	if (queue->waiting.len < (cause == CAUSE_QUERY ? MAX_WAITING_QUERIES : MAX_WAITING))
		return true;
	if (!queue->has_warned_of_overflow)
		say("files are asked for faster than they can be saved; some are dropped%s",
		    cause == CAUSE_QUERY ? " (raise --slower-than)" : "");
	queue->has_warned_of_overflow = true;
	queue->dropped++;
	return false;
}

void save_queue_add(struct save_queue *queue, struct save save)
{
	if (save_queue_admit(queue, save.cause))
		VEC_PUSH(&queue->waiting, save);
	else
		save_deinit(&save);
}

bool save_queue_has(const struct save_queue *queue, enum cause cause)
{
	VEC_FOR_EACH (save, &queue->waiting)
		if (save->cause == cause)
			return true;
	return false;
}

static struct save *earliest(const struct save_queue *queue)
{
	struct save *first = NULL;

	VEC_FOR_EACH (save, &queue->waiting)
		if (!first || save->times.to_ns < first->times.to_ns)
			first = save;
	return first;
}

int64_t save_queue_next_end(const struct save_queue *queue)
{
	const struct save *first = earliest(queue);

	return first && !queue->job.pid ? first->times.to_ns : INT64_MAX;
}

static int write_assigned(void *context)
{
	const struct assignment *assignment = context;
	const struct save_queue *queue = assignment->queue;
	const struct save *save = &assignment->save;
	AUTO_FREE char *name = store_name(queue->named_ns, cause_names[save->cause]);
	struct error err;

	if (save_write(save, name, queue->window, queue->rules, queue->store, &err) < 0)
		return fail(&err);
	say("saved %s/%s.pmp", queue->store->path, name);
	return EXIT_DONE;
}

static void start(struct save_queue *queue, struct save *save)
{
	struct assignment assignment = { queue, *save };
	struct job_plan plan = { write_assigned, &assignment, &queue->store->dir_fd, true };
	struct error err;

	*save = queue->waiting.items[--queue->waiting.len];
	queue->named_ns = MAX(wall_clock_ns(), queue->named_ns + NS_PER_MS);
	if (job_start(&queue->job, &plan, &err) < 0) {
		say("cannot save: %s", err.message);
		queue->failed++;
	}
	save_deinit(&assignment.save);
}

void save_queue_step(struct save_queue *queue, int64_t complete_ns)
{
	if (job_poll(&queue->job)) {
		*(queue->job.status == EXIT_DONE ? &queue->saved : &queue->failed) += 1;
		job_relay_messages(&queue->job);
		job_release(&queue->job);
		queue->has_warned_of_overflow &= queue->waiting.len > 0;
	}

	struct save *first = earliest(queue);

	if (first && !queue->job.pid && first->times.to_ns <= complete_ns)
		start(queue, first);
}

void save_queue_finish(struct save_queue *queue)
{
	while (queue->job.pid || queue->waiting.len) {
		job_wait(&queue->job);
		save_queue_step(queue, INT64_MAX);
	}
	VEC_FREE(&queue->waiting);
}
