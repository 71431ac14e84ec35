#include "capture/waits/cgroup_limits.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "capture/waits/mounts.h"

#define WATCHED_PERIODS 2
#define LONGEST_WATCH_NS NS_PER_S

/* A cgroup's folder, which is its mount point and then its path from there. */
struct cgroup {
	struct buf folder;
	size_t mount_len;
};

/* What holds for all processes that are in the same cgroups. */
struct limits {
	bool is_examined, is_quota_examined;
	bool is_visible;
	string_id frozen_name, quota_text;
};

static void cgroup_deinit(struct cgroup *cgroup)
{
	buf_deinit(&cgroup->folder);
}

/* `controller` is NULL for the hierarchy of version 2. `memberships` is /proc/PID/cgroup. */
static bool find_cgroup(struct slice memberships, struct slice mounts, const char *controller,
			struct cgroup *cgroup)
{
	struct slice path = { 0 };
	struct mount_line mount;

	while (memberships.len && !path.len) {
		struct slice line = slice_take_until(&memberships, '\n');

		slice_take_until(&line, ':');

		struct slice controllers = slice_take_until(&line, ':');

		if (controller ? list_has(controllers, controller) : !controllers.len)
			path = line;
	}
	/* A path that begins with .. is outside our cgroup namespace. */
	while (path.len && !slice_starts_with(path, "/..") && mount_line_take(&mounts, &mount)) {
		if (!slice_is(mount.type, controller ? "cgroup" : "cgroup2") ||
		    (controller && !list_has(mount.options, controller)) ||
		    !path_is_within(path, mount.root))
			continue;
		buf_clear(&cgroup->folder);
		add_mount_path(&cgroup->folder, mount.point);
		cgroup->mount_len = cgroup->folder.len;
		if (path.len > mount.root.len)
			buf_add_slice(
				&cgroup->folder,
				slice_between(path.ptr + (mount.root.len > 1 ? mount.root.len : 0),
					      slice_end(path)));
		return true;
	}
	return false;
}

/* The number after `key` at the start of a line of the file, or after "" its first; else 0. */
static uint64_t read_number(const struct cgroup *cgroup, const char *file, const char *key)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	AUTO_FREE char *path = must_format("%s/%s", buf_text(&cgroup->folder), file);
	uint64_t number = 0;

	if (buf_read_file(&text, AT_FDCWD, path, MIB) < 0)
		return 0;
	for (struct slice lines = buf_slice(&text); lines.len;) {
		struct slice line = slice_take_until(&lines, '\n');

		if (slice_take(&line, key))
			return slice_take_decimal(&line, &number) ? number : 0;
	}
	return 0;
}

static void find_freezer(struct profile *profile, struct slice memberships, struct slice mounts,
			 struct limits *limits)
{
	CLEANUP(cgroup_deinit) struct cgroup cgroup = { 0 };
	bool is_frozen = false;

	if (find_cgroup(memberships, mounts, "freezer", &cgroup)) {
		limits->is_visible = true;
		is_frozen = read_number(&cgroup, "freezer.self_freezing", "") ||
			    read_number(&cgroup, "freezer.parent_freezing", "");
	}
	if (!is_frozen && find_cgroup(memberships, mounts, NULL, &cgroup)) {
		limits->is_visible = true;
		is_frozen = read_number(&cgroup, "cgroup.events", "frozen ");
	}
	if (is_frozen)
		limits->frozen_name = profile_add_string(profile, buf_slice(&cgroup.folder));
}

static string_id watch_quota(struct profile *profile, const struct cgroup *cgroup,
			     bool is_version_1)
{
	uint64_t quota_us = read_number(cgroup, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", "");
	AUTO_FREE char *before_period = must_format("%" PRIu64 " ", quota_us);
	uint64_t period_us = is_version_1 ? read_number(cgroup, "cpu.cfs_period_us", "")
					  : read_number(cgroup, "cpu.max", before_period);
	uint64_t throttled = quota_us ? read_number(cgroup, "cpu.stat", "nr_throttled ") : 0;

	if (!throttled || !period_us)
		return 0;

	uint64_t periods = read_number(cgroup, "cpu.stat", "nr_periods ");
	const struct timespec watch = timespec_from_ns(
		MIN((int64_t)period_us * WATCHED_PERIODS * NS_PER_US, LONGEST_WATCH_NS));

	nanosleep(&watch, NULL);
	throttled = read_number(cgroup, "cpu.stat", "nr_throttled ") - throttled;
	periods = read_number(cgroup, "cpu.stat", "nr_periods ") - periods;
	if (!throttled || 2 * throttled < periods || throttled > periods + 1)
		return 0;

	AUTO_FREE char *text = must_format(
		"A CPU quota: the cgroup %s may use %.3g CPUs, and was throttled in %" PRIu64
		" of the last %" PRIu64 " periods.",
		buf_text(&cgroup->folder), (double)quota_us / (double)period_us, throttled,
		MAX(periods, throttled));

	return profile_add_text(profile, text);
}

/* The quota may be that of any cgroup above the process's own. */
static string_id find_quota(struct profile *profile, struct slice memberships, struct slice mounts)
{
	CLEANUP(cgroup_deinit) struct cgroup cgroup = { 0 };
	bool is_version_1 = find_cgroup(memberships, mounts, "cpu", &cgroup);

	if (!is_version_1 && !find_cgroup(memberships, mounts, NULL, &cgroup))
		return 0;
	for (;;) {
		string_id text = watch_quota(profile, &cgroup, is_version_1);
		const char *folder = buf_text(&cgroup.folder);
		const char *slash = strrchr(folder + cgroup.mount_len, '/');

		if (text || !slash)
			return text;
		buf_truncate(&cgroup.folder, slash - folder);
	}
}

static bool wants_a_cpu(const struct observed_process *process)
{
	VEC_FOR_EACH (thread, &process->threads)
		if (thread->sample.state == STATE_RUNNING || thread->sample.state == STATE_RUNNABLE)
			return true;
	return false;
}

static void emit_limits(const struct fact_sink *to, const struct observed_process *process,
			const struct limits *limits)
{
	struct profile *p = to->profile;

	for (size_t i = 0; limits->frozen_name && i < process->threads.len; i++) {
		const struct observed_thread *thread = &process->threads.items[i];
		const struct wait wait = { .waiter = { .pid = process->pid, .tid = thread->tid },
					   .kind = profile_add_text(p, WAIT_KIND_CGROUP),
					   .object = limits->frozen_name,
					   .mode = profile_add_text(p, WAIT_MODE_FROZEN) };

		if (thread->tid)
			emit_wait(to, &wait, &thread->sample);
	}
	if (limits->quota_text)
		emit_cause(to, &(struct cause){
				       .server_pid = process->pid,
				       .name = profile_add_text(p, "CPU quota"),
				       .text = limits->quota_text,
				       .advice = profile_add_text(
					       p, "Raise the quota, or give it less to do."),
			       });
}

void emit_cgroup_limits(const struct inspection *inspection, const struct fact_sink *to)
{
	CLEANUP(buf_deinit) struct buf mounts = { 0 };
	CLEANUP(buf_deinit) struct buf memberships = { 0 };
	CLEANUP(interner_deinit) struct interner seen = { 0 };
	VEC(struct limits) limits_by_memberships = { 0 };
	struct coverage coverage = { .subject = profile_add_text(to->profile, "cgroups") };

	buf_read_file(&mounts, AT_FDCWD, "/proc/self/mountinfo", 64 * MIB);
	VEC_FOR_EACH (each, &inspection->processes) {
		const struct observed_process *process = *each;

		if (buf_read_file(&memberships, process->live->live_fd, "cgroup", MIB) < 0)
			continue;

		uint32_t index = intern(&seen, buf_text(&memberships), memberships.len);
		struct limits *limits = VEC_SLOT(&limits_by_memberships, index);

		if (!limits->is_examined)
			find_freezer(to->profile, buf_slice(&memberships), buf_slice(&mounts),
				     limits);
		limits->is_examined = true;
		if (!limits->is_quota_examined && wants_a_cpu(process)) {
			limits->is_quota_examined = true;
			limits->quota_text = find_quota(to->profile, buf_slice(&memberships),
							buf_slice(&mounts));
		}
		if (!limits->is_visible && !process->is_bystander)
			coverage.why_not =
				profile_add_text(to->profile, "the target's are not mounted here");
		emit_limits(to, process, limits);
	}
	emit_coverage(to, &coverage);
	VEC_FREE(&limits_by_memberships);
}
