#include "summarize/sample_times.h"

#include "base/clock.h"

#define MAX_HELD (256 * KIB)
#define LONE_SAMPLE_NS NS_PER_MS
/* A gap this many times the one before is a pause between two runs, which no snapshot fills. */
#define PAUSE_FACTOR 20

static void place(struct sample_times *times, struct sample sample, int64_t time_ns,
		  int64_t duration_ns)
{
	sample.time_ns = is_known_time(time_ns) ? time_ns : 0;
	sample.duration_ns = sample.time_ns ? MIN(duration_ns, MAX_TIME_NS) : 0;
	times->placed(times, &sample);
}

static int64_t stated_duration(const struct origin *origin, const struct sample *sample)
{
	int64_t each_ns = origin->unit == UNIT_MICROSECONDS ? NS_PER_US : MAX(origin->period_ns, 0);

	if (sample->duration_ns > 0)
		return sample->duration_ns;
	return MIN((unsigned __int128)sample->weight * each_ns, MAX_TIME_NS);
}

static void release_snapshot(struct sample_times *times, int64_t next_ns)
{
	int64_t gap_ns = next_ns - times->snapshot_ns;
	size_t len = times->snapshot_len;

	if (times->snapshot_ns && gap_ns > 0 &&
	    (!times->gap_ns || gap_ns / PAUSE_FACTOR < times->gap_ns))
		times->gap_ns = gap_ns;

	int64_t duration_ns = times->gap_ns ? times->gap_ns : LONE_SAMPLE_NS;

	if (!len)
		return;
	for (size_t i = 0; i < len; i++)
		place(times, times->held.items[i], times->snapshot_ns, duration_ns);
	times->held.len -= len;
	memmove(times->held.items, times->held.items + len,
		times->held.len * sizeof(*times->held.items));
	times->snapshot_len = 0;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t median_gap(const struct sample_times *times)
{
	VEC(int64_t) last_by_thread = { 0 }, gaps = { 0 };

	VEC_FOR_EACH (sample, &times->held) {
		int64_t *last_ns = VEC_SLOT(&last_by_thread, sample->thread);

		if (is_known_time(*last_ns) && sample->time_ns > *last_ns)
			VEC_PUSH(&gaps, sample->time_ns - *last_ns);
		*last_ns = sample->time_ns;
	}
	VEC_SORT(&gaps, compare_times);

	int64_t median_ns = gaps.len ? gaps.items[gaps.len / 2] : LONE_SAMPLE_NS;

	VEC_FREE(&last_by_thread);
	VEC_FREE(&gaps);
	return median_ns;
}

void sample_times_finish(struct sample_times *times)
{
	release_snapshot(times, 0);

	int64_t duration_ns = median_gap(times);

	VEC_FOR_EACH (sample, &times->held)
		place(times, *sample, sample->time_ns, duration_ns);
	times->held.len = 0;
}

void sample_times_add(struct sample_times *times, const struct sample *sample)
{
	int64_t duration_ns = stated_duration(&times->profile->origin, sample);

	if (duration_ns) {
		place(times, *sample, sample->time_ns, duration_ns);
		return;
	}
	VEC_PUSH(&times->held, *sample);
	if (times->held.len == MAX_HELD)
		sample_times_finish(times);
}

void sample_times_end_snapshot(struct sample_times *times, int64_t time_ns)
{
	if (!time_ns && times->held.len > times->snapshot_len)
		time_ns = times->held.items[times->snapshot_len].time_ns;
	if (!is_known_time(time_ns))
		time_ns = 0;
	/* Two processes read at one time, or times in whole seconds: they end together. */
	if (!time_ns || time_ns != times->snapshot_ns)
		release_snapshot(times, time_ns);
	times->snapshot_len = times->held.len;
	times->snapshot_ns = time_ns;
}

void sample_times_deinit(struct sample_times *times)
{
	VEC_FREE(&times->held);
}
