#include "capture/process/family.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/process/task.h"

struct kinship {
	pid_t parent, child;
};

void find_family(pid_t root, struct pids *out)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	VEC(struct kinship) all = { 0 };
	struct task_stat stat;

	list_pids(proc_fd, out);
	VEC_FOR_EACH (pid, &out->list)
		if (*pid != root && *pid != getpid() && task_read_stat(proc_fd, *pid, &stat) == 0)
			VEC_PUSH(&all, { .parent = stat.parent, .child = *pid });
	out->list.len = 0;
	VEC_PUSH(&out->list, root);
	for (size_t i = 0; i < out->list.len; i++)
		VEC_FOR_EACH (kinship, &all)
			if (kinship->parent == out->list.items[i])
				VEC_PUSH(&out->list, kinship->child);
	VEC_FREE(&all);
}
