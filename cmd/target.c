#include "cmd/target.h"

#include <signal.h>

#include "capture/process/cgroup_processes.h"
#include "capture/process/family.h"
#include "capture/process/kernel_stack.h"
#include "capture/process/script_name.h"
#include "cmd/messages.h"

static int check_cgroup_is_alone(const struct target_settings *settings, struct error *err)
{
	if (settings->cgroup && (settings->pid || settings->name))
		return error_set(err, EINVAL,
				 "give either --cgroup or a process (-p, -b), not both");
	return 0;
}

/* A thread's id is replaced at once by that of its process, which may outlive it. */
static int set_pids(void *field, const char *value, struct error *err)
{
	static struct buf processes; /* settings are copied freely, and last until the end */
	struct target_settings *settings = field;
	AUTO_FREE char *copy = must_strdup(value);
	uint32_t first = 0, pid;

	buf_clear(&processes);
	for (char *rest = copy; rest; first = first ?: pid) {
		if (set_positive(&pid, strsep(&rest, ","), err) < 0)
			return -EINVAL;
		pid = (uint32_t)process_of_thread((pid_t)pid);
		buf_format(&processes, "%s%u", first ? "," : "", pid);
	}
	if (settings->pid)
		say("of several -p only the last counts, %s; for several processes, give -p %u,%s",
		    value, settings->pid, value);
	settings->pid = first;
	settings->pid_list = strchr(value, ',') ? buf_text(&processes) : NULL;
	return check_cgroup_is_alone(settings, err);
}

static int set_name(void *field, const char *value, struct error *err)
{
	struct target_settings *settings = field;

	if (settings->name)
		say("of several -b only the last counts, %s", value);
	return set_text(&settings->name, value, err) ?: check_cgroup_is_alone(settings, err);
}

static int set_cgroup(void *field, const char *value, struct error *err)
{
	struct target_settings *settings = field;

	if (settings->cgroup)
		say("of several --cgroup only the last counts, %s", value);
	return set_text(&settings->cgroup, value, err) ?: check_cgroup_is_alone(settings, err);
}

#define FIELD(name) offsetof(struct target_settings, name)

static const struct option_spec specs[] = {
	{ "pid", 'p', "PID", set_pids, 0, "the process with this id, or several: 12,34" },
	{ "binary", 'b', "NAME", set_name, 0,
	  "the process with this name (default: mysqld, mariadbd, then PostgreSQL)" },
	{ "cgroup", 0, "PATH", set_cgroup, 0,
	  "every process in this control group, and in those below it" },
	{ "all", 0, NULL, set_flag, FIELD(all),
	  "every process with that name; with -p, the process and its descendants" },
	{ 0 },
};

const struct option_group target_option_group = { .title = "Target", .specs = specs };

bool target_is_given(const struct target_settings *settings)
{
	return settings->pid || settings->name || settings->cgroup;
}

int check_one_source(const struct target_settings *settings, const struct arguments *files,
		     struct error *err)
{
	if (!files->words.len || !target_is_given(settings))
		return 0;
	return error_set(err, EINVAL, "give either a process (-p, -b) or files (%s), not both",
			 files->words.items[0]);
}

static int list_choices(const struct pids *pids)
{
	CLEANUP(buf_deinit) struct buf command = { 0 };

	VEC_FOR_EACH (pid, &pids->list) {
		buf_clear(&command);
		describe_process(*pid, &command);
		say_plainly("%9d  %s", *pid, buf_text(&command));
	}
	return EXIT_FAILED;
}

static int refuse_several(const struct target_settings *settings, const char *name,
			  const struct pids *pids)
{
	struct pids clusters = { 0 };

	if (strcmp(name, POSTGRESQL_NAME) == 0)
		find_postmasters(&clusters);
	if (clusters.list.len > 1)
		say("%zu PostgreSQL clusters are running; choose one with -p PID%s:",
		    clusters.list.len, settings->takes_backends ? "" : " --all");
	else
		say("%zu processes are named %s; choose one with -p PID, or all with --all:",
		    pids->list.len, name);

	int status = list_choices(clusters.list.len > 1 ? &clusters : pids);

	VEC_FREE(&clusters.list);
	return status;
}

static void add_once(struct pids *pids, pid_t new_pid)
{
	VEC_FOR_EACH (pid, &pids->list)
		if (*pid == new_pid)
			return;
	VEC_PUSH(&pids->list, new_pid);
}

/* Returns the name looked for, or NULL for pids and a control group. */
static const char *find_named(const struct target_settings *settings, struct pids *pids)
{
	static const char *const usual_names[] = { "mysqld", "mariadbd", POSTGRESQL_NAME };
	/* pt-pmp does not know PostgreSQL. */
	size_t count = settings->picks_highest_pid ? 2 : ARRAY_LEN(usual_names);

	pids->list.len = 0;
	if (settings->cgroup) {
		find_cgroup_processes(settings->cgroup, pids);
		return NULL;
	}
	/* With both, the pid wins, as in pt-pmp. */
	if (settings->pid) {
		VEC_PUSH(&pids->list, (pid_t)settings->pid);
		for (const char *at = settings->pid_list; at && (at = strchr(at + 1, ','));)
			add_once(pids, (pid_t)strtol(at + 1, NULL, 10));
		return NULL;
	}
	if (settings->name) {
		find_processes(settings->name, pids);
		if (!pids->list.len && !settings->picks_highest_pid)
			find_scripts(settings->name, pids);
		return settings->name;
	}
	for (size_t i = 0; i < count; i++) {
		find_processes(usual_names[i], pids);
		if (pids->list.len)
			return usual_names[i];
	}
	return usual_names[1];
}

/* Whether the pids that were found under `name` stand for one PostgreSQL with all its processes. */
static bool is_one_cluster(const struct target_settings *settings, const char *name,
			   const struct pids *pids)
{
	size_t postmasters = 0;

	if ((target_is_given(settings) && !settings->takes_backends) ||
	    (name && strcmp(name, POSTGRESQL_NAME) != 0))
		return false;
	VEC_FOR_EACH (pid, &pids->list)
		postmasters += is_postmaster(*pid);
	return postmasters == 1;
}

static void add_descendants(struct pids *pids)
{
	struct pids family = { 0 };

	for (size_t i = 0, roots = pids->list.len; i < roots; i++) {
		find_family(pids->list.items[i], &family);
		VEC_FOR_EACH (pid, &family.list)
			add_once(pids, *pid);
	}
	VEC_FREE(&family.list);
}

static const char *find_all(const struct target_settings *settings, struct pids *pids,
			    bool *is_family)
{
	const char *name = find_named(settings, pids);

	*is_family = settings->all || settings->cgroup || is_one_cluster(settings, name, pids);
	if (*is_family && settings->pid)
		add_descendants(pids);
	return name;
}

const char *target_find(const struct target_settings *settings, struct pids *pids)
{
	bool is_family;

	return find_all(settings, pids, &is_family);
}

bool target_is_family(const struct target_settings *settings)
{
	struct pids pids = { 0 };
	bool is_family = settings->all || settings->cgroup;

	if (!is_family && (!target_is_given(settings) || settings->takes_backends))
		find_all(settings, &pids, &is_family);
	VEC_FREE(&pids.list);
	return is_family;
}

/* Among several an exit is routine, so a mistyped id would otherwise pass without a word. */
static int check_listed(const char *pid_list)
{
	for (char *at = (char *)pid_list; at && *at; at += *at == ',') {
		pid_t pid = (pid_t)strtol(at, &at, 10);

		if (kill(pid, 0) < 0 && errno == ESRCH) {
			say("no such process: %d", pid);
			return EXIT_FAILED;
		}
	}
	return EXIT_DONE;
}

static int explain_empty_cgroup(const char *path, struct pids *pids)
{
	if (find_cgroup_processes(path, pids))
		say("no such process: the control group %s has none", path);
	else
		say("no such control group: %s", path);
	return EXIT_FAILED;
}

int target_resolve(const struct target_settings *settings, struct pids *pids)
{
	bool is_family;
	const char *name = find_all(settings, pids, &is_family);

	if (settings->pid && !is_family && is_postmaster((pid_t)settings->pid))
		say("hint: %u is PostgreSQL's postmaster; --all adds the processes that do its work",
		    settings->pid);
	if (settings->pid)
		return check_listed(settings->pid_list);
	if (settings->cgroup && !pids->list.len)
		return explain_empty_cgroup(settings->cgroup, pids);
	if (pids->list.len > 1 && !is_family && settings->picks_highest_pid) {
		pids->list.items[0] = pids->list.items[pids->list.len - 1];
		say("%zu processes are named %s; reading %d", pids->list.len, name,
		    pids->list.items[0]);
		pids->list.len = 1;
	}
	if (pids->list.len > 1 && !is_family)
		return refuse_several(settings, name, pids);
	if (pids->list.len)
		return EXIT_DONE;
	if (settings->name)
		say("no such process: none is named %s; give its id with -p PID", name);
	else
		say("no such process: none is named %s; choose one with -p PID or -b NAME",
		    settings->picks_highest_pid ? "mysqld or mariadbd"
						: "mysqld, mariadbd or postgres");
	return EXIT_FAILED;
}

bool can_read_kernel_frames(void)
{
	struct error err;

	if (kernel_stack_check(&err) == 0)
		return true;
	say("no kernel frames: %s", err.message);
	return false;
}
