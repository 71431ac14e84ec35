#include "capture/database/queries.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
#include "capture/database/statement_copy.h"
#include "capture/database/thread_pointer.h"

struct server {
	bool is_examined, is_readable;
	const struct server_kind *kind;
	struct map wait_events; /* names by their values, which hold for `wait_events_bias` */
	uint64_t wait_events_bias;
	struct statement_layout layout;
	uint64_t thread_pointer_distance; /* of a live one */
	uint64_t valid_sessions, invalid_sessions;
	string_id path;
};

struct thread_copy {
	int result; /* of statement_read() */
	struct statement_copy statement;
};

/* The thread that is being read. The tracer sees no other change that is made after its start. */
struct shared {
	struct statement_source source; /* its layout is NULL if there is nothing to read */
	struct statement_layout layout;
	pid_t own_pid;
	struct thread_copy copy;
};

struct queries {
	struct inspector inspector;
	struct profile *profile;
	enum query_mode mode;
	const struct notices *notices;
	struct debug_dirs debug_dirs;
	VEC(struct server) servers; /* by the index of the program's binary, plus one */
	const struct server_kind *const *kinds;
	struct shared *shared;
	bool wants_wait_events;
	/* Of the process that was begun last. */
	struct server *server;
	struct server_program program;
	struct space *space;
	bool has_early_copy;
	struct thread_copy early_copy; /* for a thread that may run on while its stack is read */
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
	VEC_FOR_EACH (server, &queries->servers) {
		map_deinit(&server->wait_events);
		if (server->invalid_sessions && !server->valid_sessions)
			warn(queries, server,
			     "its sessions are not where its code says, or may not be read");
	}
	VEC_FREE(&queries->servers);
	munmap(queries->shared, sizeof(*queries->shared));
	free(queries);
}

static int derive(const struct queries *queries, const struct server_program *program,
		  struct server *server, struct error *err)
{
	const struct server_kind *const *kind = queries->kinds;
	struct statement_layout *layout = &server->layout;

	if (!program->binary)
		return error_set(err, ENOENT, "the program's file cannot be read");
	if (gelf_getclass(program->binary->elf) != ELFCLASS64)
		return error_set(err, ENOTSUP, "it is not a 64-bit program");
	while (*kind && !program_exports(program, (*kind)->telltale))
		kind++;
	if (!*kind)
		return error_set(err, ENOTSUP, "it is not MariaDB, MySQL or PostgreSQL");
	server->kind = *kind;
	layout->machine = program->binary->machine;
	return (*kind)->derive(program, &queries->debug_dirs, layout, err);
}

static void find_wait_event(const struct queries *queries, struct server *server,
			    const struct server_program *program)
{
	struct place place = server->kind->find_wait_event(program);

	server->layout.fields[STATEMENT_WAIT_EVENT] = place;
	if (!place.base)
		notice_warn(queries->notices,
			    "no wait events from %s: it does not export where they are kept",
			    profile_text(queries->profile, server->path));
}

/* `live_tid` is 0 for a core. */
static int examine(const struct queries *queries, struct server *server,
		   const struct server_program *program, pid_t live_tid, struct error *err)
{
	int rc = derive(queries, program, server, err);

	if (rc == 0 && queries->wants_wait_events)
		find_wait_event(queries, server, program);
	if (rc < 0 || !live_tid ||
	    (!server->layout.session_slot && !server->layout.session_key.base))
		return rc;
	server->thread_pointer_distance = thread_pointer_distance(live_tid);
	if (!server->thread_pointer_distance)
		return error_set(err, ENOTSUP,
				 "get_robust_list() does not lead to its threads' variables");
	return 0;
}

static void begin_process(struct inspector *inspector, struct observed_process *process)
{
	struct queries *queries = queries_of(inspector);
	struct server_program program;
	/* A process that is exiting has no code. */
	bool has_code = server_program_init(&program, process->space);
	struct server *server =
		VEC_SLOT(&queries->servers, program.binary ? program.binary->index + 1 : 0);
	struct error err;

	if (!server->is_examined && (has_code || !process->live)) {
		server->is_examined = true;
		server->path =
			has_code ? program.path : profile_add_text(queries->profile, "the core");
		server->is_readable =
			examine(queries, server, &program,
				process->live ? process->live->live_tid : 0, &err) == 0;
		if (!server->is_readable && !process->is_bystander)
			warn(queries, server, err.message);
	}
	queries->server = server;
	queries->program = program;
	queries->space = process->space;
	queries->shared->layout = server->layout;
	queries->shared->source = (struct statement_source){
		.layout = server->is_readable ? &queries->shared->layout : NULL,
		.remote.space = process->live ? NULL : process->space,
		.bias = program.bias,
	};
}

static void copy_statement(const struct statement_source *source, struct thread_copy *copy)
{
	copy->result = statement_read(source, &copy->statement);
}

static void copy_unmoving(struct inspector *inspector, const struct process *process)
{
	struct shared *shared = queries_of(inspector)->shared;
	struct statement_source source = shared->source;

	if (!source.layout)
		return;
	/* The tracer's time limit must be able to end whatever it waits for. */
	if (getpid() != shared->own_pid)
		source.remote.memory_fd_plus_one = process->memory_fd + 1;
	copy_statement(&source, &shared->copy);
}

static void turn_to_thread(struct queries *queries, pid_t tid, uint64_t thread_pointer)
{
	struct shared *shared = queries->shared;
	uint64_t distance = queries->server->thread_pointer_distance;

	shared->source.remote.tid = tid;
	shared->source.thread_pointer =
		distance ? thread_pointer_of(tid, distance) : thread_pointer;
	if (shared->layout.session_key.base && !shared->layout.session_slot)
		shared->layout.session_slot = thread_specific_slot(
			&shared->source.remote, shared->source.thread_pointer,
			remote_place(&shared->source.remote, shared->source.bias,
				     shared->layout.session_key));
}

const struct statement_source *queries_source_of(struct inspector *inspector, pid_t tid)
{
	struct queries *queries = queries_of(inspector);

	if (!queries->shared->source.layout)
		return NULL;
	turn_to_thread(queries, tid, 0);
	return &queries->shared->source;
}

void queries_add_wait_events(struct inspector *inspector)
{
	queries_of(inspector)->wants_wait_events = true;
}

string_id queries_wait_event(struct inspector *inspector, const struct statement_copy *copy)
{
	struct queries *queries = queries_of(inspector);
	struct server *server = queries->server;
	uint64_t value = copy->fields[STATEMENT_WAIT_EVENT];

	/* A MySQL session keeps its last state while it is idle. */
	if (!value || (server->layout.dialect == SQL_MYSQL && !copy->text_len))
		return 0;
	if (server->wait_events_bias != queries->program.bias)
		map_deinit(&server->wait_events);
	server->wait_events_bias = queries->program.bias;

	const uint64_t *known = map_find(&server->wait_events, value);

	if (known)
		return *known;

	string_id name = server->kind->name_wait_event(&queries->program, queries->space,
						       &queries->shared->source.remote, value);

	if (name)
		*map_slot(&server->wait_events, value) = name;
	return name;
}

static void before_thread(struct inspector *inspector, struct observed_process *process,
			  const struct observed_thread *thread, bool may_run_on)
{
	struct queries *queries = queries_of(inspector);
	struct shared *shared = queries->shared;

	if (!shared->source.layout)
		return;
	turn_to_thread(queries, thread->tid, thread->thread_pointer);
	queries->has_early_copy = may_run_on;
	if (queries->has_early_copy)
		copy_statement(&shared->source, &queries->early_copy);
}

/* A thread of a pool may have no session before and after a statement. */
static bool has_pool(const struct statement_source *source)
{
	return remote_place(&source->remote, source->bias, source->layout->thread_handling) ==
	       POOL_OF_THREADS;
}

/* For a thread that ran on: whether early_copy, be it of no session, holds for its stack. */
static bool has_stayed(struct queries *queries, const struct observed_thread *thread)
{
	const struct statement_source *source = &queries->shared->source;
	struct thread_copy *copy = &queries->early_copy;

	if (!queries->has_early_copy || copy->result < 0) {
		copy_statement(source, copy);
		if (copy->result < 0 || !thread->error)
			return copy->result < 0 && (thread->error || !has_pool(source));
	}
	return statement_is_unchanged(source, &copy->statement);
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

static void describe(struct queries *queries, const struct thread_copy *copy, bool belongs,
		     struct observed_thread *thread)
{
	const struct statement_copy *statement = &copy->statement;
	struct sample *sample = &thread->sample;

	thread->session_id = thread->session_address = 0;
	queries->server->invalid_sessions += copy->result == -EINVAL;
	if (copy->result < 0)
		return;
	queries->server->valid_sessions++;
	if (!belongs || statement->is_torn) {
		sample->query = profile_add_text(queries->profile, CHANGED_STATEMENT);
		return;
	}
	thread->session_id = statement->fields[STATEMENT_CONNECTION_ID];
	thread->session_address = statement->base;
	statement_describe(queries->profile, queries->mode, &queries->server->layout, statement,
			   waits_for_socket(&thread->syscall), sample);
	if (sample->connection_id)
		sample->wait_event = queries_wait_event(&queries->inspector, statement);
}

static void after_thread(struct inspector *inspector, struct observed_process *process,
			 struct observed_thread *thread)
{
	struct queries *queries = queries_of(inspector);
	const struct thread_copy *copy =
		thread->copy_is_current ? &queries->shared->copy : &queries->early_copy;

	if (!queries->shared->source.layout)
		return;

	bool belongs = thread->copy_is_current || has_stayed(queries, thread);

	describe(queries, copy, belongs, thread);
	thread->needs_stop |= !belongs;
	if (!process->live && copy->result == 0 && copy->statement.is_torn)
		thread->sample.query =
			profile_add_text(queries->profile, "[statement not in the core]");
}

struct inspector *queries_inspector_create(struct profile *profile, enum query_mode mode,
					   const struct server_kind *const *kinds,
					   const struct debug_dirs *debug_dirs,
					   const struct notices *notices)
{
	struct queries *queries = must_alloc(1, sizeof(*queries));

	*queries = (struct queries){
		.inspector = { .begin_process = begin_process,
			       .before_thread = before_thread,
			       .copy = copy_unmoving,
			       .after_thread = after_thread,
			       .destroy = destroy },
		.profile = profile,
		.mode = mode,
		.kinds = kinds,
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
