#include "capture/database/queries.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/database/session.h"

#define POOL_OF_THREADS 2 /* a value of thread_handling */

struct server {
	bool is_examined, is_readable;
	struct layout layout;
	uint64_t thread_pointer_distance; /* of a live one */
	uint64_t valid_sessions, invalid_sessions;
	string_id path;
};

struct session_copy {
	int result; /* of session_read() */
	struct session session;
};

/* The thread that is being read. The tracer sees no other change that is made after its start. */
struct shared {
	struct session_source source; /* its layout is NULL if there is nothing to read */
	struct layout layout;
	pid_t own_pid;
	struct session_copy copy;
};

struct queries {
	struct inspector inspector;
	struct profile *profile;
	enum query_mode mode;
	const struct notices *notices;
	struct debug_dirs debug_dirs;
	VEC(struct server) servers; /* by the index of the program's binary, plus one */
	struct buf text;
	struct shared *shared;
	struct server *server;
	bool has_early_copy;
	struct session_copy early_copy; /* for a thread that may run on while its stack is read */
};

static struct queries *queries_of(struct inspector *inspector)
{
	return CONTAINER_OF(inspector, struct queries, inspector);
}

static void warn(const struct queries *queries, const struct server *server, const char *reason)
{
	notice_warn(queries->notices, "no queries from %s: %s",
		    profile_text(queries->profile, server->path), reason);
}

static void destroy(struct inspector *inspector)
{
	struct queries *queries = queries_of(inspector);

	/* One that is just being made or destroyed is invalid too. */
	VEC_FOR_EACH (server, &queries->servers)
		if (server->invalid_sessions && !server->valid_sessions)
			warn(queries, server,
			     "its sessions are not where its code says, or may not be read");
	VEC_FREE(&queries->servers);
	buf_deinit(&queries->text);
	munmap(queries->shared, sizeof(*queries->shared));
	free(queries);
}

static const struct region *program_code(struct space *space)
{
	VEC_FOR_EACH (index, &space->code)
		if (space->regions.items[*index].is_executable_file)
			return space_code_at(space, space->regions.items[*index].start);
	return NULL;
}

/* `live_tid` is 0 for a core. */
static int examine(const struct queries *queries, struct server *server,
		   const struct binary *program, pid_t live_tid, struct error *err)
{
	if (!program)
		return error_set(err, ENOENT, "the program's file cannot be read");

	int rc = layout_derive(program, &queries->debug_dirs, &server->layout, err);

	if (rc < 0 || !server->layout.session_slot || !live_tid)
		return rc;
	server->thread_pointer_distance = thread_pointer_distance(live_tid);
	if (!server->thread_pointer_distance)
		return error_set(err, ENOTSUP,
				 "get_robust_list() does not lead to its threads' variables");
	return 0;
}

/* The connection that blocks the others is often idle, and its absence must not mislead. */
static void warn_of_pool(const struct queries *queries, struct space *space, struct place setting,
			 uint64_t bias)
{
	uint64_t value = 0;

	if (setting.base)
		space->read(space, bias + setting.offsets[0], &value, setting.size);
	if (value == POOL_OF_THREADS)
		notice_warn(
			queries->notices,
			"the server has a thread pool: idle connections have no thread, and are not shown");
}

/* Sets queries->server, and returns the program's code if its sessions can be read. */
static const struct region *choose_server(struct queries *queries, struct space *space,
					  pid_t live_tid)
{
	const struct region *code = program_code(space);
	const struct binary *program = code ? code->binary : NULL;
	struct server *server = VEC_SLOT(&queries->servers, program ? program->index + 1 : 0);
	struct error err;

	queries->server = server;
	/* A process that is exiting has no code. */
	if (!server->is_examined && (code || !live_tid)) {
		server->is_examined = true;
		server->path = code ? code->path : profile_add_text(queries->profile, "the core");
		server->is_readable = examine(queries, server, program, live_tid, &err) == 0;
		if (!server->is_readable)
			warn(queries, server, err.message);
		else if (code)
			warn_of_pool(queries, space, server->layout.thread_handling, code->bias);
	}
	return server->is_readable ? code : NULL;
}

static void copy_session(const struct session_source *source, struct session_copy *copy)
{
	copy->result = session_read(source, &copy->session);
}

static void copy_unmoving(struct inspector *inspector, const struct process *process)
{
	struct shared *shared = queries_of(inspector)->shared;
	struct session_source source = shared->source;

	if (!source.layout)
		return;
	/* The tracer's time limit must be able to end whatever it waits for. */
	if (getpid() != shared->own_pid)
		source.memory_fd_plus_one = process->memory_fd + 1;
	copy_session(&source, &shared->copy);
}

static void before_thread(struct inspector *inspector, struct observed_process *process,
			  const struct observed_thread *thread, bool may_run_on)
{
	struct queries *queries = queries_of(inspector);
	const struct region *code =
		choose_server(queries, process->space, process->live ? process->live->live_tid : 0);
	struct shared *shared = queries->shared;

	shared->source.layout = NULL;
	if (!code)
		return;

	uint64_t distance = queries->server->thread_pointer_distance;

	shared->layout = queries->server->layout;
	shared->source = (struct session_source){
		.layout = &shared->layout,
		.tid = thread->tid,
		.bias = code->bias,
		.thread_pointer = distance ? thread_pointer_of(thread->tid, distance)
					   : thread->thread_pointer,
		.core = process->live ? NULL : process->space,
	};
	queries->has_early_copy = may_run_on;
	if (queries->has_early_copy)
		copy_session(&shared->source, &queries->early_copy);
}

/* For a thread that ran on: whether early_copy, be it of no session, holds for its stack. */
static bool has_stayed(struct queries *queries, const struct observed_thread *thread)
{
	const struct session_source *source = &queries->shared->source;
	struct session_copy *copy = &queries->early_copy;

	if (!queries->has_early_copy || copy->result < 0) {
		copy_session(source, copy);
		if (copy->result < 0 || !thread->error)
			return copy->result < 0;
	}
	return session_is_unchanged(source, &copy->session);
}

static string_id add_statement(struct queries *queries, const struct session *session)
{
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

static bool waits_for_socket(const struct task_syscall *syscall)
{
	switch (syscall->number) {
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
	case SYS_recvfrom:
	case SYS_read:
		return true;
	case SYS_restart_syscall:
		/* After a stop, as by gdb. Of the calls that go on so, poll() alone has a 1 there.
		 */
		return syscall->args[1] == 1;
	default:
		return false;
	}
}

/* A cached thread keeps the session of a closed connection, but it does not wait for a socket. */
static bool has_client(const struct layout *layout, const struct session *session,
		       const struct task_syscall *syscall)
{
	if (layout->fields[SESSION_CLIENT].base)
		return session->fields[SESSION_CLIENT];
	return waits_for_socket(syscall) ||
	       (session->fields[SESSION_IN_TRANSACTION] && session->fields[SESSION_ID]);
}

static void describe(struct queries *queries, const struct session_copy *copy, bool belongs,
		     const struct task_syscall *syscall, struct sample *sample)
{
	const struct session *session = &copy->session;

	queries->server->invalid_sessions += copy->result == -EINVAL;
	if (copy->result < 0)
		return;
	queries->server->valid_sessions++;
	if (!belongs || session->is_torn) {
		sample->query = profile_add_text(queries->profile, CHANGED_STATEMENT);
		return;
	}
	sample->query = add_statement(queries, session);
	if (!sample->query && !has_client(&queries->server->layout, session, syscall))
		return;
	sample->connection_id = session->fields[SESSION_ID];
	if (session->fields[SESSION_IN_TRANSACTION])
		sample->flags |= SAMPLE_IN_TRANSACTION;
}

static void after_thread(struct inspector *inspector, struct observed_process *process,
			 struct observed_thread *thread)
{
	struct queries *queries = queries_of(inspector);
	const struct session_copy *copy =
		thread->copy_is_current ? &queries->shared->copy : &queries->early_copy;

	if (!queries->shared->source.layout)
		return;

	bool belongs = thread->copy_is_current || has_stayed(queries, thread);

	describe(queries, copy, belongs, &thread->syscall, &thread->sample);
	if (!process->live && copy->result == 0 && copy->session.is_torn)
		thread->sample.query =
			profile_add_text(queries->profile, "[statement not in the core]");
}

struct inspector *queries_inspector_create(struct profile *profile, enum query_mode mode,
					   const struct debug_dirs *debug_dirs,
					   const struct notices *notices)
{
	struct queries *queries = must_alloc(1, sizeof(*queries));

	*queries = (struct queries){
		.inspector = { .before_thread = before_thread,
			       .copy = copy_unmoving,
			       .after_thread = after_thread,
			       .destroy = destroy },
		.profile = profile,
		.mode = mode,
		.notices = notices,
		.debug_dirs = *debug_dirs,
		.shared = mmap(NULL, sizeof(*queries->shared), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0),
	};
	if (queries->shared == MAP_FAILED)
		out_of_memory();
	queries->shared->own_pid = getpid();
	return &queries->inspector;
}
