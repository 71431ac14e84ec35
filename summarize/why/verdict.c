#include "summarize/why/verdict.h"

#include "summarize/why/advice.h"
#include "summarize/why/findings.h"
#include "summarize/why/party_text.h"

void diagnosis_clear(struct diagnosis *diagnosis)
{
	parties_clear(&diagnosis->parties);
	stalls_deinit(&diagnosis->stalls);
	buf_deinit(&diagnosis->headline);
	buf_deinit(&diagnosis->findings);
	VEC_FOR_EACH (advice, &diagnosis->advice)
		buf_deinit(advice);
	VEC_FREE(&diagnosis->advice);
	buf_deinit(&diagnosis->remarks);
	buf_deinit(&diagnosis->gaps);
	*diagnosis = (struct diagnosis){ .parties = diagnosis->parties };
}

/* A target may also be a server's client, whose chain leads there. */
static bool is_target_server(const struct parties *parties, int32_t pid)
{
	VEC_FOR_EACH (each, &parties->nodes) {
		const struct party_node *node = *each;

		if (node->sample && parties_is_target(parties, node->party.pid) &&
		    (node->party.pid == pid || (node->session && node->session->server_pid == pid)))
			return true;
	}
	return !parties->target_process_count;
}

/* "mariadbd 10.11.19: "; nothing if the input does not name its program. */
static void add_subject(struct buf *out, const struct parties *parties)
{
	const struct profile *p = parties->profile;
	struct slice name = { 0 };
	size_t server_count = 0;

	VEC_FOR_EACH (server, &parties->servers)
		server_count += is_target_server(parties, (*server)->pid);
	if (server_count > 1) {
		buf_format(out, "%zu servers: ", server_count);
		return;
	}
	VEC_FOR_EACH (server, &parties->servers) {
		if (!(*server)->name || !is_target_server(parties, (*server)->pid))
			continue;
		add_string(out, p, (*server)->name);
		buf_add_text(out, (*server)->version ? " " : "");
		add_string(out, p, (*server)->version);
		buf_add_text(out, ": ");
		return;
	}
	VEC_FOR_EACH (sample, &parties->samples)
		if (!name.len && !(sample->flags & SAMPLE_ON_CHAIN))
			name = profile_string(p, profile_thread(p, sample->thread)->process_name);
	if (!name.len)
		name = slice_basename(profile_string(p, p->origin.command));
	buf_add_printable(out, name);
	buf_add_text(out, name.len ? ": " : "");
}

struct head_count {
	size_t threads, processes, connections, goroutines;
	size_t waiters, waiting_connections, waiting_goroutines;
	size_t busy, unexplained; /* of the threads that are neither idle nor on a chain */
};

static void count_thread(struct head_count *count, const struct parties *parties,
			 const struct party_node *node)
{
	const struct sample *sample = node->sample;
	bool sleeps = sample->state == STATE_UNKNOWN
			      ? rules_judge(parties->rules, sample->stack).waits
			      : sample->state != STATE_RUNNING && sample->state != STATE_RUNNABLE;

	count->threads += sample->weight;
	count->processes += parties_first_thread(parties, node->party.pid) == node;
	if (node->stall || node_is_idle(parties, node))
		return;
	/* A join waits for another thread, which is counted for what it does itself. */
	if (node->wait && wait_is_kind(parties->profile, node->wait, LOCK_KIND_JOIN))
		return;
	if (sleeps && !node->side_wait)
		count->unexplained += sample->weight;
	else
		count->busy += sample->weight;
}

static struct head_count count_heads(const struct parties *parties)
{
	struct head_count count = { 0 };

	VEC_FOR_EACH (each, &parties->nodes) {
		const struct party_node *node = *each;
		bool waits = node->is_selected && node_is_stalled(node);
		bool is_connection =
			node->session ? is_client(node) || (waits && node->party.connection_id)
				      : node->party.connection_id != 0;

		if (!parties_is_target(parties, node->party.pid))
			continue;
		count.connections += is_connection;
		count.waiters += waits;
		count.waiting_connections += waits && is_connection;
		count.waiting_goroutines += waits && node->party.goroutine;
		if (node->sample)
			count_thread(&count, parties, node);
	}
	return count;
}

/* "31 of 47 connections wait". */
static void add_waiter_count(struct buf *out, const struct head_count *count)
{
	const char *noun = count->processes > 1 && count->processes == count->threads ? "processes"
										      : "threads";
	size_t total = MAX(count->threads, count->waiters);

	if (count->waiting_goroutines == count->waiters) {
		buf_format(out, "%zu goroutine%s", count->waiters,
			   count->waiters == 1 ? " waits" : "s wait");
		return;
	}
	if (count->waiting_connections == count->waiters) {
		noun = "connections";
		total = count->connections;
	}
	if (total == 1)
		buf_format(out, "its only %s waits",
			   count->waiting_connections ? "connection" : "thread");
	else
		buf_format(out, "%zu of %zu %s %s", count->waiters, total, noun,
			   count->waiters == 1 ? "waits" : "wait");
}

static void add_stall_end(struct buf *out, const struct parties *parties, const struct stall *stall)
{
	const struct profile *p = parties->profile;
	const struct party_node *end = stall->ends.list.items[0];
	size_t others = 0;

	VEC_FOR_EACH (other, &stall->ends.list)
		others += *other != end && (*other)->waiter_count;
	if (end->is_in_cycle) {
		buf_add_text(out, end->wait->flags & WAIT_DEADLOCKED ? "in or behind a deadlock"
								     : "in or behind a cycle");
	} else if (end->cause) {
		buf_add_text(out, "for one cause: ");
		add_string(out, p, end->cause->name);
	} else if (!end->waiter_count) {
		add_wanted(out, p, end->wait);
		if (wait_class_of(p, end->wait) != WAIT_CLASS_RESOURCE)
			buf_add_text(out, ", and the blocker is unknown");
	} else {
		buf_add_text(out, "behind ");
		add_party_name(out, parties, end);
		if (others == 1) {
			buf_add_text(out, " and ");
			add_party_name(out, parties, stall->ends.list.items[1]);
		} else if (others) {
			buf_format(out, " and %zu others", others);
		} else if (end->wait) {
			buf_add_text(out, ", which waits ");
			add_wanted(out, p, end->wait);
		}
	}
}

static bool has_gaps(const struct parties *parties)
{
	VEC_FOR_EACH (coverage, &parties->coverage)
		if ((*coverage)->why_not)
			return true;
	return !parties->coverage.len;
}

static void add_calm(struct diagnosis *d, const struct head_count *count)
{
	struct buf *out = &d->headline;

	if (d->findings.len)
		buf_add_text(out, "no chain of waits was found.");
	else if (count->unexplained)
		buf_format(
			out,
			"no blocker was found. %zu of %zu threads %s asleep and not known to be idle.",
			count->unexplained, count->threads, count->unexplained == 1 ? "is" : "are");
	else if (has_gaps(&d->parties))
		buf_format(out, "no wait was found. %zu of %zu threads %s busy.", count->busy,
			   count->threads, count->busy == 1 ? "is" : "are");
	else
		buf_format(out, "nothing is stalled. %zu of %zu threads %s busy, and none waits.",
			   count->busy, count->threads, count->busy == 1 ? "is" : "are");
}

static void add_headline(struct diagnosis *d)
{
	struct head_count count = count_heads(&d->parties);
	struct buf *out = &d->headline;

	add_subject(out, &d->parties);

	bool has_subject = out->len;

	if (!d->stalls.list.len) {
		add_calm(d, &count);
		if (!has_subject)
			out->data[0] = 'N';
		return;
	}

	const struct stall *largest = d->stalls.list.items[0];

	add_waiter_count(out, &count);
	if (d->stalls.list.len > 1)
		buf_format(out, ", %zu of them ", largest->waiter_count);
	else
		buf_add_text(out, count.waiters > 2 ? ", all " : ", ");
	add_stall_end(out, &d->parties, largest);
	buf_add_char(out, '.');
}

/* Only if every wait's blockers are known can the rest be cleared. */
static void add_remarks(struct diagnosis *d)
{
	bool is_all_known = !has_gaps(&d->parties), blames_session = false;
	size_t others = 0;

	if (d->stalls.are_for_work)
		buf_add_text(&d->remarks,
			     "A program that has nothing to do waits in this way too.\n");
	VEC_FOR_EACH (each, &d->parties.nodes) {
		const struct party_node *node = *each;

		if (node->wait &&
		    wait_class_of(d->parties.profile, node->wait) == WAIT_CLASS_SERVER)
			is_all_known &= node->blockers.len > 0;
		blames_session |= node->stall && node->session && node->waiter_count;
		/* A parallel worker, for one, is in the transaction of the session that it helps.
		 */
		others += !node->stall && !node->waiters.len && is_client(node) &&
			  (node->session->flags & DB_SESSION_IN_TRANSACTION);
	}
	d->clears_open_transactions = is_all_known && blames_session && others;
	if (d->clears_open_transactions)
		buf_format(&d->remarks, "%zu other open transaction%s nobody.\n", others,
			   others == 1 ? " blocks" : "s block");
}

static void add_coverage(struct diagnosis *d)
{
	CLEANUP(map_deinit) struct map said = { 0 };
	const struct profile *p = d->parties.profile;
	struct buf *out = &d->gaps;

	if (!d->parties.coverage.len)
		buf_add_text(out,
			     "Not looked at: a server's own locks, file locks, pipes and sockets, "
			     "which this input does not record.\n");
	VEC_FOR_EACH (coverage, &d->parties.coverage) {
		if (d->stalls.list.len || (*coverage)->why_not ||
		    (*map_slot(&said, (*coverage)->subject))++)
			continue;
		buf_add_text(&d->remarks, said.len == 1 ? "Looked at: " : ", ");
		add_string(&d->remarks, p, (*coverage)->subject);
	}
	buf_add_text(&d->remarks, said.len ? ".\n" : "");
	VEC_FOR_EACH (each, &d->parties.coverage) {
		const struct coverage *coverage = *each;

		if (!coverage->why_not ||
		    (*map_slot(&said, (uint64_t)coverage->why_not << 32 | coverage->subject))++)
			continue;
		buf_add_text(out, "Not looked at: ");
		add_string(out, p, coverage->subject);
		buf_add_text(out, "; ");
		add_string(out, p, coverage->why_not);
		buf_add_text(out, ".\n");
	}
}

static bool waits_for_free_space(const struct profile *p, const struct party_node *node)
{
	struct stack stack = profile_stack(p, node->sample->stack);

	for (uint32_t i = 0; i < stack.depth; i++) {
		struct slice name = profile_string(p, profile_frame(p, stack.frames[i])->name);

		if (slice_is(name, "wait_for_free_space") ||
		    slice_is(name, "mariadb_sleep_for_space"))
			return true;
	}
	return false;
}

/* MariaDB and MySQL sleep, with their locks, until a write that found no space can be repeated. */
static void blame_full_disks(struct parties *parties)
{
	VEC_FOR_EACH (cause, &parties->process_causes) {
		if (!slice_is(profile_string(parties->profile, (*cause)->name), CAUSE_FULL_DISK))
			continue;
		VEC_FOR_EACH (node, &parties->nodes)
			if ((*node)->party.pid == (*cause)->server_pid && (*node)->sample &&
			    !(*node)->wait && !(*node)->cause &&
			    waits_for_free_space(parties->profile, *node))
				(*node)->cause = *cause;
	}
}

void diagnose(struct diagnosis *diagnosis)
{
	struct parties *parties = &diagnosis->parties;

	parties_link(parties);
	blame_full_disks(parties);
	diagnosis->stalls = stalls_find(parties);
	add_findings(&diagnosis->findings, parties);
	add_headline(diagnosis);
	VEC_FOR_EACH (stall, &diagnosis->stalls.list) {
		struct buf advice = { 0 };

		add_advice(&advice, parties, &diagnosis->stalls, *stall);
		VEC_PUSH(&diagnosis->advice, advice);
	}
	add_remarks(diagnosis);
	add_coverage(diagnosis);
}

static void add_lines_as_one(struct buf *out, struct slice lines)
{
	while (lines.len) {
		buf_add_char(out, ' ');
		buf_add_slice(out, slice_take_until(&lines, '\n'));
	}
}

void diagnosis_add_cause(const struct diagnosis *diagnosis, struct buf *out)
{
	buf_add_slice(out, buf_slice(&diagnosis->headline));
	add_lines_as_one(out, buf_slice(&diagnosis->findings));
	if (diagnosis->advice.len)
		add_lines_as_one(out, buf_slice(&diagnosis->advice.items[0]));
}
