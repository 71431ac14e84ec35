#include "capture/database/mysql/inspector.h"

#include "base/clock.h"
#include "capture/database/mysql/causes.h"
#include "capture/database/mysql/group_commit.h"
#include "capture/database/mysql/innodb_waits.h"
#include "capture/database/mysql/last_statements.h"
#include "capture/database/mysql/layout.h"
#include "capture/database/mysql/metadata_locks.h"
#include "capture/database/mysql/replica_workers.h"
#include "capture/database/mysql/session_details.h"
#include "capture/database/mysql/session_list.h"
#include "capture/database/mysql/transactions.h"

struct mysql_inspector {
	struct inspector inspector;
	struct profile *profile;
	enum query_mode mode;
	bool emits_sessions, has_warned;
	const struct notices *notices;
	struct mysql_layouts layouts;
	VEC(struct mysql_server) servers; /* of the present snapshot */
};

static struct mysql_inspector *mysql_of(struct inspector *inspector)
{
	return CONTAINER_OF(inspector, struct mysql_inspector, inspector);
}

/* MyISAM, Aria and MEMORY lock whole tables in a layer of their own. */
static void add_table_level_waits(struct mysql_server *server)
{
	VEC_FOR_EACH (session, &server->sessions)
		if (!session->is_gone &&
		    strcmp(session_state(server, session), "Waiting for table level lock") == 0)
			wait_add(server, session_index(server, session), "table-level lock", 0)
				->why_unknown = profile_add_text(
				server->profile, "the locks of MyISAM and its kin are not read");
}

static void find_waits(struct mysql_server *server)
{
	metadata_waits_find(server);
	innodb_waits_find(server);
	add_table_level_waits(server);
	group_commit_waits_find(server);
}

/* Keeps of `wait` those blockers that `earlier` has too. */
static void keep_same_blockers(struct mysql_server *server, struct found_wait *wait,
			       const struct found_waits *first, const struct found_wait *earlier,
			       size_t *marks)
{
	struct found_blocker *blockers = server->found.blockers.items + wait->first_blocker;
	size_t mark = earlier - first->waits.items + 1, kept = 0;

	for (size_t i = 0; i < earlier->blocker_count; i++)
		marks[first->blockers.items[earlier->first_blocker + i].session] = mark;
	for (size_t i = 0; i < wait->blocker_count; i++)
		if (marks[blockers[i].session] == mark &&
		    !server->sessions.items[blockers[i].session].is_gone)
			blockers[kept++] = blockers[i];
	if (wait->blocker_count && !kept)
		wait->shown.why_unknown =
			profile_add_text(server->profile, "it changed hands while it was read");
	wait->blocker_count = kept;
}

/* A wait counts only if both readings find it in one statement, and a blocker only if both do. */
static void keep_confirmed(struct mysql_server *server, const struct found_waits *first)
{
	size_t *marks = must_alloc(server->sessions.len + 1, sizeof(*marks)), kept = 0;
	size_t *earlier_waits = must_alloc(server->sessions.len + 1, sizeof(*earlier_waits));

	for (size_t i = 0; i < first->waits.len; i++)
		earlier_waits[first->waits.items[i].session] = i + 1;
	VEC_FOR_EACH (wait, &server->found.waits) {
		size_t index = earlier_waits[wait->session];
		const struct found_wait *earlier = index ? &first->waits.items[index - 1] : NULL;

		if (!earlier || server->sessions.items[wait->session].has_moved_on ||
		    earlier->shown.kind != wait->shown.kind ||
		    earlier->shown.address != wait->shown.address)
			continue;
		if (wait->blocker_count)
			keep_same_blockers(server, wait, first, earlier, marks);
		server->found.waits.items[kept++] = *wait;
	}
	server->found.waits.len = kept;
	free(earlier_waits);
	free(marks);
}

static void read_server(struct mysql_server *server)
{
	mysql_layout_add_innodb(server);

	const char *why_not = session_list_read(server);

	if (why_not) {
		coverage_add(server, "the server's sessions and their locks", why_not);
		return;
	}
	server->now_ns = server->process->live ? wall_clock_ns() : 0;
	session_texts_read(server);
	transactions_find(server);
	find_waits(server);
	last_statements_read(server);
	replica_workers_number(server);

	struct found_waits first = server->found;

	server->found = (struct found_waits){ 0 };
	session_list_reread(server);
	if (first.waits.len) {
		find_waits(server);
		keep_confirmed(server, &first);
	}
	found_waits_deinit(&first);
	session_details_finish(server);
}

static void forget_process(struct mysql_inspector *mysql, const struct observed_process *process)
{
	size_t kept = 0;

	VEC_FOR_EACH (server, &mysql->servers) {
		if (!process || server->process == process)
			mysql_server_deinit(server);
		else
			mysql->servers.items[kept++] = *server;
	}
	mysql->servers.len = kept;
}

/* After an exec, the process is read anew. */
static void begin_process(struct inspector *inspector, struct observed_process *process)
{
	forget_process(mysql_of(inspector), process);
}

/* The connection that blocks the others is often idle, and its absence must not mislead. */
static void warn_of_pool(struct mysql_inspector *mysql, const struct mysql_server *server)
{
	if (mysql->has_warned || !server_has_pool(server))
		return;
	mysql->has_warned = true;
	notice_warn(mysql->notices,
		    "the server has a thread pool: idle connections have no thread, "
		    "and only `stackpmp why` shows them");
}

static void end_process(struct inspector *inspector, struct observed_process *process)
{
	struct mysql_inspector *mysql = mysql_of(inspector);
	struct mysql_server server = { .process = process,
				       .profile = mysql->profile,
				       .mode = mysql->mode };

	if (!mysql_server_open(&server, mysql->emits_sessions ? &mysql->layouts : NULL))
		return;
	if (!mysql->emits_sessions) {
		warn_of_pool(mysql, &server);
		return;
	}
	read_server(&server);
	VEC_PUSH(&mysql->servers, server);
}

/* "10.11.19-MariaDB-0+deb12u1-log" becomes "10.11.19". */
static string_id version_of(const struct mysql_server *server)
{
	char text[64];

	remote_read(&server->remote, program_address_of(&server->program, "server_version", NULL),
		    text, sizeof(text));
	text[sizeof(text) - 1] = '\0';
	text[strspn(text, "0123456789.")] = '\0';
	return server_name_in(server, text, sizeof(text));
}

static void emit_waits(const struct mysql_server *server, const struct fact_sink *to)
{
	VEC(struct blocker) blockers = { 0 };

	VEC_FOR_EACH (found, &server->found.waits) {
		const struct mysql_session *waiter = &server->sessions.items[found->session];
		struct wait wait = found->shown;

		blockers.len = 0;
		for (size_t i = 0; i < found->blocker_count; i++) {
			struct found_blocker blocker =
				server->found.blockers.items[found->first_blocker + i];

			blocker.shown.party = server->sessions.items[blocker.session].shown.party;
			VEC_PUSH(&blockers, blocker.shown);
		}
		wait.waiter = waiter->shown.party;
		wait.blockers = blockers.items;
		wait.blocker_count = blockers.len;
		emit_wait(to, &wait, waiter->thread ? &waiter->thread->sample : NULL);
	}
	VEC_FREE(&blockers);
}

static void emit_server(struct mysql_server *server, const struct fact_sink *to)
{
	struct db_server shown = {
		.pid = server->process->pid,
		.name = profile_add_text(server->profile, server->is_mariadb ? "MariaDB" : "MySQL"),
		.version = version_of(server),
		.max_connections = server_variable(server, "max_connections"),
	};

	/* Another inspector may have added samples, which moves the threads. */
	sessions_find_threads(server);
	mysql_rollbacks_mark(server);
	emit_db_server(to, &shown);
	VEC_FOR_EACH (session, &server->sessions)
		if (!session->is_gone && (session->is_orphan || session->fields[SESSION_ID]))
			emit_db_session(to, &session->shown);
	emit_waits(server, to);
	mysql_causes_emit(server, to);
	VEC_FOR_EACH (coverage, &server->coverage)
		emit_coverage(to, coverage);
}

static void emit(struct inspector *inspector, struct inspection *inspection, struct sink *sink)
{
	struct mysql_inspector *mysql = mysql_of(inspector);
	struct fact_sink to = { .profile = mysql->profile,
				.sink = sink,
				.time_ns = inspection->time_ns };

	VEC_FOR_EACH (process, &inspection->processes)
		VEC_FOR_EACH (server, &mysql->servers)
			if (server->process == *process)
				emit_server(server, &to);
	forget_process(mysql, NULL);
}

static void destroy(struct inspector *inspector)
{
	struct mysql_inspector *mysql = mysql_of(inspector);

	forget_process(mysql, NULL);
	VEC_FREE(&mysql->servers);
	VEC_FREE(&mysql->layouts.list);
	free(mysql);
}

struct inspector *mysql_inspector_create(struct profile *profile, enum query_mode mode,
					 bool emits_sessions, const struct notices *notices)
{
	struct mysql_inspector *mysql = must_alloc(1, sizeof(*mysql));

	*mysql = (struct mysql_inspector){
		.inspector = { .begin_process = begin_process,
			       .end_process = end_process,
			       .emit = emit,
			       .destroy = destroy },
		.profile = profile,
		.mode = mode,
		.emits_sessions = emits_sessions,
		.notices = notices,
	};
	return &mysql->inspector;
}
