#include "capture/waits/kernel_waits.h"

#include <sys/stat.h>

#include "capture/waits/cgroup_limits.h"
#include "capture/waits/file_locks.h"
#include "capture/waits/full_disks.h"
#include "capture/waits/other_ends.h"

#define MAX_OTHER_PROCESSES 64
#define KERNEL_WAITS_SUBJECT "file locks, pipes, sockets, children, local disks"

struct kernel_waits {
	struct inspector inspector;
	struct profile *profile;
	VEC(struct wait_search) found;

	/* While a snapshot is completed */
	struct process_index index;
	struct socket_table sockets;
	struct map is_asked_by_pid;
	struct buf name;
};

static struct kernel_waits *kernel_waits_of(struct inspector *inspector)
{
	return CONTAINER_OF(inspector, struct kernel_waits, inspector);
}

static void name_wait(struct kernel_waits *self, struct wait_search *search, const char *kind)
{
	static const char *const modes[CALL_AWAIT_CHILD + 1] = { [CALL_READ] = WAIT_MODE_READ,
								 [CALL_WRITE] = WAIT_MODE_WRITE,
								 [CALL_FLUSH] = WAIT_MODE_FLUSH };
	const char *mode = modes[search->call.purpose];

	search->wait.kind = profile_add_text(self->profile, kind);
	search->wait.object = profile_add_string(self->profile, buf_slice(&self->name));
	search->wait.mode = profile_add_text(self->profile, mode ? mode : "");
}

static bool examine_path(struct kernel_waits *self, struct wait_search *search)
{
	const struct observed_thread *thread = searched_thread(search);

	if (!blocked_call_path(&search->call, search->process->space, thread->tid, &self->name))
		return false;
	if (thread->sample.state == STATE_DISK) {
		name_wait(self, search, WAIT_KIND_FILE);
		return true;
	}

	/* To look the path up could hang as the thread does, so the kernel's word is taken. */
	CLEANUP(buf_deinit) struct buf channel = { 0 };
	AUTO_CLOSE int fd = task_open(search->process->live->tasks_fd, thread->tid, "wchan");

	if (buf_read_fd(&channel, fd, KIB) < 0 ||
	    !(slice_starts_with(buf_slice(&channel), "wait_for_partner") ||
	      slice_starts_with(buf_slice(&channel), "fifo_open")))
		return false;
	name_wait(self, search, WAIT_KIND_PIPE);
	search->wait.why_unknown = profile_add_text(self->profile, "no process has opened it");
	return true;
}

static bool examine_descriptor(struct kernel_waits *self, struct wait_search *search)
{
	enum call_purpose purpose = search->call.purpose;
	bool is_in_disk_sleep = searched_thread(search)->sample.state == STATE_DISK;

	if (!descriptor_name(searched_descriptor(search), &self->name))
		return false;

	struct slice name = buf_slice(&self->name);
	bool is_path = slice_starts_with(name, "/");

	if (is_path && (is_in_disk_sleep || purpose == CALL_FLUSH)) {
		name_wait(self, search, WAIT_KIND_FILE);
		return true;
	}
	if (is_path && !descriptor_identity(searched_descriptor(search), &search->file))
		return false;
	if (purpose == CALL_FLOCK || purpose == CALL_LOCK_RANGE) {
		name_wait(self, search,
			  purpose == CALL_FLOCK ? WAIT_KIND_FLOCK : WAIT_KIND_FILE_LOCK);
		find_lock_holders(search, &self->index);
		return true;
	}
	if (purpose != CALL_READ && purpose != CALL_WRITE)
		return false;
	search->wait.flags = purpose == CALL_READ ? WAIT_FOR_WORK : 0;
	if (slice_starts_with(name, "socket:[")) {
		name_wait(self, search, WAIT_KIND_SOCKET);
		return find_socket_peers(search, &self->index, &self->sockets);
	}
	if (!slice_starts_with(name, "pipe:[") && !S_ISFIFO(search->file.mode))
		return false;
	name_wait(self, search, WAIT_KIND_PIPE);
	find_pipe_ends(search, &self->index);
	return true;
}

static bool examine(struct kernel_waits *self, struct wait_search *search)
{
	switch (search->call.purpose) {
	case CALL_OTHER:
		return false;
	case CALL_OPEN:
	case CALL_USE_PATH:
		return examine_path(self, search);
	case CALL_AWAIT_CHILD:
		buf_clear(&self->name);
		name_wait(self, search, WAIT_KIND_CHILD);
		search->wait.flags = WAIT_FOR_WORK;
		find_awaited_children(search, &self->index);
		return true;
	default:
		return examine_descriptor(self, search);
	}
}

/* The search took time, in which the descriptor may have come to mean another file. */
static bool still_waits(const struct wait_search *search)
{
	const struct observed_thread *thread = searched_thread(search);
	struct task_syscall now;

	return task_read_syscall(search->process->live->tasks_fd, thread->tid, &now) == 0 &&
	       now.sp == thread->syscall.sp && now.pc == thread->syscall.pc &&
	       memcmp(now.args, thread->syscall.args, 3 * sizeof(now.args[0])) == 0;
}

static bool serves_connections(const struct observed_process *process)
{
	VEC_FOR_EACH (thread, &process->threads)
		if (thread->sample.connection_id)
			return true;
	return false;
}

static void search_process(struct kernel_waits *self, struct observed_process *process)
{
	bool is_database = serves_connections(process);

	VEC_FOR_EACH (thread, &process->threads) {
		const struct sample *sample = &thread->sample;
		/* A database's idle threads would lead to all of its clients. */
		bool may_be_idle = is_database && !sample->query && sample->state != STATE_DISK;

		if (!thread->tid || !thread->syscall.sp || sample->state == STATE_STOPPED ||
		    (may_be_idle && sample->connection_id))
			continue;

		struct wait_search search = {
			.profile = self->profile,
			.process = process,
			.thread_index = thread - process->threads.items,
			.call = blocked_call_of(process->space, &thread->syscall),
			.wait = { .waiter = { .pid = process->pid, .tid = thread->tid },
				  .waited_ns = sample->asleep_ns },
		};

		if (!(may_be_idle && search.call.purpose == CALL_READ) && examine(self, &search) &&
		    still_waits(&search))
			VEC_PUSH(&self->found, search);
		else
			VEC_FREE(&search.blockers);
	}
}

static void read_blockers(struct kernel_waits *self, struct inspection *inspection, size_t first,
			  bool for_work)
{
	for (size_t i = first; i < self->found.len; i++) {
		const struct wait_search *search = &self->found.items[i];

		if (((search->wait.flags & WAIT_FOR_WORK) != 0) != for_work)
			continue;
		VEC_FOR_EACH (blocker, &search->blockers)
			if (self->is_asked_by_pid.len < MAX_OTHER_PROCESSES &&
			    !(*map_slot(&self->is_asked_by_pid, blocker->party.pid))++)
				inspection_process(inspection, blocker->party.pid);
	}
}

static uint64_t use_of(const struct wait_search *search, pid_t pid)
{
	const uint64_t key[] = { pid, search->wait.object, search->wait.mode };

	return hash_bytes(key, sizeof(key));
}

/* A process that has both ends of a pipe, and waits at this one, will not serve the other. */
static void drop_fellow_waiters(struct kernel_waits *self)
{
	CLEANUP(map_deinit) struct map waiting = { 0 };
	string_id pipe = profile_add_text(self->profile, WAIT_KIND_PIPE);

	VEC_FOR_EACH (search, &self->found)
		if (search->wait.kind == pipe && search->process->threads.len == 1)
			map_slot(&waiting, use_of(search, search->process->pid));
	VEC_FOR_EACH (search, &self->found) {
		size_t kept = 0;

		VEC_FOR_EACH (blocker, &search->blockers)
			if (search->wait.kind != pipe ||
			    !map_find(&waiting, use_of(search, blocker->party.pid)))
				search->blockers.items[kept++] = *blocker;
		search->blockers.len = kept;
	}
}

static void forget_found(struct kernel_waits *self)
{
	VEC_FOR_EACH (search, &self->found)
		VEC_FREE(&search->blockers);
	VEC_FREE(&self->found);
}

static bool is_live(const struct inspection *inspection)
{
	return inspection->processes.len && inspection->processes.items[0]->live;
}

static void complete(struct inspector *inspector, struct inspection *inspection)
{
	struct kernel_waits *self = kernel_waits_of(inspector);

	forget_found(self);
	for (size_t next = 0; is_live(inspection) && next < inspection->processes.len;) {
		size_t first = self->found.len;

		for (; next < inspection->processes.len; next++)
			search_process(self, inspection->processes.items[next]);
		read_blockers(self, inspection, first, false);
		read_blockers(self, inspection, first, true);
	}
	drop_fellow_waiters(self);
	process_index_deinit(&self->index);
	socket_table_deinit(&self->sockets);
	map_deinit(&self->is_asked_by_pid);
	buf_deinit(&self->name);
}

static void emit_subject(const struct fact_sink *to, const char *subject, const char *why_not)
{
	emit_coverage(to, &(struct coverage){ .subject = profile_add_text(to->profile, subject),
					      .why_not = profile_add_text(to->profile, why_not) });
}

static void emit(struct inspector *inspector, struct inspection *inspection, struct sink *sink)
{
	struct kernel_waits *self = kernel_waits_of(inspector);
	const struct fact_sink to = { .profile = self->profile,
				      .sink = sink,
				      .time_ns = inspection->time_ns };

	emit_subject(&to, "threads' locks", "");
	if (!is_live(inspection)) {
		emit_subject(&to, KERNEL_WAITS_SUBJECT, "a core does not record them");
		return;
	}
	VEC_FOR_EACH (search, &self->found) {
		search->wait.blockers = search->blockers.items;
		search->wait.blocker_count = search->blockers.len;
		emit_wait(&to, &search->wait, &searched_thread(search)->sample);
	}
	emit_subject(&to, KERNEL_WAITS_SUBJECT, "");
	emit_cgroup_limits(inspection, &to);
	emit_full_disks(inspection, &to);
}

static void destroy(struct inspector *inspector)
{
	forget_found(kernel_waits_of(inspector));
	free(kernel_waits_of(inspector));
}

struct inspector *kernel_waits_inspector_create(struct profile *profile)
{
	struct kernel_waits *self = must_alloc(1, sizeof(*self));

	self->inspector =
		(struct inspector){ .complete = complete, .emit = emit, .destroy = destroy };
	self->profile = profile;
	return &self->inspector;
}
