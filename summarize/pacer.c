#include "summarize/pacer.h"

#include "base/clock.h"

#define MAX_HELD (256 * KIB)
#define LONE_SAMPLE_NS NS_PER_MS
/* A gap this many times the one before is a pause between two runs, which no snapshot fills. */
#define PAUSE_FACTOR 20

static void place(struct pacer *pacer, struct sample sample, int64_t time_ns, int64_t duration_ns)
{
	sample.time_ns = is_known_time(time_ns) ? time_ns : 0;
	sample.duration_ns = sample.time_ns ? MIN(duration_ns, MAX_TIME_NS) : 0;
	pacer->placed(pacer, &sample);
}

static int64_t stated_duration(const struct origin *origin, const struct sample *sample)
{
	int64_t each_ns = origin->unit == UNIT_MICROSECONDS ? NS_PER_US : MAX(origin->period_ns, 0);

	if (sample->duration_ns > 0)
		return sample->duration_ns;
	return MIN((unsigned __int128)sample->weight * each_ns, MAX_TIME_NS);
}

static void release_snapshot(struct pacer *pacer, int64_t next_ns)
{
	int64_t gap_ns = next_ns - pacer->snapshot_ns;
	size_t len = pacer->snapshot_len;

	if (pacer->snapshot_ns && gap_ns > 0 &&
	    (!pacer->gap_ns || gap_ns / PAUSE_FACTOR < pacer->gap_ns))
		pacer->gap_ns = gap_ns;

	int64_t duration_ns = pacer->gap_ns ? pacer->gap_ns : LONE_SAMPLE_NS;

	if (!len)
		return;
	for (size_t i = 0; i < len; i++)
		place(pacer, pacer->held.items[i], pacer->snapshot_ns, duration_ns);
	pacer->held.len -= len;
	memmove(pacer->held.items, pacer->held.items + len,
		pacer->held.len * sizeof(*pacer->held.items));
	pacer->snapshot_len = 0;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t median_gap(const struct pacer *pacer)
{
	VEC(int64_t) last_by_thread = { 0 }, gaps = { 0 };

	VEC_FOR_EACH (sample, &pacer->held) {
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

void pacer_finish(struct pacer *pacer)
{
	release_snapshot(pacer, 0);

	int64_t duration_ns = median_gap(pacer);

	VEC_FOR_EACH (sample, &pacer->held)
		place(pacer, *sample, sample->time_ns, duration_ns);
	pacer->held.len = 0;
}

void pacer_add(struct pacer *pacer, const struct sample *sample)
{
	int64_t duration_ns = stated_duration(&pacer->profile->origin, sample);

	if (duration_ns) {
		place(pacer, *sample, sample->time_ns, duration_ns);
		return;
	}
	VEC_PUSH(&pacer->held, *sample);
	if (pacer->held.len == MAX_HELD)
		pacer_finish(pacer);
}

void pacer_end_snapshot(struct pacer *pacer, int64_t time_ns)
{
	if (!time_ns && pacer->held.len > pacer->snapshot_len)
		time_ns = pacer->held.items[pacer->snapshot_len].time_ns;
	if (!is_known_time(time_ns))
		time_ns = 0;
	/* Two processes read at one time, or times in whole seconds: they end together. */
	if (!time_ns || time_ns != pacer->snapshot_ns)
		release_snapshot(pacer, time_ns);
	pacer->snapshot_len = pacer->held.len;
	pacer->snapshot_ns = time_ns;
}

void pacer_deinit(struct pacer *pacer)
{
	VEC_FREE(&pacer->held);
}
