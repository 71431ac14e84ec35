#include "cmd/locks_timed.h"

#include <inttypes.h>

#include "base/clock.h"
#include "cmd/messages.h"

#define WITHOUT_BPF "plain `stackpmp locks` needs no BPF, and shows who waits now"

#if WITH_BPF
#include "capture/bpf/locks/lock_timer.h"

#define DEFAULT_RATE 1000

struct timed_run {
	struct source source;
	struct lock_timer_options options;
	struct lock_timer *timer;
	int64_t next_step_ns; /* 0 until it has started */
	struct lock_timer_stats stats;
};

static struct timed_run *run_of(struct source *source)
{
	return CONTAINER_OF(source, struct timed_run, source);
}

static void describe(struct source *source, struct buf *line)
{
	const struct timed_run *run = run_of(source);
	const struct lock_timer_stats *stats = &run->stats;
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
}

static int start_timing(struct source *source)
{
	struct timed_run *run = run_of(source);
	struct pipeline *pipeline = source->pipeline;
	struct watch *watch = source->watch;
	struct error err;

	if (lock_timer_open(&run->options, &pipeline->profile, &pipeline->sink, &run->timer, &err) <
	    0) {
		fail(&err);
		say(WITHOUT_BPF);
		return EXIT_FAILED;
	}
	if (run->options.timing == TIMING_HOLDS) {
		say("--hold adds about a microsecond to every lock and unlock, which can halve a busy server's throughput; --watch is the one for production");
		if (watch_load_command(watch) != EXIT_DONE)
			return EXIT_FAILED;
	}
	if (lock_timer_attach(run->timer, &watch->pids, &err) < 0)
		return fail(&err);
	lock_timer_start(run->timer, watch->duration_ns);
	if (!watch->child.process.pid)
		say_status("watching locks; Ctrl-C ends it and prints the report");
	return EXIT_DONE;
}

static enum watch_end step_timing(struct source *source)
{
	run_of(source)->next_step_ns = lock_timer_step(run_of(source)->timer);
	return WATCH_GOES_ON;
}

static int64_t next_step(struct source *source)
{
	return run_of(source)->next_step_ns;
}

static void end_timing(struct source *source)
{
	struct timed_run *run = run_of(source);

	if (run->next_step_ns) {
		lock_timer_finish(run->timer);
		run->stats = lock_timer_stats(run->timer);
	}
	lock_timer_close(run->timer);
}

int locks_timed_run(const struct timed_settings *settings, const struct arguments *arguments,
		    const struct unwinder_options *unwinder_options,
		    const struct pipeline_settings *pipeline_settings)
{
	const char *only = pipeline_settings->locks.only;
	struct timed_run run = { .source = { .open = start_timing, .step = step_timing, .deadline = next_step, .close = end_timing, .describe = describe },
 .options = {
		.timing = settings->times_holds ? TIMING_HOLDS : TIMING_WAITS,
		.slower_than_ns = settings->slower_than_ns,
		.rate = settings->rate ? settings->rate : DEFAULT_RATE,
		.follows_children = arguments->after_dashes || target_is_family(&settings->watch.target),
		.unwinder = *unwinder_options,
		.notices = &stderr_notices,
	}, };

	if (only && !lock_address_parse(only, &run.options.only_addr))
		run.options.only_symbol = only;
	return report_sources((struct source *[]){ &run.source, NULL }, &settings->watch, arguments,
			      pipeline_settings);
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
