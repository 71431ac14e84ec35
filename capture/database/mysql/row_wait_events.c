#include "capture/database/mysql/row_wait_events.h"

#include <sys/syscall.h>

#include "capture/database/mysql/innodb_lock.h"
#include "capture/database/mysql/layout.h"

struct row_wait_events {
	struct inspector inspector;
	struct profile *profile;
	struct mysql_layouts layouts;
	/* The process that was begun last. It is examined when one of its statements sleeps. */
	bool is_examined, is_readable;
	struct mysql_server server;
	struct innodb_locks locks;
};

static struct row_wait_events *events_of(struct inspector *inspector)
{
	return CONTAINER_OF(inspector, struct row_wait_events, inspector);
}

static void begin_process(struct inspector *inspector, struct observed_process *process)
{
	events_of(inspector)->is_examined = false;
}

static bool examine(struct row_wait_events *events, struct observed_process *process)
{
	struct mysql_server *server = &events->server;

	*server = (struct mysql_server){ .process = process, .profile = events->profile };
	if (!mysql_server_open(server, &events->layouts))
		return false;
	mysql_layout_add_innodb(server);
	innodb_locks_deinit(&events->locks);
	return innodb_locks_init(&events->locks, server);
}

static struct innodb_lock awaited_lock(struct row_wait_events *events, uint64_t session)
{
	const struct mysql_server *server = &events->server;
	uint64_t front[TRANSACTION_FRONT_WORDS];
	uint64_t transaction =
		remote_place(&server->remote, session, server->layout.fields[SESSION_ENGINE_DATA]);

	/* MySQL has an object in between, which begins with the transaction's address. */
	if (transaction && !server->is_mariadb)
		transaction = remote_number(&server->remote, transaction, sizeof(transaction));
	if (!transaction)
		return (struct innodb_lock){ 0 };
	remote_read(&server->remote, transaction, front, sizeof(front));
	innodb_locks_deinit(&events->locks);

	size_t word = innodb_awaited_word(&events->locks, transaction, front, NULL);

	return word ? innodb_lock_at(&events->locks, front[word]) : (struct innodb_lock){ 0 };
}

/* Otherwise the wait may be that of a later statement. */
static bool has_not_run(const struct observed_process *process,
			const struct observed_thread *thread)
{
	struct run_watch watch;
	bool is_same = run_watch_start(&watch, process->live->tasks_fd, thread->tid) == 0 &&
		       watch.progress == thread->progress;

	run_watch_stop(&watch);
	return is_same;
}

static void after_thread(struct inspector *inspector, struct observed_process *process,
			 struct observed_thread *thread)
{
	struct row_wait_events *events = events_of(inspector);
	long call = thread->syscall.number;

	if (!thread->session_address || !thread->sample.query ||
	    (call != SYS_futex && call != SYS_restart_syscall))
		return;
	if (!events->is_examined)
		events->is_readable = examine(events, process);
	events->is_examined = true;
	if (!events->is_readable)
		return;
	events->server.remote.tid = thread->tid;

	struct innodb_lock lock = awaited_lock(events, thread->session_address);

	if (lock.is_waiting && has_not_run(process, thread))
		thread->sample.wait_event = profile_add_text(
			events->profile, lock.is_on_table ? "Waiting for InnoDB table lock"
							  : "Waiting for InnoDB row lock");
}

static void destroy(struct inspector *inspector)
{
	struct row_wait_events *events = events_of(inspector);

	innodb_locks_deinit(&events->locks);
	VEC_FREE(&events->layouts.list);
	free(events);
}

struct inspector *row_wait_events_inspector_create(struct profile *profile)
{
	struct row_wait_events *events = must_alloc(1, sizeof(*events));

	*events = (struct row_wait_events){ .inspector = { .begin_process = begin_process,
							   .after_thread = after_thread,
							   .destroy = destroy },
					    .profile = profile };
	return &events->inspector;
}
