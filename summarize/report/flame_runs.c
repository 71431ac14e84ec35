#include "summarize/report/flame_runs.h"

#include <inttypes.h>

#include "base/clock.h"
#include "summarize/tally.h"

/* About what a run takes in the page, and the least that a sum does on average. */
#define RUN_BYTES 30
#define SUM_BYTES 3
#define MAX_RUNS 200000
#define MAX_SUMS 3000000
/* Steps double, so this one leads to whole seconds. */
#define FIRST_STEP_NS (NS_PER_S / 64)
/* With fewer steps a stall is hard to find, so threads of one name are merged first. */
#define FEW_STEPS 100

void flame_runs_deinit(struct flame_runs *runs)
{
	VEC_FREE(&runs->timed);
	VEC_FREE(&runs->timeless);
	VEC_FREE(&runs->last_plus_one_by_thread);
	VEC_FREE(&runs->namesake_by_thread);
	map_deinit(&runs->timeless_by_hash);
	VEC_FREE(&runs->sums);
	interner_deinit(&runs->kinds);
	VEC_FREE(&runs->last_sum_plus_one_by_kind);
}

static bool is_alike(const struct run *a, const struct run *b)
{
	return a->node == b->node && a->thread == b->thread && a->state == b->state &&
	       a->activity == b->activity && a->is_after == b->is_after &&
	       a->weight + b->weight >= b->weight;
}

/* The page spreads a run's weight evenly over its time, so only like rates may be joined. */
static bool continues(const struct run *run, const struct run *next)
{
	double each_ns = (double)run->duration_ns / MAX(run->weight, 1);
	double next_each_ns = (double)next->duration_ns / MAX(next->weight, 1);

	return is_alike(run, next) && next->time_ns - run->time_ns == run->duration_ns &&
	       each_ns == next_each_ns;
}

static void add_timeless(struct flame_runs *runs, const struct run *run)
{
	uint32_t key[] = { run->node, run->thread, run->state, run->activity, run->is_after };
	uint64_t *index_plus_one = map_slot(&runs->timeless_by_hash, hash_bytes(key, sizeof(key)));

	if (*index_plus_one && is_alike(&runs->timeless.items[*index_plus_one - 1], run)) {
		runs->timeless.items[*index_plus_one - 1].weight += run->weight;
		return;
	}
	VEC_PUSH(&runs->timeless, *run);
	*index_plus_one = runs->timeless.len;
}

static void identify_kind(struct flame_runs *runs, struct step_sum *sum)
{
	if (runs->merges_namesakes)
		sum->kind.thread = runs->namesake_by_thread.items[sum->kind.thread];
	sum->kind_id = intern(&runs->kinds, &sum->kind, sizeof(sum->kind));
}

/*
 * Adds each sum from `first` on to the last one of its kind, if they are of one step. Samples come
 * nearly in the order of time, and one that is late only costs a second sum.
 */
static void join_sums(struct flame_runs *runs, size_t first)
{
	enum { LOOK_AHEAD = 16 }; /* there may be millions of kinds, met in no order */
	struct step_sum *sums = runs->sums.items;
	size_t len = runs->sums.len, kept = first;

	*VEC_SLOT(&runs->last_sum_plus_one_by_kind, runs->kinds.entries.len) = 0;

	uint32_t *last_plus_one = runs->last_sum_plus_one_by_kind.items;

	for (size_t i = first; i < len; i++) {
		if (i + 2 * LOOK_AHEAD < len) {
			__builtin_prefetch(&last_plus_one[sums[i + 2 * LOOK_AHEAD].kind_id]);
			__builtin_prefetch(
				&sums[MAX(last_plus_one[sums[i + LOOK_AHEAD].kind_id], 1) - 1]);
		}

		uint32_t *place = &last_plus_one[sums[i].kind_id];
		struct step_sum *last = *place ? &sums[*place - 1] : NULL;

		if (last && last->step == sums[i].step) {
			last->weight = saturating_sum(last->weight, sums[i].weight);
			last->thread_ns = saturating_sum(last->thread_ns, sums[i].thread_ns);
		} else if (sums[i].weight) {
			sums[kept++] = sums[i];
			*place = kept;
		}
	}
	runs->sums.len = kept;
}

/* A run that crosses the end of a step is divided there, into whole units of weight. */
static void add_to_steps(struct flame_runs *runs, const struct run *run)
{
	int64_t inside_ns = MIN(run->duration_ns, runs->step_ns - run->time_ns % runs->step_ns);
	struct step_sum sum = {
		.step = run->time_ns / runs->step_ns,
		.weight = ((unsigned __int128)run->weight * inside_ns + run->duration_ns / 2) /
			  run->duration_ns,
		.kind = { .node = run->node, .thread = run->thread, .activity = run->activity },
	};

	sum.thread_ns = (unsigned __int128)run->duration_ns * sum.weight / MAX(run->weight, 1);
	identify_kind(runs, &sum);
	VEC_PUSH(&runs->sums, sum);
	if (sum.weight == run->weight)
		return;
	sum.step++;
	sum.weight = run->weight - sum.weight;
	sum.thread_ns = run->duration_ns - sum.thread_ns;
	VEC_PUSH(&runs->sums, sum);
}

static void merge_short_runs(struct flame_runs *runs)
{
	size_t kept = 0, first_new_sum = runs->sums.len;

	runs->last_plus_one_by_thread.len = 0;
	VEC_FOR_EACH (run, &runs->timed) {
		if (run->duration_ns < runs->step_ns) {
			add_to_steps(runs, run);
		} else {
			runs->timed.items[kept++] = *run;
			*VEC_SLOT(&runs->last_plus_one_by_thread,
				  runs->timed.items[kept - 1].thread) = kept;
		}
	}
	runs->timed.len = kept;
	join_sums(runs, first_new_sum);
}

/* Merges more than so far. Returns false if nothing is left to merge. */
static bool coarsen(struct flame_runs *runs)
{
	int64_t steps = runs->step_ns ? (runs->end_ns - runs->start_ns) / runs->step_ns : 0;
	bool merges_threads = runs->step_ns && !runs->merges_namesakes && steps < 2 * FEW_STEPS;

	if (merges_threads) {
		runs->merges_namesakes = true;
	} else if (!runs->step_ns) {
		runs->step_ns = FIRST_STEP_NS;
	} else if (steps && runs->step_ns <= INT64_MAX / 4) {
		runs->step_ns *= 2;
	} else {
		return false;
	}
	VEC_FOR_EACH (sum, &runs->sums) {
		if (merges_threads)
			identify_kind(runs, sum);
		else
			sum->step /= 2;
	}
	runs->last_sum_plus_one_by_kind.len = 0;
	join_sums(runs, 0);
	merge_short_runs(runs);
	return true;
}

void flame_runs_add(struct flame_runs *runs, const struct run *run)
{
	if (!run->time_ns) {
		add_timeless(runs, run);
		return;
	}

	uint32_t *last_plus_one = VEC_SLOT(&runs->last_plus_one_by_thread, run->thread);
	struct run *last = *last_plus_one ? &runs->timed.items[*last_plus_one - 1] : NULL;

	*VEC_SLOT(&runs->namesake_by_thread, run->thread) = run->namesake;
	runs->start_ns = runs->start_ns ? MIN(runs->start_ns, run->time_ns) : run->time_ns;
	runs->end_ns = MAX(runs->end_ns, run->time_ns + run->duration_ns);
	if (last && continues(last, run)) {
		last->duration_ns += run->duration_ns;
		last->weight += run->weight;
		return;
	}
	VEC_PUSH(&runs->timed, *run);
	*last_plus_one = runs->timed.len;
	if (runs->timed.len % MAX_RUNS)
		return;
	merge_short_runs(runs);
	while ((runs->timed.len > MAX_RUNS / 2 || runs->sums.len > MAX_SUMS) && coarsen(runs))
		continue;
}

/* Five bits to a digit, the lowest first. The digits from 32 on say that more follow. */
static void add_number(struct buf *text, uint64_t number)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

	for (; number >= 32; number /= 32)
		buf_add_char(text, digits[32 + number % 32]);
	buf_add_char(text, digits[number]);
}

static int compare_groups(const struct step_sum *a, const struct step_sum *b)
{
	if (a->step != b->step)
		return COMPARE(a->step, b->step);
	if (a->kind.thread != b->kind.thread)
		return COMPARE(a->kind.thread, b->kind.thread);
	return COMPARE(a->kind.activity, b->kind.activity);
}

static int compare_sums(const void *left, const void *right)
{
	const struct step_sum *a = left, *b = right;
	int order = compare_groups(a, b);

	return order ? order : COMPARE(a->kind.node, b->kind.node);
}

/* page/runs.js describes the text. */
static void encode_sums(struct flame_runs *runs, struct buf *text)
{
	const struct step_sum *sums = runs->sums.items;
	int64_t step = runs->step_ns ? runs->start_ns / runs->step_ns : 0;

	buf_clear(text);
	VEC_SORT(&runs->sums, compare_sums);
	for (size_t first = 0, end = 0; first < runs->sums.len; first = end) {
		uint64_t thread_ns = 0;
		uint32_t node = 0;

		while (end < runs->sums.len && compare_groups(&sums[first], &sums[end]) == 0)
			thread_ns = saturating_sum(thread_ns, sums[end++].thread_ns);
		add_number(text, sums[first].step - step);
		add_number(text, sums[first].kind.thread);
		add_number(text, sums[first].kind.activity);
		add_number(text, thread_ns / NS_PER_US);
		add_number(text, end - first);
		step = sums[first].step;
		for (size_t i = first; i < end; node = sums[i++].kind.node) {
			add_number(text,
				   2 * (uint64_t)(sums[i].kind.node - node) + (sums[i].weight > 1));
			if (sums[i].weight > 1)
				add_number(text, sums[i].weight);
		}
	}
}

static void shrink_to_fit(struct flame_runs *runs, size_t room, struct buf *text)
{
	double sum_bytes = SUM_BYTES;

	merge_short_runs(runs);
	for (bool can_merge = runs->timed.len || runs->sums.len; can_merge;) {
		while (can_merge && runs->timed.len * RUN_BYTES + runs->sums.len * sum_bytes > room)
			can_merge = coarsen(runs);
		encode_sums(runs, text);
		if (runs->timed.len * RUN_BYTES + text->len <= room)
			return;
		sum_bytes = (text->len + 1.0) / MAX(runs->sums.len, 1);
	}
}

static void write_runs(const struct flame_runs *runs, struct output *out)
{
	const char *comma = "";
	int64_t last_us = 0;

	buf_add_text(&out->buf, ",\n\"runs\":[");
	for (size_t i = 0; i < runs->timed.len + runs->timeless.len; i++, comma = ",") {
		const struct run *run = i < runs->timed.len
						? &runs->timed.items[i]
						: &runs->timeless.items[i - runs->timed.len];
		int64_t start_us = last_us, duration_us = 0;

		if (run->time_ns) {
			int64_t since_ns = run->time_ns - runs->start_ns;

			start_us = since_ns / NS_PER_US;
			duration_us = MAX((since_ns + run->duration_ns) / NS_PER_US - start_us, 1);
		}
		buf_format(&out->buf, "%s%u,%u,%u,%" PRIu64 ",%" PRId64 ",%" PRId64 ",%d", comma,
			   run->node, run->thread, run->state, run->weight, start_us - last_us,
			   duration_us, run->is_after);
		last_us = start_us;
		output_drain(out);
	}
	buf_add_text(&out->buf, "],\n\"runActivities\":[");
	comma = "";
	VEC_FOR_EACH (run, &runs->timed) {
		buf_format(&out->buf, "%s%u", comma, run->activity);
		comma = ",";
	}
	VEC_FOR_EACH (run, &runs->timeless) {
		buf_format(&out->buf, "%s%u", comma, run->activity);
		comma = ",";
	}
	buf_add_char(&out->buf, ']');
}

void flame_runs_write(struct flame_runs *runs, size_t room, struct output *out)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	shrink_to_fit(runs, room, &text);
	write_runs(runs, out);
	if (!runs->sums.len) {
		buf_add_text(&out->buf, ",\n\"merged\":null");
		return;
	}
	buf_format(&out->buf,
		   ",\n\"merged\":{\"step\":%" PRId64 ",\"firstStart\":%" PRId64 ",\"end\":%" PRId64
		   ",\"byName\":%s,\"count\":%zu,\"sums\":\"%s\"}",
		   runs->step_ns / NS_PER_US, -(runs->start_ns % runs->step_ns / NS_PER_US),
		   (runs->end_ns - runs->start_ns + NS_PER_US - 1) / NS_PER_US,
		   runs->merges_namesakes ? "true" : "false", runs->sums.len, buf_text(&text));
}
