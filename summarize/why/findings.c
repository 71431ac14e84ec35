#include "summarize/why/findings.h"

#include <inttypes.h>

#include "summarize/brief/short_statement.h"
#include "summarize/why/party_text.h"

#define MIN_STORM 8
#define MAX_ACCOUNTS 3
#define STATEMENT_COLUMNS 100

bool is_client(const struct party_node *node)
{
	return node->session && node->party.connection_id &&
	       !(node->session->flags & DB_SESSION_BACKGROUND);
}

void add_cause_sentences(struct buf *out, const struct profile *p, const struct cause *cause)
{
	add_string(out, p, cause->text);
	buf_add_text(out, cause->advice ? " " : "");
	add_string(out, p, cause->advice);
}

/* Another process was read only for the chain that leads to it. */
static bool concerns_target(const struct parties *parties, int32_t pid)
{
	if (!parties_thread_count(parties, pid))
		return true;
	VEC_FOR_EACH (node, &parties->nodes)
		if ((*node)->party.pid == pid && ((*node)->is_selected || (*node)->stall))
			return true;
	return false;
}

static void add_process_causes(struct buf *out, const struct parties *parties)
{
	CLEANUP(map_deinit) struct map said = { 0 };

	/* The advice for a chain says those at its end. */
	VEC_FOR_EACH (node, &parties->nodes)
		if ((*node)->stall && (*node)->cause)
			map_slot(&said, (*node)->cause->text);
	VEC_FOR_EACH (each, &parties->process_causes) {
		const struct cause *cause = *each;

		if (map_find(&said, cause->text) || !concerns_target(parties, cause->server_pid))
			continue;
		map_slot(&said, cause->text);
		add_cause_sentences(out, parties->profile, cause);
		if (cause->release) {
			buf_add_text(out, "\n" CURE_PREFIX "end it: ");
			add_server_of_statement(out,
						parties->servers.len > 1 ? cause->server_pid : 0);
			add_string(out, parties->profile, cause->release);
			buf_add_char(out, '.');
		}
		buf_add_char(out, '\n');
	}
}

struct account {
	size_t count, idle_count;
	uint32_t name;
};

static int compare_accounts(const void *a, const void *b)
{
	const struct account *one = a, *other = b;

	return one->count != other->count ? COMPARE(other->count, one->count)
					  : COMPARE(one->name, other->name);
}

static void add_max_connections(struct buf *out, const struct parties *parties,
				const struct db_server *server)
{
	CLEANUP(interner_deinit) struct interner names = { 0 };
	CLEANUP(buf_deinit) struct buf name = { 0 };
	VEC(struct account) accounts = { 0 };
	size_t total = 0;

	VEC_FOR_EACH (node, &parties->nodes) {
		const struct db_session *session = (*node)->session;

		if (!is_client(*node) ||
		    (session->server_pid ? session->server_pid : session->party.pid) != server->pid)
			continue;
		buf_clear(&name);
		add_account(&name, parties->profile, session);

		uint32_t index = intern(&names, buf_text(&name), name.len);
		struct account *account = VEC_SLOT(&accounts, index);

		account->name = index;
		account->count++;
		account->idle_count += !(session->flags & DB_SESSION_ACTIVE);
		total++;
	}
	VEC_SORT(&accounts, compare_accounts);
	if (server->max_connections && total >= server->max_connections) {
		buf_format(
			out,
			"All %" PRIu64
			" connections that max_connections allows are taken, so new clients are refused:",
			server->max_connections);
		for (size_t i = 0; i < MIN(accounts.len, MAX_ACCOUNTS); i++) {
			const struct account *account = &accounts.items[i];
			struct slice text = interned(&names, account->name);

			buf_format(out, "%s %zu by %s (%zu idle)", i ? "," : "", account->count,
				   text.len ? text.ptr : "unknown users", account->idle_count);
		}
		buf_add_text(out, accounts.len > MAX_ACCOUNTS ? ", and others.\n" : ".\n");
	}
	VEC_FREE(&accounts);
}

static bool runs_statement(const struct party_node *node)
{
	return node->is_selected && !node->stall && node->sample && node_statement(node) &&
	       (node->sample->state == STATE_RUNNING || node->sample->state == STATE_RUNNABLE);
}

/* A server that answers one statement quickly and often is only busy. */
static void add_storm(struct buf *out, const struct parties *parties)
{
	CLEANUP(map_deinit) struct map count_by_statement = { 0 };
	size_t running = 0, most = 0;
	string_id commonest = 0;

	VEC_FOR_EACH (node, &parties->nodes) {
		const struct db_session *session = (*node)->session;

		if (!runs_statement(*node))
			continue;
		running++;
		if (session && session->statement_ns > 0 && session->statement_ns < PASSING_WAIT_NS)
			continue;

		size_t count = ++*map_slot(&count_by_statement, node_statement(*node));

		if (count > most) {
			most = count;
			commonest = node_statement(*node);
		}
	}
	/* A text in brackets stands for a statement that could not be read. */
	if (most < MIN_STORM || 2 * most <= running ||
	    *profile_text(parties->profile, commonest) == '[')
		return;
	buf_format(out, "A storm of one statement: %zu of the %zu connections that want a CPU run ",
		   most, running);
	add_short_statement(out, profile_string(parties->profile, commonest), STATEMENT_COLUMNS);
	buf_add_text(out, "\nCheck its plan, and who sends it so often.\n");
}

static void add_stopped_processes(struct buf *out, const struct parties *parties)
{
	CLEANUP(map_deinit) struct map stopped_by_pid = { 0 };
	size_t said = 0;

	VEC_FOR_EACH (each, &parties->nodes) {
		const struct party_node *node = *each;
		int32_t pid = node->party.pid;

		if (!pid || !node->sample || node->sample->state != STATE_STOPPED ||
		    node->sample->method == CAPTURE_CORE ||
		    (node->wait && wait_is_kind(parties->profile, node->wait, WAIT_KIND_CGROUP)) ||
		    ++*map_slot(&stopped_by_pid, (uint32_t)pid) <
			    parties_thread_count(parties, pid) ||
		    !concerns_target(parties, pid) || said++ >= MAX_ACCOUNTS)
			continue;
		buf_format(out,
			   "Process %" PRId32
			   " is stopped. Unless a debugger holds it, kill -CONT %" PRId32
			   " lets it go on.\n",
			   pid, pid);
	}
}

void add_findings(struct buf *out, const struct parties *parties)
{
	CLEANUP(map_deinit) struct map seen_servers = { 0 };

	add_process_causes(out, parties);
	add_stopped_processes(out, parties);
	VEC_FOR_EACH (server, &parties->servers)
		if (!(*map_slot(&seen_servers, (uint32_t)(*server)->pid))++)
			add_max_connections(out, parties, *server);
	add_storm(out, parties);
}
