/* Describes a mapping as /proc/PID/maps would. No helper gives a file's path at this point. */
#pragma once

#include <linux/magic.h>
#include <stdbool.h>

#include "capture/bpf/sampling/records.h"
#include "capture/bpf/tasks.bpf.h"

#define VM_EXEC 4
#define MAX_PATH_STEPS 64
/* FMODE_BACKING has been each of these bits. */
#define MAY_BE_BACKING_FILE (3 << 24)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
};

struct dentry {
	struct dentry *d_parent;
	struct {
		const unsigned char *name;
	} d_name;
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	unsigned f_mode;
	struct path f_path;
};

struct backing_file {
	struct path user_path;
};

struct vm_special_mapping {
	const char *name;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
	void *vm_private_data;
};

struct fs_struct {
	struct path root;
};

struct maple_tree {
	void *ma_root;
};

struct ma_state {
	struct maple_tree *tree;
};

struct mm_struct {
	struct maple_tree mm_mt;
};

struct task_struct___paths {
	struct mm_struct *mm;
	struct fs_struct *fs;
};
#pragma clang attribute pop

/* The kernel has other trees too, and a fork fills that of the child. */
static __always_inline bool is_own_code(struct ma_state *position, struct vm_area_struct *area)
{
	struct task_struct___paths *task = (void *)current_task();
	struct mm_struct *memory = BPF_CORE_READ(task, mm);

	return BPF_CORE_READ(position, tree) == &memory->mm_mt &&
	       BPF_CORE_READ(area, vm_flags) & VM_EXEC;
}

/* Since Linux 6.7, a file of overlayfs is mapped under the path that it has in its layer. */
static __always_inline struct path *path_of(struct file *file)
{
	struct backing_file *backing = (void *)file;

	if (bpf_core_field_exists(backing->user_path) &&
	    BPF_CORE_READ(file, f_mode) & MAY_BE_BACKING_FILE &&
	    BPF_CORE_READ(backing, user_path.dentry, d_inode, i_sb, s_magic) ==
		    OVERLAYFS_SUPER_MAGIC)
		return __builtin_preserve_access_index(&backing->user_path);
	return __builtin_preserve_access_index(&file->f_path);
}

/* The length stays in the record, where the verifier does not follow each value that it can have.
 */
static __always_inline void add_path_part(struct mapping_record *record, const void *name)
{
	volatile __u32 *path_len = &record->path_len;
	long len = bpf_probe_read_kernel_str(record->path + *path_len % SAMPLING_PATH_SIZE,
					     SAMPLING_PATH_PART_SIZE, name);

	*path_len += len & ~(len >> 63);
}

static __always_inline void add_path(struct mapping_record *record, struct path *path)
{
	struct task_struct___paths *task = (void *)current_task();
	struct dentry *dentry = BPF_CORE_READ(path, dentry);
	struct dentry *root = BPF_CORE_READ(task, fs, root.dentry);
	void *root_mount = BPF_CORE_READ(task, fs, root.mnt);
	void *visible_mount = BPF_CORE_READ(path, mnt);
	struct mount *mount = NULL;
	__u32 visible_offset = bpf_core_field_offset(mount->mnt);

#pragma nounroll
	for (int step = 0; step < MAX_PATH_STEPS; step++) {
		mount = visible_mount - visible_offset;
		if (dentry == root && visible_mount == root_mount)
			return;
		if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			void *parent = BPF_CORE_READ(mount, mnt_parent);

			if (parent == mount)
				return;
			dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			visible_mount = parent + visible_offset;
			continue;
		}

		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

		add_path_part(record, BPF_CORE_READ(dentry, d_name.name));
		if (parent == dentry)
			return; /* it is in no folder, as a memfd is */
		dentry = parent;
	}
}

/* Fills all but the head. */
static __always_inline void describe_mapping(struct mapping_record *record,
					     struct vm_area_struct *area)
{
	struct file *file = BPF_CORE_READ(area, vm_file);
	struct vm_special_mapping *special = BPF_CORE_READ(area, vm_private_data);

	record->start = BPF_CORE_READ(area, vm_start);
	record->end = BPF_CORE_READ(area, vm_end);
	record->page_offset = BPF_CORE_READ(area, vm_pgoff);
	record->inode = record->device = record->path_len = 0;
	if (file) {
		struct path *path = path_of(file);
		struct inode *inode = BPF_CORE_READ(path, dentry, d_inode);

		record->inode = BPF_CORE_READ(inode, i_ino);
		record->device = BPF_CORE_READ(inode, i_sb, s_dev);
		add_path(record, path);
	} else if (special) {
		add_path_part(record, BPF_CORE_READ(special, name));
	}
}
