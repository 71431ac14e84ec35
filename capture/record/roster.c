#include "capture/record/roster.h"

#include <unistd.h>

/* Below the usual limit of 1,024. */
#define MAX_KEPT_FDS 512

void roster_deinit(struct roster *roster)
{
	while (roster->members.len)
		roster_remove(roster, roster->members.items[0]);
	VEC_FOR_EACH (program, &roster->programs)
		program_destroy(*program);
	VEC_FREE(&roster->programs);
	VEC_FREE(&roster->members);
	map_deinit(&roster->programs_by_pid);
	map_deinit(&roster->members_by_tid);
	VEC_FREE(&roster->active);
	VEC_FREE(&roster->collected.list);
}

static void *find_pointer(const struct map *map, pid_t id)
{
	const uint64_t *found = map_find(map, id);

	return found ? (void *)(uintptr_t)*found : NULL;
}

struct program *roster_program(const struct roster *roster, pid_t pid)
{
	return find_pointer(&roster->programs_by_pid, pid);
}

struct member *roster_member(const struct roster *roster, pid_t tid)
{
	return find_pointer(&roster->members_by_tid, tid);
}

void roster_add_program(struct roster *roster, struct program *program)
{
	program->reader.cost = &roster->stops;
	VEC_PUSH(&roster->programs, program);
	*map_slot(&roster->programs_by_pid, program->pid) = (uintptr_t)program;
}

void roster_drop_empty_programs(struct roster *roster)
{
	size_t kept = 0;

	VEC_FOR_EACH (each, &roster->programs) {
		struct program *program = *each;

		if (program->thread_count || program->awaits_exec) {
			roster->programs.items[kept++] = program;
			continue;
		}
		if (roster_program(roster, program->pid) == program)
			map_remove(&roster->programs_by_pid, program->pid);
		program_destroy(program);
	}
	roster->programs.len = kept;
}

void roster_activate(struct roster *roster, struct member *member)
{
	if (!member->is_active)
		VEC_PUSH(&roster->active, member->tid);
	member->is_active = true;
}

struct member *roster_add(struct roster *roster, struct program *program, pid_t tid, string_id name,
			  int64_t start_ns, enum activity activity)
{
	struct member *member = must_alloc(1, sizeof(*member));

	*member = (struct member){ .tid = tid,
				   .name = name,
				   .program = program,
				   .index = roster->members.len,
				   .files = { .tid = tid, .open_count = &roster->kept_fds } };
	timeline_init(&member->timeline, &roster->cadence, start_ns, activity, start_ns + tid);
	program->thread_count++;
	VEC_PUSH(&roster->members, member);
	*map_slot(&roster->members_by_tid, tid) = (uintptr_t)member;
	return member;
}

struct task_files *roster_files(struct member *member)
{
	struct program *program = member->program;

	if (!program->is_open)
		program_keep_current(program);
	member->has_used_files = true;
	member->files.tasks_fd = program->is_open ? program->process.tasks_fd : -1;
	return &member->files;
}

void roster_return_files(struct roster *roster, struct member *member)
{
	if (roster->kept_fds > MAX_KEPT_FDS)
		task_files_close(&member->files);
}

void roster_remove(struct roster *roster, struct member *member)
{
	struct member *last = roster->members.items[--roster->members.len];

	roster_collect(roster, member);
	task_files_close(&member->files);
	last->index = member->index;
	roster->members.items[last->index] = last;
	map_remove(&roster->members_by_tid, member->tid);
	member->program->thread_count--;
	timeline_deinit(&member->timeline);
	free(member);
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

struct schedule roster_read_schedule(struct roster *roster, struct member *member)
{
	struct schedule growth;
	char bytes[96];
	int fd = task_file(roster_files(member), TASK_SCHEDSTAT);
	ssize_t len = fd < 0 ? 0 : pread(fd, bytes, sizeof(bytes), 0);
	struct slice text = { bytes, MAX(len, 0) };

	growth.on_cpu_ns = take_growth(&text, &member->schedule.on_cpu_ns);
	growth.run_delay_ns = take_growth(&text, &member->schedule.run_delay_ns);
	roster_return_files(roster, member);
	return growth;
}

void roster_collect(struct roster *roster, struct member *member)
{
	struct thread thread = { member->program->pid, member->tid, member->name,
				 member->program->name };

	if (!member->has_used_files)
		task_files_close(&member->files);
	member->has_used_files = false;
	if (!member->timeline.spans.len)
		return;

	thread_id id = profile_add_thread(roster->profile, &thread);

	VEC_FOR_EACH (span, &member->timeline.spans)
		VEC_PUSH(&roster->collected.list, { id, *span });
	member->timeline.spans.len = 0;
}
