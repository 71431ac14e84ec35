/* `stackpmp locks`: who waits, and who makes them wait. */
#include <inttypes.h>

#include "base/clock.h"
#include "capture/bpf/locks/lock_timer.h"
#include "cmd/command.h"
#include "cmd/files.h"
#include "cmd/messages.h"
#include "cmd/snapshot.h"
#include "cmd/source.h"
#include "cmd/unwind_options.h"

#define DEFAULT_RATE 1000
#define WITHOUT_BPF "plain `stackpmp locks` needs no BPF, and shows who waits now"

struct side_choice {
	bool given;
	enum lock_side side;
};

struct locks_settings {
	bool watches, holds;
	bool no_stop;
	struct side_choice by;
	struct lock_options view;
	struct watch_settings watch;
	struct lock_timer_options timed; /* its rate is 0 for the default */
};

static int set_side(void *field, const char *value, struct error *err)
{
	bool is_holder = strcmp(value, "holder") == 0;

	if (!is_holder && strcmp(value, "waiter") != 0)
		return error_set(err, EINVAL, "'%s' is neither holder nor waiter", value);
	*(struct side_choice *)field =
		(struct side_choice){ .given = true, .side = is_holder ? BY_HOLDER : BY_WAITER };
	return 0;
}

static int set_order(void *field, const char *value, struct error *err)
{
	static const char *const names[] = {
		[ORDER_TOTAL] = "total", [ORDER_COUNT] = "count", [ORDER_MAX] = "max"
	};
	int order = slice_index_in(slice_of(value), names, ARRAY_LEN(names));

	if (order < 0)
		return error_set(err, EINVAL, "cannot sort by '%s'; choose total, count or max",
				 value);
	*(enum lock_order *)field = order;
	return 0;
}

static int set_lock(void *field, const char *value, struct error *err)
{
	uint64_t addr;

	if (value[0] >= '0' && value[0] <= '9' && !(lock_address_parse(value, &addr) && addr))
		return error_set(err, EINVAL,
				 "'%s' is neither a name nor an address such as 0x55d0c8a4", value);
	return set_text(field, value, err);
}

#define FIELD(name) offsetof(struct locks_settings, name)

static const struct option_spec specs[] = {
	{ "watch", 0, NULL, set_flag, FIELD(watches),
	  "time every wait, and charge it to the waiter and the holder" },
	{ "hold", 0, NULL, set_flag, FIELD(holds),
	  "time every hold of a mutex or rwlock; slows the target" },
	{ "by", 0, "WHOM", set_side, FIELD(by),
	  "holder or waiter: that side's stacks, weighted by microseconds" },
	{ "sort", 0, "KEY", set_order, FIELD(view.order), "rank by total (default), count or max" },
	{ "lock", 0, "LOCK", set_lock, FIELD(view.only),
	  "only this lock: a global variable, or an address" },
	{ "slower-than", 0, "TIME", set_duration, FIELD(timed.slower_than_ns),
	  "take no stacks for what is faster; it still counts in the totals" },
	{ "rate", 0, "N", set_positive, FIELD(timed.rate),
	  "keep about N waits or holds a second singly, and add up the rest (1000)" },
	{ "idle", 0, NULL, set_flag, FIELD(view.keeps_idle), "keep the waits of idle threads" },
	{ "no-stop", 0, NULL, set_flag, FIELD(no_stop),
	  "never stop a thread, whatever is lost by it" },
	{ 0 },
};

static const struct option_group locks_option_group = { .title = "Locks", .specs = specs };

static const char usage[] =
	"Usage: stackpmp locks [-p PID | -b NAME] [OPTIONS]   who waits for whom, now\n"
	"       stackpmp locks --watch [TARGET] [OPTIONS]     who made whom wait, and for how long\n"
	"       stackpmp locks --hold [TARGET] [OPTIONS]      who held each lock, and for how long\n"
	"       stackpmp locks [OPTIONS] FILE...              the same from a core or .pmp file\n"
	"\n"
	"TARGET is -p PID, -b NAME or -- COMMAND ARG...\n"
	"The exit status is 3 if threads are deadlocked.\n";

static int check_timed(const struct locks_settings *locks, const struct arguments *arguments,
		       struct error *err)
{
	if (locks->watches && locks->holds)
		return error_set(err, EINVAL, "give either --watch or --hold, not both");
	if (arguments->words.len > arguments->after_dashes)
		return error_set(
			err, EINVAL,
			"unexpected '%s'; give -p PID, -b NAME or -- COMMAND, or read a saved file without %s",
			arguments->words.items[0], locks->holds ? "--hold" : "--watch");
	if (locks->holds && locks->by.given && locks->by.side == BY_WAITER)
		return error_set(err, EINVAL, "--hold sees no waiters; --by waiter needs --watch");
	return watch_check(&locks->watch, arguments, err);
}

static int check_untimed(const struct locks_settings *locks, const struct arguments *files,
			 struct error *err)
{
	const struct {
		const char *option;
		bool is_given, suits_files;
	} needs[] = {
		{ "--duration", locks->watch.duration_ns },
		{ "--exit-status", locks->watch.passes_exit_status },
		{ "--slower-than", locks->timed.slower_than_ns },
		{ "--rate", locks->timed.rate },
		{ "--by", locks->by.given, true },
		{ "--sort", locks->view.order, true },
		{ "--lock", locks->view.only, true },
	};

	for (size_t i = 0; i < ARRAY_LEN(needs); i++)
		if (needs[i].is_given && !(needs[i].suits_files && files->words.len))
			return error_set(err, EINVAL, "%s needs --watch or --hold%s",
					 needs[i].option,
					 needs[i].suits_files ? ", or a file that they saved" : "");
	return check_one_source(&locks->watch.target, files, err);
}

#if WITH_BPF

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

static int time_locks(const struct locks_settings *locks, const struct arguments *arguments,
		      const struct pipeline_settings *pipeline)
{
	struct timed_run run = {
		.source = { .open = start_timing,
			    .step = step_timing,
			    .deadline = next_step,
			    .close = end_timing,
			    .describe = describe },
		.options = locks->timed,
	};

	run.options.timing = locks->holds ? TIMING_HOLDS : TIMING_WAITS;
	run.options.rate = run.options.rate ?: DEFAULT_RATE;
	run.options.follows_children =
		arguments->after_dashes || target_is_family(&locks->watch.target);
	if (locks->view.only && !lock_address_parse(locks->view.only, &run.options.only_addr))
		run.options.only_symbol = locks->view.only;
	return report_sources((struct source *[]){ &run.source, NULL }, &locks->watch, arguments,
			      pipeline);
}

#else

static int time_locks(const struct locks_settings *locks, const struct arguments *arguments,
		      const struct pipeline_settings *pipeline)
{
	say("%s needs BPF, and this program was built without it (make BPF=0)",
	    locks->holds ? "--hold" : "--watch");
	say(WITHOUT_BPF);
	return EXIT_FAILED;
}

#endif

static int run(int argc, char **argv)
{
	CLEANUP(pipeline_settings_deinit)
	struct pipeline_settings pipeline = { .is_about_locks = true };
	CLEANUP(arguments_deinit) struct arguments arguments = { 0 };
	struct locks_settings locks = { .timed.notices = &stderr_notices };
	struct snapshot_settings snapshot = default_snapshot_settings();
	struct file_settings sources = default_file_settings();
	const struct option_set sets[] = {
		WATCH_OPTION_SETS(&locks.watch),       { &locks_option_group, &locks },
		PIPELINE_OPTION_SETS(&pipeline),       { &unwind_option_group, &sources.unwinder },
		{ &core_option_group, &sources.core }, { 0 },
	};
	struct error err;
	int rc = options_parse(argc, argv, usage, sets, &arguments, &err);
	bool is_timed = locks.watches || locks.holds;

	if (rc == 0)
		rc = (is_timed ? check_timed : check_untimed)(&locks, &arguments, &err);
	if (rc != 0)
		return rc < 0 ? fail_usage(&err) : EXIT_DONE;
	pipeline.default_format = report_format_named(locks.by.given ? "summary" : "locks");
	pipeline.locks = locks.view;
	pipeline.locks.side = locks.by.side;
	locks.timed.unwinder = sources.unwinder;
	snapshot.no_stop = locks.no_stop;
	if (is_timed)
		return time_locks(&locks, &arguments, &pipeline);
	if (arguments.words.len)
		return files_run(&arguments, &sources, &pipeline);
	return snapshot_run(&snapshot, &locks.watch.target, &sources.unwinder, &pipeline);
}

const struct command locks_command = { .name = "locks",
				       .synopsis = "[TARGET | FILE]",
				       .purpose = "who waits, and who makes them wait",
				       .run = run };
