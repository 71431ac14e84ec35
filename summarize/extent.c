#include "summarize/extent.h"

#include <inttypes.h>

#include "base/clock.h"

/* A file can hold several recordings, and the time between them was not watched. */
#define LONGEST_GAP_NS (10 * NS_PER_S)

static void add_time(struct extent *extent, int64_t from_ns, int64_t to_ns)
{
	if (!extent->to_ns || from_ns - extent->to_ns > LONGEST_GAP_NS ||
	    extent->from_ns - to_ns > LONGEST_GAP_NS) {
		extent->earlier_ns = extent_recorded_ns(extent);
		extent->from_ns = from_ns;
		extent->to_ns = to_ns;
	}
	extent->from_ns = MIN(extent->from_ns, from_ns);
	extent->to_ns = MAX(extent->to_ns, to_ns);
}

static void add(struct sink *sink, const struct sample *whole)
{
	struct extent *extent = CONTAINER_OF(sink, struct extent, sink);
	const struct origin *origin = &extent->profile->origin;
	struct sample sample = *whole;
	int64_t end_ns;

	if (time_range_given(extent->window.range) &&
	    (time_window_accept(&extent->window, sample.time_ns, origin->time_base) !=
		     TIME_USABLE ||
	     !time_window_cut(&extent->window, &sample)))
		return;
	if (sample.time_ns < 0 || sample.duration_ns <= 0 || origin->unit != UNIT_SAMPLES ||
	    __builtin_add_overflow(sample.time_ns, sample.duration_ns, &end_ns)) {
		extent->is_in_snapshot = extent->has_moments = true;
		return;
	}
	extent->has_several_periods |= extent->to_ns && extent->period_ns != origin->period_ns;
	extent->period_ns = origin->period_ns;
	add_time(extent, sample.time_ns, end_ns);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct extent *extent = CONTAINER_OF(sink, struct extent, sink);

	extent->snapshots += extent->is_in_snapshot;
	extent->is_in_snapshot = false;
}

void extent_init(struct extent *extent, const struct profile *profile,
		 const struct time_range *times)
{
	*extent = (struct extent){ .sink = { .add = add, .end_snapshot = end_snapshot },
				   .profile = profile,
				   .window.range = times };
}

int64_t extent_recorded_ns(const struct extent *extent)
{
	return (int64_t)MIN((uint64_t)extent->earlier_ns + (extent->to_ns - extent->from_ns),
			    (uint64_t)INT64_MAX);
}

double extent_threads(const struct extent *extent, uint64_t weight)
{
	int64_t recorded_ns = extent_recorded_ns(extent);

	if (recorded_ns && !extent->has_moments && !extent->has_several_periods)
		return (double)weight * (double)extent->period_ns / (double)recorded_ns;
	if (!recorded_ns && extent->snapshots && !extent->is_in_snapshot)
		return (double)weight / (double)extent->snapshots;
	return 0;
}

void extent_describe(const struct extent *extent, struct buf *text)
{
	if (extent_recorded_ns(extent))
		buf_add_text(text, duration_format(extent_recorded_ns(extent)).text);
	else
		buf_format(text, "%" PRIu64 " snapshot%s", extent->snapshots,
			   extent->snapshots == 1 ? "" : "s");
}
