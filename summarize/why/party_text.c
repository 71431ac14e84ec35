#include "summarize/why/party_text.h"

#include <inttypes.h>

#include "summarize/brief/folded_stack.h"
#include "summarize/locks/lock_text.h"

enum party_type { CONNECTION, TRANSACTION, GOROUTINE, PROCESS, THREAD };

static enum party_type type_of(const struct parties *parties, const struct party_node *node)
{
	const struct party *party = &node->party;

	if (party->connection_id)
		return CONNECTION;
	if (party->xid && !party->tid)
		return TRANSACTION;
	if (party->goroutine)
		return GOROUTINE;
	if (party->pid && (!party->tid || (party->tid == party->pid &&
					   parties_thread_count(parties, party->pid) <= 1)))
		return PROCESS;
	return THREAD;
}

const char *party_noun(const struct parties *parties, const struct party_node *node, bool is_plural)
{
	static const char *const nouns[][2] = {
		[CONNECTION] = { "connection", "connections" },
		[TRANSACTION] = { "transaction", "transactions" },
		[GOROUTINE] = { "goroutine", "goroutines" },
		[PROCESS] = { "process", "processes" },
		[THREAD] = { "thread", "threads" },
	};

	return nouns[type_of(parties, node)][is_plural];
}

static void add_process_name(struct buf *out, const struct parties *parties, int32_t pid)
{
	const struct party_node *thread = parties_first_thread(parties, pid);
	string_id name =
		thread ? profile_thread(parties->profile, thread->thread)->process_name : 0;

	buf_format(out, "process %" PRId32, pid);
	if (!name)
		return;
	buf_add_text(out, " \"");
	add_string(out, parties->profile, name);
	buf_add_char(out, '"');
}

int32_t server_to_name(const struct parties *parties, const struct party_node *node)
{
	if (parties->servers.len < 2)
		return 0;
	return node->session && node->session->server_pid ? node->session->server_pid
							  : node->party.pid;
}

void add_server_of_statement(struct buf *out, int32_t pid)
{
	if (pid)
		buf_format(out, "in the server whose process id is %" PRId32 ", ", pid);
}

void add_party_name(struct buf *out, const struct parties *parties, const struct party_node *node)
{
	const struct party *party = &node->party;

	switch (type_of(parties, node)) {
	case CONNECTION:
		buf_format(out, "connection %" PRIu64, party->connection_id);
		break;
	case TRANSACTION:
		buf_add_text(out, "transaction ");
		add_string(out, parties->profile, party->xid);
		break;
	case GOROUTINE:
		buf_format(out, "goroutine %" PRIu64, party->goroutine);
		break;
	case PROCESS:
		add_process_name(out, parties, party->pid);
		break;
	case THREAD:
		if (node->thread)
			add_thread_name(out, parties->profile, node->thread);
		else
			buf_format(out, "thread %" PRId32, party->tid);
		if (party->pid && (parties->target_process_count > 1 ||
				   !parties_is_target(parties, party->pid))) {
			buf_add_text(out, " of ");
			add_process_name(out, parties, party->pid);
		}
		break;
	}
	if (type_of(parties, node) <= TRANSACTION && server_to_name(parties, node))
		buf_format(out, " of server %" PRId32, server_to_name(parties, node));
}

void add_account(struct buf *out, const struct profile *p, const struct db_session *session)
{
	add_string(out, p, session->user);
	if (session->host) {
		buf_add_char(out, '@');
		add_string(out, p, session->host);
	}
}

static void add_age(struct buf *out, const char *lead, int64_t ns)
{
	if (ns > 0)
		buf_format(out, "%s%s", lead, duration_format(ns).text);
}

void add_place(struct buf *out, const struct parties *parties, struct labeler *labeler,
	       const struct party_node *node)
{
	CLEANUP(buf_deinit) struct buf site = { 0 };
	struct slice call =
		profile_string(parties->profile, node->sample ? node->sample->syscall : 0);
	struct folded_stack folded = { 0 };

	if (node->stack_plus_one)
		fold_stack(labeler, parties->rules, node->stack_plus_one - 1, &folded);
	VEC_FOR_EACH (label, &folded.labels) {
		buf_add_text(&site, site.len ? " < " : "");
		add_string(&site, parties->profile, *label);
	}
	VEC_FREE(&folded.labels);
	if (syscall_says_more(call, buf_slice(&site))) {
		buf_add_printable(out, call);
		buf_add_text(out, site.len ? " < " : "");
	}
	buf_add_slice(out, buf_slice(&site));
}

static void add_session_activity(struct buf *out, const struct parties *parties,
				 const struct party_node *node)
{
	const struct db_session *session = node->session;
	bool is_active = session->flags & DB_SESSION_ACTIVE;

	if (!node->party.connection_id && !node->party.tid) {
		buf_add_text(out, "has no connection");
		add_age(out, ", open for ", session->transaction_ns);
		return;
	}
	buf_add_text(out, is_active ? "active" : "idle");
	if (is_active)
		add_age(out, " for ", session->statement_ns);
	else if (session->idle_ns > 0 || !node->sample)
		add_age(out, " for ", session->idle_ns);
	else
		add_age(out, " for ", node->sample->asleep_ns);
	if (session->flags & DB_SESSION_IN_TRANSACTION) {
		buf_add_text(out, ", in a transaction");
		add_age(out, " for ", session->transaction_ns);
	}
	if (is_active && session->state) {
		buf_add_text(out, ": ");
		add_string(out, parties->profile, session->state);
	}
}

static void add_thread_activity(struct buf *out, const struct parties *parties,
				struct labeler *labeler, const struct party_node *node)
{
	static const char *const states[] = {
		[STATE_UNKNOWN] = "",	     [STATE_RUNNING] = "running",
		[STATE_SLEEPING] = "asleep", [STATE_DISK] = "in uninterruptible sleep",
		[STATE_STOPPED] = "stopped", [STATE_RUNNABLE] = "waiting for a CPU",
	};
	const struct sample *sample = node->sample;
	bool has_state = sample && sample->state != STATE_UNKNOWN;

	if (has_state) {
		buf_add_text(out, states[sample->state]);
		add_age(out, " for ", sample->asleep_ns);
	}
	if (node->stack_plus_one) {
		buf_add_text(out, has_state ? " in " : "in ");
		add_place(out, parties, labeler, node);
	} else {
		buf_add_text(out, "was not read");
	}
}

void add_activity(struct buf *out, const struct parties *parties, struct labeler *labeler,
		  const struct party_node *node)
{
	const struct db_session *session = node->session;
	const struct party_node *thread = parties_first_thread(parties, node->party.pid);

	if (session && ((session->flags & DB_SESSION_ACTIVE) ||
			!(session->flags & DB_SESSION_BACKGROUND) || !node->stack_plus_one)) {
		add_session_activity(out, parties, node);
	} else if (type_of(parties, node) == PROCESS && !node->party.tid && thread) {
		buf_format(out, "has %zu threads, one of them ",
			   parties_thread_count(parties, node->party.pid));
		add_thread_activity(out, parties, labeler, thread);
	} else {
		add_thread_activity(out, parties, labeler, node);
	}
}

static void add_object(struct buf *out, const struct profile *p, const struct wait *wait)
{
	if (wait->object)
		add_string(out, p, wait->object);
	else
		buf_format(out, "0x%" PRIx64, wait->address);
}

/* "mutex LOCK_open", or "a shared metadata lock on shop.orders". */
static void add_lock(struct buf *out, const struct profile *p, const struct wait *wait,
		     string_id mode)
{
	if (wait_class_of(p, wait) == WAIT_CLASS_THREAD) {
		add_string(out, p, wait->kind);
		buf_add_char(out, ' ');
		add_object(out, p, wait);
		return;
	}

	const char *first_word = profile_text(p, mode ? mode : wait->kind);
	bool takes_an = (*first_word && strchr("aeioAEIO", *first_word)) ||
			slice_starts_with(slice_of(first_word), "up") ||
			slice_starts_with(slice_of(first_word), "LW");

	buf_add_text(out, takes_an ? "an " : "a ");
	add_string(out, p, mode);
	buf_add_text(out, mode ? " " : "");
	add_string(out, p, wait->kind);
	buf_add_text(out, wait->object ? " on " : "");
	add_string(out, p, wait->object);
}

/* "the pipe /run/log.fifo", but "pipe:[81]" for one that has only the kernel's name. */
static void add_channel(struct buf *out, const struct profile *p, const struct wait *wait)
{
	struct slice name = profile_string(p, wait->object);

	if (!slice_take(&name, profile_text(p, wait->kind)) || !slice_starts_with(name, ":["))
		buf_format(out, "the %s ", profile_text(p, wait->kind));
	add_object(out, p, wait);
}

void add_wanted(struct buf *out, const struct profile *p, const struct wait *wait)
{
	static const struct {
		const char *kind, *mode; /* NULL for any mode */
		const char *words;
		void (*add_rest)(struct buf *, const struct profile *, const struct wait *);
	} phrases[] = {
		{ WAIT_KIND_PIPE, WAIT_MODE_READ, "to read from ", add_channel },
		{ WAIT_KIND_PIPE, WAIT_MODE_WRITE, "to write to ", add_channel },
		{ WAIT_KIND_PIPE, NULL, "for the other end of ", add_channel },
		{ WAIT_KIND_SOCKET, WAIT_MODE_READ, "to read from ", add_channel },
		{ WAIT_KIND_SOCKET, NULL, "to write to ", add_channel },
		{ WAIT_KIND_CHANNEL, WAIT_MODE_READ, "to receive from ", add_channel },
		{ WAIT_KIND_CHANNEL, NULL, "to send to ", add_channel },
		{ WAIT_KIND_FILE, WAIT_MODE_READ, "to read from ", add_object },
		{ WAIT_KIND_FILE, WAIT_MODE_WRITE, "to write to ", add_object },
		{ WAIT_KIND_FILE, WAIT_MODE_FLUSH, "for the disk to flush ", add_object },
		{ WAIT_KIND_FILE, NULL, "for the file ", add_object },
		{ WAIT_KIND_CGROUP, NULL, "in the frozen cgroup ", add_object },
		{ WAIT_KIND_CHILD, NULL, "for a child process", NULL },
		{ LOCK_KIND_JOIN, NULL, "for a thread to end", NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(phrases); i++) {
		if (wait_is_kind(p, wait, phrases[i].kind) &&
		    (!phrases[i].mode || wait_has_mode(p, wait, phrases[i].mode))) {
			buf_add_text(out, phrases[i].words);
			if (phrases[i].add_rest)
				phrases[i].add_rest(out, p, wait);
			return;
		}
	}
	buf_add_text(out, "for ");
	add_lock(out, p, wait, wait->mode);
}

void add_held(struct buf *out, const struct profile *p, const struct wait *wait,
	      const struct blocker *blocker)
{
	if (blocker->phrase) {
		add_string(out, p, blocker->phrase);
	} else if (wait_is_kind(p, wait, LOCK_KIND_JOIN)) {
		buf_add_text(out, "has not ended");
	} else if (blocker->role == BLOCKER_SERVES) {
		buf_add_text(out, "must act first for those that wait ");
		add_wanted(out, p, wait);
	} else {
		buf_add_text(out, blocker->role == BLOCKER_QUEUED ? "is ahead in the queue for "
								  : "holds ");
		add_lock(out, p, wait, blocker->mode);
	}
}
