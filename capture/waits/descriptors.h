/* What processes have open. Nothing here opens such a file, or asks a file server about it. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/intern.h"

/* `pid` may be any thread's id. */
struct descriptor {
	pid_t pid;
	int fd;
};

struct file_identity {
	uint64_t device, inode, size;
	mode_t mode;
};

/* Replaces `name` by a path, or by a text such as "pipe:[81]". All return false if it is closed. */
bool descriptor_name(struct descriptor descriptor, struct buf *name);
bool descriptor_identity(struct descriptor descriptor, struct file_identity *identity);
/* Its file in /proc/PID/fdinfo, which status_field() can search. */
bool descriptor_info(struct descriptor descriptor, struct buf *info);
/* How it was opened: S_IRUSR, S_IWUSR or both. */
mode_t descriptor_access(struct descriptor descriptor);

/* A descriptor is examined once, however many threads wait for its file. */
struct open_file {
	struct descriptor descriptor;
	bool is_examined;
	struct file_identity identity; /* zeroed unless it has a path */
	mode_t access;
	struct slice info; /* its fdinfo, if it has a path and holds a lock */
};

struct open_files {
	VEC(struct open_file) list;
};

struct parentage {
	pid_t pid, parent;
};

/* Every process that can be seen, but for this one and its helpers. A zeroed one is yet unread. */
struct process_index {
	bool has_parents, has_files;
	bool has_refusals; /* some processes' files may not be listed */
	VEC(struct parentage) processes;
	struct interner names; /* without their folders, which differ between mount namespaces */
	VEC(struct open_files) by_name;
	struct interner infos;
};

void process_index_deinit(struct process_index *index);
void process_index_read_parents(struct process_index *index);
/*
 * Fills `out` with all descriptors of the file that descriptor_name() calls `name`, by process.
 * `identity` is NULL for a socket or an unnamed pipe, whose name is unique.
 */
void process_index_find(struct process_index *index, struct slice name,
			const struct file_identity *identity, struct open_files *out);
