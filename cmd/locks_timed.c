#include "cmd/locks_timed.h"

#include <inttypes.h>

#include "base/clock.h"
#include "cmd/messages.h"

#define WITHOUT_BPF "plain `stackpmp locks` needs no BPF, and shows who waits now"

#if WITH_BPF
#include "capture/bpf/locks/lock_session.h"

#define DEFAULT_RATE 1000

struct timed_run {
	struct lock_session_options options;
	struct watch watch;
	struct lock_session *session;
};

static const char *describe(const struct timed_run *run, const struct lock_session_stats *stats,
			    struct buf *line)
{
	bool is_holds = run->options.timing == TIMING_HOLDS;

	buf_format(line, "%" PRIu64 " %s%s in %s, %" PRIu64 " kept singly; %" PRIu64 " lost",
		   stats->count, is_holds ? "hold" : "wait", plural(stats->count),
		   duration_format(stats->elapsed_ns).text, stats->single_count, stats->lost);
	if (stats->lost_stacks)
		buf_format(line, ", and %" PRIu64 " stack%s", stats->lost_stacks,
			   plural(stats->lost_stacks));
	if (stats->bpf_load >= 0)
		buf_format(line, "; BPF programs %.1f%% of a core", 100 * stats->bpf_load);
	if (is_holds && stats->trap_ns)
		buf_format(line, "; %" PRIu64 " probe hits at %.1f us, %.1f%% of a core",
			   stats->hits, (double)stats->trap_ns / NS_PER_US,
			   100.0 * (double)stats->hits * (double)stats->trap_ns /
				   (double)MAX(stats->elapsed_ns, 1));
	return buf_text(line);
}

static void watch_until_over(struct timed_run *run)
{
	if (!run->watch.child.pid)
		say_status("watching locks; Ctrl-C ends it and prints the report");
	while (watch_wait(&run->watch, NULL, 0, lock_session_step(run->session)))
		;
	lock_session_finish(run->session);
	if (run->watch.end == WATCH_TARGET_EXITED && !run->watch.child.pid)
		say("the process%s exited", run->watch.pids.list.len == 1 ? " has" : "es have");
}

/* Says what went wrong, and returns the exit status so far. */
static int time_locks(struct timed_run *run, struct pipeline *pipeline)
{
	struct error err;

	if (lock_session_open(&run->options, &pipeline->profile, &pipeline->sink, &run->session,
			      &err) < 0) {
		fail(&err);
		say(WITHOUT_BPF);
		return EXIT_FAILED;
	}
	if (run->options.timing == TIMING_HOLDS)
		say("--hold adds about a microsecond to every lock and unlock, which can halve a busy server's throughput; --watch is the one for production");
	if (run->options.timing == TIMING_HOLDS && run->watch.child.pid &&
	    child_load(&run->watch.child, &err) < 0)
		return fail(&err);
	if (lock_session_attach(run->session, &run->watch.pids, &err) < 0)
		return fail(&err);
	pipeline->report_options.live_time_ns = wall_clock_ns();
	lock_session_start(run->session, run->watch.duration_ns);
	if (watch_start(&run->watch, &err) < 0)
		return fail(&err);
	watch_until_over(run);
	return EXIT_DONE;
}

int locks_timed_run(const struct timed_settings *settings, const struct arguments *arguments,
		    const struct unwinder_options *unwinder_options,
		    const struct pipeline_settings *pipeline_settings)
{
	CLEANUP(buf_deinit) struct buf line = { 0 };
	const char *only = pipeline_settings->locks.only;
	struct timed_run run = { {
		.timing = settings->times_holds ? TIMING_HOLDS : TIMING_WAITS,
		.slower_than_ns = settings->slower_than_ns,
		.rate = settings->rate ? settings->rate : DEFAULT_RATE,
		.follows_children = arguments->after_dashes || settings->watch.target.all,
		.unwinder = *unwinder_options,
		.notices = &stderr_notices,
	} };
	struct pipeline pipeline;
	struct error err;

	if (only && !lock_address_parse(only, &run.options.only_addr))
		run.options.only_symbol = only;
	if (pipeline_open(&pipeline, pipeline_settings, &err) < 0)
		return fail(&err);

	bool failed = watch_open(&run.watch, &settings->watch, arguments) != EXIT_DONE ||
		      time_locks(&run, &pipeline) != EXIT_DONE;
	struct lock_session_stats stats = { 0 };

	if (!failed)
		stats = lock_session_stats(run.session);
	lock_session_close(run.session);
	watch_close(&run.watch);

	int status = pipeline_finish(&pipeline, failed);

	if (!failed)
		say_status("%s", describe(&run, &stats, &line));
	return status;
}
#else
int locks_timed_run(const struct timed_settings *settings, const struct arguments *arguments,
		    const struct unwinder_options *unwinder_options,
		    const struct pipeline_settings *pipeline_settings)
{
	say("%s needs BPF, and this program was built without it (make BPF=0)",
	    settings->times_holds ? "--hold" : "--watch");
	say(WITHOUT_BPF);
	return EXIT_FAILED;
}
#endif
