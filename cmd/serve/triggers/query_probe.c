#include "cmd/serve/triggers/query_probe.h"

#if WITH_BPF

#include "capture/bpf/probes/span_tracer.h"
#include "cmd/messages.h"

struct query_probe {
	struct sink sink;
	struct save_queue *queue;
	struct probes probes;
	struct span_tracer_options options;
	struct profile profile;
	struct span_tracer *tracer;
};

static int read_probes(const struct serve_settings *settings, struct probes *probes,
		       struct error *err)
{
	VEC_FOR_EACH (text, &settings->queries.list) {
		int rc = probes_add(probes, slice_of(*text), err);

		if (rc == 0 && probes->list.items[probes->list.len - 1].kind == PROBE_USDT_INSTANT)
			rc = error_set(err, EINVAL, "'%s' is an instant; a span is usdt:BEGIN..END",
				       *text);
		if (rc < 0)
			return error_prefix(err, rc, "--query");
	}
	return 0;
}

int query_probe_check(const struct serve_settings *settings, struct error *err)
{
	CLEANUP(probes_deinit) struct probes probes = { 0 };

	return read_probes(settings, &probes, err);
}

static struct buf encode(const struct profile *profile, const struct event *span)
{
	struct output out;

	output_open_memory(&out);

	struct pmp_writer *writer = pmp_writer_create(profile, &out);

	sink_add_event(pmp_writer_sink(writer), span);
	pmp_writer_destroy(writer);
	return out.buf;
}

static void save_span(struct query_probe *probe, const struct event *span)
{
	const struct profile *profile = &probe->profile;
	int64_t start_ns = span->at.time_ns;
	char *why = must_format("%s %s %s in thread %d", profile_text(profile, span->name),
				span->flags & EVENT_OPEN_END ? "had not ended after" : "took",
				duration_format(span->duration_ns).text,
				profile_thread(profile, span->at.thread)->tid);

	save_queue_add(probe->queue,
		       (struct save){ .cause = SAVE_CAUSE_QUERY,
				      .why = why,
				      .times = { .from_ns = start_ns,
						 .to_ns = start_ns + span->duration_ns },
				      .moment_ns = start_ns + span->duration_ns / 2,
				      .evidence = encode(profile, span) });
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct query_probe *probe = CONTAINER_OF(sink, struct query_probe, sink);

	if (event->kind == EVENT_LOSS)
		probe->queue->dropped += event->value;
	else if (event->kind == EVENT_SPAN && event->duration_ns >= probe->options.slower_than_ns &&
		 save_queue_admit(probe->queue, SAVE_CAUSE_QUERY))
		save_span(probe, event);
}

int query_probe_create(const struct serve_settings *settings, const struct pids *pids,
		       struct save_queue *queue, struct query_probe **out, struct error *err)
{
	struct query_probe *probe = must_alloc(1, sizeof(*probe));

	*probe = (struct query_probe){
		.sink = { .add_event = add_event, .forget_ids = sink_holds_no_ids },
		.queue = queue,
		.options = { .probes = &probe->probes,
			     .slower_than_ns = settings->slower_than_ns,
			     .follow_children = target_is_family(&settings->target),
			     .is_whole_family = !settings->target.cgroup &&
						target_is_family(&settings->target),
			     .unwinder = settings->recorder.unwinder,
			     .notices = &stderr_notices },
	};
	profile_init(&probe->profile);
	probe->profile.origin.unit = UNIT_SAMPLES;

	int rc = read_probes(settings, &probe->probes, err);

	if (rc == 0)
		rc = span_tracer_open(pids, &probe->options, &probe->profile, &probe->tracer, err);
	if (rc == 0)
		*out = probe;
	else
		query_probe_destroy(probe);
	return rc;
}

void query_probe_destroy(struct query_probe *probe)
{
	if (!probe)
		return;
	if (probe->tracer)
		span_tracer_stop(probe->tracer, &probe->sink);
	span_tracer_close(probe->tracer);
	profile_deinit(&probe->profile);
	probes_deinit(&probe->probes);
	free(probe);
}

void query_probe_step(struct query_probe *probe)
{
	span_tracer_drain(probe->tracer, &probe->sink);
}

#else

int query_probe_check(const struct serve_settings *settings, struct error *err)
{
	if (!settings->queries.list.len)
		return 0;
	return error_set(
		err, ENOTSUP,
		"--query and type=perquery need BPF, and this stackpmp was built with BPF=0");
}

int query_probe_create(const struct serve_settings *settings, const struct pids *pids,
		       struct save_queue *queue, struct query_probe **out, struct error *err)
{
	return query_probe_check(settings, err);
}

void query_probe_destroy(struct query_probe *probe)
{
}

void query_probe_step(struct query_probe *probe)
{
}

#endif
