#include "cmd/serve/followed_target.h"

#include "cmd/messages.h"

bool followed_target_search(struct followed_target *followed)
{
	const struct target_settings *settings = followed->settings;
	struct pids pids = { 0 };
	const char *name = target_find(settings, &pids);
	size_t count = pids.list.len;
	bool is_news = followed->last_count != count + 1;
	struct error no_command;

	followed->last_count = count + 1;
	followed->is_found =
		count == 1 || (count && (settings->pid_list || target_is_family(settings)));
	if (followed->is_found) {
		followed->watch = (struct watch){ .pids = pids, .exit_fd = -1 };
		followed->first_pid = pids.list.items[0];
		watch_start(&followed->watch, &no_command);
		return true;
	}
	if (is_news && count)
		say("%zu processes are named %s; waiting until there is one", count, name);
	else if (is_news && settings->cgroup)
		say("waiting for a process in the control group %s", settings->cgroup);
	else if (is_news && name)
		say("waiting for a process named %s",
		    settings->name ? name : "mysqld, mariadbd or postgres");
	VEC_FREE(&pids.list);
	return false;
}

bool followed_target_has_exited(struct followed_target *followed)
{
	watch_wait(&followed->watch, &(struct pollfd){ 0 }, 0, 0);
	return followed->watch.end == WATCH_TARGET_EXITED;
}

void followed_target_list(const struct followed_target *followed, struct pids *pids)
{
	if (followed->settings->all || followed->settings->cgroup ||
	    followed->watch.pids.list.len > 1)
		target_find(followed->settings, pids);
	else
		VEC_PUSH(&pids->list, followed->first_pid);
}

void followed_target_lose(struct followed_target *followed)
{
	if (followed->is_found)
		watch_close(&followed->watch);
	followed->is_found = false;
}
