#include "capture/bpf/locks/timing_method.h"

#include "capture/waits/lock_name.h"

thread_id lock_timer_thread(struct lock_timer *t, const struct lock_thread *from)
{
	struct slice name = { from->name, strnlen(from->name, sizeof(from->name)) };
	struct thread thread = { .pid = from->pid, .tid = from->tid };

	thread.name = profile_add_string(t->profile, name);
	thread.process_name = user_stacks_program(&t->stacks, thread.pid)->name;
	return profile_add_thread(t->profile, &thread);
}

struct lock_thread lock_timer_read_thread(struct lock_timer *t, pid_t pid, pid_t tid)
{
	const struct program *program = user_stacks_program(&t->stacks, pid);
	struct lock_thread thread = { .pid = pid, .tid = tid };
	struct task_stat stat;

	if (program->is_open && task_read_stat(program->process.tasks_fd, tid, &stat) == 0)
		memcpy(thread.name, stat.name, strnlen(stat.name, sizeof(thread.name)));
	return thread;
}

string_id lock_timer_name(struct lock_timer *t, pid_t pid, uint64_t addr)
{
	const uint64_t *name_plus_one = map_find(&t->name_by_lock, key_of_lock(pid, addr));

	if (name_plus_one)
		return *name_plus_one - 1;

	string_id name =
		lock_name(t->unwinder, &user_stacks_program(&t->stacks, pid)->sampled, addr);

	/* The many on the heap are quickly found to have none. */
	if (name)
		*map_slot(&t->name_by_lock, key_of_lock(pid, addr)) = name + 1;
	return name;
}

void lock_timer_send(struct lock_timer *t, struct event event)
{
	if (!t->profile->origin.command && t->stacks.programs.len)
		t->profile->origin.command = t->stacks.programs.items[0].program->executable;
	if (event.kind == EVENT_LOCK_WAIT || event.kind == EVENT_LOCK_HOLD)
		t->stats.count += MAX(event.count, 1);
	event.at.time_ns += t->to_wall_clock_ns;
	if (event.peer.time_ns)
		event.peer.time_ns += t->to_wall_clock_ns;
	sink_add_event(t->sink, &event);
}

struct event lock_timer_summed_event(struct lock_timer *t, const struct totals *totals)
{
	return (struct event){
		.at = { .time_ns = totals->first_start_ns,
			.thread = lock_timer_thread(t, &totals->first_thread) },
		.duration_ns = totals->total_ns,
		.count = totals->count,
		.value = totals->longest_ns,
	};
}
