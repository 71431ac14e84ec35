#include "summarize/locks/ledger.h"

#include <inttypes.h>

#include "base/clock.h"
#include "samples/lock_watch.h"
#include "summarize/locks/lock_text.h"
#include "summarize/tally.h"

#define SHOWN_LOCKS 20
#define EXPLAINED_LOCKS 8
#define SHOWN_SHARES 3
#define SHOWN_STACKS 20
#define COUNT_WIDTH 9
#define NOT_SAMPLED "[no stack: not sampled]"
#define NO_HOLDER "[no holder: a timeout, a signal, a thread's exit, or still waiting]"

/* A lock, or for holds also a stack. */
struct ledger_row {
	struct event lock; /* the first event that says most of it */
	bool has_several_locks, has_several_processes;
	string_id site; /* of a stack */
	struct durations durations;
	struct map ns_by_holder, ns_by_waiter; /* by site */
	uint64_t rank;
	size_t arrival;
};

static void rows_deinit(struct ledger_rows *rows)
{
	VEC_FOR_EACH (row, &rows->list) {
		durations_deinit(&row->durations);
		map_deinit(&row->ns_by_holder);
		map_deinit(&row->ns_by_waiter);
	}
	VEC_FREE(&rows->list);
	interner_deinit(&rows->keys);
}

void ledger_deinit(struct ledger *ledger)
{
	rows_deinit(&ledger->locks);
	rows_deinit(&ledger->stacks);
	VEC_FREE(&ledger->site_by_stack);
	buf_deinit(&ledger->text);
}

static bool is_text(const struct ledger *ledger, string_id id, const char *text)
{
	return slice_is(profile_string(ledger->labeler->profile, id), text);
}

static string_id site_of(struct ledger *ledger, uint32_t stack_plus_one, const char *otherwise)
{
	struct profile *profile = ledger->labeler->profile;

	if (!stack_plus_one)
		return profile_add_text(profile, otherwise);

	string_id *site = VEC_SLOT(&ledger->site_by_stack, stack_plus_one - 1);

	if (!*site) {
		buf_clear(&ledger->text);
		add_caller_of_libc(&ledger->text, ledger->labeler, ledger->rules,
				   stack_plus_one - 1);
		*site = profile_add_string(profile, buf_slice(&ledger->text));
	}
	return *site;
}

static pid_t pid_of(const struct ledger *ledger, const struct event *event)
{
	return profile_thread(ledger->labeler->profile, event->at.thread)->pid;
}

static void add_durations(struct durations *durations, const struct event *event)
{
	uint64_t count = MAX(event->count, 1);
	bool knows_longest = count > 1 && event->value > 0 && event->value <= event->duration_ns;

	if (knows_longest)
		durations_add(durations, event->value, 1);
	durations_add(durations, event->duration_ns - (knows_longest ? event->value : 0),
		      count - knows_longest);
}

static struct ledger_row *charge_row(struct ledger *ledger, struct ledger_rows *rows,
				     const uint64_t key[3], const struct event *event)
{
	uint32_t index = intern(&rows->keys, key, 3 * sizeof(*key));
	struct ledger_row *row = VEC_SLOT(&rows->list, index);

	if (row->lock.kind) {
		row->has_several_locks |=
			row->lock.id != event->id || row->lock.name != event->name;
		row->has_several_processes |= pid_of(ledger, &row->lock) != pid_of(ledger, event);
	}
	if (!row->lock.kind || is_text(ledger, row->lock.category, LOCK_KIND_FUTEX))
		row->lock = *event;
	ledger->has_several_processes |=
		row->has_several_processes ||
		pid_of(ledger, &rows->list.items[0].lock) != pid_of(ledger, event);
	row->arrival = index;
	add_durations(&row->durations, event);
	return row;
}

static void charge_site(struct map *ns_by_site, string_id site, const struct event *event)
{
	uint64_t *ns = map_slot(ns_by_site, site);

	*ns = saturating_sum(*ns, MAX(event->duration_ns, 0));
}

static void add_timed(struct ledger *ledger, const struct event *event)
{
	string_id site = site_of(ledger, event->at.stack_plus_one, NOT_SAMPLED);
	/* The forks of a server, which may be thousands, have a lock or its copies at one address.
	 */
	const uint64_t by_site[] = { 0, 0, site }, by_lock[] = { 0, event->id, event->name };
	/* Such as those for metadata and row locks: each waiter has one of its own. */
	bool is_private = !event->name && is_text(ledger, event->category, LOCK_KIND_CONDITION);
	struct ledger_row *lock =
		charge_row(ledger, &ledger->locks, is_private ? by_site : by_lock, event);

	if (event->kind == EVENT_LOCK_HOLD) {
		charge_row(ledger, &ledger->stacks, by_site, event)->site = site;
		return;
	}
	charge_site(&lock->ns_by_waiter, site, event);
	charge_site(&lock->ns_by_holder,
		    site_of(ledger, event->peer.stack_plus_one,
			    event->at.stack_plus_one ? NO_HOLDER : NOT_SAMPLED),
		    event);
}

void ledger_add(struct ledger *ledger, const struct event *event)
{
	const char *counter = ledger->kind == EVENT_LOCK_HOLD ? HOLDS_WATCHED_MS : WAITS_WATCHED_MS;

	if (event->kind == ledger->kind && is_timed_lock_event(event))
		add_timed(ledger, event);
	else if (event->kind == EVENT_COUNTER && is_text(ledger, event->name, counter))
		ledger->watched_ms = saturating_sum(ledger->watched_ms, MAX(event->value, 0));
	else
		return;
	ledger->is_used = true;
}

static int compare_rows(const void *a, const void *b)
{
	const struct ledger_row *one = a, *other = b;

	return COMPARE(other->rank, one->rank) ?: COMPARE(one->arrival, other->arrival);
}

static void rank_rows(struct ledger_rows *rows, enum lock_order order)
{
	VEC_FOR_EACH (row, &rows->list)
		row->rank = order == ORDER_TOTAL ? row->durations.total_ns
			    : order == ORDER_COUNT
				    ? row->durations.count
				    : (uint64_t)durations_percentile(&row->durations, 100);
	VEC_SORT(&rows->list, compare_rows);
}

static void add_lock(const struct ledger *ledger, const struct ledger_row *row, struct buf *out)
{
	const struct profile *profile = ledger->labeler->profile;

	if (!row->lock.id) {
		buf_add_text(out, LOCK_KIND_OTHERS);
	} else if (row->has_several_locks) {
		buf_add_printable(out, profile_string(profile, row->lock.category));
		buf_add_text(out, ", several");
	} else {
		add_lock_name(out, profile, &row->lock);
		if (row->has_several_processes)
			buf_add_text(out, ", in several processes");
		else if (ledger->has_several_processes)
			buf_format(out, ", in process %d", pid_of(ledger, &row->lock));
	}
}

static void add_row(const struct ledger *ledger, const struct ledger_row *row, struct buf *out)
{
	const struct durations *durations = &row->durations;
	const uint64_t figures[] = { durations->total_ns / durations->count,
				     durations_percentile(durations, 99),
				     durations_percentile(durations, 100) };

	add_duration(out, DURATION_WIDTH, durations->total_ns);
	buf_format(out, " %*" PRIu64, COUNT_WIDTH, durations->count);
	for (size_t i = 0; i < ARRAY_LEN(figures); i++)
		add_duration(out, DURATION_WIDTH + 2, figures[i]);
	buf_add_text(out, "  ");
	add_lock(ledger, row, out);
	buf_add_char(out, '\n');
	if (row->site)
		buf_format(out, "    %s\n", profile_text(ledger->labeler->profile, row->site));
}

static uint64_t total_from(const struct ledger_rows *rows, size_t first)
{
	uint64_t total_ns = 0;

	for (size_t i = first; i < rows->list.len; i++)
		total_ns = saturating_sum(total_ns, rows->list.items[i].durations.total_ns);
	return total_ns;
}

static void write_table(const struct ledger *ledger, const struct ledger_rows *rows, size_t shown,
			const char *heading, struct buf *out)
{
	buf_format(out, "\n%*s %*s%*s%*s%*s  %s\n", DURATION_WIDTH, "total", COUNT_WIDTH, "count",
		   DURATION_WIDTH + 2, "mean", DURATION_WIDTH + 2, "p99", DURATION_WIDTH + 2, "max",
		   heading);
	for (size_t i = 0; i < MIN(shown, rows->list.len); i++)
		add_row(ledger, &rows->list.items[i], out);
	if (rows->list.len <= shown)
		return;
	add_duration(out, DURATION_WIDTH, total_from(rows, shown));
	buf_format(out, " in %zu more\n", rows->list.len - shown);
}

struct share {
	const char *site;
	uint64_t ns;
};

static int compare_shares(const void *a, const void *b)
{
	const struct share *one = a, *other = b;

	return COMPARE(other->ns, one->ns) ?: strcmp(one->site, other->site);
}

static void write_shares(const struct ledger *ledger, const char *title,
			 const struct map *ns_by_site, uint64_t total_ns, struct buf *out)
{
	VEC(struct share) shares = { 0 };

	for (size_t i = 0; i < ns_by_site->slot_count; i++)
		if (ns_by_site->slots[i].used)
			VEC_PUSH(&shares,
				 { profile_text(ledger->labeler->profile, ns_by_site->slots[i].key),
				   ns_by_site->slots[i].value });
	VEC_SORT(&shares, compare_shares);
	for (size_t i = 0; i < MIN(shares.len, SHOWN_SHARES); i++) {
		buf_format(out, "  %s ", title);
		add_duration(out, DURATION_WIDTH, shares.items[i].ns);
		buf_format(out, " %3.0f%%  %s\n",
			   100 * (double)shares.items[i].ns / (double)MAX(total_ns, 1),
			   shares.items[i].site);
	}
	VEC_FREE(&shares);
}

static void explain_locks(const struct ledger *ledger, struct buf *out)
{
	for (size_t i = 0; i < MIN(EXPLAINED_LOCKS, ledger->locks.list.len); i++) {
		const struct ledger_row *row = &ledger->locks.list.items[i];
		/* Whoever signals a condition need not have been in anybody's way. */
		bool is_condition = is_text(ledger, row->lock.category, LOCK_KIND_CONDITION);

		buf_format(out, "\n%zu. ", i + 1);
		add_lock(ledger, row, out);
		buf_add_char(out, '\n');
		write_shares(ledger, is_condition ? "waker " : "holder", &row->ns_by_holder,
			     row->durations.total_ns, out);
		write_shares(ledger, "waiter", &row->ns_by_waiter, row->durations.total_ns, out);
	}
}

static void write_headline(const struct ledger *ledger, struct buf *out)
{
	const char *noun = ledger->kind == EVENT_LOCK_HOLD ? "hold" : "wait";
	uint64_t count = 0;

	VEC_FOR_EACH (row, &ledger->locks.list)
		count = saturating_sum(count, row->durations.count);
	if (count) {
		buf_format(out, "%" PRIu64 " %s%s, ", count, noun, count == 1 ? "" : "s");
		add_duration(out, 0, total_from(&ledger->locks, 0));
		buf_add_text(out, " in all,");
	} else {
		buf_format(out, "No %ss", noun);
	}
	if (ledger->watched_ms)
		buf_format(
			out, " in %s of watching",
			duration_format(MIN(ledger->watched_ms, INT64_MAX / NS_PER_MS) * NS_PER_MS)
				.text);
	else
		buf_add_text(out, " in part of a watch");
	if (ledger->kind == EVENT_LOCK_WAIT && !ledger->options->keeps_idle)
		buf_add_text(out, "; idle waits are left out");
	buf_add_text(out, ".\n");
}

void ledger_write(struct ledger *ledger, struct buf *out)
{
	rank_rows(&ledger->locks, ledger->options->order);
	rank_rows(&ledger->stacks, ledger->options->order);
	write_headline(ledger, out);
	if (!ledger->locks.list.len)
		return;
	if (ledger->kind == EVENT_LOCK_HOLD)
		write_table(ledger, &ledger->stacks, SHOWN_STACKS, "lock, and where it was taken",
			    out);
	write_table(ledger, &ledger->locks, SHOWN_LOCKS, "lock", out);
	if (ledger->kind == EVENT_LOCK_WAIT)
		explain_locks(ledger, out);
}
