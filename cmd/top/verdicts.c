#include "cmd/top/verdicts.h"

#include "base/clock.h"
#include "cmd/serve/window.h"
#include "cmd/top/named_profile.h"
#include "summarize/why/verdict_screen.h"

#define SHORTEST_PAUSE_NS (2 * NS_PER_S)
#define MAX_DOUBLINGS 4
/* A server with thousands of threads is read for at most a tenth of the time. */
#define REST_PER_READING 9
/* One that waits throughout a second, less the error of sampling. */
#define ONE_THREAD 0.9
#define MAX_SIZE (16 * MIB)

struct examination {
	struct named_profile named;
	struct diagnosis diagnosis;
};

static void examination_init(struct examination *e, const struct verdicts *verdicts,
			     const struct verdict *verdict)
{
	struct error never; /* the bytes are our own */
	struct parties_sink to_parties = parties_sink_for(&e->diagnosis.parties);

	*e = (struct examination){ 0 };
	named_profile_init(&e->named, &verdicts->source.settings->rules);
	e->diagnosis.parties =
		(struct parties){ .profile = &e->named.profile, .rules = e->named.rules };
	read_pmp_bytes(buf_slice(&verdict->bytes), &e->named.profile, &to_parties.sink, &never);
	diagnose(&e->diagnosis);
}

static void examination_deinit(struct examination *e)
{
	diagnosis_clear(&e->diagnosis);
	named_profile_deinit(&e->named);
}

void verdicts_deinit(struct verdicts *verdicts)
{
	saved_chains_deinit(&verdicts->reading);
	VEC_FOR_EACH (verdict, &verdicts->list)
		buf_deinit(&verdict->bytes);
	VEC_FREE(&verdicts->list);
}

void verdicts_consider(struct verdicts *v, int64_t now_ns, double waiting_threads, bool is_wanted)
{
	const struct verdict *last = verdicts_at(v, INT64_MAX);
	bool is_urgent = is_wanted || (last && last->is_stall) ||
			 waiting_threads >= v->waiting_threads + ONE_THREAD;
	int64_t pause_ns = SHORTEST_PAUSE_NS
			   << (is_urgent ? 0 : MIN(v->calm_readings, MAX_DOUBLINGS));

	v->waiting_threads = MIN(v->waiting_threads, waiting_threads);
	if ((!is_urgent && waiting_threads < ONE_THREAD) || saved_chains_are_pending(&v->reading) ||
	    monotonic_ns() < MAX(v->rested_ns, v->started_ns + pause_ns))
		return;
	v->waiting_threads = waiting_threads;
	v->reading_time_ns = now_ns;
	v->started_ns = monotonic_ns();
	saved_chains_start(&v->reading, &v->source);
}

static bool shows_stall(const struct verdicts *verdicts, const struct verdict *verdict)
{
	CLEANUP(examination_deinit) struct examination e;

	examination_init(&e, verdicts, verdict);
	return e.diagnosis.findings.len ||
	       (e.diagnosis.stalls.list.len && !e.diagnosis.stalls.are_for_work);
}

bool verdicts_poll(struct verdicts *v)
{
	if (!saved_chains_are_pending(&v->reading))
		return false;
	saved_chains_poll(&v->reading, 0);
	if (saved_chains_are_pending(&v->reading))
		return false;

	struct verdict verdict = { .time_ns = v->reading_time_ns, .bytes = v->reading.bytes };
	int64_t took_ns = monotonic_ns() - v->started_ns;

	v->reading = (struct saved_chains){ 0 };
	/* The first reading also reads the program's files, which costs the target nothing. */
	v->rested_ns = monotonic_ns() + (v->list.len ? REST_PER_READING * took_ns : 0);
	if (!verdict.bytes.len) {
		buf_deinit(&verdict.bytes);
		v->calm_readings++;
		return false;
	}
	verdict.is_stall = shows_stall(v, &verdict);
	v->calm_readings = verdict.is_stall ? 0 : v->calm_readings + 1;
	v->size += verdict.bytes.len;
	VEC_PUSH(&v->list, verdict);
	return true;
}

void verdicts_drop_before(struct verdicts *v, int64_t time_ns)
{
	struct verdict *list = v->list.items;

	while (v->list.len > 1 && (list[1].time_ns <= time_ns || v->size > MAX_SIZE)) {
		v->size -= list[0].bytes.len;
		buf_deinit(&list[0].bytes);
		memmove(list, list + 1, --v->list.len * sizeof(*list));
	}
}

const struct verdict *verdicts_at(const struct verdicts *verdicts, int64_t time_ns)
{
	for (size_t i = verdicts->list.len; i-- > 0;)
		if (verdicts->list.items[i].time_ns <= time_ns)
			return &verdicts->list.items[i];
	return NULL;
}

void verdict_add_cause(const struct verdicts *verdicts, const struct verdict *verdict,
		       struct screen *screen)
{
	CLEANUP(examination_deinit) struct examination e;
	CLEANUP(buf_deinit) struct buf text = { 0 };

	examination_init(&e, verdicts, verdict);
	buf_format(&text, "%s ", clock_time_format(verdict->time_ns).text);
	diagnosis_add_cause(&e.diagnosis, &text);
	screen_add_paragraph(screen, 0, "", buf_slice(&text));
}

void verdict_add_chains(const struct verdicts *verdicts, const struct verdict *verdict,
			struct screen *screen)
{
	CLEANUP(examination_deinit) struct examination e;
	CLEANUP(buf_deinit) struct buf headline = { 0 };
	const struct diagnosis *diagnosis = &e.diagnosis;

	examination_init(&e, verdicts, verdict);

	const struct chain_screen chains = { .parties = &diagnosis->parties,
					     .labeler = &e.named.labeler,
					     .screen = screen };

	buf_format(&headline, "%s %s", clock_time_format(verdict->time_ns).text,
		   buf_text(&diagnosis->headline));
	add_paragraphs(screen, &headline);
	add_paragraphs(screen, &diagnosis->findings);
	for (size_t i = 0; i < diagnosis->stalls.list.len; i++) {
		screen_end_line(screen, "");
		add_stall_with_advice(&chains, diagnosis, i);
	}
	add_paragraphs(screen, &diagnosis->remarks);
	add_paragraphs(screen, &diagnosis->gaps);
}
