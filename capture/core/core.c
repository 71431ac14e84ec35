#include "capture/core/core.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "capture/core/link_map.h"
#include "capture/process/syscalls.h"

#define MAX_MOVED_CODE_SIZE (256 * MIB)

static size_t read_memory(struct space *space, uint64_t addr, void *bytes, size_t len)
{
	const struct core_file *file = &CONTAINER_OF(space, struct core, space)->file;
	struct slice dumped;
	size_t got = 0;

	/* What lay side by side in the process may be in several segments. */
	while (got < len && (dumped = core_memory_at(file, addr + got)).len) {
		dumped.len = MIN(dumped.len, len - got);
		memcpy((char *)bytes + got, dumped.ptr, dumped.len);
		got += dumped.len;
	}
	return got;
}

/* A region's `inode` holds the address of its file's ELF header. */
static struct binary *open_binary(struct space *space, const struct region *region)
{
	struct core *core = CONTAINER_OF(space, struct core, space);

	if (region->start == core->file.vdso_addr)
		return core_vdso_open(&core->binaries);
	if (!region->path)
		return NULL;
	return core_binary_open(&core->binaries, profile_string(space->profile, region->path),
				region->is_executable_file, region->inode);
}

/* gcore leaves out mappings that equal their file, and their permissions with them. */
static bool holds_code(const struct core_file *file, const struct core_mapping *mapping,
		       uint64_t header_addr)
{
	const struct core_segment *dumped = core_segment_at(file, mapping->start);
	struct slice image = core_memory_at(file, header_addr);
	uint64_t file_end = mapping->file_off + (mapping->end - mapping->start);
	Elf64_Phdr segment;
	size_t i;

	if (dumped)
		return dumped->is_code;
	for (i = 0; image_segment(image, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    segment.p_offset < file_end &&
		    mapping->file_off < segment.p_offset + segment.p_filesz)
			return true;
	return i == 0;
}

static int compare_mappings(const void *a, const void *b)
{
	return COMPARE(((const struct core_mapping *)a)->start,
		       ((const struct core_mapping *)b)->start);
}

/* If its code was moved to anonymous memory, its other mappings still lie around the entry. */
static string_id find_executable(struct core *core)
{
	const struct core_mapping *nearest = NULL;
	uint64_t entry = core->file.entry_addr, least = MAX_MOVED_CODE_SIZE;

	VEC_FOR_EACH (mapping, &core->file.mappings) {
		uint64_t distance = entry < mapping->start ? mapping->start - entry
							   : entry - MIN(entry, mapping->end - 1);

		if (entry && distance < least) {
			least = distance;
			nearest = mapping;
		}
	}
	return nearest ? profile_add_string(core->space.profile, nearest->path) : 0;
}

static void add_segment(struct core *core, const struct core_segment *segment)
{
	struct region region = { .start = segment->start,
				 .end = segment->end,
				 .is_code = segment->is_code };

	if (segment->start == core->file.vdso_addr)
		region.path = profile_add_text(core->space.profile, "[vdso]");
	space_add(&core->space, &region);
}

/* Merges the two ascending lists. A segment that a file's mapping covers is ignored. */
static void add_regions(struct core *core)
{
	struct core_file *file = &core->file;
	struct region header = { 0 };
	size_t next = 0;

	VEC_SORT(&file->mappings, compare_mappings);
	VEC_FOR_EACH (mapping, &file->mappings) {
		struct region region = { .start = mapping->start,
					 .end = mapping->end,
					 .file_off = mapping->file_off,
					 .path = profile_add_string(core->space.profile,
								    mapping->path) };

		for (; next < file->segments.len && file->segments.items[next].start < region.start;
		     next++)
			if (file->segments.items[next].end <= region.start)
				add_segment(core, &file->segments.items[next]);
		/* Some linkers put the start of the code in the header's page, so both map it. */
		if (!region.file_off && header.path != region.path)
			header = region;
		region.inode = header.path == region.path ? header.start : 0;
		region.is_code = holds_code(file, mapping, region.inode);
		region.is_executable_file = region.path == core->executable;
		space_add(&core->space, &region);
	}
	for (; next < file->segments.len; next++)
		add_segment(core, &file->segments.items[next]);
}

int core_open(struct core *core, struct slice bytes, const struct core_options *options,
	      struct profile *profile, struct unwinder *unwinder, struct error *err)
{
	*core = (struct core){
		.binaries = { .core = &core->file, .options = options, .unwinder = unwinder }
	};

	int rc = core_file_parse(&core->file, bytes, err);

	if (rc < 0)
		return rc;
	if (core->file.missing_bytes)
		notice_warn(options->notices,
			    "the core file is cut short by %" PRIu64
			    " bytes, so stacks may be missing",
			    core->file.missing_bytes);
	core->space = (struct space){ .arch = core->file.arch,
				      .profile = profile,
				      .open_binary = open_binary,
				      .read = read_memory };
	if (!core->file.mappings.len)
		link_map_add_mappings(&core->file, &core->binaries);
	core->executable = find_executable(core);
	add_regions(core);
	return 0;
}

void core_close(struct core *core)
{
	space_deinit(&core->space);
	core_binaries_deinit(&core->binaries);
	go_threads_deinit(&core->go_threads);
	core_file_deinit(&core->file);
}

static bool add_stack_memory(const struct core *core, uint64_t sp, struct snapshot *snap)
{
	const struct core_segment *segment = core_segment_at(&core->file, sp);

	if (!core_memory_at(&core->file, sp).len || snap->copy_count == MAX_STACK_COPIES)
		return false;

	uint64_t start = sp - MIN(sp - segment->start, core->space.arch->red_zone);
	struct slice bytes = core_memory_at(&core->file, start);

	snap->copies[snap->copy_count++] = (struct memory_copy){
		.addr = start, .bytes = (const uint8_t *)bytes.ptr, .len = bytes.len
	};
	return true;
}

static __u64 read_word(const void *core, __u64 addr)
{
	struct slice bytes = core_memory_at(&((const struct core *)core)->file, addr);
	struct cursor cursor = cursor_over(bytes.ptr, bytes.len);

	return cursor_uint(&cursor, sizeof(uint64_t));
}

static bool add_next_stack(struct core *core, const struct walk *walk, struct snapshot *snap)
{
	if (!walk->go_switch_pc)
		return add_stack_memory(core, walk->last_sp, snap);

	struct go_thread thread =
		go_threads_find(&core->go_threads, &core->space, walk->go_switch_pc, walk->last_sp);

	snap->go = go_switch_read(&thread.offsets, thread.addr, walk->last_sp, read_word, core);
	add_stack_memory(core, snap->go.start, snap);
	return snap->go.is_known;
}

static raw_stack_id walk_thread(struct core *core, const struct core_thread *thread)
{
	struct unwinder *unwinder = core->binaries.unwinder;
	struct snapshot snap = { .regs = thread->regs };
	const struct walk *walk;

	add_stack_memory(core, snap.regs.values[core->space.arch->sp], &snap);
	do
		walk = unwinder_walk(unwinder, &core->space, &snap);
	while (walk->end == STACK_PAST_COPY && add_next_stack(core, walk, &snap));
	return unwinder_keep_walk(unwinder, &core->space);
}

static struct task_syscall syscall_of(const struct arch *arch, const struct core_thread *thread)
{
	struct task_syscall syscall = { .number = arch == arch_of_host() ? thread->syscall
									 : NO_SYSCALL,
					.sp = thread->regs.values[arch->sp] };

	for (size_t i = 0; i < SYSCALL_ARG_COUNT; i++)
		syscall.args[i] = thread->regs.values[arch->syscall_args[i]];
	return syscall;
}

static void add_thread(struct core *core, const struct core_thread *thread,
		       struct inspector *inspectors, struct observed_process *process)
{
	struct profile *profile = core->space.profile;
	struct thread named = { .pid = core->file.pid,
				.tid = thread->tid,
				.process_name = profile_add_string(profile, core->file.name) };
	struct observed_thread seen = {
		.tid = thread->tid,
		.sample = { .weight = 1,
			    .thread = profile_add_thread(profile, &named),
			    .method = CAPTURE_CORE },
		.raw_stack = walk_thread(core, thread),
		.syscall = syscall_of(core->space.arch, thread),
		.thread_pointer = thread->thread_pointer,
		.copy_is_current = true,
	};

	if (syscall_name(seen.syscall.number))
		seen.sample.syscall = add_syscall_name(profile, seen.syscall.number);
	/* An io_uring worker has no registers of user space. */
	if (!thread->regs.pc && !seen.syscall.sp) {
		seen.error = -ENODATA;
		seen.sample.stack = profile_add_unread_stack(profile, unread_reason(seen.error));
	}
	INSPECT(inspectors, before_thread, process, &seen, false);
	INSPECT(inspectors, copy, NULL);
	INSPECT(inspectors, after_thread, process, &seen);
	VEC_PUSH(&process->threads, seen);
}

void core_emit(struct core *core, struct inspector *inspectors, struct sink *sink)
{
	struct observed_process process = { .pid = core->file.pid,
					    .space = &core->space,
					    .unwinder = core->binaries.unwinder };
	struct inspection inspection = { 0 };

	core->space.profile->origin =
		(struct origin){ .command = core->executable, .unit = UNIT_SAMPLES };
	INSPECT(inspectors, begin_process, &process);
	VEC_FOR_EACH (thread, &core->file.threads)
		add_thread(core, thread, inspectors, &process);
	INSPECT(inspectors, end_process, &process);
	VEC_PUSH(&inspection.processes, &process);
	inspection_emit(&inspection, inspectors, sink);
	sink_end_snapshot(sink, 0);
	VEC_FREE(&inspection.processes);
	VEC_FREE(&process.threads);
}
