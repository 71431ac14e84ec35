#include "cmd/serve/saving/save_queue.h"

#include "base/clock.h"
#include "cmd/messages.h"

#define MAX_WAITING 128
/* The rest of the room is for the causes that matter more. */
#define MAX_WAITING_QUERIES 64

bool save_queue_admit(struct save_queue *queue, enum save_cause cause)
{
	if (queue->waiting.len < (cause == SAVE_CAUSE_QUERY ? MAX_WAITING_QUERIES : MAX_WAITING))
		return true;
	if (!queue->has_warned_of_overflow)
		say("files are asked for faster than they can be saved; some are dropped%s",
		    cause == SAVE_CAUSE_QUERY ? " (raise --slower-than)" : "");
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

bool save_queue_has(const struct save_queue *queue, enum save_cause cause)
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
		if (!saved_chains_are_pending(&save->chains) &&
		    (!first || save->times.to_ns < first->times.to_ns))
			first = save;
	return first;
}

int64_t save_queue_next_end(const struct save_queue *queue)
{
	const struct save *first = earliest(queue);

	return first && !queue->work.process.pid ? first->times.to_ns : INT64_MAX;
}

static int write_save(void *context)
{
	const struct save_queue *queue = context;
	const struct save *save = earliest(queue);
	const char *name = queue->name;
	struct error err;

	if (save_write(save, name, queue->window, queue->rules, queue->store, &err) < 0)
		return fail(&err);
	say("saved %s/%s.pmp", queue->store->path, name);
	return EXIT_DONE;
}

static void start(struct save_queue *queue, struct save *save)
{
	struct forked_work_plan plan = { .run = write_save,
					 .context = queue,
					 .kept_fd = &queue->store->dir_fd,
					 .is_saving = true };
	struct error err;

	queue->named_ns = MAX(wall_clock_ns(), queue->named_ns + NS_PER_MS);
	free(queue->name);
	queue->name = store_name(queue->named_ns, save_cause_names[save->cause]);
	if (forked_work_start(&queue->work, &plan, &err) < 0) {
		say("cannot save: %s", err.message);
		queue->failed++;
	}
	save_deinit(save);
	*save = queue->waiting.items[--queue->waiting.len];
}

static void end_write(struct save_queue *queue)
{
	AUTO_FREE char *path = must_format("%s/%s.pmp", queue->store->path, queue->name);
	bool is_saved = queue->work.status == EXIT_DONE;

	*(is_saved ? &queue->saved : &queue->failed) += 1;
	forked_work_relay_messages(&queue->work);
	forked_work_release(&queue->work);
	queue->has_warned_of_overflow &= queue->waiting.len > 0;
	if (is_saved)
		on_save_run(&queue->on_save, path);
}

void save_queue_step(struct save_queue *queue, int64_t complete_ns)
{
	on_save_poll(&queue->on_save);
	VEC_FOR_EACH (save, &queue->waiting)
		saved_chains_poll(&save->chains, 0);
	if (forked_work_poll(&queue->work))
		end_write(queue);

	struct save *first = earliest(queue);

	if (first && !queue->work.process.pid && first->times.to_ns <= complete_ns)
		start(queue, first);
}

void save_queue_finish(struct save_queue *queue)
{
	VEC_FOR_EACH (save, &queue->waiting)
		saved_chains_poll(&save->chains, HELPER_NO_TIME_LIMIT);
	while (queue->work.process.pid || queue->waiting.len) {
		helper_wait(&queue->work.process, HELPER_NO_TIME_LIMIT);
		save_queue_step(queue, INT64_MAX);
	}
	on_save_finish(&queue->on_save);
	VEC_FREE(&queue->waiting);
	free(queue->name);
}
