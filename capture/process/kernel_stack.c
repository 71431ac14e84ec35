#include "capture/process/kernel_stack.h"

#include <fcntl.h>

#include "capture/process/task.h"
#include "samples/names.h"

#define MAX_KERNEL_DEPTH 256

int kernel_stack_check(struct error *err)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	int rc = buf_read_file(&text, AT_FDCWD, "/proc/self/stack", MIB);

	if (rc == -ENOENT)
		return error_set(err, ENOENT, "this kernel has no /proc/PID/stack");
	return rc < 0 ? error_set(err, EACCES, "they are shown only to root (CAP_SYS_ADMIN)") : 0;
}

frame_id kernel_frame_add(struct profile *p, struct slice function, struct slice module)
{
	struct frame frame = { .flags = FRAME_KERNEL };
	AUTO_FREE char *path = slice_take(&module, "[")
				       ? must_format("kernel:%.*s", (int)module.len - 1, module.ptr)
				       : must_strdup("kernel");

	if (function.len)
		frame_set_function(p, &frame, function);
	frame.module = profile_add_module(p, &(struct module){ .path = profile_add_text(p, path) });
	return profile_add_frame(p, &frame);
}

/* [<0>] ext4_sync_file+0x7c/0x100 [ext4] */
static frame_id add_kernel_frame(struct profile *p, struct slice line)
{
	slice_take_word(&line);

	struct slice location = slice_take_word(&line), module = slice_take_word(&line);

	if (slice_starts_with(location, "0x"))
		location.len = 0;
	return kernel_frame_add(p, slice_take_until(&location, '+'), module);
}

int kernel_stack_read(struct profile *p, int tasks_fd, pid_t tid, stack_id *out)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	AUTO_CLOSE int fd = task_open(tasks_fd, tid, "stack");
	int rc = fd < 0 ? fd : buf_read_fd(&text, fd, MIB);
	frame_id frames[MAX_KERNEL_DEPTH];
	struct stack stack = { .frames = frames };

	if (rc < 0)
		return rc;
	for (struct slice rest = buf_slice(&text); rest.len && stack.depth < MAX_KERNEL_DEPTH;) {
		struct slice line = slice_take_until(&rest, '\n');

		/* Before Linux 5.2 a marker ends the list. */
		if (!slice_ends_with(line, " 0xffffffffffffffff"))
			frames[stack.depth++] = add_kernel_frame(p, line);
	}
	*out = profile_add_stack(p, &stack);
	return 0;
}

stack_id kernel_stack_join(struct profile *p, stack_id kernel, stack_id user)
{
	struct stack inner = profile_stack(p, kernel), joined = profile_stack(p, user);

	if (!inner.depth || inner.depth + joined.depth > MAX_STACK_DEPTH)
		return user;

	AUTO_FREE frame_id *frames = must_alloc(inner.depth + joined.depth, sizeof(*frames));

	memcpy(frames, inner.frames, inner.depth * sizeof(*frames));
	if (joined.depth)
		memcpy(frames + inner.depth, joined.frames, joined.depth * sizeof(*frames));
	joined.frames = frames;
	joined.depth += inner.depth;
	if (joined.end == STACK_UNREAD)
		joined.end = STACK_TRUNCATED;
	return profile_add_stack(p, &joined);
}
