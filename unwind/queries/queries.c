#include "unwind/queries/queries.h"

#include "unwind/queries/session.h"

#define POOL_OF_THREADS 2 /* a value of thread_handling */

struct server {
	bool is_examined, is_readable;
	struct layout layout;
	uint64_t thread_pointer_distance;
	uint64_t valid_sessions, invalid_sessions;
	string_id path;
};

struct queries {
	struct profile *profile;
	enum query_mode mode;
	const struct notices *notices;
	VEC(struct server) servers; /* by the index of the program's binary, plus one */
	struct buf text;

	/* Of the thread that is being read */
	struct server *server;
	struct session_source source;
	struct session session;
	int result; /* of session_read() */
};

struct queries *queries_create(struct profile *profile, enum query_mode mode,
			       const struct notices *notices)
{
	struct queries *queries = must_alloc(1, sizeof(*queries));

	queries->profile = profile;
	queries->mode = mode;
	queries->notices = notices;
	return queries;
}

static void warn(const struct queries *queries, const struct server *server, const char *reason)
{
	notice_warn(queries->notices, "no queries from %s: %s",
		    profile_text(queries->profile, server->path), reason);
}

void queries_destroy(struct queries *queries)
{
	if (!queries)
		return;
	/* One that is just being made or destroyed is invalid too. */
	VEC_FOR_EACH (server, &queries->servers)
		if (server->invalid_sessions && !server->valid_sessions)
			warn(queries, server,
			     "its sessions are not where its code says, or may not be read");
	VEC_FREE(&queries->servers);
	buf_deinit(&queries->text);
	free(queries);
}

static const struct region *program_code(struct space *space)
{
	VEC_FOR_EACH (index, &space->code)
		if (space->regions.items[*index].is_executable_file)
			return space_code_at(space, space->regions.items[*index].start);
	return NULL;
}

static int examine(struct server *server, const struct process *process,
		   const struct binary *program, struct error *err)
{
	if (!program)
		return error_set(err, ENOENT, "the program's file cannot be read");

	int rc = layout_derive(program, &server->layout, err);

	if (rc < 0 || !server->layout.session_slot)
		return rc;
	server->thread_pointer_distance = thread_pointer_distance(process->live_tid);
	if (!server->thread_pointer_distance)
		return error_set(err, ENOTSUP,
				 "get_robust_list() does not lead to its threads' variables");
	return 0;
}

/* The connection that blocks the others is often idle, and its absence must not mislead. */
static void warn_of_pool(const struct queries *queries, const struct process *process,
			 struct place setting, uint64_t bias)
{
	uint64_t value = 0;

	if (setting.base)
		process_read(process, bias + setting.offsets[0], &value, setting.size);
	if (value == POOL_OF_THREADS)
		notice_warn(
			queries->notices,
			"the server has a thread pool: idle connections have no thread, and are not shown");
}

static struct server *server_of(struct queries *queries, const struct process *process,
				const struct region *code)
{
	const struct binary *program = code->binary;
	struct server *server = VEC_SLOT(&queries->servers, program ? program->index + 1 : 0);
	struct error err;

	if (server->is_examined)
		return server;
	server->is_examined = true;
	server->path = process->executable;
	server->is_readable = examine(server, process, program, &err) == 0;
	if (server->is_readable)
		warn_of_pool(queries, process, server->layout.thread_handling, code->bias);
	else
		warn(queries, server, err.message);
	return server;
}

void queries_before_stack(struct queries *queries, struct process *process, pid_t tid)
{
	const struct region *code = program_code(&process->space);

	queries->server = code ? server_of(queries, process, code) : NULL;
	if (!code || !queries->server->is_readable) {
		queries->server = NULL;
		return;
	}

	uint64_t distance = queries->server->thread_pointer_distance;

	queries->source =
		(struct session_source){ &queries->server->layout, tid, code->bias,
					 distance ? thread_pointer_of(tid, distance) : 0 };
	queries->result = session_read(&queries->source, &queries->session);
}

/* Reads the session anew, and says whether the thread has slept ever since its stack was read. */
static bool reread_sleeper(struct queries *queries, const struct process *process,
			   const struct thread_reading *reading)
{
	if (!reading->progress)
		return false;
	queries->result = session_read(&queries->source, &queries->session);

	CLEANUP(run_watch_stop) struct run_watch watch;

	return run_watch_start(&watch, process->tasks_fd, queries->source.tid) == 0 &&
	       watch.progress == reading->progress;
}

static string_id add_statement(struct queries *queries)
{
	const struct session *session = &queries->session;
	struct slice text = { session->text, session->text_len };

	buf_clear(&queries->text);
	if (queries->mode == QUERIES_RAW)
		buf_add_slice(&queries->text, text);
	else
		sql_add_masked(&queries->text, text, queries->server->layout.dialect);
	if (session->is_cut)
		buf_add_text(&queries->text, " ...");
	return profile_add_string(queries->profile, buf_slice(&queries->text));
}

/* A cached thread keeps the session of a closed connection, but it does not wait for a socket. */
static bool has_client(const struct queries *queries, const struct sample *sample)
{
	static const char *const socket_waits[] = { "poll", "ppoll", "recvfrom", "read" };

	if (queries->server->layout.fields[SESSION_CLIENT].base)
		return queries->session.fields[SESSION_CLIENT];
	for (size_t i = 0; i < ARRAY_LEN(socket_waits); i++)
		if (slice_is(profile_string(queries->profile, sample->syscall), socket_waits[i]))
			return true;
	return queries->session.fields[SESSION_IN_TRANSACTION] &&
	       queries->session.fields[SESSION_ID];
}

void queries_after_stack(struct queries *queries, struct process *process,
			 const struct thread_reading *reading, struct sample *sample)
{
	const struct session *session = &queries->session;

	if (!queries->server)
		return;
	queries->server->invalid_sessions += queries->result == -EINVAL;
	if (queries->result < 0)
		return;
	queries->server->valid_sessions++;
	if (!session_is_unchanged(&queries->source, session) &&
	    !reread_sleeper(queries, process, reading)) {
		sample->query = profile_add_text(queries->profile, CHANGED_STATEMENT);
		return;
	}
	if (queries->result < 0)
		return;
	sample->query = add_statement(queries);
	if (!sample->query && !has_client(queries, sample))
		return;
	sample->connection_id = session->fields[SESSION_ID];
	if (session->fields[SESSION_IN_TRANSACTION])
		sample->flags |= SAMPLE_IN_TRANSACTION;
}
