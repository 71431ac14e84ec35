#include "summarize/spans/durations.h"

#include <inttypes.h>

#include "summarize/tally.h"

#define SIGNIFICANT_BITS 8
#define BAR_WIDTH 40
/* Rows begin at 0, 1, 2, 5, 10, 20, 50... nanoseconds. */
#define ROW_COUNT 58

void durations_deinit(struct durations *d)
{
	VEC_FREE(&d->buckets);
}

static uint64_t row_start(unsigned row)
{
	uint64_t start = row ? (uint64_t[]){ 5, 1, 2 }[row % 3] : 0;

	for (; row > 3; row -= 3)
		start *= 10;
	return start;
}

static unsigned row_of(uint64_t ns)
{
	unsigned row = 0;

	for (; ns >= 10; ns /= 10)
		row += 3;
	return row + (ns >= 1) + (ns >= 2) + (ns >= 5);
}

static uint64_t bucket_key(uint64_t ns)
{
	int shift = MAX(64 - __builtin_clzll(ns | 1) - SIGNIFICANT_BITS, 0);

	return (uint64_t)row_of(ns) << 16 | shift << SIGNIFICANT_BITS | ns >> shift;
}

/* There are a few thousand at most, and a new one soon becomes rare. */
static struct duration_bucket *bucket_of(struct durations *d, uint64_t ns)
{
	uint64_t key = bucket_key(ns);
	size_t low = 0;

	for (size_t high = d->buckets.len; low < high;) {
		size_t middle = (low + high) / 2;

		if ((uint64_t)d->buckets.items[middle].longest_ns < ns)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low - (low > 0); i < MIN(low + 1, d->buckets.len); i++)
		if (bucket_key(d->buckets.items[i].longest_ns) == key)
			return &d->buckets.items[i];
	VEC_PUSH(&d->buckets, { 0 });

	struct duration_bucket *bucket = &d->buckets.items[low];

	memmove(bucket + 1, bucket, (d->buckets.len - 1 - low) * sizeof(*bucket));
	*bucket = (struct duration_bucket){ 0 };
	return bucket;
}

void durations_add(struct durations *d, int64_t total_ns, uint64_t count)
{
	uint64_t ns = (uint64_t)MAX(total_ns, 0) / count;
	struct duration_bucket *bucket = bucket_of(d, ns);

	bucket->longest_ns = MAX(bucket->longest_ns, (int64_t)ns);
	bucket->count = saturating_sum(bucket->count, count);
	d->count = saturating_sum(d->count, count);
	d->total_ns = saturating_sum(d->total_ns, MAX(total_ns, 0));
}

int64_t durations_percentile(const struct durations *d, unsigned percent)
{
	uint64_t rank = ((unsigned __int128)d->count * percent + 99) / 100, seen = 0;

	VEC_FOR_EACH (bucket, &d->buckets) {
		seen = saturating_sum(seen, bucket->count);
		if (seen >= rank)
			return bucket->longest_ns;
	}
	return 0;
}

static void add_scaled(struct buf *out, int width, uint64_t ns, bool is_round)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < ARRAY_LEN(units); unit++)
		value /= 1000;

	int decimals = is_round || !unit ? 0 : (value < 99.95) + (value < 9.995);

	buf_format(out, "%*.*f %s", MAX(width - 1 - (int)strlen(units[unit]), 0), decimals, value,
		   units[unit]);
}

void add_duration(struct buf *out, int width, uint64_t ns)
{
	add_scaled(out, width, ns, false);
}

void durations_write_histogram(const struct durations *d, struct buf *out)
{
	uint64_t counts[ROW_COUNT] = { 0 }, most = 1;
	unsigned first = ROW_COUNT, last = 0;

	VEC_FOR_EACH (bucket, &d->buckets) {
		unsigned row = row_of(bucket->longest_ns);

		counts[row] = saturating_sum(counts[row], bucket->count);
		most = MAX(most, counts[row]);
		first = MIN(first, row);
		last = MAX(last, row);
	}
	for (unsigned row = first; row <= last; row++) {
		int bar = (int)(((unsigned __int128)counts[row] * BAR_WIDTH + most - 1) / most);

		add_scaled(out, DURATION_WIDTH, row_start(row), true);
		buf_add_text(out, " .. ");
		add_scaled(out, 6, row_start(row + 1), true);
		buf_format(out, " %9" PRIu64 "%s%.*s\n", counts[row], bar ? " " : "", bar,
			   "########################################");
	}
}

void add_percentiles(struct buf *out, const struct durations *d)
{
	static const unsigned percents[] = { 50, 99, 100 };

	for (size_t i = 0; i < ARRAY_LEN(percents); i++) {
		if (d->count)
			add_duration(out, DURATION_WIDTH, durations_percentile(d, percents[i]));
		else
			buf_format(out, "%*s", DURATION_WIDTH, "-");
		buf_add_text(out, "  ");
	}
}

void add_percentile_headings(struct buf *out)
{
	buf_format(out, "%*s  %*s  %*s  ", DURATION_WIDTH, "p50", DURATION_WIDTH, "p99",
		   DURATION_WIDTH, "max");
}
