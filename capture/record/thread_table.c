#include "capture/record/thread_table.h"

#include <unistd.h>

#include "base/descriptors.h"

/* Each takes a page or more of the kernel's memory. */
#define MAX_KEPT_FDS 512

void thread_table_deinit(struct thread_table *table)
{
	while (table->threads.len)
		thread_table_remove(table, table->threads.items[0]);
	VEC_FOR_EACH (program, &table->programs)
		program_destroy(*program);
	inspectors_destroy(table->inspectors);
	VEC_FREE(&table->programs);
	VEC_FREE(&table->threads);
	map_deinit(&table->programs_by_pid);
	map_deinit(&table->threads_by_tid);
	VEC_FREE(&table->active);
	VEC_FREE(&table->collected.list);
}

static void *find_pointer(const struct map *map, pid_t id)
{
	const uint64_t *found = map_find(map, id);

	return found ? (void *)(uintptr_t)*found : NULL;
}

struct program *thread_table_find_program(const struct thread_table *table, pid_t pid)
{
	return find_pointer(&table->programs_by_pid, pid);
}

struct recorded_thread *thread_table_find(const struct thread_table *table, pid_t tid)
{
	return find_pointer(&table->threads_by_tid, tid);
}

struct program *thread_table_create_program(struct thread_table *table, pid_t pid)
{
	struct program *program = program_create(pid, table->profile, table->unwinder);

	program->reader.cost = &table->stops;
	program->reader.scanner = table->scanner;
	program->reader.scans_only_sleepers = true;
	program->turn = &table->open_for_now;
	return program;
}

void thread_table_add_program(struct thread_table *table, struct program *program)
{
	VEC_PUSH(&table->programs, program);
	*map_slot(&table->programs_by_pid, program->pid) = (uintptr_t)program;
}

void thread_table_drop_empty_programs(struct thread_table *table)
{
	size_t kept = 0;

	VEC_FOR_EACH (each, &table->programs) {
		struct program *program = *each;

		if (program->thread_count || program->awaits_exec) {
			table->programs.items[kept++] = program;
			continue;
		}
		if (thread_table_find_program(table, program->pid) == program)
			map_remove(&table->programs_by_pid, program->pid);
		program_destroy(program);
	}
	table->programs.len = kept;
}

void thread_table_activate(struct thread_table *table, struct recorded_thread *thread)
{
	if (!thread->is_active)
		VEC_PUSH(&table->active, thread->tid);
	thread->is_active = true;
}

struct recorded_thread *thread_table_add(struct thread_table *table, struct program *program,
					 pid_t tid, string_id name, int64_t start_ns,
					 enum sched_state sched_state)
{
	struct recorded_thread *thread = must_alloc(1, sizeof(*thread));

	*thread =
		(struct recorded_thread){ .tid = tid,
					  .name = name,
					  .program = program,
					  .index = table->threads.len,
					  .files = { .tid = tid, .open_count = &table->kept_fds } };
	timeline_init(&thread->timeline, &table->rate, start_ns, sched_state, start_ns + tid);
	program->thread_count++;
	VEC_PUSH(&table->threads, thread);
	*map_slot(&table->threads_by_tid, tid) = (uintptr_t)thread;
	return thread;
}

struct task_files *thread_table_files(struct recorded_thread *thread)
{
	struct program *program = thread->program;

	if (!program->is_open && !thread->files.fds_plus_one[TASK_SCHEDSTAT])
		program_keep_current(program);
	thread->has_used_files = true;
	thread->files.tasks_fd = program->is_open ? program->process.tasks_fd : -1;
	return &thread->files;
}

void thread_table_return_files(struct thread_table *table, struct recorded_thread *thread)
{
	const int *fds_plus_one = thread->files.fds_plus_one;
	int highest = MAX(MAX(fds_plus_one[TASK_SCHEDSTAT], fds_plus_one[TASK_SYSCALL]),
			  fds_plus_one[TASK_STAT]) -
		      1;

	if (table->kept_fds > MAX_KEPT_FDS || descriptor_is_scarce(highest, DESCRIPTOR_CONVENIENT))
		task_files_close(&thread->files);
}

void thread_table_remove(struct thread_table *table, struct recorded_thread *thread)
{
	struct recorded_thread *last = table->threads.items[--table->threads.len];

	thread_table_collect(table, thread);
	task_files_close(&thread->files);
	last->index = thread->index;
	table->threads.items[last->index] = last;
	map_remove(&table->threads_by_tid, thread->tid);
	thread->program->thread_count--;
	timeline_deinit(&thread->timeline);
	free(thread);
}

static int64_t take_growth(struct slice *text, int64_t *total)
{
	struct slice word = slice_take_word(text);
	int64_t before = *total;
	uint64_t value;

	if (slice_take_decimal(&word, &value))
		*total = (int64_t)value;
	return MAX(*total - before, 0);
}

struct sched_totals thread_table_read_sched_totals(struct thread_table *table,
						   struct recorded_thread *thread)
{
	struct sched_totals growth;
	char bytes[96];
	int fd = task_file(thread_table_files(thread), TASK_SCHEDSTAT);
	ssize_t len = fd < 0 ? 0 : pread(fd, bytes, sizeof(bytes), 0);
	struct slice text = { bytes, MAX(len, 0) };

	growth.on_cpu_ns = take_growth(&text, &thread->sched_totals.on_cpu_ns);
	growth.run_delay_ns = take_growth(&text, &thread->sched_totals.run_delay_ns);
	thread_table_return_files(table, thread);
	return growth;
}

void thread_table_collect(struct thread_table *table, struct recorded_thread *thread)
{
	struct thread identity = { .pid = thread->program->pid,
				   .tid = thread->tid,
				   .name = thread->name,
				   .process_name = thread->program->name };

	if (!thread->has_used_files)
		task_files_close(&thread->files);
	thread->has_used_files = false;
	if (!thread->timeline.intervals.len)
		return;

	thread_id id = profile_add_thread(table->profile, &identity);

	VEC_FOR_EACH (interval, &thread->timeline.intervals)
		VEC_PUSH(&table->collected.list, { .thread = id, .interval = *interval });
	thread->timeline.intervals.len = 0;
}
