#include "cmd/target.h"

#include "capture/process/family.h"
#include "cmd/messages.h"

#define FIELD(name) offsetof(struct target_settings, name)

static const struct option_spec specs[] = {
	{ "pid", 'p', "PID", set_positive, FIELD(pid), "the process with this id" },
	{ "binary", 'b', "NAME", set_text, FIELD(name),
	  "the process with this name (default: mysqld, then mariadbd)" },
	{ "all", 0, NULL, set_flag, FIELD(all),
	  "every process with that name; with -p, the process and its descendants" },
	{ 0 },
};

const struct option_group target_option_group = { .title = "Target", .specs = specs };

bool target_is_given(const struct target_settings *settings)
{
	return settings->pid || settings->name;
}

int check_one_source(const struct target_settings *settings, const struct arguments *files,
		     struct error *err)
{
	if (!files->words.len || !target_is_given(settings))
		return 0;
	return error_set(err, EINVAL, "give either a process (-p, -b) or files (%s), not both",
			 files->words.items[0]);
}

static int refuse_several(const char *name, const struct pids *pids)
{
	CLEANUP(buf_deinit) struct buf command = { 0 };

	say("%zu processes are named %s; choose one with -p PID, or all with --all:",
	    pids->list.len, name);
	VEC_FOR_EACH (pid, &pids->list) {
		buf_clear(&command);
		describe_process(*pid, &command);
		say_plainly("%9d  %s", *pid, buf_text(&command));
	}
	return EXIT_FAILED;
}

const char *target_find(const struct target_settings *settings, struct pids *pids)
{
	const char *name = settings->name ? settings->name : "mysqld";

	/* With both, the pid wins, as in pt-pmp. */
	if (settings->pid) {
		pids->list.len = 0;
		if (settings->all)
			find_family((pid_t)settings->pid, pids);
		else
			VEC_PUSH(&pids->list, (pid_t)settings->pid);
		return NULL;
	}
	find_processes(name, pids);
	if (!settings->name && !pids->list.len) {
		name = "mariadbd";
		find_processes(name, pids);
	}
	return name;
}

int target_resolve(const struct target_settings *settings, struct pids *pids)
{
	const char *name = target_find(settings, pids);

	if (pids->list.len > 1 && !settings->all && settings->picks_highest_pid) {
		pids->list.items[0] = pids->list.items[pids->list.len - 1];
		say("%zu processes are named %s; reading %d", pids->list.len, name,
		    pids->list.items[0]);
		pids->list.len = 1;
	}
	if (pids->list.len > 1 && !settings->all)
		return refuse_several(name, pids);
	if (pids->list.len)
		return EXIT_DONE;
	if (settings->name)
		say("no such process: none is named %s; give its id with -p PID", name);
	else
		say("no such process: none is named mysqld or mariadbd; choose one with -p PID or -b NAME");
	return EXIT_FAILED;
}
