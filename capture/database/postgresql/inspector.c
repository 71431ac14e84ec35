#include "capture/database/postgresql/inspector.h"

#include "base/clock.h"
#include "capture/database/postgresql/facts.h"
#include "capture/process/family.h"

struct server {
	pid_t pid; /* the postmaster's */
	struct server_program program;
	struct cluster_facts facts;
	bool is_open;
	struct error why_not;
};

struct postgresql_inspector {
	struct inspector inspector;
	struct profile *profile;
	enum query_mode mode;
	/* Of the present snapshot. */
	VEC(struct server *) servers;
	struct map server_pid_by_pid;
	size_t seen_count;
};

static struct postgresql_inspector *self_of(struct inspector *inspector)
{
	return CONTAINER_OF(inspector, struct postgresql_inspector, inspector);
}

static struct remote memory_of(const struct observed_process *process)
{
	return process->live ? (struct remote){ .tid = process->pid }
			     : (struct remote){ .space = process->space };
}

/* The pids in the server's memory are those of its own namespace. Returns 0 for other programs. */
static pid_t postmaster_of(const struct observed_process *process, struct server_program *program)
{
	struct remote memory = memory_of(process);
	struct task_stat stat;

	if (!server_program_init(program, process->space) ||
	    !program_exports(program, "ProcGlobal"))
		return 0;
	if (!variable_in(program, &memory, "IsUnderPostmaster"))
		return process->pid;
	if (!process->live)
		return (pid_t)variable_in(program, &memory, "PostmasterPid");
	return task_read_stat(process->live->tasks_fd, process->pid, &stat) == 0 ? stat.parent : 0;
}

/* The children are forks of the postmaster, so a variable has one address in all of them. */
static void adopt(struct server *server, pid_t pid, struct remote memory)
{
	struct cluster *cluster = &server->facts.cluster;
	uint64_t proc = variable_in(&server->program, &memory, "MyProc");

	if (!proc)
		return;
	if (!server->is_open) {
		cluster_deinit(cluster);
		server->is_open =
			cluster_open(cluster, &server->program, memory, &server->why_not) == 0;
	}

	struct backend *backend = server->is_open ? cluster_backend_at(cluster, proc) : NULL;

	if (!backend ||
	    backend->pid != (int32_t)variable_in(&server->program, &memory, "MyProcPid"))
		return;
	backend->host_pid = pid;
	backend->memory = memory;
}

static bool lacks_a_process(const struct server *server)
{
	VEC_FOR_EACH (backend, &server->facts.cluster.backends)
		if (backend->pid && !backend->host_pid)
			return true;
	return !server->is_open;
}

static void adopt_family(struct server *server)
{
	struct pids family = { 0 };

	find_family(server->pid, &family);
	VEC_FOR_EACH (pid, &family.list)
		adopt(server, *pid, (struct remote){ .tid = *pid });
	VEC_FREE(&family.list);
}

static void read_server_facts(struct postgresql_inspector *self, struct server *server,
			      const struct inspection *inspection, bool is_core)
{
	struct cluster_facts *facts = &server->facts;

	error_set(&server->why_not, ENOENT, "none of its processes has joined the shared memory");
	VEC_FOR_EACH (process, &inspection->processes) {
		const uint64_t *server_pid = map_find(&self->server_pid_by_pid, (*process)->pid);

		if (server_pid && (pid_t)*server_pid == server->pid)
			adopt(server, (*process)->pid, memory_of(*process));
	}
	if (!is_core && lacks_a_process(server))
		adopt_family(server);
	if (!server->is_open)
		return;
	/* Any other process may end at any moment. */
	if (!is_core)
		facts->cluster.memory = (struct remote){ .tid = server->pid };
	facts->is_core = is_core;
	facts->sessions = (struct session_reader){ .cluster = &facts->cluster,
						   .profile = self->profile,
						   .mode = self->mode,
						   .server_pid = server->pid,
						   .now_ns = is_core ? 0 : wall_clock_ns() };
	cluster_facts_read(facts);
}

static bool has_server(const struct postgresql_inspector *self, pid_t pid)
{
	VEC_FOR_EACH (server, &self->servers)
		if ((*server)->pid == pid)
			return true;
	return false;
}

static void read_new_servers(struct postgresql_inspector *self, const struct inspection *inspection)
{
	size_t known_count = self->servers.len;

	for (; self->seen_count < inspection->processes.len; self->seen_count++) {
		const struct observed_process *process =
			inspection->processes.items[self->seen_count];
		struct server_program program;
		pid_t pid = postmaster_of(process, &program);

		*map_slot(&self->server_pid_by_pid, process->pid) = pid;
		if (!pid || has_server(self, pid))
			continue;

		struct server *server = must_alloc(1, sizeof(*server));

		server->pid = pid;
		server->program = program;
		VEC_PUSH(&self->servers, server);
	}
	for (size_t i = known_count; i < self->servers.len; i++)
		read_server_facts(self, self->servers.items[i], inspection,
				  !inspection->processes.items[0]->live);
}

static void read_blocker(struct inspection *inspection, const struct backend *blocker,
			 struct map *is_read)
{
	if (blocker && blocker->host_pid && !(*map_slot(is_read, blocker->host_pid))++)
		inspection_process(inspection, blocker->host_pid);
}

static void complete(struct inspector *inspector, struct inspection *inspection)
{
	struct postgresql_inspector *self = self_of(inspector);
	CLEANUP(map_deinit) struct map is_read = { 0 };

	read_new_servers(self, inspection);
	VEC_FOR_EACH (server, &self->servers) {
		const struct cluster_facts *facts = &(*server)->facts;

		VEC_FOR_EACH (blocker, &facts->lock_waits.blockers)
			read_blocker(inspection, cluster_backend_at(&facts->cluster, blocker->proc),
				     &is_read);
		VEC_FOR_EACH (block, &facts->private_blocks.list)
			read_blocker(inspection, block->blocker, &is_read);
	}
}

static void forget_snapshot(struct postgresql_inspector *self)
{
	VEC_FOR_EACH (server, &self->servers) {
		cluster_facts_deinit(&(*server)->facts);
		free(*server);
	}
	VEC_FREE(&self->servers);
	map_deinit(&self->server_pid_by_pid);
	self->seen_count = 0;
}

static void emit(struct inspector *inspector, struct inspection *inspection, struct sink *sink)
{
	struct postgresql_inspector *self = self_of(inspector);
	struct fact_sink to = { .profile = self->profile,
				.sink = sink,
				.time_ns = inspection->time_ns };
	CLEANUP(map_deinit) struct map samples_by_pid = { 0 };

	/* A later inspector may have followed a socket to a server. */
	read_new_servers(self, inspection);
	VEC_FOR_EACH (process, &inspection->processes)
		if (self->servers.len && (*process)->threads.len)
			*map_slot(&samples_by_pid, (*process)->pid) =
				(uint64_t) & (*process)->threads.items[0].sample;
	VEC_FOR_EACH (each, &self->servers) {
		struct server *server = *each;

		if (server->is_open)
			cluster_facts_emit(&server->facts, &samples_by_pid, &to);
		else
			emit_coverage(&to,
				      &(struct coverage){
					      .pid = server->pid,
					      .subject = profile_add_text(self->profile,
									  "PostgreSQL's locks"),
					      .why_not = profile_add_text(
						      self->profile, server->why_not.message) });
	}
	forget_snapshot(self);
}

static void destroy(struct inspector *inspector)
{
	forget_snapshot(self_of(inspector));
	free(self_of(inspector));
}

struct inspector *postgresql_inspector_create(struct profile *profile, enum query_mode mode)
{
	struct postgresql_inspector *self = must_alloc(1, sizeof(*self));

	self->inspector =
		(struct inspector){ .complete = complete, .emit = emit, .destroy = destroy };
	self->profile = profile;
	self->mode = mode;
	return &self->inspector;
}
