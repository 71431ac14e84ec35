#include "cmd/serve/triggers/stall_check.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/output.h"
#include "cmd/messages.h"
#include "summarize/why/parties.h"

/* Between two readings lies as long as a stall must last, within these bounds. */
#define SHORTEST_PAUSE_NS (2 * NS_PER_S)
#define LONGEST_PAUSE_NS (10 * NS_PER_S)

struct reading {
	const struct stall_check *check;
	const struct long_waits *waits;
	struct parties parties;
};

static bool is_for_lock(const struct profile *profile, const struct wait *wait)
{
	enum wait_class class = wait_class_of(profile, wait);

	return !(wait->flags & WAIT_FOR_WORK) &&
	       (class == WAIT_CLASS_THREAD || class == WAIT_CLASS_SERVER ||
		wait_is_kind(profile, wait, WAIT_KIND_FLOCK) ||
		wait_is_kind(profile, wait, WAIT_KIND_FILE_LOCK));
}

/*
 * 0 unless it waits for a lock. The samples may join several waits, and a server may know only when
 * the statement began, so the shorter time counts. Where a server's locks cannot be read, its stack
 * has to do.
 */
static int64_t lock_wait_ns(const struct parties *parties, const struct long_wait *suspect)
{
	const struct party_node *node =
		parties_find(parties, &(struct party){ .pid = suspect->pid, .tid = suspect->tid });
	int64_t read_ns;

	if (node && node->wait && is_for_lock(parties->profile, node->wait))
		read_ns = node_waited_ns(parties->profile, node);
	else if (node && node->sample &&
		 sample_activity(parties->profile, parties->rules, node->sample) == ACTIVITY_LOCK)
		read_ns = node->session ? node->session->statement_ns : 0;
	else
		return 0;
	return read_ns > 0 ? MIN(read_ns, long_wait_ns(suspect)) : long_wait_ns(suspect);
}

bool stall_causes_add(struct stall_causes *causes, uint64_t hash)
{
	for (size_t i = 0; i < causes->count; i++)
		if (causes->hashes[i] == hash)
			return false;
	if (causes->count == MAX_STALL_CAUSES)
		return false;
	causes->hashes[causes->count++] = hash;
	return true;
}

/* The blocker at the end of the chain. All that have none, or go round in a circle, share a hash.
 */
static uint64_t cause_of(const struct parties *parties, const struct long_wait *suspect)
{
	const struct party_node *node =
		parties_find(parties, &(struct party){ .pid = suspect->pid, .tid = suspect->tid });

	for (size_t steps = 0; node && node->blockers.len && steps < parties->nodes.len; steps++) {
		node = node->blockers.items[0].node;

		const uint64_t ids[] = { node->party.pid,
					 node->party.connection_id ?: (uint64_t)node->party.tid };

		if (!node->blockers.len)
			return hash_bytes(ids, sizeof(ids));
	}
	return 0;
}

static struct proved_stall judge(const struct reading *reading)
{
	struct proved_stall stall = { 0 };
	int64_t limit_ns = reading->check->limit_ns;

	VEC_FOR_EACH (wait, &reading->waits->list) {
		int64_t waited_ns =
			long_wait_ns(wait) >= limit_ns ? lock_wait_ns(&reading->parties, wait) : 0;

		stall.has_briefer_wait |= waited_ns && waited_ns < limit_ns;
		stall.threads += waited_ns >= limit_ns;
		if (waited_ns >= limit_ns)
			stall_causes_add(&stall.causes, cause_of(&reading->parties, wait));
		if (waited_ns >= limit_ns && waited_ns > stall.waited_ns) {
			stall.tid = wait->tid;
			stall.waited_ns = waited_ns;
		}
	}
	return stall;
}

/* Writes a struct proved_stall. The exit of the forked process releases what is made here. */
static int read_suspects(void *context)
{
	struct reading *reading = context;
	const struct chain_source *source = reading->check->source;
	struct parties_sink to_parties = parties_sink_for(&reading->parties);
	struct profile profile;
	struct error err;

	profile_init(&profile);
	reading->parties = (struct parties){ .profile = &profile, .rules = rules_create(&profile) };
	rule_settings_load(&source->settings->rules, reading->parties.rules, &err);

	int rc = chains_read(source, &profile, &to_parties.sink, &err);

	if (rc < 0 && rc != -ESRCH)
		return fail(&err);
	parties_link(&reading->parties);

	struct proved_stall stall = judge(reading);

	return write_fully(STDOUT_FILENO, &stall, sizeof(stall)) < 0 ? EXIT_FAILED : EXIT_DONE;
}

static void update_suspects(struct stall_check *check, const struct long_waits *waits)
{
	CLEANUP(map_deinit) struct map before = check->start_by_suspect;

	check->start_by_suspect = (struct map){ 0 };
	VEC_FOR_EACH (wait, &waits->list) {
		if (long_wait_ns(wait) < check->limit_ns)
			continue;
		*map_slot(&check->start_by_suspect, wait->tid) = wait->times.from_ns;
		check->needs_reading |=
			*map_slot(&before, wait->tid) != (uint64_t)wait->times.from_ns;
	}
	check->needs_reading |=
		check->stall.threads && !map_find(&check->start_by_suspect, check->stall.tid);
}

void stall_check_update(struct stall_check *check, const struct long_waits *waits)
{
	struct reading reading = { .check = check, .waits = waits };
	struct forked_work_plan plan = { .run = read_suspects, .context = &reading };
	struct error no_process;

	update_suspects(check, waits);
	if (!check->start_by_suspect.len) {
		check->stall = (struct proved_stall){ 0 };
		check->needs_reading = false;
	}
	if (!check->needs_reading || check->work.process.pid ||
	    monotonic_ns() < check->next_read_ns)
		return;
	check->next_read_ns =
		monotonic_ns() + MIN(MAX(check->limit_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
	check->needs_reading = forked_work_start(&check->work, &plan, &no_process) < 0;
}

bool stall_check_poll(struct stall_check *check)
{
	CLEANUP(buf_deinit) struct buf result = { 0 };

	if (!forked_work_poll(&check->work))
		return false;
	forked_work_read_output(&check->work, &result);

	bool has_result = check->work.status == EXIT_DONE && result.len == sizeof(check->stall);

	if (has_result) {
		memcpy(&check->stall, result.data, sizeof(check->stall));
		check->needs_reading |= check->stall.has_briefer_wait;
	} else {
		forked_work_relay_messages(&check->work);
		say("--trigger: the waits could not be read, so a stall may be missed");
	}
	forked_work_release(&check->work);
	return has_result;
}

void stall_check_reset(struct stall_check *check)
{
	forked_work_release(&check->work);
	map_deinit(&check->start_by_suspect);
	*check = (struct stall_check){ .source = check->source, .limit_ns = check->limit_ns };
}
