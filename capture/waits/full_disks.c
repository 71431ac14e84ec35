#include "capture/waits/full_disks.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/map.h"
#include "capture/waits/descriptors.h"
#include "capture/waits/mounts.h"

/* A file system refuses writes a little before its last block is taken. */
#define LEAST_USEFUL_SPACE (256 * KIB)
#define EXT4_OWN_BLOCKS 4096
#define LOCAL_TYPES "ext2,ext3,ext4,xfs,btrfs,zfs,f2fs,tmpfs,overlay"
#define REMOTE_TYPES "nfs,nfs4,cifs,smb3,ceph,9p,fuse,fuseblk,lustre,autofs"

enum fullness { HAS_SPACE, FULL_BUT_FOR_ROOT, FULL };

static bool has_type_among(const struct mount_line *mount, const char *types)
{
	AUTO_FREE char *name = must_format("%.*s", SLICE_ARGS(mount->type));

	name[strcspn(name, ".")] = '\0'; /* as in fuse.sshfs */
	return list_has(slice_of(types), name);
}

/* The way to it must not lead through a file system whose server may have hung. */
static bool is_safe_to_ask(const struct mount_line *mount, const struct slice *remote_points,
			   size_t remote_count)
{
	for (size_t i = 0; i < remote_count; i++)
		if (path_is_within(mount->point, remote_points[i]))
			return false;
	return has_type_among(mount, LOCAL_TYPES) && list_has(mount->options, "rw");
}

static enum fullness fullness_of(pid_t tid, const struct mount_line *mount)
{
	CLEANUP(buf_deinit) struct buf path = { 0 };
	struct statvfs space;

	buf_format(&path, "/proc/%d/root", tid);
	add_mount_path(&path, mount->point);
	if (statvfs(buf_text(&path), &space) < 0 || !space.f_blocks)
		return HAS_SPACE;
	if (space.f_bavail * space.f_frsize >= LEAST_USEFUL_SPACE ||
	    space.f_bavail > space.f_blocks / 50)
		return HAS_SPACE;
	return space.f_bfree - space.f_bavail > MIN(space.f_blocks / 50, EXT4_OWN_BLOCKS)
		       ? FULL_BUT_FOR_ROOT
		       : FULL;
}

static void find_full_mounts(pid_t tid, struct map *fullness_by_mount)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	AUTO_FREE char *path = must_format("/proc/%d/mountinfo", tid);
	VEC(struct slice) remote_points = { 0 };
	struct mount_line mount;

	if (buf_read_file(&text, AT_FDCWD, path, 64 * MIB) < 0)
		return;
	for (struct slice rest = buf_slice(&text); mount_line_take(&rest, &mount);)
		if (has_type_among(&mount, REMOTE_TYPES))
			VEC_PUSH(&remote_points, mount.point);
	for (struct slice rest = buf_slice(&text); mount_line_take(&rest, &mount);) {
		if (!is_safe_to_ask(&mount, remote_points.items, remote_points.len))
			continue;

		enum fullness fullness = fullness_of(tid, &mount);

		if (fullness != HAS_SPACE)
			*map_slot(fullness_by_mount, mount.id) = fullness;
	}
	VEC_FREE(&remote_points);
}

static void emit_full_disk(const struct fact_sink *to, pid_t pid, const char *file)
{
	AUTO_FREE char *text =
		must_format("A full disk: the file system of %s has no space left.", file);
	const struct cause cause = {
		.server_pid = pid,
		.name = profile_add_text(to->profile, CAUSE_FULL_DISK),
		.text = profile_add_text(to->profile, text),
		.advice = profile_add_text(to->profile, "Free some space there, or enlarge it."),
	};

	emit_cause(to, &cause);
}

static void emit_for_process(const struct process *process, const struct map *fullness_by_mount,
			     struct map *said_by_mount, const struct fact_sink *to)
{
	AUTO_CLOSE int folder = openat(process->live_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(buf_deinit) struct buf text = { 0 };
	CLEANUP(map_deinit) struct map seen = { 0 };
	struct pids fds = { 0 };
	bool is_root = task_read_status(process->tasks_fd, process->live_tid, &text) < 0 ||
		       status_number(&text, "Uid") == 0;

	list_pids(folder, &fds);
	VEC_FOR_EACH (fd, &fds.list) {
		const struct descriptor file = { .pid = process->live_tid, .fd = *fd };
		struct file_identity identity;

		if (!(descriptor_access(file) & S_IWUSR) || !descriptor_info(file, &text))
			continue;

		uint64_t mount = status_number(&text, "mnt_id");
		const uint64_t *fullness = map_find(fullness_by_mount, mount);

		if (!fullness || (is_root && *fullness != FULL) || map_find(&seen, mount) ||
		    !descriptor_identity(file, &identity) || !S_ISREG(identity.mode) ||
		    !descriptor_name(file, &text))
			continue;
		map_slot(&seen, mount);

		/* All processes name the same file, so that it is said once. */
		uint64_t *name = map_slot(said_by_mount, mount);

		if (!*name)
			*name = profile_add_string(to->profile, buf_slice(&text));
		emit_full_disk(to, process->pid, profile_text(to->profile, *name));
	}
	VEC_FREE(&fds.list);
}

void emit_full_disks(const struct inspection *inspection, const struct fact_sink *to)
{
	CLEANUP(map_deinit) struct map seen_namespaces = { 0 };
	CLEANUP(map_deinit) struct map fullness_by_mount = { 0 };
	CLEANUP(map_deinit) struct map said_by_mount = { 0 };

	VEC_FOR_EACH (observed, &inspection->processes) {
		const struct process *process = (*observed)->live;
		struct stat status;

		if (fstatat(process->live_fd, "ns/mnt", &status, 0) == 0 &&
		    !(*map_slot(&seen_namespaces, status.st_ino))++)
			find_full_mounts(process->live_tid, &fullness_by_mount);
		if (fullness_by_mount.len)
			emit_for_process(process, &fullness_by_mount, &said_by_mount, to);
	}
}
