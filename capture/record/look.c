#include "capture/record/look.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/process/observe.h"

static bool read_sighting(struct roster *roster, struct member *member, enum stop_policy policy,
			  bool kernel_frames, struct sighting *out)
{
	const struct observe_options options = { .stop_policy = policy,
						 .thread_details = true,
						 .kernel_frames = kernel_frames };
	struct program *program = member->program;
	struct observed_thread seen = { .error = program_keep_current(program) };
	const struct sample *sample = &seen.sample;

	if (!seen.error && observe_thread(&program->reader, roster_files(member), &options,
					  &member->progress, &seen) == OBSERVE_UNCHANGED) {
		*out = member->last_seen;
		return true;
	}
	if (seen.error == -EFAULT && process_has_left_program(&program->process)) {
		program->is_stale = true;
		return false;
	}
	if (seen.error == -ESRCH || !program->is_open)
		return false;
	*out = (struct sighting){
		.unread = seen.error ? unread_reason(seen.error) : NULL,
		.stack = seen.raw_stack,
		.kernel_stack_plus_one = seen.error ? 0 : seen.kernel_stack_plus_one,
		.syscall = sample->syscall,
		.state = sample->state ? sample->state : STATE_SLEEPING,
		.method = seen.error ? CAPTURE_NO_STOP : sample->method,
	};
	if (seen.error == -EBUSY)
		return true;
	member->last_seen = *out;
	if (sample->cpu_plus_one) {
		member->name = profile_thread(roster->profile, sample->thread)->name;
		if (!member->timeline.cpu_plus_one || policy != STOP_NEVER)
			member->timeline.cpu_plus_one = sample->cpu_plus_one;
	}
	/* A thread that has run is likely to be sampled. */
	if (member->timeline.activity == ACTIVITY_ASLEEP && !seen.error &&
	    !member->stack_is_mapped_in) {
		member->stack_is_mapped_in = true;
		program_map_in_stack(program, seen.syscall.sp);
	}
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
