#include "capture/process/script_name.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "capture/process/task.h"

struct interpreter {
	const char *name;	   /* a version may follow it */
	const char *takes_value;   /* the letters of options whose value may be the next argument */
	const char *takes_program; /* those after which no script comes */
};

static const struct interpreter interpreters[] = {
	{ .name = "python", .takes_value = "WX", .takes_program = "c" },
	{ .name = "node", .takes_value = "rC", .takes_program = "ep" },
	{ .name = "ruby", .takes_value = "IrCE", .takes_program = "e" },
	{ .name = "perl", .takes_value = "I", .takes_program = "eE" },
};

static const struct interpreter *interpreter_of(int proc_fd, pid_t pid)
{
	AUTO_FREE char *link = must_format("%d/exe", pid);
	char path[PATH_MAX];
	ssize_t len = readlinkat(proc_fd, link, path, sizeof(path));
	struct slice name = slice_basename(slice_between(path, path + MAX(len, 0)));

	for (size_t i = 0; i < ARRAY_LEN(interpreters); i++)
		if (slice_starts_with(name, interpreters[i].name))
			return &interpreters[i];
	return NULL;
}

static bool is_one_of(struct slice option, const char *letters)
{
	return option.len == 2 && strchr(letters, option.ptr[1]);
}

/* The first argument that is no option, which after Python's -m is a module. It may be empty. */
static struct slice script_of(const struct interpreter *interpreter, struct slice arguments)
{
	slice_take_until(&arguments, '\0');
	while (arguments.len) {
		struct slice argument = slice_take_until(&arguments, '\0');

		if (!slice_starts_with(argument, "-"))
			return argument;
		if (slice_is(argument, "-") || is_one_of(argument, interpreter->takes_program))
			break;
		if (is_one_of(argument, interpreter->takes_value))
			slice_take_until(&arguments, '\0');
	}
	return slice_of("");
}

static bool runs_script(int proc_fd, pid_t pid, const char *name)
{
	const struct interpreter *interpreter = interpreter_of(proc_fd, pid);
	AUTO_CLOSE int fd = interpreter ? task_open(proc_fd, pid, "cmdline") : -1;
	char line[2 * PATH_MAX];
	ssize_t len = fd < 0 ? 0 : read(fd, line, sizeof(line));

	if (len <= 0)
		return false;

	struct slice script = script_of(interpreter, slice_between(line, line + len));

	return script.len && (slice_is(script, name) || slice_is(slice_basename(script), name));
}

void find_scripts(const char *name, struct pids *out)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	size_t kept = 0;

	list_pids(proc_fd, out);
	VEC_FOR_EACH (pid, &out->list)
		if (runs_script(proc_fd, *pid, name))
			out->list.items[kept++] = *pid;
	out->list.len = kept;
}
