#include "cmd/serve/triggers/alarms.h"

#include "base/clock.h"
#include "cmd/messages.h"

/* Threads end one by one, so the last moment would show too few. */
#define BEFORE_EXIT_NS (250 * NS_PER_MS)

void alarms_init(struct alarms *alarms, const struct serve_settings *settings,
		 const struct followed_target *target, struct save_queue *queue)
{
	*alarms = (struct alarms){ .settings = settings,
				   .chain_source = { .settings = settings, .target = target },
				   .queue = queue,
				   .deadlock_check = { .options = &settings->recorder.unwinder } };
	VEC_FOR_EACH (trigger, &settings->triggers.list)
		VEC_PUSH(&alarms->triggers, { .trigger = trigger,
					      .stall_check = { .source = &alarms->chain_source,
							       .limit_ns = trigger->waited_ns } });
}

void alarms_deinit(struct alarms *alarms)
{
	alarms_reset(alarms);
	VEC_FREE(&alarms->triggers);
}

void alarms_reset(struct alarms *alarms)
{
	VEC_FOR_EACH (each, &alarms->triggers) {
		each->threads = 0;
		each->is_in_stall = false;
		stall_check_reset(&each->stall_check);
	}
	deadlock_check_reset(&alarms->deadlock_check);
	alarms->is_deadlocked = false;
}

static bool is_cooling(const struct alarm *alarm)
{
	return monotonic_ns() < alarm->quiet_until_ns;
}

static void fire(const struct alarms *alarms, struct alarm *alarm)
{
	alarm->fired++;
	alarm->quiet_until_ns = monotonic_ns() + alarms->settings->cooldown_ns;
}

/* The window before `time_ns`, and --after more. Takes `why` over. */
static struct save save_around(const struct alarms *alarms, enum save_cause cause, char *why,
			       int64_t time_ns)
{
	const struct serve_settings *settings = alarms->settings;

	say("%s", why);
	return (struct save){ .cause = cause,
			      .why = why,
			      .times = { .from_ns = time_ns - settings->keep_ns,
					 .to_ns = time_ns + settings->after_ns + 1 },
			      .moment_ns = time_ns };
}

/* Who blocks whom can only be read while they do, so that cannot wait for --after. */
static void save_with_chains(struct alarms *alarms, struct save save)
{
	if (alarms->chain_source.target->is_found)
		saved_chains_start(&save.chains, &alarms->chain_source);
	save_queue_add(alarms->queue, save);
}

static char *describe_stall(const struct trigger_alarm *each)
{
	const struct proved_stall *stall = &each->stall_check.stall;

	if (each->trigger->kind == TRIGGER_STALLED)
		return must_format("trigger %s: thread %d has waited for a lock for %s",
				   each->trigger->text, stall->tid,
				   duration_format(stall->waited_ns).text);
	return must_format("trigger %s: %u thread%s", each->trigger->text, each->threads,
			   plural(each->threads));
}

static void begin_stall(struct alarms *alarms, struct trigger_alarm *each, int64_t moment_ns,
			int64_t time_ns)
{
	struct save save = save_around(alarms, SAVE_CAUSE_TRIGGER, describe_stall(each), time_ns);

	fire(alarms, &each->alarm);
	save.moment_ns = moment_ns;
	each->is_in_stall = true;
	each->saved_until_ns = save.times.to_ns;
	save_with_chains(alarms, save);
}

static void end_stall(struct alarms *alarms, struct trigger_alarm *each, int64_t time_ns)
{
	AUTO_FREE char *why = must_format("trigger %s: released", each->trigger->text);

	each->is_in_stall = false;
	if (time_ns < each->saved_until_ns)
		say("%s", why);
	else
		save_queue_add(alarms->queue,
			       save_around(alarms, SAVE_CAUSE_RELEASE, must_strdup(why), time_ns));
}

/* Adds those of the last reading, and returns whether any was new. */
static bool add_causes(struct stall_causes *known, const struct trigger_alarm *each)
{
	const struct stall_causes *found = &each->stall_check.stall.causes;
	bool is_any_new = false;

	for (size_t i = 0; i < found->count; i++)
		is_any_new |= stall_causes_add(known, found->hashes[i]);
	return is_any_new;
}

static void judge(struct alarms *alarms, struct trigger_alarm *each, struct thread_peak peak,
		  struct time_interval times)
{
	bool is_over_limit = peak.threads >= each->trigger->threads;
	struct stall_causes causes =
		each->is_in_stall ? each->saved_causes : (struct stall_causes){ 0 };
	bool is_news = is_over_limit && (add_causes(&causes, each) || !each->is_in_stall);

	each->threads = peak.threads;
	if (is_news && !is_cooling(&each->alarm)) {
		each->saved_causes = causes;
		each->has_told_of_cooling = false;
		begin_stall(alarms, each, peak.time_ns, times.to_ns);
	} else if (is_news && !each->has_told_of_cooling) {
		each->has_told_of_cooling = true;
		say("trigger %s: another stall; not saved unless it outlasts --cooldown",
		    each->trigger->text);
	} else if (!is_over_limit && each->is_in_stall) {
		end_stall(alarms, each, times.from_ns);
	}
}

static void judge_proved_stall(struct alarms *alarms, struct trigger_alarm *each,
			       struct time_interval times, bool is_fresh)
{
	struct thread_peak peak = { .threads = each->stall_check.stall.threads,
				    .time_ns = times.to_ns - 1 };

	/* A stall that is in doubt may have ended during the cool-down. */
	if (!peak.threads || is_fresh ||
	    !(each->stall_check.needs_reading || each->stall_check.work.process.pid))
		judge(alarms, each, peak, times);
}

void alarms_check(struct alarms *alarms, const struct recent_threads *recent)
{
	VEC_FOR_EACH (each, &alarms->triggers) {
		if (each->trigger->kind == TRIGGER_STALLED) {
			stall_check_update(&each->stall_check, &recent->waits);
			judge_proved_stall(alarms, each, recent->times, false);
		} else {
			judge(alarms, each,
			      recent_threads_peak(recent, each - alarms->triggers.items),
			      recent->times);
		}
	}
	if (!alarms->is_deadlocked && !is_cooling(&alarms->deadlock))
		deadlock_check_update(&alarms->deadlock_check, recent);
}

void alarms_poll(struct alarms *alarms, int64_t now_ns)
{
	struct buf evidence = { 0 };

	VEC_FOR_EACH (each, &alarms->triggers)
		if (stall_check_poll(&each->stall_check))
			judge_proved_stall(
				alarms, each,
				(struct time_interval){ .from_ns = now_ns, .to_ns = now_ns }, true);
	if (!deadlock_check_poll(&alarms->deadlock_check, &evidence))
		return;

	struct save save = save_around(alarms, SAVE_CAUSE_DEADLOCK,
				       must_strdup("threads are deadlocked"), now_ns);

	fire(alarms, &alarms->deadlock);
	alarms->is_deadlocked = true;
	save.evidence = evidence;
	save_with_chains(alarms, save);
}

/* Whoever sends it means it, so it has no cool-down. */
void alarms_note_signal(struct alarms *alarms, int64_t now_ns)
{
	if (save_queue_has(alarms->queue, SAVE_CAUSE_SIGNAL)) {
		say("SIGUSR1: the last one's save is still to come");
		return;
	}
	fire(alarms, &alarms->signal);
	save_with_chains(alarms, save_around(alarms, SAVE_CAUSE_SIGNAL,
					     must_strdup("SIGUSR1 arrived"), now_ns));
}

void alarms_note_exit(struct alarms *alarms, pid_t pid, int64_t last_ns)
{
	if (is_cooling(&alarms->exit)) {
		say("process %d has exited; not saved, because of --cooldown", pid);
		return;
	}

	struct save save = save_around(alarms, SAVE_CAUSE_EXIT,
				       must_format("process %d has exited", pid), last_ns);

	fire(alarms, &alarms->exit);
	save.times.to_ns = last_ns;
	save.moment_ns -= BEFORE_EXIT_NS;
	save_queue_add(alarms->queue, save);
}
