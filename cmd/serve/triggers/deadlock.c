#include "cmd/serve/triggers/deadlock.h"

#include "base/clock.h"
#include "capture/process/live.h"
#include "capture/waits/waits.h"
#include "cmd/messages.h"

#define INTERVALS_TO_SUSPECT 2
#define PAUSE_BETWEEN_READS_NS (10 * NS_PER_S)

struct reading {
	struct sink sink;
	const struct unwinder_options *options;
	const struct map *suspects; /* by tid */
	struct pids pids;
	struct pmp_writer *writer;
	bool has_proof;
};

/* Counts how many intervals in a row each thread has spent on a lock, and forgets the others. */
static void update_waiters(struct deadlock_check *check, const struct recent_threads *recent,
			   struct pids *pids)
{
	CLEANUP(map_deinit)
	struct map waited_ns = { 0 }, listed = { 0 }, before = check->intervals_by_tid;
	uint64_t length_ns = recent->times.to_ns - recent->times.from_ns;

	check->intervals_by_tid = (struct map){ 0 };
	VEC_FOR_EACH (period, &recent->periods) {
		int64_t share_ns =
			period->may_wait_for_owner ? recent_threads_share_ns(recent, period) : 0;

		if (!share_ns || (*map_slot(&waited_ns, period->tid) += share_ns) != length_ns)
			continue;

		uint64_t intervals = *map_slot(&before, period->tid) + 1;

		*map_slot(&check->intervals_by_tid, period->tid) = intervals;
		if (!(*map_slot(&listed, period->pid))++)
			VEC_PUSH(&pids->list, period->pid);
		check->has_new_suspect |= intervals == INTERVALS_TO_SUSPECT;
	}
}

static bool is_suspect(void *reading, pid_t tid)
{
	return map_find(((struct reading *)reading)->suspects, tid);
}

static void add_wait(struct sink *sink, const struct event *event)
{
	struct reading *reading = CONTAINER_OF(sink, struct reading, sink);

	reading->has_proof = true;
	sink_add_event(pmp_writer_sink(reading->writer), event);
}

static int read_suspects(void *context)
{
	struct reading *reading = context;
	CLEANUP(profile_deinit) struct profile profile;
	struct output out;
	struct error err;

	profile_init(&profile);
	profile.origin = (struct origin){ .unit = UNIT_SAMPLES, .time_base = TIME_EPOCH };
	if (output_open(&out, NULL, OUTPUT_REPLACE, COMPRESSION_NONE, &err) < 0)
		return fail(&err);

	struct unwinder *unwinder = unwinder_create(&profile, reading->options);
	struct live_options options = {
		.threads = { .stop_policy = STOP_NEVER,
			     .thread_details = true,
			     .context = reading },
		.wants_tid = is_suspect,
		.inspectors = waits_inspector_create(WAITS_IN_DEADLOCKS),
	};
	struct live *live = live_create(&profile, unwinder, &options);

	reading->writer = pmp_writer_create(&profile, &out);
	if (live_capture(live, &reading->pids, &err) == 0)
		live_emit(live, wall_clock_ns(), &reading->sink);
	live_destroy(live);
	inspectors_destroy(options.inspectors);
	pmp_writer_destroy(reading->writer);
	unwinder_destroy(unwinder);
	if (output_close(&out, &err) < 0)
		return fail(&err);
	return reading->has_proof ? EXIT_DEADLOCK : EXIT_DONE;
}

void deadlock_check_update(struct deadlock_check *check, const struct recent_threads *recent)
{
	struct reading reading = { .sink.add_event = add_wait,
				   .options = check->options,
				   .suspects = &check->intervals_by_tid };
	struct error no_process;

	update_waiters(check, recent, &reading.pids);
	check->has_new_suspect &= reading.pids.list.len > 0;
	if (check->has_new_suspect && !check->work.process.pid &&
	    monotonic_ns() >= check->next_read_ns) {
		struct forked_work_plan plan = { .run = read_suspects, .context = &reading };

		check->next_read_ns = monotonic_ns() + PAUSE_BETWEEN_READS_NS;
		check->has_new_suspect = forked_work_start(&check->work, &plan, &no_process) < 0;
	}
	VEC_FREE(&reading.pids.list);
}

bool deadlock_check_poll(struct deadlock_check *check, struct buf *evidence)
{
	if (!forked_work_poll(&check->work))
		return false;

	bool is_proved = check->work.status == EXIT_DEADLOCK;

	if (is_proved)
		forked_work_read_output(&check->work, evidence);
	else if (check->work.status != EXIT_DONE)
		forked_work_relay_messages(&check->work);
	forked_work_release(&check->work);
	return is_proved;
}

void deadlock_check_reset(struct deadlock_check *check)
{
	forked_work_release(&check->work);
	map_deinit(&check->intervals_by_tid);
	*check = (struct deadlock_check){ .options = check->options };
}
