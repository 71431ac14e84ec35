/*
 * /proc/locks names the process that took an flock, which may long have left it to others, and
 * reading it holds up all file locking on the host. The fdinfo of each holder has neither fault.
 */
#include "capture/waits/file_locks.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

bool file_lock_parse(struct slice line, struct file_lock *lock)
{
	static const char *const owners[] = { [OWNED_BY_PROCESS] = "POSIX",
					      [OWNED_BY_OPEN_FILE] = "OFDLCK",
					      [OWNED_AS_FLOCK] = "FLOCK" };
	enum { LABEL, NUMBER, OWNER, ADVISORY, MODE, PID, FILE_ID, FIRST, LAST, WORD_COUNT };
	struct slice words[WORD_COUNT];

	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = slice_take_word(&line);

	int owner = slice_index_in(words[OWNER], owners, ARRAY_LEN(owners));

	*lock = (struct file_lock){ .owner = MAX(owner, 0),
				    .is_exclusive = slice_is(words[MODE], "WRITE"),
				    .last = UINT64_MAX };
	return slice_is(words[LABEL], "lock:") && owner >= 0 &&
	       slice_take_decimal(&words[FIRST], &lock->first) &&
	       (slice_is(words[LAST], "EOF") || slice_take_decimal(&words[LAST], &lock->last));
}

static bool read_request(const struct wait_search *search, struct file_lock *request)
{
	const uint64_t *args = searched_thread(search)->syscall.args;
	struct space *space = search->process->space;
	CLEANUP(buf_deinit) struct buf info = { 0 };
	struct flock range;

	if (search->call.purpose == CALL_FLOCK) {
		*request = (struct file_lock){ .owner = OWNED_AS_FLOCK,
					       .is_exclusive = args[1] & LOCK_EX,
					       .last = UINT64_MAX };
		return true;
	}
	if (space->read(space, args[2], &range, sizeof(range)) != sizeof(range))
		return false;

	uint64_t start = range.l_start, len = range.l_len;

	if (range.l_whence == SEEK_END)
		start += search->file.size;
	else if (range.l_whence == SEEK_CUR && descriptor_info(searched_descriptor(search), &info))
		start += strtoull(buf_text(&info) + MIN(strlen("pos:"), info.len), NULL, 10);
	*request = (struct file_lock){
		.owner = (int)args[1] == F_SETLKW ? OWNED_BY_PROCESS : OWNED_BY_OPEN_FILE,
		.is_exclusive = range.l_type == F_WRLCK,
		.first = range.l_len < 0 ? start + len : start,
		.last = range.l_len < 0 ? start - 1 : start + len - 1,
	};
	if (!len)
		request->last = UINT64_MAX;
	return true;
}

static bool has_same_owner(const struct wait_search *search, enum file_lock_owner owner,
			   struct descriptor holder)
{
	if (owner == OWNED_BY_PROCESS)
		return holder.pid == search->process->pid;
	return (holder.pid == search->process->pid && holder.fd == search->call.fd) ||
	       syscall(SYS_kcmp, search->process->pid, holder.pid, KCMP_FILE, search->call.fd,
		       holder.fd) == 0;
}

static bool conflicts(const struct wait_search *search, const struct file_lock *request,
		      const struct file_lock *held, struct descriptor holder)
{
	return (request->owner == OWNED_AS_FLOCK) == (held->owner == OWNED_AS_FLOCK) &&
	       (request->is_exclusive || held->is_exclusive) && request->first <= held->last &&
	       held->first <= request->last &&
	       !(request->owner == held->owner && has_same_owner(search, held->owner, holder));
}

static string_id mode_of(struct profile *profile, const struct file_lock *lock)
{
	return profile_add_text(profile, lock->is_exclusive ? "exclusive" : "shared");
}

void find_lock_holders(struct wait_search *search, struct process_index *index)
{
	struct open_files opened = { 0 };
	struct file_lock request, held;

	if (!read_request(search, &request))
		return;
	search->wait.mode = mode_of(search->profile, &request);
	process_index_find(index, profile_string(search->profile, search->wait.object),
			   &search->file, &opened);
	VEC_FOR_EACH (holder, &opened.list) {
		for (struct slice lines = holder->info; lines.len;)
			if (file_lock_parse(slice_take_until(&lines, '\n'), &held) &&
			    conflicts(search, &request, &held, holder->descriptor))
				add_blocking_process(
					search, holder->descriptor.pid,
					(struct blocker){
						.mode = mode_of(search->profile, &held) });
	}
	VEC_FREE(&opened.list);
	explain_no_blocker(search, index, "no process that can be seen from here holds it");
}
