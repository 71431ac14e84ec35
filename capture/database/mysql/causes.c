#include "capture/database/mysql/causes.h"

#include <inttypes.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "capture/database/mysql/source_files.h"

/* A healthy server passes through these waits all the time, but quickly. */
#define LASTING_SLEEP_NS (200 * NS_PER_MS)
#define LASTING_STATEMENT_NS (500 * NS_PER_MS)

#define CONDITION_SIZE 48
#define NAMELESS_FRAMES                                                                            \
	2 /* that may lie between a wait and the function that has a reason for it */

struct examination {
	const struct mysql_server *server;
	const struct fact_sink *to;
	struct map storage_waits; /* by stack: an enum storage_wait */
};

struct cause_words {
	const char *name, *text, *advice, *release;
};

static void emit_words(const struct examination *exam, const struct mysql_session *session,
		       struct cause_words words)
{
	struct profile *profile = exam->server->profile;
	struct cause cause = {
		.party = session ? session->shown.party : (struct party){ 0 },
		.server_pid = exam->server->process->pid,
		.name = profile_add_text(profile, words.name),
		.text = profile_add_temporary_string(profile, slice_of(words.text)),
		.advice = profile_add_text(profile, words.advice),
		.release = profile_add_text(profile, words.release ? words.release : ""),
	};

	emit_cause(exam->to, &cause);
}

static bool has_frame(const struct profile *profile, struct stack stack, const char *name)
{
	for (uint32_t i = 0; i < stack.depth; i++)
		if (slice_ends_with(
			    profile_string(profile, profile_frame(profile, stack.frames[i])->name),
			    name))
			return true;
	return false;
}

/* A core tells no times, and there the wait alone counts. */
static bool has_lasting_statement(const struct mysql_server *server,
				  const struct mysql_session *session)
{
	return !server->process->live || session->fields[SESSION_FALSE_TIME] ||
	       session->shown.statement_ns >= LASTING_STATEMENT_NS;
}

static bool name_semi_sync(const struct examination *exam, const struct mysql_session *session)
{
	const struct mysql_server *server = exam->server;
	const char *state = session_state(server, session);
	int64_t asleep_ns = session->thread ? session->thread->sample.asleep_ns : 0;

	if (!strstr(state, "Waiting for semi-sync ACK") ||
	    !(asleep_ns ? asleep_ns >= LASTING_SLEEP_NS : has_lasting_statement(server, session)))
		return false;
	/* MySQL has two plugins, which differ in their words. */
	emit_words(
		exam, session,
		(struct cause_words){
			.name = "semi-sync",
			.text = "Semi-synchronous replication: a commit waits for a replica to acknowledge it.",
			.advice =
				"Check that a replica is connected and receives the binary log. Without "
				"semi-sync, a commit may be lost if this server fails.",
			.release = strstr(state, "replica")
					   ? "SET GLOBAL rpl_semi_sync_source_enabled = OFF"
					   : "SET GLOBAL rpl_semi_sync_master_enabled = OFF",
		});
	return true;
}

static bool sleeps_on(const struct mysql_server *server, const struct observed_thread *thread,
		      const char *condition)
{
	uint64_t address = program_address_of(&server->program, condition, NULL);

	return address && thread->syscall.number == SYS_futex &&
	       thread->syscall.args[0] - address < CONDITION_SIZE;
}

static bool name_commit_delay(const struct examination *exam, const struct mysql_session *session,
			      struct stack stack)
{
	const struct mysql_server *server = exam->server;
	CLEANUP(buf_deinit) struct buf text = { 0 };

	if (!has_frame(server->profile, stack, "::wait_count_or_timeout") &&
	    !has_frame(server->profile, stack, "::wait_for_sufficient_commits") &&
	    !sleeps_on(server, session->thread, "COND_prepare_ordered"))
		return false;

	uint64_t delay_us =
		server_variable(server, server->is_mariadb ? "opt_binlog_commit_wait_usec"
							   : "opt_binlog_group_commit_sync_delay");

	/* A short delay is how commits are meant to be grouped. */
	if (delay_us < 20000 || delay_us > INT64_MAX / NS_PER_US)
		return false;
	buf_format(
		&text,
		"A group commit's delay: its leader waits up to %s for more commits, because of %s.",
		duration_format((int64_t)delay_us * NS_PER_US).text,
		server->is_mariadb ? "binlog_commit_wait_count and binlog_commit_wait_usec"
				   : "binlog_group_commit_sync_delay");
	emit_words(exam, session,
		   (struct cause_words){
			   .name = "commit delay",
			   .text = buf_text(&text),
			   .advice = "A change applies from the next group on.",
			   .release = server->is_mariadb
					      ? "SET GLOBAL binlog_commit_wait_count = 0"
					      : "SET GLOBAL binlog_group_commit_sync_delay = 0",
		   });
	return true;
}

enum storage_wait { STORAGE_UNEXAMINED, STORAGE_OTHER, STORAGE_FREE_PAGE, STORAGE_REDO_SPACE };

/* By the source files of the innermost functions of InnoDB, which have no names. */
static enum storage_wait nameless_storage_wait(const struct mysql_server *server,
					       struct stack stack)
{
	const struct profile *profile = server->profile;
	/* Other statements, such as FLUSH TABLES FOR EXPORT, wait for pages for other reasons. */
	bool changes_rows = has_frame(profile, stack, "handler::ha_write_row") ||
			    has_frame(profile, stack, "handler::ha_update_row") ||
			    has_frame(profile, stack, "handler::ha_delete_row");
	size_t left = NAMELESS_FRAMES;

	if (!has_frame(profile, stack, "pthread_cond_wait") &&
	    !has_frame(profile, stack, "pthread_cond_timedwait") &&
	    !has_frame(profile, stack, "pthread_cond_timedwait64"))
		return STORAGE_OTHER;
	for (uint32_t i = 0; i < stack.depth && left; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);

		if (!(profile_module(profile, frame->module)->flags & MODULE_EXECUTABLE) ||
		    frame->name || !frame->function_start)
			continue;
		left--;
		if (function_is_from(server->program.binary, frame->function_start, "/buf0lru.cc"))
			return STORAGE_FREE_PAGE;
		if (changes_rows &&
		    function_is_from(server->program.binary, frame->function_start, "/buf0flu.cc"))
			return STORAGE_REDO_SPACE;
	}
	return STORAGE_OTHER;
}

static enum storage_wait storage_wait_of(const struct mysql_server *server, struct stack stack)
{
	const struct profile *profile = server->profile;

	if (has_frame(profile, stack, "buf_LRU_get_free_block"))
		return STORAGE_FREE_PAGE;
	if (has_frame(profile, stack, "log_free_check_wait") ||
	    has_frame(profile, stack, "log_checkpoint_margin"))
		return STORAGE_REDO_SPACE;
	return server->is_mariadb ? nameless_storage_wait(server, stack) : STORAGE_OTHER;
}

static void name_storage_wait(struct examination *exam, const struct mysql_session *session,
			      struct stack stack)
{
	uint64_t *wait = map_slot(&exam->storage_waits, session->thread->sample.stack);

	if (!*wait)
		*wait = storage_wait_of(exam->server, stack);
	if (*wait == STORAGE_FREE_PAGE)
		emit_words(
			exam, session,
			(struct cause_words){
				.name = "no free pages",
				.text = "No free pages: InnoDB's buffer pool has none until changed pages are written.",
				.advice =
					"Check the disk of the data files. If that keeps up, raise "
					"innodb_buffer_pool_size or innodb_lru_scan_depth.",
			});
	else if (*wait == STORAGE_REDO_SPACE)
		emit_words(
			exam, session,
			(struct cause_words){
				.name = "redo log space",
				.text = "Redo log space: InnoDB's log is full until changed pages are written.",
				.advice =
					exam->server->is_mariadb
						? "Check the disk of the data files. If that keeps up, raise innodb_log_file_size."
						: "Check the disk of the data files. If that keeps up, raise innodb_redo_log_capacity.",
			});
}

static void examine_session(struct examination *exam, const struct mysql_session *session)
{
	const struct mysql_server *server = exam->server;
	const struct observed_thread *thread = session->thread;

	if (name_semi_sync(exam, session) || !thread || thread->error || !thread->syscall.sp)
		return;
	/* The stack was taken a moment earlier, perhaps in another statement. */
	if (thread->sample.query != session->shown.statement)
		return;

	struct stack stack = profile_stack(server->profile, thread->sample.stack);

	/* Of a live server, the disk itself is looked at, and so gets its name. */
	if (!server->process->live &&
	    (has_frame(server->profile, stack, "wait_for_free_space") ||
	     has_frame(server->profile, stack, "mariadb_sleep_for_space")))
		emit_words(
			exam, session,
			(struct cause_words){
				.name = CAUSE_FULL_DISK,
				.text = "A full disk: a write found no space, and the server waits to repeat it.",
				.advice = "Free some space, and it goes on within a minute.",
			});
	else if (!name_commit_delay(exam, session, stack) && has_lasting_statement(server, session))
		name_storage_wait(exam, session, stack);
}

/* The pool starts no thread beyond its limit, so no other statement can begin. */
static void name_saturated_pool(const struct examination *exam)
{
	const struct mysql_server *server = exam->server;
	uint64_t limit = server_variable(server, "threadpool_max_threads"), busy = 0;
	CLEANUP(buf_deinit) struct buf text = { 0 };

	if (!limit || !server_has_pool(server))
		return;
	VEC_FOR_EACH (session, &server->sessions)
		busy += !session->is_gone && session->shown.flags & DB_SESSION_ACTIVE &&
			!(session->shown.flags & DB_SESSION_BACKGROUND) &&
			has_lasting_statement(server, session);
	/* Its statistics begin with the number of its threads. */
	uint64_t workers = remote_number(&server->remote,
					 program_address_of(&server->program, "tp_stats", NULL), 4);

	if (workers < limit || busy < workers)
		return;
	buf_format(&text,
		   "A saturated thread pool: all %" PRIu64
		   " threads that thread_pool_max_threads allows "
		   "are in statements, so other connections get no answer.",
		   workers);
	emit_words(
		exam, NULL,
		(struct cause_words){
			.name = "thread pool",
			.text = buf_text(&text),
			.advice =
				"If the server has an extra_port, log in there, and end those statements "
				"or raise the limit.",
		});
}

static void mark_rollback(struct mysql_server *server, struct mysql_session *session,
			  const struct observed_thread *thread)
{
	struct db_session *shown = &session->shown;

	if (session->is_gone || session->has_moved_on || thread->sample.query != shown->statement)
		return;
	/* A short one is soon over, and KILL still ends what the session does next. */
	if (thread->sample.query && !has_lasting_statement(server, session))
		return;
	session->thread = thread;
	shown->party.tid = thread->tid;
	shown->flags |= DB_SESSION_ACTIVE;
	shown->state = profile_add_text(server->profile, "rolling back");
	shown->idle_ns = 0;
	shown->release = shown->cancel = shown->release_effect = 0;
}

void mysql_rollbacks_mark(struct mysql_server *server)
{
	const struct profile *profile = server->profile;
	CLEANUP(map_deinit) struct map by_id = { 0 };

	VEC_FOR_EACH (thread, &server->process->threads)
		if (thread->session_id && !thread->error &&
		    has_frame(profile, profile_stack(profile, thread->sample.stack),
			      "ha_rollback_trans"))
			*map_slot(&by_id, thread->session_id) =
				thread - server->process->threads.items;
	VEC_FOR_EACH (session, &server->sessions) {
		const uint64_t *index = map_find(&by_id, session->fields[SESSION_ID]);

		if (index)
			mark_rollback(server, session, &server->process->threads.items[*index]);
	}
}

void mysql_causes_emit(const struct mysql_server *server, const struct fact_sink *to)
{
	struct examination exam = { .server = server, .to = to };
	bool *has_wait = must_alloc(server->sessions.len + 1, sizeof(*has_wait));

	VEC_FOR_EACH (wait, &server->found.waits)
		has_wait[wait->session] = true;
	VEC_FOR_EACH (session, &server->sessions)
		if (session_is_active(session) && !session->has_moved_on &&
		    !has_wait[session_index(server, session)])
			examine_session(&exam, session);
	name_saturated_pool(&exam);
	map_deinit(&exam.storage_waits);
	free(has_wait);
}
