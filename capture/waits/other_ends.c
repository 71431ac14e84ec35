#include "capture/waits/other_ends.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "capture/process/task.h"

static void set_phrases(struct wait_search *search, const char *phrase)
{
	VEC_FOR_EACH (blocker, &search->blockers) {
		blocker->role = BLOCKER_SERVES;
		blocker->phrase = profile_add_text(search->profile, phrase);
	}
}

static void explain_no_other_end(struct wait_search *search, const struct process_index *index,
				 bool has_own_end)
{
	if (has_own_end && !search->blockers.len)
		search->wait.why_unknown =
			profile_add_text(search->profile, "its own process has the other end");
	else
		explain_no_blocker(search, index,
				   "no process that can be seen from here has the other end");
}

void find_pipe_ends(struct wait_search *search, struct process_index *index)
{
	struct slice name = profile_string(search->profile, search->wait.object);
	bool writes = search->call.purpose == CALL_WRITE, has_own_end = false;
	struct open_files opened = { 0 };

	process_index_find(index, name, search->file.inode ? &search->file : NULL, &opened);
	VEC_FOR_EACH (end, &opened.list) {
		if (!(end->access & (writes ? S_IRUSR : S_IWUSR)))
			continue;
		if (end->descriptor.pid == search->process->pid)
			has_own_end = true;
		else
			add_blocking_process(search, end->descriptor.pid, (struct blocker){ 0 });
	}
	VEC_FREE(&opened.list);

	bool is_only = search->blockers.len == 1 && !has_own_end && !index->has_refusals;
	AUTO_FREE char *phrase =
		must_format("is %s %s of %s%.*s, which is %s", is_only ? "the only" : "a",
			    writes ? "reader" : "writer", search->file.inode ? "the pipe " : "",
			    SLICE_ARGS(name), writes ? "full" : "empty");

	set_phrases(search, phrase);
	explain_no_other_end(search, index, has_own_end);
}

static void add_socket_holders(struct wait_search *search, struct process_index *index,
			       uint64_t inode)
{
	const char *object = profile_text(search->profile, search->wait.object);
	AUTO_FREE char *name = must_format("socket:[%" PRIu64 "]", inode);
	AUTO_FREE char *phrase = must_format(
		"is the peer of %s%s, %s",
		slice_starts_with(slice_of(object), "socket:[") ? "" : "the socket ", object,
		search->call.purpose == CALL_WRITE ? "which is full" : "which is empty");
	struct open_files opened = { 0 };
	bool has_own_end = false;

	process_index_find(index, slice_of(name), NULL, &opened);
	VEC_FOR_EACH (end, &opened.list) {
		if (end->descriptor.pid == search->process->pid)
			has_own_end = true;
		else
			add_blocking_process(search, end->descriptor.pid, (struct blocker){ 0 });
	}
	VEC_FREE(&opened.list);
	set_phrases(search, phrase);
	explain_no_other_end(search, index, has_own_end);
}

bool find_socket_peers(struct wait_search *search, struct process_index *index,
		       struct socket_table *sockets)
{
	static const char *const reasons[] = {
		[PEER_UNKNOWN] = "the kernel does not list it as a TCP or Unix socket",
		[PEER_ELSEWHERE] = "its peer is on another host or in another container",
		[PEER_NOT_ACCEPTED] = "no process has accepted the connection",
	};
	CLEANUP(buf_deinit) struct buf name = { 0 };
	struct slice number = profile_string(search->profile, search->wait.object);
	uint64_t inode = 0, peer_inode = 0;

	slice_take(&number, "socket:[");
	slice_take_decimal(&number, &inode);

	enum socket_peer peer =
		socket_table_find(sockets, searched_thread(search)->tid, inode, &name, &peer_inode);

	if (name.len)
		search->wait.object = profile_add_string(search->profile, buf_slice(&name));
	if (peer == PEER_LOCAL)
		add_socket_holders(search, index, peer_inode);
	else if (peer != PEER_NONE)
		search->wait.why_unknown = profile_add_text(search->profile, reasons[peer]);
	return peer != PEER_NONE;
}

/* Its ids, from our pid namespace inward. Returns how many there are. */
static size_t read_ids(pid_t pid, uint64_t *ids, size_t most)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(buf_deinit) struct buf status = { 0 };
	size_t count = 0;

	task_read_status(proc_fd, pid, &status);
	for (struct slice rest = status_field(&status, "NSpid"), word;
	     count < most && (word = slice_take_word(&rest)).len;)
		count += slice_take_decimal(&word, &ids[count]);
	return count;
}

static bool is_known_to_parent_as(pid_t child, pid_t parent, pid_t id)
{
	enum { MAX_NAMESPACE_DEPTH = 33 };
	uint64_t ids[MAX_NAMESPACE_DEPTH];
	size_t depth = read_ids(parent, ids, ARRAY_LEN(ids));

	if (depth <= 1)
		return child == id;
	return read_ids(child, ids, ARRAY_LEN(ids)) >= depth && ids[depth - 1] == (uint64_t)id;
}

void find_awaited_children(struct wait_search *search, struct process_index *index)
{
	const struct task_syscall *call = &searched_thread(search)->syscall;
	pid_t parent = search->process->pid;
	bool is_waitid = call->number == SYS_waitid;
	pid_t id = (pid_t)call->args[is_waitid];
	bool wants_any = is_waitid ? (int)call->args[0] == P_ALL : id == -1;
	bool wants_one = is_waitid ? (int)call->args[0] == P_PID : id > 0;

	process_index_read_parents(index);
	VEC_FOR_EACH (child, &index->processes)
		if (child->parent == parent &&
		    (wants_any || (wants_one && is_known_to_parent_as(child->pid, parent, id))))
			add_blocking_process(search, child->pid, (struct blocker){ 0 });
	set_phrases(search, "is a child that has not exited");
}
