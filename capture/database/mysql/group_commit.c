#include "capture/database/mysql/group_commit.h"

#include <sys/syscall.h>

#include "capture/database/mysql/layout.h"

#define SUBJECT "group commits"
#define UNREADABLE "the server's exported functions do not reveal its groups"
#define CONDITION_SIZE 48
#define FOLLOWER_STACK_WORDS 256
#define LEADER_STACK_WORDS 4096
#define MAX_POSSIBLE_LEADERS 64

static void add_follower(struct mysql_server *server, size_t follower, ssize_t leader)
{
	struct wait *wait = wait_add(server, follower, "group commit",
				     leader < 0 ? 0 : server->sessions.items[leader].address);

	if (leader < 0)
		wait->why_unknown =
			profile_add_text(server->profile, "its group's leader was not found");
	else
		blocker_add(server, leader, BLOCKER_SERVES, NULL, "leads a group commit");
}

static struct mysql_session *next_to_commit(const struct mysql_server *server,
					    const struct mysql_session *session)
{
	struct mysql_session *next = session_at(server, session->fields[SESSION_NEXT_TO_COMMIT]);

	/* The links stay when the commit is over. */
	return session->fields[SESSION_IS_COMMITTING] && next && next->fields[SESSION_IS_COMMITTING]
		       ? next
		       : NULL;
}

/* MySQL links the sessions themselves, with the leader first. */
static void find_mysql_followers(struct mysql_server *server)
{
	enum { UNLINKED, FOLLOWS, IS_ADDED };
	size_t count = server->sessions.len;
	uint8_t *roles = must_alloc(count + 1, sizeof(*roles));
	struct mysql_session *next;

	coverage_add(server, SUBJECT,
		     server->layout.fields[SESSION_NEXT_TO_COMMIT].base ? NULL : UNREADABLE);
	VEC_FOR_EACH (session, &server->sessions)
		if (session_is_active(session) && (next = next_to_commit(server, session)))
			roles[session_index(server, next)] = FOLLOWS;
	for (size_t leader = 0; leader < count; leader++) {
		next = &server->sessions.items[leader];
		if (roles[leader] != UNLINKED || !session_is_active(next))
			continue;
		while ((next = next_to_commit(server, next)) &&
		       roles[session_index(server, next)] == FOLLOWS) {
			roles[session_index(server, next)] = IS_ADDED;
			add_follower(server, session_index(server, next), (ssize_t)leader);
		}
	}
	free(roles);
}

/* In MariaDB, each committer has one of these on its stack. */
struct commit_entry {
	uint64_t next, session, binary_log_data;
};

struct committer {
	bool is_follower;
	size_t group; /* the index of another committer, or its own if it stands for the group */
	size_t leader_count, leader;
};

/*
 * A follower sleeps on a condition variable of its own session. So does a leader that waits for a
 * replica or for disk space, but with a timeout.
 */
static uint64_t wakeup_condition_offset(const struct server_program *program)
{
	DATA_FLOW_TRACE(trace, program_function(program, "_ZN3THD21wait_for_wakeup_readyEv"), NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		struct place condition = found->values[0], mutex = found->values[1];

		if (found->kind == FOUND_CALL && condition.base == BASE_ARGUMENT &&
		    !condition.loads && mutex.base == BASE_ARGUMENT && !mutex.loads &&
		    condition.offsets[0] > mutex.offsets[0])
			return condition.offsets[0];
	}
	return 0;
}

static size_t group_of(struct committer *committers, size_t index)
{
	while (committers[index].group != index)
		index = committers[index].group = committers[committers[index].group].group;
	return index;
}

static bool is_entry_of(const struct mysql_server *server, const struct commit_entry *entry,
			const struct mysql_session *session, struct place binary_log_data)
{
	return session && entry->session == session->address && entry->binary_log_data &&
	       entry->binary_log_data ==
		       remote_place(&server->remote, session->address, binary_log_data);
}

/* Joins the session's group with that of the session that its entry points to. */
static void follow_entry(const struct mysql_server *server, struct committer *committers,
			 size_t index, struct place binary_log_data)
{
	const struct mysql_session *session = &server->sessions.items[index];
	size_t count = committers[index].is_follower ? FOLLOWER_STACK_WORDS : LEADER_STACK_WORDS;
	uint64_t stack[LEADER_STACK_WORDS];
	struct commit_entry entry, next;

	remote_read(&server->remote, session->thread->syscall.sp, stack, 8 * count);
	for (size_t i = 0; i + 3 <= count; i++) {
		memcpy(&entry, &stack[i], sizeof(entry));
		if (!entry.next || !is_entry_of(server, &entry, session, binary_log_data))
			continue;
		remote_read(&server->remote, entry.next, &next, sizeof(next));

		const struct mysql_session *other = session_at(server, next.session);

		if (is_entry_of(server, &next, other, binary_log_data) && other->thread &&
		    entry.next - other->thread->syscall.sp < sizeof(stack))
			committers[group_of(committers, index)].group =
				group_of(committers, session_index(server, other));
	}
}

static bool sleeps_in_command(const struct mysql_session *session)
{
	return session_is_active(session) && session->thread && session->thread->syscall.sp;
}

static void group_mariadb_sessions(struct mysql_server *server, struct committer *committers)
{
	struct place binary_log_data = mysql_engine_data(server, "binlog");
	size_t count = server->sessions.len, possible_leaders = 0;
	bool *is_blocked = must_alloc(count + 1, sizeof(*is_blocked));

	VEC_FOR_EACH (wait, &server->found.waits)
		is_blocked[wait->session] = true;
	for (size_t i = 0; i < count; i++) {
		const struct mysql_session *session = &server->sessions.items[i];

		if (committers[i].is_follower ||
		    (sleeps_in_command(session) && !is_blocked[i] &&
		     remote_place(&server->remote, session->address, binary_log_data) &&
		     possible_leaders++ < MAX_POSSIBLE_LEADERS))
			follow_entry(server, committers, i, binary_log_data);
	}
	for (size_t i = 0; i < count; i++) {
		struct committer *group = &committers[group_of(committers, i)];

		group->leader = committers[i].is_follower ? group->leader : i;
		group->leader_count += !committers[i].is_follower;
	}
	for (size_t i = 0; i < count; i++) {
		const struct committer *group = &committers[group_of(committers, i)];

		if (committers[i].is_follower)
			add_follower(server, i,
				     group->leader_count == 1 ? (ssize_t)group->leader : -1);
	}
	free(is_blocked);
}

static void find_mariadb_followers(struct mysql_server *server)
{
	uint64_t condition_at = wakeup_condition_offset(&server->program);
	struct committer *committers = must_alloc(server->sessions.len + 1, sizeof(*committers));
	bool has_followers = false;

	coverage_add(server, SUBJECT, condition_at ? NULL : UNREADABLE);
	for (size_t i = 0; i < server->sessions.len; i++) {
		const struct mysql_session *session = &server->sessions.items[i];

		committers[i].group = i;
		committers[i].is_follower =
			condition_at && sleeps_in_command(session) &&
			!session->thread->syscall.args[3] &&
			(session->thread->syscall.number == SYS_futex || !server->process->live) &&
			session->thread->syscall.args[0] - session->address - condition_at <
				CONDITION_SIZE;
		has_followers |= committers[i].is_follower;
	}
	if (has_followers)
		group_mariadb_sessions(server, committers);
	free(committers);
}

void group_commit_waits_find(struct mysql_server *server)
{
	(server->is_mariadb ? find_mariadb_followers : find_mysql_followers)(server);
}
