#include "capture/record/program.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "capture/process/mapped_file.h"
#include "capture/process/perf_ring.h"

/* An ordinary map is read within this, and may be read at any time. */
#define CHEAP_REFRESH_NS (2 * NS_PER_MS)
#define AGE_OVER_REFRESH_COST 50
#define MAP_AGE_FOR_MISSED_CODE_NS (250 * NS_PER_MS)

static struct program *program_of(struct space *sampled)
{
	return CONTAINER_OF(sampled, struct program, sampled);
}

static bool is_same_mapping(const struct region *a, const struct region *b)
{
	return a && a->start - a->file_off == b->start - b->file_off && a->path == b->path &&
	       a->inode == b->inode;
}

/* For a process that has gone. The key is the one that a live process would have given. */
static struct binary *open_by_path(struct program *program, const struct region *region)
{
	const uint64_t key[] = { region->device, region->inode, region->path, 0 };
	const char *path = profile_text(program->sampled.profile, region->path);
	struct binary **slot = unwinder_binary_slot(program->unwinder, key, sizeof(key));
	int fd = *slot ? -1 : open_regular_file(-1, path);
	struct stat status;
	struct error ignored;

	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == region->inode &&
	    status.st_dev == region->device)
		binary_open_fd(fd, path, -1, slot, &ignored);
	else
		close_indirect(&fd);
	return *slot;
}

/* The file may have been replaced since the sample, by one that was given the same inode. */
static bool changed_after_sample(const struct program *program, const struct binary *binary)
{
	const struct timespec *changed = &binary->status.st_ctim;
	int64_t ago_ns = wall_clock_ns() - (changed->tv_sec * NS_PER_S + changed->tv_nsec);

	return program->sample_ns && binary->status.st_nlink && ago_ns >= 0 &&
	       ago_ns < monotonic_ns() - program->sample_ns;
}

static struct binary *open_in_process(struct program *program, const struct region *region)
{
	struct process *process = &program->process;

	if (program_keep_current(program) < 0 || process_has_left_program(process))
		return NULL;

	const struct region *live = space_region_at(&process->space, region->start);

	return is_same_mapping(live, region) ? process->space.open_binary(&process->space, live)
					     : NULL;
}

static struct binary *open_binary(struct space *sampled, const struct region *region)
{
	struct program *program = program_of(sampled);
	struct binary *binary = region->path ? open_in_process(program, region) : NULL;

	/* To read a deleted file from memory takes the mappings that perf does not tell of. */
	if (!binary && region->inode) {
		program_expire(program, 0);
		binary = open_in_process(program, region);
	}
	if (!binary && region->inode)
		binary = open_by_path(program, region);
	if (!binary && slice_is(profile_string(sampled->profile, region->path), "[vdso]"))
		binary = mapped_vdso_open(program->unwinder, NULL, region);
	return binary && changed_after_sample(program, binary) ? NULL : binary;
}

static const struct space *full_map(struct space *sampled)
{
	struct program *program = program_of(sampled);

	return program_keep_current(program) ? NULL : &program->process.space;
}

static size_t read_memory(struct space *sampled, uint64_t addr, void *bytes, size_t len)
{
	struct program *program = program_of(sampled);

	return program_keep_current(program) ? 0
					     : process_read(&program->process, addr, bytes, len);
}

static int open_perf_map(struct space *sampled)
{
	struct program *program = program_of(sampled);
	struct space *live = &program->process.space;

	return program_keep_current(program) ? -1 : live->open_perf_map(live);
}

static void init_sampled(struct program *program, struct profile *profile)
{
	program->sampled = (struct space){ .arch = arch_of_host(),
					   .profile = profile,
					   .open_binary = open_binary,
					   .read = read_memory,
					   .open_perf_map = open_perf_map,
					   .full_map = full_map };
}

struct program *program_create(pid_t pid, struct profile *profile, struct unwinder *unwinder)
{
	struct program *program = must_alloc(1, sizeof(*program));

	program->pid = pid;
	program->unwinder = unwinder;
	program->is_stale = true;
	program->reader.process = &program->process;
	init_sampled(program, profile);
	return program;
}

void program_close(struct program *program)
{
	program_forget_readings(program);
	if (program->is_open)
		process_close(&program->process);
	program->process = (struct process){ 0 };
	program->is_open = program->is_stale = false;
	program->refresh_result = -ESRCH;
	if (program->turn && *program->turn == program)
		*program->turn = NULL;
}

void program_destroy(struct program *program)
{
	program_close(program);
	if (program->python)
		program->python->destroy(program->python);
	space_deinit(&program->sampled);
	free(program);
}

void program_forget_readings(struct program *program)
{
	thread_reader_deinit(&program->reader);
	program->reader = (struct thread_reader){ .process = &program->process,
						  .cost = program->reader.cost,
						  .scanner = program->reader.scanner,
						  .scans_only_sleepers =
							  program->reader.scans_only_sleepers };
}

int program_refresh(struct program *program, struct error *err)
{
	struct program **turn = program->turn;
	int64_t start_cpu_ns = thread_cpu_ns();
	int rc = 0;

	if (turn && *turn && *turn != program) {
		struct program *other = *turn;

		program_close(other);
		other->is_stale = true;
		other->refresh_result = 0;
	}
	if (!program->is_open)
		rc = process_open(&program->process, program->pid, program->sampled.profile,
				  program->unwinder, err);
	program->is_open = rc == 0;
	if (rc == 0) {
		program->pid = program->process.pid;
		thread_reader_end_snapshot(&program->reader);
		rc = process_refresh(&program->process, err);
	}
	if (turn && program->is_open &&
	    descriptor_is_scarce(program->process.memory_fd, DESCRIPTOR_CONVENIENT))
		*turn = program;
	program->is_stale = is_shortage(rc);
	program->refreshed_ns = monotonic_ns();
	program->refresh_cost_ns = thread_cpu_ns() - start_cpu_ns;
	program->refresh_result = rc;
	program->python_knows_map = false;
	return rc;
}

int program_keep_current(struct program *program)
{
	struct error ignored;

	return program->is_stale ? program_refresh(program, &ignored) : program->refresh_result;
}

void program_expire(struct program *program, int64_t age_ns)
{
	if (program->refresh_cost_ns > CHEAP_REFRESH_NS)
		age_ns = MAX(age_ns, AGE_OVER_REFRESH_COST * program->refresh_cost_ns);
	program->is_stale |= monotonic_ns() - program->refreshed_ns >= age_ns;
}

static void copy_code(struct program *program, const struct space *from)
{
	space_clear(&program->sampled);
	VEC_FOR_EACH (index, &from->code)
		space_add(&program->sampled, &from->regions.items[*index]);
}

void program_adopt_maps(struct program *program)
{
	program->name = program->process.name;
	program->executable = program->process.executable;
	copy_code(program, &program->process.space);
}

uint64_t program_code_start(const struct program *program)
{
	VEC_FOR_EACH (index, &program->sampled.code)
		if (program->sampled.regions.items[*index].is_executable_file)
			return program->sampled.regions.items[*index].start;
	return 0;
}

void program_inherit(struct program *child, const struct program *parent)
{
	child->is_descendant = true;
	child->name = parent->name;
	child->executable = parent->executable;
	copy_code(child, &parent->sampled);
}

void program_exec(struct program *program, string_id name)
{
	struct profile *profile = program->sampled.profile;

	space_deinit(&program->sampled);
	init_sampled(program, profile);
	program->name = name;
	program->executable = 0;
	program->searched_code_count = 0;
	program->was_offered_as_go = false;
	program->is_stale = true;
}

/* When Linux 6.1 splits a mapping, it tells of the upper part before that has its own offset. */
static bool is_upper_part(const struct region *known, const struct region *region)
{
	return known && region->inode && known->inode == region->inode &&
	       known->start < region->start && known->end == region->end &&
	       known->file_off == region->file_off;
}

void program_map_code(struct program *program, const struct code_mapping *mapping,
		      struct slice path)
{
	struct region region = { .start = mapping->start,
				 .end = mapping->start + mapping->len,
				 .file_off = mapping->inode ? mapping->file_off : 0,
				 .device = mapping->device,
				 .inode = mapping->inode,
				 .is_code = true };

	if (is_upper_part(space_region_at(&program->sampled, region.start), &region))
		return;
	if (slice_ends_with(path, " (deleted)"))
		path.len -= strlen(" (deleted)");
	if (!slice_is(path, "//anon"))
		region.path = profile_add_string(program->sampled.profile, path);
	/* An exec maps the program before its loader. */
	if (!program->executable && region.inode)
		program->executable = region.path;
	region.is_executable_file = region.path && region.path == program->executable;
	space_replace(&program->sampled, &region);
	if (program->is_open)
		space_replace(&program->process.space, &region);
	if (region.inode)
		program->python_knows_map = false;
}

/* Without CFI the walker must know where the stack ends. Nothing says so but the copy. */
static void map_stack(struct program *program, const struct memory_copy *copy)
{
	const struct region *known = space_region_at(&program->sampled, copy->addr);
	struct region stack = { .start = copy->addr & -PERF_SAMPLE_SIZE,
				.end = copy->addr + copy->len };

	if (known && (known->is_code || known->end >= stack.end))
		return;
	VEC_FOR_EACH (index, &program->sampled.code) {
		const struct region *code = &program->sampled.regions.items[*index];

		if (code->end <= copy->addr)
			stack.start = MAX(stack.start, code->end);
		else
			stack.end = MIN(stack.end, code->start);
	}
	space_replace(&program->sampled, &stack);
}

void program_map_in_stack(struct program *program, uint64_t sp)
{
	struct process *process = &program->process;
	const struct region *stack =
		program_keep_current(program) ? NULL : space_region_at(&process->space, sp);
	uint64_t page = getpagesize();
	char byte;

	if (!stack || stack->inode)
		return;

	uint64_t start = sp - MIN(sp - stack->start, PERF_SAMPLE_SIZE);

	for (uint64_t addr = start & -page; addr < MIN(sp + PERF_SAMPLE_SIZE, stack->end);
	     addr += page)
		process_read(process, addr, &byte, sizeof(byte));
}

static bool is_known_code(const struct program *program, uint64_t addr)
{
	const struct region *known = space_region_at(&program->sampled, addr);

	return known && known->is_code;
}

static bool has_left_known_code(const struct program *program, const struct walk *walk)
{
	return walk->end == STACK_BAD_ADDRESS ||
	       !is_known_code(program, walk->frames.items[walk->frames.len - 1].addr);
}

/* Fills gaps from /proc, and returns whether there were any. */
static bool add_missed_code(struct program *program)
{
	const struct space *live = &program->process.space;
	bool has_added = false;

	program_expire(program, MAP_AGE_FOR_MISSED_CODE_NS);
	if (program_keep_current(program) < 0 || program->process.executable != program->executable)
		return false;
	VEC_FOR_EACH (index, &live->code) {
		const struct region *code = &live->regions.items[*index];

		if (is_known_code(program, code->start) && is_known_code(program, code->end - 1))
			continue;
		space_replace(&program->sampled, code);
		has_added = true;
	}
	return has_added;
}

raw_stack_id program_walk(struct program *program, const struct snapshot *snap, int64_t time_ns)
{
	program->sample_ns = time_ns;

	const struct memory_copy *copy = &snap->copies[0];
	const struct walk *walk = unwinder_walk(program->unwinder, &program->sampled, snap);

	if (program->may_miss_code && has_left_known_code(program, walk) &&
	    add_missed_code(program))
		walk = unwinder_walk(program->unwinder, &program->sampled, snap);
	if (walk->end == STACK_NO_RULE) {
		map_stack(program, copy);
		walk = unwinder_walk(program->unwinder, &program->sampled, snap);
	}

	bool met_hole =
		walk->end == STACK_PAST_COPY && (copy->addr + copy->len) % getpagesize() == 0;
	raw_stack_id stack = unwinder_keep_walk(program->unwinder, &program->sampled);

	program->sample_ns = 0;
	if (met_hole) {
		if (!space_region_at(&program->process.space, copy->addr))
			program_expire(program, 0);
		program_map_in_stack(program, copy->addr);
	}
	return stack;
}
