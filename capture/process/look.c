#include "capture/process/look.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/process/kernel_stack.h"
#include "capture/process/live.h"

static const char *reason_of(int error)
{
	switch (-error) {
	case EBUSY:
		return "running";
	case EPERM:
	case EACCES:
		return "not permitted";
	case ETIMEDOUT:
		return "did not stop";
	case ENODATA:
		return "runs in the kernel only";
	case ENOEXEC:
		return "32-bit program";
	default:
		return "unreadable memory";
	}
}

static void read_stack(struct roster *roster, struct member *member, enum stop_policy policy,
		       struct thread_reading *reading)
{
	struct program *program = member->program;

	*reading = (struct thread_reading){ .error = program_keep_current(program) };
	if (reading->error)
		return;

	/* A thread that is only polled has mostly not run, and then one file is enough. */
	bool has_run = member->timeline.activity == ACTIVITY_ASLEEP;
	struct thread_files files;

	if (has_run)
		files = (struct thread_files){ roster_file(roster, member, FILE_SCHEDSTAT),
					       roster_file(roster, member, FILE_SYSCALL) };
	program->reader.files = has_run ? &files : NULL;
	program->reader.cost = roster->stops;
	thread_read(&program->reader, member->tid, policy, reading);
	program->reader.files = NULL;
	roster->stops = program->reader.cost;
	/* A thread that has run is likely to be sampled. */
	if (has_run && !reading->error && !member->stack_is_mapped_in) {
		member->stack_is_mapped_in = true;
		program_map_in_stack(program, reading->syscall.sp);
	}
}

static void add_sleep_details(struct roster *roster, const struct member *member,
			      const struct thread_reading *reading, bool kernel_frames,
			      struct sighting *out)
{
	int tasks_fd = member->program->process.tasks_fd;
	stack_id kernel;

	out->syscall = add_syscall_name(roster->profile, reading->syscall.number);
	if (kernel_frames &&
	    kernel_stack_read(roster->profile, tasks_fd, member->tid, &kernel) == 0)
		out->kernel_stack_plus_one = kernel + 1;
}

static bool read_sighting(struct roster *roster, struct member *member, enum stop_policy policy,
			  bool kernel_frames, struct sighting *out)
{
	struct program *program = member->program;
	struct thread_reading reading;
	struct task_stat stat;

	read_stack(roster, member, policy, &reading);
	if (reading.error == -ESRCH || !program->is_open)
		return false;
	if (!reading.error && reading.progress && reading.progress == member->progress) {
		*out = member->last_seen;
		return true;
	}
	*out = (struct sighting){
		.unread = reading.error ? reason_of(reading.error) : NULL,
		.stack = reading.stack,
		.state = STATE_RUNNING,
		.method = reading.error ? CAPTURE_NO_STOP : reading.method,
	};
	if (reading.error == -EBUSY)
		return true;
	if (task_read_open_stat(roster_file(roster, member, FILE_STAT), &stat) < 0 ||
	    task_has_exited(&stat))
		return false;
	if (reading.error == -EFAULT && process_has_left_program(&program->process)) {
		program->is_stale = true;
		return false;
	}
	member->name = profile_add_text(roster->profile, stat.name);
	if (!member->timeline.cpu_plus_one || policy != STOP_NEVER)
		member->timeline.cpu_plus_one = stat.cpu + 1;
	/* It may have woken since it was read. */
	if (!reading.was_running)
		out->state =
			stat.state == 'R' ? STATE_SLEEPING : thread_state_of_letter(stat.state);
	if (!out->state)
		out->state = STATE_SLEEPING;
	if (!reading.was_running && !reading.error)
		add_sleep_details(roster, member, &reading, kernel_frames, out);
	member->progress = reading.error ? 0 : reading.progress;
	member->last_seen = *out;
	return true;
}

bool look_at(struct roster *roster, struct member *member, enum stop_policy policy,
	     bool kernel_frames, struct sighting *out)
{
	bool is_there = read_sighting(roster, member, policy, kernel_frames, out);

	roster_return_files(roster, member);
	return is_there;
}

static void add_thread(struct roster *roster, struct program *program, pid_t tid, int64_t time_ns)
{
	struct task_stat stat;

	if (task_read_stat(program->process.tasks_fd, tid, &stat) < 0 || task_has_exited(&stat))
		return;

	struct member *member =
		roster_add(roster, program, tid, profile_add_text(roster->profile, stat.name),
			   time_ns, ACTIVITY_UNSURE);

	member->timeline.cpu_plus_one = stat.cpu + 1;
	roster_read_schedule(roster, member);
}

void look_over_threads(struct roster *roster, struct program *program, const struct pids *tids,
		       int64_t time_ns,
		       void (*remove)(struct roster *roster, struct member *member,
				      int64_t time_ns))
{
	CLEANUP(map_deinit) struct map listed = { 0 };
	size_t found = 0;

	VEC_FOR_EACH (tid, &tids->list) {
		if (!roster_member(roster, *tid))
			add_thread(roster, program, *tid, time_ns);
		found += roster_member(roster, *tid) != NULL;
	}
	if (found == program->thread_count)
		return;
	VEC_FOR_EACH (tid, &tids->list)
		map_slot(&listed, *tid);
	for (size_t i = roster->members.len; i-- > 0;) {
		struct member *member = roster->members.items[i];

		if (member->program == program && !map_find(&listed, member->tid))
			remove(roster, member, time_ns);
	}
}

void look_for_children(struct roster *roster)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct pids all = { 0 };
	struct task_stat stat;

	/* Ascending ids put nearly every parent before its children; the next look finds the rest.
	 */
	list_pids(proc_fd, &all);
	VEC_FOR_EACH (pid, &all.list)
		if (*pid != getpid() && !roster_program(roster, *pid) &&
		    task_read_stat(proc_fd, *pid, &stat) == 0 && !task_has_exited(&stat) &&
		    roster_program(roster, stat.parent))
			roster_add_program(roster,
					   program_create(*pid, roster->profile, roster->unwinder));
	VEC_FREE(&all.list);
}
