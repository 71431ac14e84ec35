#include "capture/database/postgresql/facts.h"

#include "base/clock.h"

/* Every commit waits for a synchronous standby, but a healthy one answers sooner than this. */
#define LASTING_STANDBY_WAIT_NS (200 * NS_PER_MS)

struct emitter {
	struct cluster_facts *facts;
	const struct map *samples_by_pid;
	const struct fact_sink *to;
	struct cluster_names names;
	VEC(struct lock_name) lock_names;
	struct map name_plus_one_by_lock, emitted_prepared, is_waiting;
	VEC(struct blocker) blockers;
};

static void emitter_deinit(struct emitter *e)
{
	VEC_FREE(&e->lock_names);
	map_deinit(&e->name_plus_one_by_lock);
	map_deinit(&e->emitted_prepared);
	map_deinit(&e->is_waiting);
	VEC_FREE(&e->blockers);
}

void cluster_facts_deinit(struct cluster_facts *facts)
{
	cluster_deinit(&facts->cluster);
	session_reader_deinit(&facts->sessions);
	lock_waits_deinit(&facts->lock_waits);
	private_blocks_deinit(&facts->private_blocks);
	VEC_FREE(&facts->first_wait_events);
}

static struct slice event_of(struct cluster_facts *facts, const struct backend *backend)
{
	return profile_string(facts->sessions.profile, wait_event_name(&facts->sessions, backend));
}

static bool waits_for_old_snapshots(struct slice event)
{
	return slice_is(event, "RecoveryConflictSnapshot") ||
	       slice_is(event, "RecoveryConflictTablespace");
}

static void find_private_blocks(struct cluster_facts *facts, struct private_blocks *out)
{
	facts->knows_lwlock_holders = find_lwlock_holders(&facts->cluster, out);
	VEC_FOR_EACH (backend, &facts->cluster.backends)
		if (backend->pid && waits_for_old_snapshots(event_of(facts, backend)))
			find_recovery_conflicts(&facts->cluster, backend, out);
}

void cluster_facts_read(struct cluster_facts *facts)
{
	CLEANUP(private_blocks_deinit) struct private_blocks earlier = { 0 };

	cluster_reread(&facts->cluster);
	VEC_FOR_EACH (backend, &facts->cluster.backends)
		VEC_PUSH(&facts->first_wait_events, backend->wait_event);
	find_private_blocks(facts, &earlier);
	lock_waits_read(&facts->cluster, &facts->lock_waits);
	find_private_blocks(facts, &facts->private_blocks);
	keep_lasting_blocks(&facts->private_blocks, &earlier);
}

static string_id text(const struct emitter *e, const char *words)
{
	return profile_add_text(e->to->profile, words);
}

static const struct sample *sample_of(const struct emitter *e, const struct backend *backend)
{
	const uint64_t *addr = map_find(e->samples_by_pid, backend->host_pid);

	return addr ? (const struct sample *)*addr : NULL;
}

/* A live one whose process was not found has just begun or ended. */
static bool is_known(const struct emitter *e, const struct backend *backend)
{
	return backend && backend->pid && (backend->host_pid || e->facts->is_core);
}

static struct party prepared_party(struct emitter *e, uint64_t proc)
{
	uint64_t *xid_plus_one = map_slot(&e->emitted_prepared, proc);
	struct party party = { .pid = e->facts->sessions.server_pid, .xid = *xid_plus_one - 1 };

	if (*xid_plus_one)
		return party;
	party.xid = name_prepared_transaction(&e->names, proc);
	*xid_plus_one = party.xid + 1;
	if (!party.xid)
		return party;

	AUTO_FREE char *release =
		must_format("ROLLBACK PREPARED %s", profile_text(e->to->profile, party.xid));
	struct db_session session = {
		.party = party,
		.flags = DB_SESSION_IN_TRANSACTION | DB_SESSION_BACKGROUND,
		.role = text(e, "prepared transaction"),
		.release = text(e, release),
		.release_effect =
			text(e, "in its database, unless its coordinator has decided to commit it"),
	};

	emit_db_session(e->to, &session);
	return party;
}

static void emit_with_blockers(struct emitter *e, const struct backend *waiter, struct wait wait,
			       const char *why_unknown)
{
	const struct sample *sample = sample_of(e, waiter);

	if (!is_known(e, waiter))
		return;
	/* It sleeps until it gets the lock, and its statement may be far older than this wait. */
	if (!wait.waited_ns && sample && wait.address)
		wait.waited_ns = sample->asleep_ns;
	wait.waiter = party_of_backend(waiter);
	wait.blockers = e->blockers.items;
	wait.blocker_count = e->blockers.len;
	wait.why_unknown = wait.blocker_count ? 0 : text(e, why_unknown);
	emit_wait(e->to, &wait, sample);
}

static struct lock_name name_of(struct emitter *e, const struct lock_wait *wait)
{
	uint64_t *index_plus_one = map_slot(&e->name_plus_one_by_lock, wait->lock);

	if (!*index_plus_one) {
		VEC_PUSH(&e->lock_names, name_lock(&e->names, &e->facts->lock_waits, wait));
		*index_plus_one = e->lock_names.len;
	}
	return *VEC_SLOT(&e->lock_names, *index_plus_one - 1);
}

static void emit_lock_wait(struct emitter *e, const struct lock_wait *found)
{
	const struct cluster *cluster = &e->facts->cluster;
	const struct backend *leader = cluster_backend_at(cluster, found->leader_proc);
	struct lock_name name = name_of(e, found);
	struct wait wait = { .kind = name.kind,
			     .object = name.object,
			     .mode = text(e, lock_mode_name(found->mode)),
			     .address = found->lock,
			     .waited_ns =
				     age_of_timestamp(&e->facts->sessions, found->wait_start) };
	const char *why_unknown = "the lock changed hands while it was read";

	e->blockers.len = 0;
	for (size_t i = 0; i < found->blocker_count; i++) {
		const struct lock_blocker *by =
			&e->facts->lock_waits.blockers.items[found->first_blocker + i];
		const struct backend *backend = cluster_backend_at(cluster, by->proc);
		struct blocker blocker = {
			.party = backend ? party_of_backend(backend) : prepared_party(e, by->proc),
			.role = by->is_queued ? BLOCKER_QUEUED : BLOCKER_HOLDS,
			.mode = text(e, lock_mode_name(by->mode)),
			.phrase = by->is_queued ? 0 : name.holder_phrase,
		};

		if (is_known(e, backend) || blocker.party.xid)
			VEC_PUSH(&e->blockers, blocker);
		else if (!backend)
			why_unknown =
				"a prepared transaction holds it; pg_prepared_xacts lists them";
	}
	emit_with_blockers(e, found->waiter, wait, why_unknown);
	/* A parallel worker's wait is its leader's too. */
	if (leader && !(*map_slot(&e->is_waiting, leader->addr))++)
		emit_with_blockers(e, leader, wait, why_unknown);
}

static string_id lwlock_phrase(const struct emitter *e, const struct backend *waiter)
{
	struct slice name = event_of(e->facts, waiter);
	AUTO_FREE char *phrase = must_format("holds the lightweight lock %.*s", SLICE_ARGS(name));

	return name.len ? text(e, phrase) : 0;
}

/* Collects the waiter's blockers, and returns the last of their blocks, or NULL. */
static const struct private_block *collect_blockers(struct emitter *e, const struct backend *waiter)
{
	const struct private_block *last = NULL;

	e->blockers.len = 0;
	VEC_FOR_EACH (block, &e->facts->private_blocks.list) {
		if (block->waiter != waiter || !is_known(e, block->blocker))
			continue;

		struct blocker blocker = { .party = party_of_backend(block->blocker) };

		if (block->lock) {
			/* Ending the holder would not help: it ignores that until it has let go. */
			blocker.role = BLOCKER_SERVES;
			blocker.mode = text(e, block->is_held_shared ? "shared" : "exclusive");
			blocker.phrase = lwlock_phrase(e, waiter);
		} else {
			blocker.phrase =
				text(e, "has a snapshot that needs what the replay must remove");
		}
		VEC_PUSH(&e->blockers, blocker);
		last = block;
	}
	return last;
}

static void emit_lwlock_wait(struct emitter *e, const struct backend *waiter)
{
	const struct private_block *block = collect_blockers(e, waiter);
	struct wait wait = { .kind = text(e, "lightweight lock"),
			     .object = wait_event_name(&e->facts->sessions, waiter),
			     .address = block ? block->lock : waiter->wait_event };

	if (block)
		wait.mode = text(e, block->is_wanted_shared ? "shared" : "exclusive");
	emit_with_blockers(e, waiter, wait,
			   e->facts->is_core ? "only the holder's own memory says that it holds it"
			   : e->facts->knows_lwlock_holders
				   ? "the lock changed hands while it was read"
				   : "this program's code does not reveal who holds one");
}

static void emit_named_cause(struct emitter *e, const struct backend *backend, const char *name,
			     const char *words, const char *advice)
{
	struct cause cause = { .party = party_of_backend(backend),
			       .server_pid = e->facts->sessions.server_pid,
			       .name = text(e, name),
			       .text = text(e, words),
			       .advice = text(e, advice) };

	emit_cause(e->to, &cause);
}

/* The holder of the log's lock sleeps for no other reason. */
static bool sleeps_for_commit_delay(struct emitter *e, const struct backend *backend)
{
	const struct sample *sample = sample_of(e, backend);
	const char *call = profile_text(
		e->to->profile, sample && sample->state == STATE_SLEEPING ? sample->syscall : 0);

	if (!strstr(call, "nanosleep") && !strstr(call, "select"))
		return false;
	VEC_FOR_EACH (block, &e->facts->private_blocks.list)
		if (block->blocker == backend &&
		    slice_is(event_of(e->facts, block->waiter), "WALWrite"))
			return variable_in(e->facts->cluster.program, &backend->memory,
					   "CommitDelay");
	return false;
}

/* A core tells no times, and there the wait alone counts. */
static bool has_waited_long(const struct emitter *e, const struct backend *backend)
{
	const struct sample *sample = sample_of(e, backend);

	if (e->facts->is_core)
		return true;
	if (sample && sample->state != STATE_SLEEPING && sample->state != STATE_STOPPED)
		return false;
	return (sample && sample->asleep_ns
			? sample->asleep_ns
			: age_of_timestamp(&e->facts->sessions, backend->status.statement_start)) >=
	       LASTING_STANDBY_WAIT_NS;
}

/* What a wait event says by itself, if the backend had it at both readings. */
static void emit_for_wait_event(struct emitter *e, const struct backend *backend)
{
	struct slice event = event_of(e->facts, backend);

	if (WAIT_EVENT_CLASS(backend->wait_event) == WAIT_CLASS_LWLOCK) {
		emit_lwlock_wait(e, backend);
	} else if (waits_for_old_snapshots(event)) {
		collect_blockers(e, backend);
		emit_with_blockers(e, backend,
				   (struct wait){ .kind = text(e, "recovery conflict"),
						  .object = text(e, "old row versions") },
				   "its list of conflicts could not be read");
	} else if (slice_is(event, "BufferPin")) {
		e->blockers.len = 0;
		emit_with_blockers(e, backend, (struct wait){ .kind = text(e, "buffer pin") },
				   "a page counts its pins, but does not say whose they are");
	} else if (slice_is(event, "SyncRep") && has_waited_long(e, backend)) {
		emit_named_cause(
			e, backend, "synchronous standby",
			"Commits wait for a synchronous standby to confirm them.",
			"Check the standbys in pg_stat_replication. To go on without them, empty synchronous_standby_names and reload.");
	} else if (sleeps_for_commit_delay(e, backend)) {
		emit_named_cause(
			e, backend, "commit delay",
			"The leader of a group commit sleeps on purpose before it flushes the log.",
			"Lower commit_delay.");
	}
}

static void emit_coverages(const struct emitter *e)
{
	struct coverage coverage = { .pid = e->facts->sessions.server_pid,
				     .subject = text(e, "PostgreSQL's locks") };

	emit_coverage(e->to, &coverage);
	coverage.subject = text(e, "recovery conflicts and synchronous standbys");
	if (e->facts->cluster.program->binary->machine != EM_X86_64)
		coverage.why_not = text(e, "wait events have names on x86-64 only");
	emit_coverage(e->to, &coverage);
}

void cluster_facts_emit(struct cluster_facts *facts, const struct map *samples_by_pid,
			const struct fact_sink *to)
{
	CLEANUP(emitter_deinit)
	struct emitter e = { .facts = facts,
			     .samples_by_pid = samples_by_pid,
			     .to = to,
			     .names = { .cluster = &facts->cluster,
					.profile = to->profile,
					.shows_literals = facts->sessions.mode == QUERIES_RAW } };
	struct db_server server = read_server(&facts->sessions);

	emit_db_server(to, &server);
	emit_coverages(&e);
	VEC_FOR_EACH (wait, &facts->lock_waits.waits)
		*map_slot(&e.is_waiting, wait->waiter->addr) = true;
	VEC_FOR_EACH (wait, &facts->lock_waits.waits)
		emit_lock_wait(&e, wait);
	VEC_FOR_EACH (backend, &facts->cluster.backends) {
		if (!is_known(&e, backend) || !backend->has_status)
			continue;

		struct db_session session =
			read_session(&facts->sessions, backend, sample_of(&e, backend));

		emit_db_session(to, &session);
		if (backend->wait_event ==
		    facts->first_wait_events.items[backend - facts->cluster.backends.items])
			emit_for_wait_event(&e, backend);
	}
}
