#include "cmd/serve/chains.h"

#include "base/clock.h"
#include "capture/inspectors.h"
#include "capture/process/live.h"
#include "capture/samplers.h"
#include "cmd/messages.h"
#include "samples/pmp/writer.h"

/* The samples must not wait for longer than this, if the target's memory cannot be read. */
#define TIME_LIMIT_NS (8 * NS_PER_S)

int chains_read(const struct chain_source *source, struct profile *profile, struct sink *sink,
		struct error *err)
{
	const struct recorder_options complete = with_all_samplers(source->settings->recorder);
	const struct recorder_options *recording = &complete;
	struct inspector_options inspecting = { .queries = recording->queries,
						.waits = WAITS_ALL,
						.no_runtimes = recording->unwinder.no_runtimes,
						.debug_dirs =
							&recording->unwinder.symbols.debug_dirs };
	CLEANUP(age_reader_deinit) struct age_reader ages = { 0 };
	struct pids pids = { 0 };

	profile_set_live_origin(profile);
	profile->origin.unit = UNIT_SAMPLES;
	followed_target_list(source->target, &pids);

	struct unwinder *unwinder = unwinder_create(profile, &recording->unwinder);
	struct live_options options = {
		.threads = { .stop_policy = STOP_NEVER, .thread_details = true, .ages = &ages },
		.use_perf = true,
		.scanner = recording->create_scanner ? recording->create_scanner(NULL) : NULL,
		.inspectors = inspectors_create(profile, &inspecting),
	};
	struct live *live = live_create(profile, unwinder, &options);
	int64_t time_ns = wall_clock_ns();
	int rc = live_capture(live, &pids, err);

	if (rc == 0)
		live_emit(live, time_ns, sink);
	live_destroy(live);
	inspectors_destroy(options.inspectors);
	if (options.scanner)
		options.scanner->destroy(options.scanner);
	unwinder_destroy(unwinder);
	VEC_FREE(&pids.list);
	return rc;
}

static int write_chains(void *source)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct output out;
	struct error err;

	profile_init(&profile);
	if (output_open(&out, NULL, OUTPUT_REPLACE, COMPRESSION_NONE, &err) < 0)
		return fail(&err);

	struct pmp_writer *writer = pmp_writer_create(&profile, &out);
	int rc = chains_read(source, &profile, pmp_writer_sink(writer), &err);

	pmp_writer_destroy(writer);
	if (rc < 0)
		output_abandon(&out);
	else
		rc = output_close(&out, &err);
	return rc < 0 ? fail(&err) : EXIT_DONE;
}

void saved_chains_start(struct saved_chains *chains, const struct chain_source *source)
{
	struct forked_work_plan plan = { .run = write_chains, .context = (void *)source };
	struct error err;

	chains->deadline_ns = monotonic_ns() + TIME_LIMIT_NS;
	chains->has_failed = forked_work_start(&chains->work, &plan, &err) < 0;
	if (chains->has_failed)
		say("%s; the file will not say who blocks whom", err.message);
}

void saved_chains_poll(struct saved_chains *chains, int64_t limit_ns)
{
	struct forked_work *work = &chains->work;

	if (!saved_chains_are_pending(chains))
		return;
	helper_wait(&work->process, MIN(limit_ns, MAX(chains->deadline_ns - monotonic_ns(), 0)));

	bool has_ended = forked_work_poll(work);

	if (!has_ended && monotonic_ns() < chains->deadline_ns)
		return;
	chains->has_failed = !has_ended || work->status != EXIT_DONE;
	if (chains->has_failed) {
		forked_work_relay_messages(work);
		say("the waits could not be read%s; the file will not say who blocks whom",
		    has_ended ? "" : " in time");
	} else {
		forked_work_read_output(work, &chains->bytes);
	}
	forked_work_release(work);
}

void saved_chains_deinit(struct saved_chains *chains)
{
	forked_work_release(&chains->work);
	buf_deinit(&chains->bytes);
}
