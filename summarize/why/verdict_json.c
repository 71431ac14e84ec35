#include "summarize/why/verdict_json.h"

#include <inttypes.h>

#include "base/json.h"

static void add_party(struct buf *out, const struct profile *p, const struct party *party)
{
	json_add_number(out, "pid", (uint32_t)party->pid);
	json_add_number(out, "tid", (uint32_t)party->tid);
	json_add_number(out, "connection_id", party->connection_id);
	json_add_number(out, "goroutine", party->goroutine);
	json_add_text(out, "xid", profile_string(p, party->xid));
}

static void add_links(struct buf *out, const struct profile *p, const char *key,
		      const struct party_link *links, size_t count)
{
	if (!count)
		return;
	json_add_key(out, key);
	buf_add_char(out, '[');
	for (size_t i = 0; i < count; i++) {
		json_separate(out, " ");
		buf_add_char(out, '{');
		add_party(out, p, &links[i].node->party);
		if (links[i].blocker->role == BLOCKER_QUEUED)
			buf_add_text(out, ", \"queued\": true");
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

static void add_wait(struct buf *out, const struct profile *p, const struct party_node *node)
{
	const struct wait *wait = node->wait;

	json_separate(out, "\n");
	buf_add_text(out, "{\"waiter\": {");
	add_party(out, p, &node->party);
	buf_add_char(out, '}');
	if (!wait && node->side_wait && wait_class_of(p, node->side_wait) == WAIT_CLASS_SERVER)
		wait = node->side_wait;
	json_add_text(out, "kind", profile_string(p, wait ? wait->kind : node->cause->name));
	if (wait && !wait->object && wait->address)
		buf_format(out, ", \"object\": \"0x%" PRIx64 "\"", wait->address);
	json_add_text(out, "object", profile_string(p, wait ? wait->object : 0));
	json_add_text(out, "mode", profile_string(p, wait ? wait->mode : 0));
	json_add_seconds(out, "waited", wait ? wait->waited_ns : 0);
	if (node->wait) {
		add_links(out, p, "blockers", node->blockers.items, node->blockers.len);
		add_links(out, p, "guesses", node->guesses.items, node->guesses.len);
	}
	buf_add_char(out, '}');
}

static void add_blockers(struct buf *out, const struct diagnosis *diagnosis)
{
	const struct profile *p = diagnosis->parties.profile;
	VEC(const struct party_node *) ends = { 0 };

	VEC_FOR_EACH (stall, &diagnosis->stalls.list)
		VEC_FOR_EACH (end, &(*stall)->ends.list)
			if ((*end)->waiter_count || (*end)->is_in_cycle)
				VEC_PUSH(&ends, *end);
	VEC_SORT(&ends, compare_ends);
	VEC_FOR_EACH (end, &ends) {
		json_separate(out, "\n");
		buf_add_char(out, '{');
		add_party(out, p, &(*end)->party);
		json_add_number(out, "waiters", MAX((*end)->waiter_count, 1));
		json_add_text(out, "release", profile_string(p, release_of_end(p, *end)));
		buf_add_char(out, '}');
	}
	VEC_FREE(&ends);
}

static void add_session(struct buf *out, const struct profile *p, const struct party_node *node)
{
	const struct db_session *session = node->session;

	json_separate(out, "\n");
	buf_add_char(out, '{');
	add_party(out, p, &node->party);
	json_add_text(out, "role", profile_string(p, session->role));
	json_add_text(out, "user", profile_string(p, session->user));
	json_add_text(out, "host", profile_string(p, session->host));
	json_add_text(out, "database", profile_string(p, session->database));
	json_add_text(out, "state", profile_string(p, session->state));
	json_add_key(out, "active");
	buf_add_text(out, session->flags & DB_SESSION_ACTIVE ? "true" : "false");
	json_add_key(out, "in_transaction");
	buf_add_text(out, session->flags & DB_SESSION_IN_TRANSACTION ? "true" : "false");
	json_add_text(out, "statement", profile_string(p, session->statement));
	json_add_text(out, "last_statement", profile_string(p, session->last_statement));
	json_add_seconds(out, "statement_age", session->statement_ns);
	json_add_seconds(out, "transaction_age", session->transaction_ns);
	json_add_seconds(out, "idle", session->idle_ns);
	buf_add_char(out, '}');
}

static void add_gaps(struct buf *out, const struct parties *parties)
{
	CLEANUP(map_deinit) struct map said = { 0 };

	VEC_FOR_EACH (coverage, &parties->coverage) {
		if (!(*coverage)->why_not || (*map_slot(&said, (*coverage)->subject))++)
			continue;
		json_separate(out, " ");
		json_add_string(out, profile_string(parties->profile, (*coverage)->subject));
		buf_add_text(out, ": ");
		json_add_string(out, profile_string(parties->profile, (*coverage)->why_not));
	}
}

void add_diagnosis_json(struct buf *out, const struct diagnosis *diagnosis)
{
	CLEANUP(buf_deinit) struct buf cause = { 0 };
	const struct parties *parties = &diagnosis->parties;

	diagnosis_add_cause(diagnosis, &cause);
	buf_add_text(out, "\"cause\": ");
	json_add_string(out, buf_slice(&cause));
	buf_add_text(out, ",\n\"blockers\": [");
	add_blockers(out, diagnosis);
	buf_add_text(out, "],\n\"waits\": [");
	VEC_FOR_EACH (node, &parties->nodes)
		if (node_is_stalled(*node))
			add_wait(out, parties->profile, *node);
	buf_add_text(out, "],\n\"sessions\": [");
	VEC_FOR_EACH (node, &parties->nodes)
		if ((*node)->session)
			add_session(out, parties->profile, *node);
	buf_add_text(out, "],\n\"not_looked_at\": {");
	add_gaps(out, parties);
	buf_add_text(out, "},\n");
}
